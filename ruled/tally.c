#include "ruled/tally.h"

#include <stdio.h>

#include "common/clock.h"

enum { EXCERPT_LEN = 256 };

struct excerpt {
    size_t len;
    char text[EXCERPT_LEN];
};

struct failure {
    int64_t time;
    struct excerpt reason, topic, payload;
};

void mishap_note(struct mishap *mishap, const char *reason)
{
    struct bytes head = bytes_head_of_text(bytes_of(reason), sizeof(mishap->reason) - 1);
    mishap->time = clock_wall();
    snprintf(mishap->reason, sizeof(mishap->reason), "%.*s", SHOW(head));
}

struct tally *tally_new(void)
{
    return tally_hold(NEW(tally));
}

void tally_drop(struct tally *tally)
{
    if (tally && --tally->holders == 0) {
        free(tally->failures);
        free(tally);
    }
}

void tally_reset(struct tally *tally)
{
    tally->count = (struct rule_counters){0};
    tally->failures_seen = 0;
}

static void keep_excerpt(struct excerpt *excerpt, struct bytes text)
{
    text = bytes_head_of_text(text, EXCERPT_LEN);
    excerpt->len = text.len;
    if (text.len)
        memcpy(excerpt->text, text.data, text.len);
}

void tally_note_failure(struct tally *tally, const struct message *message, const char *reason)
{
    if (!tally->failures)
        tally->failures = xmalloc(FAILURES_KEPT * sizeof(struct failure));
    struct failure *failure = &tally->failures[tally->failures_seen++ % FAILURES_KEPT];
    failure->time = message->time;
    keep_excerpt(&failure->reason, bytes_of(reason));
    keep_excerpt(&failure->topic, message->topic);
    keep_excerpt(&failure->payload, message->flags & MESSAGE_EVENT ? BYTES("") : message->payload);
}

static struct value show(const struct excerpt *excerpt)
{
    return value_string((struct bytes){excerpt->text, excerpt->len});
}

static struct value describe_failures(const struct tally *tally, struct arena *arena)
{
    struct builder failures = builder_array(arena);
    for (uint64_t back = 1; back <= MIN(tally->failures_seen, FAILURES_KEPT); back++) {
        const struct failure *failure = &tally->failures[(tally->failures_seen - back) % FAILURES_KEPT];
        struct time_text time = clock_rfc3339(failure->time);
        builder_add(&failures, OBJECT(arena, {"time", value_string(arena_copy(arena, bytes_of(time.text)))},
                                      {"reason", show(&failure->reason)}, {"topic", show(&failure->topic)},
                                      {"payload", show(&failure->payload)}));
    }
    return failures.value;
}

struct value tally_describe(const struct tally *tally, struct arena *arena)
{
    static const struct tally zeros;
    if (!tally)
        tally = &zeros;
    const struct rule_counters *count = &tally->count;
    uint64_t failed = count->no_result + count->exceptions;
    struct value metrics =
        OBJECT(arena, {"matched", value_uint(count->passed + failed)}, {"passed", value_uint(count->passed)},
               {"failed", value_uint(failed)}, {"failed.no_result", value_uint(count->no_result)},
               {"failed.exception", value_uint(count->exceptions)},
               {"actions.total", value_uint(count->actions_total)},
               {"actions.success", value_uint(count->actions_success)},
               {"actions.failed", value_uint(count->actions_failed)});
    return OBJECT(arena, {"metrics", metrics}, {"failures", describe_failures(tally, arena)});
}
