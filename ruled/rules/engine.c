#include "ruled/rules/engine.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/clock.h"
#include "ruled/checkpoint.h"
#include "ruled/outbox/dead_letters.h"
#include "ruled/rules/republish.h"
#include "ruled/rules/ruleset.h"

enum {
    MOST_HOPS = 8,
    MOST_DESCENDANTS = 100000,  /* evaluations of what was republished from one message */
    MOST_OUTPUT = 256 * MIB,    /* of the rows that come of one message: they are all in memory at once */
    LONGEST_CONSOLE_TEXT = 960, /* leaves room for the log's own prefix in a line of 1,024 */
};

/* A message from the feed, or one that was republished from it. */
struct hop {
    struct input input;
    const struct rule *maker; /* which does not meet it again */
    int depth;
    bool durable; /* the publish at the root was acknowledged */
};

static const char *node_id;
static uint64_t secret;
static int64_t batch_time;
static size_t descendants, output;
static struct arena
    arenas[MOST_HOPS + 2]; /* one per depth, so that a wide chain needs no more than one path */

bool engine_open(const struct settings *settings, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct bytes stored;
    node_id = settings->node.id;
    if (!checkpoint_recall("secret", &arena, &stored, err))
        return false;
    if (stored.len == sizeof(secret)) {
        memcpy(&secret, stored.data, sizeof(secret));
        return true;
    }
    secret = random_u64();
    checkpoint_keep("secret", (struct bytes){(const char *)&secret, sizeof(secret)});
    store_commit(checkpoint_store(), NULL, NULL);
    store_wait(checkpoint_store());
    return true;
}

struct input engine_input(const struct message *message, struct arena *arena)
{
    return (struct input){.message = message, .arena = arena, .node = node_id, .secret = secret};
}

void engine_start_batch(void)
{
    batch_time = clock_steady();
}

static struct id row_key(const struct result *result, uint64_t step, uint64_t number)
{
    struct id parent = result->input->message->id;
    uint64_t parts[] = {parent.high, parent.low, result->rule->fingerprint, step << 32 | number};
    XXH128_hash_t hash = XXH3_128bits(parts, sizeof(parts));
    return (struct id){hash.high64, hash.low64};
}

static struct row make_row(struct result *result, struct id key, bool with_payload)
{
    result_encode(result);
    struct row row = {*result->input->message, result->body, result->exact, result->rule->id, batch_time};
    row.message.id = key;
    if (!with_payload)
        row.message.payload = (struct bytes){0};
    else if (row.message.flags & MESSAGE_EVENT)
        row.message.payload = result->body;
    row.message.flags &= ~(uint64_t)MESSAGE_EVENT;
    if (result->row.type == VALUE_UNDEFINED)
        row.message.flags |= ROW_UNTOUCHED;
    return row;
}

static void fail_step(const struct hop *hop, struct result *result, size_t step, struct id key,
                      const char *reason)
{
    const struct rule *rule = result->rule;
    rule->tally->count.actions_failed++;
    tally_note_failure(rule->tally, hop->input.message, reason);
    log_limited(LEVEL_WARN, "rule %s cannot republish: %s", rule->id.data, reason);
    if (!hop->durable)
        return;
    SCOPED(buffer) record = {0};
    struct row row = make_row(result, key, true);
    record_write(&record, RECORD_ROW, &row);
    output += record.len;
    rule->steps[step].outbox->buried_recently++;
    dead_letters_add(BYTES("republish"), (int64_t)step, buffer_bytes(&record), reason);
}

static void queue_row(const struct hop *hop, const struct rule *rule, size_t step, const struct row *row)
{
    output += row->message.topic.len + row->message.payload.len + row->message.properties.len + row->body.len;
    outbox_add(rule->steps[step].outbox, row, rule->tally, hop->durable);
}

static void meet_rule(void *context, struct rule *rule);

static void meet_rules(const struct message *message, const struct rule *maker, int depth, bool durable)
{
    struct hop hop = {engine_input(message, &arenas[depth]), maker, depth, durable};
    ruleset_match(message, meet_rule, &hop);
    if (hop.input.arena->left != hop.input.arena->size)
        arena_reset(hop.input.arena);
}

