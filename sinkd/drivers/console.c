/* console: writes the start of each row to the log. */
#include "common/log.h"
#include "sinkd/driver.h"

enum { SHOWN = 1024 };

static void *console_open(const void *config, struct setup *setup, struct error *err)
{
    (void)setup, (void)err;
    return (void *)config;
}

static const void *console_prepare(void *connector, const void *parameters, struct setup *setup,
                                   struct error *err)
{
    (void)connector, (void)setup, (void)err;
    return parameters;
}

static void console_write(void *connector, struct batch *batch)
{
    (void)connector;
    for (size_t i = 0; i < batch->count; i++) {
        const struct row *row = batch_row(batch, i);
        log_info("rule %.*s: %.*s", SHOW(row->rule), SHOW(bytes_head(row->body, SHOWN)));
    }
    batch_end(batch, VERDICT_DELIVERED, NULL);
}

static void console_probe(void *connector, const void *action, struct probe *probe)
{
    (void)connector, (void)action;
    probe_end(probe, NULL);
}

static void console_close(void *connector)
{
    (void)connector;
}

const struct driver console_driver = {console_open, console_prepare, console_write, console_probe,
                                      console_close};
