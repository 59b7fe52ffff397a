#include "ruled/stream/answers.h"

#include <strings.h>

#include "common/clock.h"
#include "common/packed.h"
#include "ruled/outbox/workers.h"
#include "ruled/targets.h"

enum { MOST_KEYS_ASKED = 1000, RETRY_MS = 500, ENTRY_OVERHEAD = 128 };
enum { MOST_BYTES = 256 * MIB, MOST_CACHED_BYTES = 64 * MIB };

/* The rows of one table that have one value in one column. */
struct finding {
    struct bytes name; /* all three, as bytes */
    struct node node;  /* while it is wanted */
    const struct stream *stream;
    struct bytes column;
    struct value key;
    struct value rows; /* undefined while it is wanted; a string says why there are none */
};

struct answers {
    struct task *wake;
    struct arena arena;
    struct map findings;
    struct list wanted;
    bool is_asking, is_abandoned;
    struct node node; /* in `abandoned` */
    int64_t ask_at;
    struct error trouble;
};

struct cached {
    struct bytes name, packed;
    int64_t expires;
    struct node node;
};

static const char too_much[] = "its answers take more than 256 MB";

static struct answers *in_use;
static struct list abandoned; /* those whose last question is still under way */

static struct {
    struct map by_name;
    struct list oldest_first;
    size_t bytes;
} cache;

static const struct object *connector_of(const struct stream *stream)
{
    return catalog_find(targets_catalog(),
                        (struct object_key){BYTES("connector"), .id = bytes_of(stream->settings.connector)});
}

/* What one database has said does not hold for the next that the table is pointed at. */
static struct bytes cache_name(struct buffer *name, const struct finding *finding)
{
    const struct object *connector = connector_of(finding->stream);
    uint64_t hash = connector ? bytes_hash(connector->doc) : 0;
    buffer_add(name, (struct bytes){(const char *)&hash, sizeof(hash)});
    buffer_add(name, finding->name);
    return buffer_bytes(name);
}

static void cache_drop(struct cached *cached)
{
    cache.bytes -= cached->name.len + cached->packed.len + ENTRY_OVERHEAD;
    map_remove(&cache.by_name, &cached->name);
    list_remove(&cache.oldest_first, &cached->node);
    bytes_free(cached->name);
    bytes_free(cached->packed);
    free(cached);
}

static struct cached *cache_find(const struct finding *finding)
{
    SCOPED(buffer) name = {0};
    return MAP_GET(&cache.by_name, cache_name(&name, finding), cached, name);
}

static void cache_keep(const struct finding *finding)
{
    const struct lookup_settings *settings = &finding->stream->settings.lookup;
    if (!settings->cache || finding->rows.type != VALUE_ARRAY ||
        (!finding->rows.len && !settings->caches_missing))
        return;
    SCOPED(buffer) name = {0};
    SCOPED(buffer) packed = {0};
    struct cached *cached = cache_find(finding);
    if (cached)
        cache_drop(cached);
    value_pack(&packed, finding->rows);
    cached = NEW(cached);
    *cached = (struct cached){bytes_copy(cache_name(&name, finding)), bytes_copy(buffer_bytes(&packed)),
                              settings->ttl.ms ? clock_steady() + settings->ttl.ms : FOREVER};
    map_add(&cache.by_name, &cached->name);
    list_append(&cache.oldest_first, &cached->node);
    cache.bytes += name.len + packed.len + ENTRY_OVERHEAD;
    LIST_EACH(oldest, &cache.oldest_first, cached, node) {
        if (cache.bytes <= MOST_CACHED_BYTES)
            break;
        cache_drop(oldest);
    }
}

static bool cache_recall(struct finding *finding, struct arena *arena)
{
    const struct cached *cached = finding->stream->settings.lookup.cache ? cache_find(finding) : NULL;
    return cached && cached->expires > clock_steady() &&
           value_unpack(arena, arena_copy(arena, cached->packed), &finding->rows);
}

struct value answers_look_up(const struct source *source, struct bytes column, struct value value,
                             struct arena *arena)
{
    (void)arena;
    if (!in_use)
        return value_text("a SQL table is read only by a rule that runs");
    const struct stream *stream = CONTAINER_OF(source, stream, source);
    SCOPED(buffer) name = {0};
    value_pack(&name,
               value_array((struct value[]){value_uint(stream->print), value_string(column), value}, 3));
    struct finding *finding = MAP_GET(&in_use->findings, buffer_bytes(&name), finding, name);
    if (!finding && in_use->arena.size > MOST_BYTES)
        return value_text(too_much);
    if (!finding) {
        finding = ARENA_NEW(&in_use->arena, finding);
        *finding = (struct finding){arena_copy(&in_use->arena, buffer_bytes(&name)), .stream = stream,
                                    .column = column, .key = value_copy(&in_use->arena, value)};
        map_add(&in_use->findings, &finding->name);
        if (!cache_recall(finding, &in_use->arena))
            list_append(&in_use->wanted, &finding->node);
    }
    return value_is_set(finding->rows) ? finding->rows : value_array(NULL, 0);
}

