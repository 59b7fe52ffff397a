#include "ruled/flow/calls/outbound.h"

#include "common/clock.h"

enum { FAILURES_TO_OPEN = 5, OPEN_MS = 30000, LONGEST_PAUSE_MS = 300000 };

/* How a call ended. */
struct ending {
    const struct courier_type *type;
    struct value reply;
    const char *code, *reason; /* NULL if it succeeded */
    int64_t attempts;
    bool is_answer; /* an error status that is final, which a flow may well expect */
    bool is_too_old;
};

#define OPEN_REASON "the block's calls keep failing, so it makes none for 30 s"

static const char *missing_reason(struct arena *arena, struct bytes connection)
{
    return arena_printf(arena, "the connection %.*s does not exist, or is of another type", SHOW(connection));
}

static void carry_on(struct visit *visit, void *context)
{
    const struct ending *ending = context;
    bool is_handled = ending->is_answer && block_handles_errors(visit->block);
    if (ending->code && !is_handled)
        block_bury(visit, ending->reason);
    visit->is_settled = true;
    if (ending->is_too_old) {
        visit->block->count.too_old++;
        return;
    }
    if (ending->type->read && !ending->type->read(visit, ending->reply, ending->attempts))
        return;
    if (ending->code)
        block_fail_after(visit, ending->attempts, ending->code, ending->reason);
    else
        block_pass(visit, PORT_OUT, visit->msg);
}

/* Without its block there is no message to keep, so the call itself is. */
static void end_call(struct courier *courier, const struct row *row, struct ending *ending)
{
    ending->type = courier->type;
    if (!block_resume(errand_of(row).run, carry_on, ending) && ending->code)
        outbox_bury(courier->outbox, row, ending->reason);
}

static bool breaker_is_open(const struct breaker *breaker)
{
    return breaker->failures >= FAILURES_TO_OPEN;
}

static void note_end(struct breaker *breaker, bool ran_out_of_attempts)
{
    breaker->failures = ran_out_of_attempts ? breaker->failures + 1 : 0;
    breaker->opened_at = clock_steady();
    breaker->next_try = breaker->opened_at + OPEN_MS;
}

/* Once the pause is over, one call may find out whether the target is back. */
static bool breaker_admits(struct breaker *breaker)
{
    if (!breaker_is_open(breaker))
        return true;
    int64_t now = clock_steady();
    if (now < breaker->next_try)
        return false;
    breaker->next_try = now + OPEN_MS;
    return true;
}

static int64_t pause_after(const struct call_settings *settings, const struct answer *answer)
{
    return MIN(MAX(settings->retry_delay_ms << (answer->tries - 1), answer->retry_after_ms),
               LONGEST_PAUSE_MS);
}

enum fate outbound_hear(struct asker *asker, struct answer *answer)
{
    struct courier *courier = CONTAINER_OF(asker, courier, asker);
    bool delivered = answer->verdict == VERDICT_DELIVERED, waits = !errand_of(answer->row).patience_ms;
    bool is_transient = !delivered && !value_is_true(value_get(answer->reply, "is_final"));
    if (is_transient && waits && !answer->is_given_up)
        return FATE_USUAL;
    if (is_transient && !waits && answer->tries < courier->settings.retry_attempts) {
        answer->rest_ms = pause_after(&courier->settings, answer);
        return FATE_REST;
    }
    note_end(&courier->breaker, is_transient && !waits);

    struct ending ending = {.reply = answer->reply, .attempts = answer->tries};
    if (!delivered) {
        struct bytes code = value_bytes(value_get(answer->reply, "code"));
        ending.code = code.len ? arena_copy(answer->arena, code).data : "connect";
        ending.reason = arena_copy(answer->arena, bytes_of(answer->reason)).data;
        ending.is_answer = !is_transient && bytes_is(code, "http_status");
    }
    end_call(courier, answer->row, &ending);
    return FATE_FORGET;
}

/* Whether a call that waits is to be given up without another attempt. */
static bool is_in_vain(const struct courier *courier, const struct entry *entry, const struct row *row,
                       struct arena *arena, struct ending *ending)
{
    int64_t patience = errand_of(row).patience_ms;
    *ending = (struct ending){.attempts = entry->tries};
    if (!courier->config) {
        ending->code = "not_configured";
        ending->reason = missing_reason(arena, courier->target);
    } else if (patience && !entry->tries && clock_steady() - entry->queued > patience) {
        ending->code = ending->reason = "too old: its call waited for longer than the flow's late_after_ms";
        ending->is_too_old = true;
    } else if (patience && !entry->tries && breaker_is_open(&courier->breaker) &&
               entry->queued <= courier->breaker.opened_at) {
        ending->code = "circuit_open";
        ending->reason = OPEN_REASON;
    }
    return ending->code != NULL;
}

void outbound_sweep(struct asker *asker)
{
    struct courier *courier = CONTAINER_OF(asker, courier, asker);
    SCOPED(arena) arena = {0};
    struct record first;
    struct ending ending;
    for (const struct entry *entry; (entry = courier_first_row(courier, &first)) &&
                                    is_in_vain(courier, entry, &first.row, &arena, &ending);) {
        end_call(courier, &first.row, &ending);
        outbox_pass_first(courier->outbox);
    }
}

void outbound_refuse(struct visit *visit, const char *code, const char *reason)
{
    block_bury(visit, reason);
    block_fail_after(visit, 0, code, reason);
}

const void *outbound_begin(struct visit *visit, const struct courier_type *type, const char *connection,
                           const struct call_settings *settings)
{
    if (settings->late == LATE_SKIP && block_skips_late(visit))
        return NULL;
    const void *config = courier_config_for(visit, type, connection);
    if (!config)
        outbound_refuse(visit, "not_configured", missing_reason(visit->arena, bytes_of(connection)));
    return config;
}

/* Every call ends by itself. This only frees a device whose call a crash has lost. */
static int64_t longest_hold(const struct call_settings *settings)
{
    return settings->late == LATE_SEND ? FOREVER
                                       : settings->retry_attempts * (settings->timeout_ms + LONGEST_PAUSE_MS);
}

void outbound_send(struct visit *visit, struct row row, struct errand errand)
{
    struct courier *courier = courier_of(visit->block->outbox);
    const struct call_settings *settings = &courier->settings;
    if (!block_has_room(visit)) {
        block_fail(visit, "limit", "the queues have reached node.max_disk");
        return;
    }
    if (!breaker_admits(&courier->breaker)) {
        outbound_refuse(visit, "circuit_open", OPEN_REASON);
        return;
    }
    errand.timeout_ms = settings->timeout_ms;
    errand.patience_ms = settings->late == LATE_SEND ? 0
                         : visit->trail.is_replayed  ? FOREVER
                                                     : MAX(block_late_after_ms(visit->block), 1);
    errand.run = block_suspend(visit, settings->is_inline ? longest_hold(settings) : 0);
    courier_send(visit, row, &errand);
}

void outbound_uses(struct setup *setup, const char *field, const char *connection, const char *type)
{
    setup_uses(setup, field, "connection", connection, OBJECT(setup->arena, {"type", value_text(type)}));
}