static void republish(const struct hop *hop, struct result *result, size_t step, struct id key)
{
    const struct rule *rule = result->rule;
    struct row row = {
        .message = {key, hop->input.message->time,
                    .origin = {rule->id, rule->tenant.len ? rule->tenant : (struct bytes){0}}},
        .queued = batch_time,
    };
    struct error err;
    if (!republish_render(rule->steps[step].republish, result, &row.message, &err)) {
        fail_step(hop, result, step, key, err.message);
        return;
    }
    row.message.flags |= hop->input.message->flags & MESSAGE_UNREPORTED;
    queue_row(hop, rule, step, &row);
    if (!(row.message.flags & MESSAGE_DIRECT))
        meet_rules(&row.message, rule, hop->depth + 1, hop->durable);
}

static void write_to_log(struct result *result, bool whole_row)
{
    const struct message *message = result->input->message;
    result->rule->tally->count.actions_success++;
    if (!log_wants(LEVEL_INFO))
        return;
    struct arena *arena = result->input->arena;
    struct value event =
        OBJECT(arena, {"rule", value_string(result->rule->id)}, {"topic", value_string(message->topic)},
               {"clientid", value_string(message->origin.clientid)},
               {"qos", value_uint(message->flags & MESSAGE_QOS)});
    if (!whole_row) {
        log_info("%s", json_text(arena, event).data);
        return;
    }
    result_encode(result);
    SCOPED(buffer) line = {0};
    buffer_printf(&line, "rule %s: ", result->rule->id.data);
    if (bytes_are_utf8(result->body) && !bytes_contain(result->body, BYTES("\0")))
        buffer_add(&line, result->body);
    else
        json_escape(&line, result->body);
    struct bytes shown = bytes_head_of_text(buffer_bytes(&line), LONGEST_CONSOLE_TEXT);
    log_info("%.*s", SHOW(shown));
}

static void take_steps(const struct hop *hop, struct result *result, uint64_t number)
{
    const struct rule *rule = result->rule;
    rule->tally->count.actions_total += rule->step_count;
    for (size_t i = 0; i < rule->step_count; i++) {
        const struct step *step = &rule->steps[i];
        if (output >= MOST_OUTPUT) {
            rule->tally->count.actions_failed++;
            tally_note_failure(rule->tally, hop->input.message, "one publish has led to over 256 MB of rows");
            log_limited(LEVEL_WARN, "rule %s loses rows: one publish has led to over 256 MB", rule->id.data);
        } else if (step->type == STEP_FORWARD) {
            struct row row = make_row(result, row_key(result, i, number), step->outbox->wants_payload);
            queue_row(hop, rule, i, &row);
        } else if (step->type == STEP_REPUBLISH) {
            republish(hop, result, i, row_key(result, i, number));
        } else {
            write_to_log(result, step->type == STEP_CONSOLE);
        }
    }
}

static bool is_within_bounds(const struct hop *hop, struct error *err)
{
    if (hop->depth > MOST_HOPS)
        return error_set(err, ERR_INVALID,
                         "the message has been republished %d times; do the rules make a loop?", hop->depth);
    return hop->depth == 0 || ++descendants <= MOST_DESCENDANTS ||
           error_set(err, ERR_INVALID,
                     "one publish has led to more than %d others; do the rules make a loop?",
                     MOST_DESCENDANTS);
}

static void meet_rule(void *context, struct rule *rule)
{
    struct hop *hop = context;
    struct value rows;
    struct error err;
    if (rule == hop->maker)
        return;
    if (!is_within_bounds(hop, &err) || !rule_evaluate(rule, &hop->input, &rows, &err)) {
        rule->tally->count.exceptions++;
        tally_note_failure(rule->tally, hop->input.message, err.message);
        return;
    }
    ++*(rows.len ? &rule->tally->count.passed : &rule->tally->count.no_result);
    for (uint32_t i = 0; i < rows.len; i++)
        take_steps(hop, &(struct result){rule, &hop->input, rows.items[i]}, i);
}

void engine_take(const struct message *message)
{
    descendants = output = 0;
    meet_rules(message, NULL, 0, message->flags & MESSAGE_QOS);
}

bool engine_replay_step(const struct row *row, size_t step)
{
    const struct rule *rule = ruleset_find(row->message.origin.tenant, row->rule);
    if (!rule || step >= rule->step_count || rule->steps[step].type != STEP_REPUBLISH)
        return false;
    SCOPED(arena) arena = {0};
    struct hop hop = {engine_input(&row->message, &arena), .durable = true};
    struct result result = {rule, &hop.input, row_value(row, &arena), row->body, row->exact};
    engine_start_batch();
    descendants = output = 0;
    rule->tally->count.actions_total++;
    republish(&hop, &result, step, row->message.id);
    return true;
}
