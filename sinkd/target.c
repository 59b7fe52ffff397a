#include "sinkd/target.h"

#include "common/json.h"
#include "common/map.h"

struct target {
    uint64_t number;
    struct bytes key; /* the number's bytes */
    struct bytes connector_id, connector, action;
    struct sink *sink;
    struct node node;
};

static struct map by_number;
static struct list targets;

static struct target *target_find(uint64_t number)
{
    return MAP_GET(&by_number, ((struct bytes){(const char *)&number, sizeof(number)}), target, key);
}

static void target_free(struct target *target)
{
    if (!target)
        return;
    map_remove(&by_number, &target->key);
    list_remove(&targets, &target->node);
    sink_free(target->sink);
    bytes_free(target->connector_id);
    bytes_free(target->connector);
    bytes_free(target->action);
    free(target);
}

void target_define(const struct define_record *define)
{
    target_forget(define->target);
    struct target *target = NEW(target);
    *target = (struct target){
        .number = define->target,
        .key = {(const char *)&target->number, sizeof(target->number)},
        .connector_id = bytes_copy(define->connector_id),
        .connector = bytes_copy(define->connector),
        .action = bytes_copy(define->action),
    };
    map_add(&by_number, &target->key);
    list_append(&targets, &target->node);
}

void target_forget(uint64_t number)
{
    target_free(target_find(number));
}

void targets_forget_all(void)
{
    LIST_EACH(target, &targets, target, node)
        target_free(target);
}

void targets_doubt(struct bytes connector_id)
{
    LIST_EACH(target, &targets, target, node)
        if (target->sink && bytes_equal(target->connector_id, connector_id))
            target->sink->doubted = true;
}

static struct sink *target_open(const struct target *target, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct value connector, action;
    if (!json_parse(&arena, target->connector, &connector, err) ||
        !json_parse(&arena, target->action, &action, err))
        return NULL;
    return sink_open(target->connector_id, connector, action, err);
}

struct sink *target_sink(uint64_t number, struct error *err)
{
    struct target *target = target_find(number);
    if (!target) {
        error_set(err, ERR_NOT_FOUND, "the worker was not told of this action");
        return NULL;
    }
    if (!target->sink || target->sink->doubted) {
        /* The old one goes last, so that a connector whose secrets are unchanged keeps its connections. */
        AUTO(sink) old = target->sink;
        target->sink = target_open(target, err);
        if (target->sink && old)
            target->sink->pace = old->pace;
    }
    return target->sink;
}
