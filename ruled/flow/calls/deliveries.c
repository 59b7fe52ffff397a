#include "ruled/flow/calls/deliveries.h"

#include "common/clock.h"
#include "ruled/checkpoint.h"
#include "ruled/flow/calls/courier.h"
#include "ruled/targets.h"

enum { MOST_LISTED = 100000, PRUNE_EVERY = 1000, USUAL_PAGE = 100, MOST_DOUBLINGS = 16 };
enum { TRIES_AT_THE_HEAD = 2 }; /* while the endpoint seems away; then a delivery lets the next one try */

#define SHOWN "id, status, attempts, last_status, last_error, flow, node, created, updated"
enum column { ID, STATUS, ATTEMPTS, LAST_STATUS, LAST_ERROR, FLOW, NODE, CREATED, UPDATED, LETTER, ROW };

#define MATCHING \
    " FROM deliveries WHERE endpoint = ?1 AND (?2 IS NULL OR status = ?2) AND (?3 IS NULL OR id = ?3)"
#define FILTER(query) SQL_TEXT((query)->list), SQL_TEXT((query)->status), SQL_TEXT((query)->id)

struct query {
    struct call *call;
    struct bytes endpoint, list, status, id;
    int64_t offset, limit;
    struct value result; /* so far: a list has its count here */
};

/* An endpoint that is made again under its old id starts a new list. */
static struct bytes list_of(struct arena *arena, struct bytes endpoint)
{
    SCOPED(arena) scratch = {0};
    const struct object *object =
        catalog_find(targets_catalog(), (struct object_key){BYTES("endpoint"), BYTES(""), endpoint});
    struct value created = value_get(object ? object_value(object, &scratch) : UNDEFINED, "created_at");
    return bytes_of(arena_printf(arena, "%.*s@%lld", SHOW(endpoint), (long long)created.integer));
}

void deliveries_add(const struct visit *visit, const char *endpoint)
{
    static uint64_t added;
    const struct block *block = visit->block;
    store_write(
        checkpoint_store(),
        "INSERT OR IGNORE INTO deliveries (id, endpoint, flow, node, status, attempts, created, updated)"
        " VALUES (?, ?, ?, ?, 'pending', 0, ?5, ?5)",
        SQL_TEXT(bytes_of(id_text(visit->trail.key).text)),
        SQL_TEXT(list_of(visit->arena, bytes_of(endpoint))), SQL_TEXT(block->flow_id), SQL_TEXT(block->id),
        SQL_INT(clock_wall()));
    if (added++ % PRUNE_EVERY == 0)
        store_forget(
            checkpoint_store(),
            "DELETE FROM deliveries WHERE rowid <= (SELECT max(rowid) FROM deliveries) - ?"
            " AND status != 'pending' AND NOT EXISTS (SELECT 1 FROM dead_letters d WHERE d.id = letter)",
            SQL_INT(MOST_LISTED));
    checkpoint_soon();
}

static void note_attempt(const struct answer *answer, const char *status)
{
    struct value last_status = value_get(answer->reply, "status");
    store_write(checkpoint_store(),
                "UPDATE deliveries SET status = ?, attempts = attempts + 1, last_status = ?, last_error = ?, "
                "updated = ?"
                " WHERE id = ?",
                SQL_TEXT(bytes_of(status)),
                value_is_set(last_status) ? SQL_INT(last_status.integer) : SQL_NULL,
                SQL_TEXT(bytes_of(answer->reason)), SQL_INT(clock_wall()),
                SQL_TEXT(bytes_of(id_text(answer->row->message.id).text)));
    checkpoint_soon();
}

static void give_up(struct courier *courier, const struct row *row, const char *reason)
{
    outbox_bury(courier->outbox, row, reason);
    store_write(checkpoint_store(),
                "UPDATE deliveries SET status = 'failed', letter = last_insert_rowid(), last_error = ?, "
                "updated = ? WHERE id = ?",
                SQL_TEXT(bytes_of(reason)), SQL_INT(clock_wall()),
                SQL_TEXT(bytes_of(id_text(row->message.id).text)));
}

enum fate deliveries_hear(struct asker *asker, struct answer *answer)
{
    struct courier *courier = CONTAINER_OF(asker, courier, asker);
    struct bytes code = value_bytes(value_get(answer->reply, "code"));
    if (code.len && !bytes_is(code, "http_status"))
        answer->reason = arena_printf(answer->arena, "%.*s: %s", SHOW(code), answer->reason);
    note_attempt(answer, answer->reason ? "pending" : "delivered");
    if (!answer->reason)
        return FATE_FORGET;
    if (value_is_true(value_get(answer->reply, "is_final"))) {
        give_up(courier, answer->row, answer->reason);
        return FATE_FORGET;
    }
    if (answer->verdict == VERDICT_UNAVAILABLE && answer->tries <= TRIES_AT_THE_HEAD)
        return FATE_USUAL;
    const struct resource_opts *options = &courier->outbox->to.options;
    int64_t pause = options->initial_backoff.ms << MIN(answer->tries - 1, MOST_DOUBLINGS);
    answer->rest_ms = MIN(MAX(pause, answer->retry_after_ms), options->max_backoff.ms);
    return FATE_REST;
}

