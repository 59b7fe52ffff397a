/* courier: an outbox of calls, aimed at a connection or a webhook endpoint. Its name says at which, so it
 * goes on delivering when its blocks are gone, also after a restart. It ends with its last block and its last
 * row. */
#pragma once

#include "proto/errand.h"
#include "ruled/flow/block.h"

struct courier;

/* What one block type does with its calls. */
struct courier_type {
    const char *prefix; /* of its outboxes' names; the id of what it calls is their last part */
    const struct kind *kind;
    struct asker asker;
    /* Puts what was answered into visit->msg. False if it has failed the block. May be NULL. */
    bool (*read)(struct visit *visit, struct value reply, int64_t attempts);
};

extern const struct courier_type http_courier, mqtt_courier, tsdb_courier, webhook_courier;

struct call_settings {
    int64_t timeout_ms, max_parallel, retry_attempts, retry_delay_ms;
    enum lateness { LATE_SKIP, LATE_SEND } late;
    bool is_inline;
};

struct courier {
    const struct courier_type *type;
    struct asker asker;
    struct outbox *outbox;
    struct bytes target; /* the id of the connection or endpoint */
    struct call_settings settings;
    struct breaker {
        uint32_t failures; /* calls in a row that ran out of attempts */
        int64_t opened_at, next_try;
    } breaker;

    size_t blocks;
    uint64_t digest; /* of the catalog when it was last aimed */
    const void *config;
    struct arena arena;
};

/* Takes up the calls that the store holds. Before any flow is loaded. */
void couriers_open(void);

/* Sets block->outbox. Blocks without settings share one for each target. */
void courier_install(struct block *block, const struct courier_type *type, const char *target,
                     const struct call_settings *settings);
void courier_uninstall(struct block *block);

/* The courier of that target which blocks share, made if need be. It lasts until the end of the turn. */
struct courier *courier_of_target(const struct courier_type *type, struct bytes target);

static inline struct courier *courier_of(const struct outbox *outbox)
{
    return CONTAINER_OF(outbox->asker, courier, asker);
}

/* The target's settings as its kind loads them, or NULL if it does not exist. Secrets are not resolved. */
const void *courier_config(struct courier *courier);
/* The same from a block's run, which may be a test. */
const void *courier_config_for(struct visit *visit, const struct courier_type *type, const char *target);

/* Adds the row to the block's outbox, with the errand in it. */
void courier_send(struct visit *visit, struct row row, const struct errand *errand);

/* For a .sweep: the oldest row that waits, or NULL. *out borrows from it. */
const struct entry *courier_first_row(const struct courier *courier, struct record *out);
