#include "ruled/flow/calls/courier.h"

#include "proto/kinds/connection.h"
#include "ruled/targets.h"

enum { USUAL_DELAY_MS = 1000, USUAL_ATTEMPTS = 3, LONGEST_WEBHOOK_PAUSE_MS = 300000 };

static const struct courier_type *const types[] = {&http_courier, &mqtt_courier, &tsdb_courier,
                                                   &webhook_courier};

static const struct object *find_target(const struct courier_type *type, struct bytes id)
{
    struct bytes kind = type == &webhook_courier ? BYTES("endpoint") : BYTES("connection");
    return catalog_find(targets_catalog(), (struct object_key){kind, BYTES(""), id});
}

static const void *load_config(const struct courier_type *type, const struct object *target,
                               struct arena *arena)
{
    struct value doc = target ? object_value(target, arena) : UNDEFINED;
    struct error ignored;
    return connection_kind_find(value_bytes(value_get(doc, "type"))) == type->kind
               ? kind_load_connector(type->kind, value_get(doc, "config"), arena, &ignored)
               : NULL;
}

static void set_pace(const struct courier *courier, struct resource_opts *options)
{
    const struct call_settings *settings = &courier->settings;
    options->initial_backoff.ms = MAX(settings->retry_delay_ms, 1);
    if (courier->type == &webhook_courier)
        options->max_backoff.ms = LONGEST_WEBHOOK_PAUSE_MS;
    if (courier->type->kind->natural_batch) {
        options->inflight_window = 1;
        options->batch_size = settings->max_parallel;
    } else if (settings->max_parallel) {
        options->inflight_window = settings->max_parallel;
    }
}

static void aim(struct courier *courier, const struct object *target)
{
    struct arena *arena = &courier->arena;
    struct error ignored;
    arena_release(arena);
    const struct http_connection *endpoint = courier->config = load_config(courier->type, target, arena);
    struct destination to = {OUTBOX_UNLINKED, courier->type->kind, .action = BYTES("{}"),
                             .connector = target ? target->doc : BYTES("")};
    if (resource_opts_load(UNDEFINED, arena, &to.options, &ignored) && target && courier->config) {
        to.state = courier->type == &webhook_courier && !endpoint->active ? OUTBOX_STOPPED : OUTBOX_OPEN;
        to.connector_id = bytes_of(arena_printf(arena, "%s:%s", target->key.kind.data, target->key.id.data));
    }
    set_pace(courier, &to.options);
    outbox_aim(courier->outbox, &to);
}

const void *courier_config(struct courier *courier)
{
    uint64_t digest = catalog_digest(targets_catalog());
    if (courier->digest == digest)
        return courier->config;
    courier->digest = digest;
    const struct object *target = find_target(courier->type, courier->target);
    if (!bytes_equal(target ? target->doc : BYTES(""), courier->outbox->to.connector))
        aim(courier, target);
    return courier->config;
}

const void *courier_config_for(struct visit *visit, const struct courier_type *type, const char *target)
{
    return block_is_tested(visit) ? load_config(type, find_target(type, bytes_of(target)), visit->arena)
                                  : courier_config(courier_of(visit->block->outbox));
}

static void sweep(struct asker *asker)
{
    struct courier *courier = CONTAINER_OF(asker, courier, asker);
    courier_config(courier);
    courier->type->asker.sweep(asker);
    if (courier->blocks || queue_amount(&courier->outbox->queue).rows)
        return;
    courier->outbox->asker = NULL;
    outbox_drop(courier->outbox);
    arena_release(&courier->arena);
    free(courier);
}

static struct courier *find_or_make(const struct courier_type *type, struct bytes name)
{
    struct outbox *outbox = outbox_find(name);
    if (outbox && outbox->asker)
        return courier_of(outbox);
    struct courier *courier = NEW(courier);
    outbox = outbox_hold(name);
    name = outbox->queue.name;
    const char *last_slash = memrchr(name.data, '/', name.len);
    *courier =
        (struct courier){type,
                         {type->asker.hear, sweep},
                         outbox,
                         bytes_of(last_slash + 1),
                         .settings = {.retry_attempts = USUAL_ATTEMPTS, .retry_delay_ms = USUAL_DELAY_MS}};
    outbox->asker = &courier->asker;
    aim(courier, find_target(type, courier->target));
    return courier;
}

static struct courier *find_by_parts(const struct courier_type *type, const char *owner, struct bytes target)
{
    SCOPED(buffer) name = {0};
    buffer_printf(&name, "%s%s%.*s", type->prefix, owner, SHOW(target));
    return find_or_make(type, buffer_bytes(&name));
}

struct courier *courier_of_target(const struct courier_type *type, struct bytes target)
{
    return find_by_parts(type, "", target);
}

void couriers_open(void)
{
    LIST_EACH(outbox, outboxes(), outbox, node)
        for (size_t i = 0; i < ARRAY_LEN(types); i++)
            if (bytes_start(outbox->queue.name, bytes_of(types[i]->prefix)))
                find_or_make(types[i], outbox->queue.name);
}

void courier_install(struct block *block, const struct courier_type *type, const char *target,
                     const struct call_settings *settings)
{
    SCOPED(arena) arena = {0};
    const char *owner = settings ? arena_printf(&arena, "%s/%s/", block->flow_id.data, block->id.data) : "";
    struct courier *courier = find_by_parts(type, owner, bytes_of(target));
    courier->blocks++;
    block->outbox = courier->outbox;
    if (!settings)
        return;
    courier->settings = *settings;
    courier->breaker = (struct breaker){0};
    aim(courier, find_target(type, courier->target));
}

void courier_uninstall(struct block *block)
{
    if (!block->outbox)
        return;
    courier_of(block->outbox)->blocks--;
    loop_defer(&block->outbox->dispatch);
}

void courier_send(struct visit *visit, struct row row, const struct errand *errand)
{
    SCOPED(buffer) encoded = {0};
    record_write(&encoded, RECORD_ERRAND, errand);
    row.message.payload = buffer_bytes(&encoded);
    block_send(visit, visit->block->outbox, &row);
}

const struct entry *courier_first_row(const struct courier *courier, struct record *out)
{
    const struct entry *entry = LIST_HEAD_ITEM(&courier->outbox->queue.ready, entry, node);
    struct bytes encoded = entry ? entry_record(entry) : BYTES("");
    return record_read(&encoded, out) ? entry : NULL;
}