/* A database may fold names, so a column gets the spelling that the table's definition or the join has. */
static void respell(struct value row, struct bytes name)
{
    EACH_MEMBER(column, value_find(row, name).type == VALUE_UNDEFINED ? row : UNDEFINED)
        if (column->key.len == name.len && strncasecmp(column->key.data, name.data, name.len) == 0) {
            ((struct member *)column)->key = name;
            return;
        }
}

static struct value fit_rows(const struct finding *finding, struct arena *arena, struct value given)
{
    if (arena->size > MOST_BYTES)
        return value_text(too_much);
    struct value rows = value_copy(arena, given);
    struct error err;
    EACH_ITEM(row, rows) {
        respell(*row, finding->column);
        EACH_MEMBER(declared, finding->stream->source.columns)
            respell(*row, declared->key);
        if (!schema_fit(&finding->stream->schema, arena, (struct value *)row, &err))
            return value_copy(arena, value_text(err.message));
    }
    return value_is_set(rows) ? rows : value_array(NULL, 0);
}

/* The next that can go in one question with the first. */
static struct finding *next_alike(const struct finding *first, const struct finding *after)
{
    struct finding *next = LIST_ITEM(after->node.next, finding, node);
    while (next && (next->stream != first->stream || !bytes_equal(next->column, first->column)))
        next = LIST_ITEM(next->node.next, finding, node);
    return next;
}

static void hear(void *context, struct value reply, const struct error *err)
{
    struct answers *answers = context;
    answers->is_asking = false;
    if (answers->is_abandoned) {
        list_remove(&abandoned, &answers->node);
        answers_free(answers);
        return;
    }
    struct finding *first = LIST_HEAD_ITEM(&answers->wanted, finding, node), *finding = first;
    answers->trouble = err ? *err : (struct error){0};
    answers->ask_at = err ? clock_steady() + RETRY_MS : 0;
    if (err)
        error_prefix(&answers->trouble, "table %.*s", SHOW(first->stream->source.name));
    for (uint32_t i = 0; !err && finding && reply.type == VALUE_ARRAY && i < reply.len; i++) {
        struct finding *next = next_alike(first, finding);
        finding->rows = fit_rows(finding, &answers->arena, reply.items[i]);
        cache_keep(finding);
        list_remove(&answers->wanted, &finding->node);
        finding = next;
    }
    loop_defer(answers->wake);
}

int64_t answers_fetch(struct answers *answers, int64_t now)
{
    if (answers->is_asking || now < answers->ask_at)
        return answers->is_asking ? FOREVER : answers->ask_at;
    const struct finding *first = LIST_HEAD_ITEM(&answers->wanted, finding, node);
    const struct object *connector = connector_of(first->stream);
    struct peer *worker = connector ? workers_peer_for(connector->key.id) : NULL;
    if (!worker) {
        hear(answers, UNDEFINED, &(struct error){ERR_UNAVAILABLE, "no sinkd worker serves it"});
        return FOREVER;
    }
    SCOPED(arena) arena = {0};
    struct builder keys = builder_array(&arena);
    for (const struct finding *each = first; each && keys.value.len < MOST_KEYS_ASKED;
         each = next_alike(first, each))
        builder_add(&keys, each->key);
    answers->is_asking = true;
    peer_call(worker, "lookup",
              OBJECT(&arena, {"connector_id", value_string(connector->key.id)},
                     {"connector", object_value(connector, &arena)},
                     {"table", value_text(first->stream->options.datasource)},
                     {"column", value_string(first->column)}, {"keys", keys.value}),
              hear, answers);
    return FOREVER;
}

struct answers *answers_new(struct task *wake)
{
    struct answers *answers = NEW(answers);
    answers->wake = wake;
    return answers;
}

void answers_free(struct answers *answers)
{
    answers_forget(answers);
    answers->is_abandoned = true;
    if (answers->is_asking)
        list_append(&abandoned, &answers->node);
    else
        free(answers);
}

void answers_forget(struct answers *answers)
{
    map_release(&answers->findings);
    answers->findings = (struct map){0};
    arena_release(&answers->arena);
}

void answers_use(struct answers *answers)
{
    in_use = answers;
}

bool answers_are_wanted(const struct answers *answers)
{
    return answers->wanted.first;
}

const char *answers_trouble(const struct answers *answers)
{
    return answers->trouble.code ? answers->trouble.message : NULL;
}
