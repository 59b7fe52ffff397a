/* The part that all SQL drivers share: rows become values on the loop, and a thread writes them in one
 * transaction through the driver's backend. */
#pragma once

#include "sinkd/blocking.h"
#include "sinkd/driver.h"
#include "sinkd/sql/backend.h"

struct sql_connector {
    struct sql_database database;
    struct blocking *writers, *readers;
};

struct sql_action {
    const struct sql_dialect *dialect;
    const struct sql_parameters *parameters;
    struct sql_template template; /* unless it has a table */
    struct bytes table;           /* in quotes */
};

/* A job that needs a connection. */
struct sql_job {
    struct job job;
    const struct sql_database *database;
    bool (*use)(struct sql_job *job, void *session, struct error *err); /* may be called twice */
    struct error failure;                                               /* its code is 0 after a success */
    struct arena arena;
};

void sql_job_start(struct sql_job *job, const struct sql_connector *connector, struct blocking *pool,
                   void (*done)(struct job *job));

void *sql_open(const struct sql_backend *backend, const void *config, struct setup *setup, struct error *err);
const void *sql_prepare(void *connector, const void *parameters, struct setup *setup, struct error *err);
void sql_write_batch(void *connector, struct batch *batch);
void sql_probe(void *connector, const void *action, struct probe *probe);
void sql_look_up(void *connector, struct value question, struct lookup *lookup);
void sql_close(void *connector);

/* Defines NAME_driver on a backend. */
#define SQL_DRIVER(name, backend)                                                        \
    static void *open_##name(const void *config, struct setup *setup, struct error *err) \
    {                                                                                    \
        return sql_open(&(backend), config, setup, err);                                 \
    }                                                                                    \
    const struct driver name##_driver = {.open = open_##name,                            \
                                         .prepare = sql_prepare,                         \
                                         .write = sql_write_batch,                       \
                                         .probe = sql_probe,                             \
                                         .look_up = sql_look_up,                         \
                                         .close = sql_close}
