/* rest: a client of a running Weir's API. It loads libcurl when opened, so `weir run` never does. */
#pragma once

#include <getopt.h>

#include "common/buffer.h"
#include "common/error.h"
#include "common/value.h"

/* Each may be NULL. What is not given is found from the settings in .config. */
struct rest_options {
    const char *config, *url, *key_file, *ca_file;
    bool is_keyless;     /* for routes that anyone may call */
    int64_t patience_ms; /* for each answer; 0 gives the default */
};

/* The settings' file: `given`, else WEIR_CONFIG, else an installed Weir's if there is one, else NULL. */
const char *rest_find_config(const char *given);

/* Rows for a command's getopt_long() table, and lines for its --help. */
#define REST_OPTIONS                                                                 \
    {"config", required_argument, NULL, 'c'}, {"url", required_argument, NULL, 'U'}, \
        {"key-file", required_argument, NULL, 'K'},                                  \
    {                                                                                \
        "ca-file", required_argument, NULL, 'A'                                      \
    }
#define REST_HELP                                                                                  \
    "  --config FILE    Weir's settings. By default WEIR_CONFIG, or /etc/weir/weir.toml.\n"        \
    "  --url URL        The API's address instead, as in https://host:18083.\n"                    \
    "  --key-file FILE  The API key. By default WEIR_API_KEY, or api.key in the data directory.\n" \
    "  --ca-file FILE   Who may certify the API, in PEM.\n"

bool rest_take_option(struct rest_options *options, int option); /* false if it is none of those */

struct rest;

struct rest *rest_open(const struct rest_options *options, struct error *err); /* sends nothing yet */
void rest_free(struct rest *rest);                                             /* accepts NULL */
DEFINE_CLEANUP(rest);

/* Each is false, with the API's message, unless the answer is a 2xx. That of a GET lies in the arena. */
MUST_USE bool rest_get(struct rest *rest, const char *path, struct arena *arena, struct value *answer,
                       struct error *err);
MUST_USE bool rest_send(struct rest *rest, const char *method, const char *path, struct value body,
                        struct error *err);
/* Any method, with its answer: a string if that is plain text. A key that is refused gives ERR_DENIED. */
MUST_USE bool rest_call(struct rest *rest, const char *method, const char *path, struct value body,
                        struct arena *arena, struct value *answer, struct error *err);

struct rest_watcher {
    /* Called as an answer comes in, and each second. It may take from `received`. False ends the call. */
    bool (*look)(struct rest_watcher *watcher, struct buffer *received);
    bool is_endless; /* the answer may take any time */
};

void rest_watch(struct rest *rest, struct rest_watcher *watcher); /* for the calls from now on; may be NULL */
