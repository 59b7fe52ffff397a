/* sink: an action made ready on its open connector. Both are counted, and close with their last user. */
#pragma once

#include "common/loop.h"
#include "common/secret.h"
#include "sinkd/driver.h"

/* Shared by all sinks whose connector has the same id, settings and secrets. */
struct connector {
    const struct driver *driver;
    void *state;

    /* batch.c's. */
    size_t lanes, busy, waiting;
    struct list queue;
    bool must_sweep;
    struct task feed;

    struct bytes key;
    size_t users;
    struct arena arena;
    struct redactor secrets;
};

/* batch.c's, for a target that cannot take a whole batch in time. */
struct pace {
    size_t timeouts;  /* in a row */
    size_t most_rows; /* 0 is no bound */
};

struct sink {
    struct connector *connector;
    const void *action; /* the driver's; NULL if there was no document */
    struct redactor secrets;
    struct pace pace;
    bool doubted; /* it failed or was probed, so its secrets are worth reading again */
    size_t users;
    struct arena arena;
};

void sinks_start(const struct secrets_settings *reach);

/* Reads the documents' secrets afresh. `action` may be undefined. NULL and *err on failure. */
struct sink *sink_open(struct bytes connector_id, struct value connector, struct value action,
                       struct error *err);
/* The same for a source's document. The sink's .action is then the kind's struct of its parameters. */
struct sink *sink_open_source(struct bytes connector_id, struct value connector, struct value source,
                              struct error *err);
struct sink *sink_share(struct sink *sink);
void sink_free(struct sink *sink); /* one user's share; accepts NULL. Not from within a driver */
DEFINE_CLEANUP(sink);