void deliveries_sweep(struct asker *asker)
{
    struct courier *courier = CONTAINER_OF(asker, courier, asker);
    struct record first;
    for (const struct entry *entry; (entry = courier_first_row(courier, &first));) {
        int64_t patience = errand_of(&first.row).patience_ms;
        if (courier->config && (!patience || clock_steady() - entry->queued < patience))
            return;
        give_up(courier, &first.row,
                courier->config ? "it could not be delivered within 24 hours" : "its endpoint was deleted");
        outbox_pass_first(courier->outbox);
    }
}

static struct value time_value(struct arena *arena, struct value ms)
{
    return value_string(arena_copy(arena, bytes_of(clock_rfc3339(ms.integer).text)));
}

static struct value show(struct arena *arena, const struct value *columns)
{
    return OBJECT(arena, {"id", columns[ID]}, {"status", columns[STATUS]}, {"attempts", columns[ATTEMPTS]},
                  {"last_status", columns[LAST_STATUS]}, {"last_error", columns[LAST_ERROR]},
                  {"flow", columns[FLOW]}, {"node", columns[NODE]},
                  {"created_at", time_value(arena, columns[CREATED])},
                  {"updated_at", time_value(arena, columns[UPDATED])});
}

static void on_page(void *context, struct value rows)
{
    struct query *query = context;
    struct builder shown = builder_array(call_arena(query->call));
    EACH_ITEM(row, rows)
        builder_add(&shown, show(shown.arena, row->items));
    call_reply(query->call, OBJECT(shown.arena, {"count", query->result}, {"data", shown.value}));
}

static void on_count(void *context, struct value rows)
{
    ((struct query *)context)->result = rows.len ? rows.items[0].items[0] : value_int(0);
}

static void read_list(void *context)
{
    struct query *query = context;
    store_read(checkpoint_store(), on_count, query, "SELECT count(*)" MATCHING, FILTER(query));
    store_read(checkpoint_store(), on_page, query,
               "SELECT " SHOWN MATCHING " ORDER BY rowid DESC LIMIT ?4 OFFSET ?5", FILTER(query),
               SQL_INT(query->limit), SQL_INT(query->offset));
}

/* After a checkpoint, so that it reads all that has happened. */
static void start_query(struct call *call, struct value arguments, store_done_fn *read)
{
    struct query *query = ARENA_NEW(call_arena(call), query);
    struct value offset = value_get(arguments, "offset"), limit = value_get(arguments, "limit");
    struct bytes endpoint = value_bytes(value_get(arguments, "endpoint"));
    *query = (struct query){call,
                            endpoint,
                            list_of(call_arena(call), endpoint),
                            value_bytes(value_get(arguments, "status")),
                            value_bytes(value_get(arguments, "id")),
                            offset.type == VALUE_INT ? offset.integer : 0,
                            limit.type == VALUE_INT ? limit.integer : USUAL_PAGE};
    if (store_trouble(checkpoint_store()))
        read(query);
    else
        checkpoint_then(read, query);
}

void deliveries_list(void *context, struct call *call, struct value arguments)
{
    (void)context;
    start_query(call, arguments, read_list);
}

static bool send_again(const struct query *query, const struct value *columns, struct error *err)
{
    if (!columns)
        return error_set(err, ERR_NOT_FOUND, "the endpoint has no such delivery");
    if (!bytes_is(value_bytes(columns[STATUS]), "failed"))
        return error_set(err, ERR_CONFLICT, "only a delivery that has failed can be retried");
    struct bytes encoded = value_bytes(columns[ROW]);
    struct record record;
    if (!record_read(&encoded, &record))
        return error_set(err, ERR_CONFLICT, "its dead letter has been replayed or deleted");
    struct courier *courier = courier_of_target(&webhook_courier, query->endpoint);
    if (!courier_config(courier) || courier->outbox->to.state != OUTBOX_OPEN)
        return error_set(err, ERR_CONFLICT, "the endpoint is not active");

    record.row.queued = clock_steady();
    outbox_add(courier->outbox, &record.row, NULL, true);
    store_write(checkpoint_store(), "DELETE FROM dead_letters WHERE id = ?",
                SQL_INT(columns[LETTER].integer));
    store_write(checkpoint_store(), "UPDATE deliveries SET status = 'pending' WHERE id = ?",
                SQL_TEXT(query->id));
    return true;
}

static void answer_retry(void *context)
{
    struct query *query = context;
    call_reply(query->call, query->result);
}

static void on_retried_found(void *context, struct value rows)
{
    struct query *query = context;
    struct arena *arena = call_arena(query->call);
    struct error err;
    if (!send_again(query, rows.len ? rows.items[0].items : NULL, &err)) {
        call_fail(query->call, &err);
        return;
    }
    query->result = value_with(arena, value_copy(arena, show(arena, rows.items[0].items)), "status",
                               value_text("pending"));
    checkpoint_then(answer_retry, query);
}

static void read_retried(void *context)
{
    struct query *query = context;
    store_read(checkpoint_store(), on_retried_found, query,
               "SELECT " SHOWN ", letter, (SELECT row FROM dead_letters d WHERE d.id = letter)" MATCHING,
               FILTER(query));
}

void deliveries_retry(void *context, struct call *call, struct value arguments)
{
    (void)context;
    start_query(call, arguments, read_retried);
}
