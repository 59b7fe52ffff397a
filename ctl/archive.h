/* archive: what backup and restore share. An archive is a tar file of the stores, the first API key, and a
 * manifest with the size, checksum, owner and mode of each. */
#pragma once

#include "common/settings.h"
#include "ctl/job.h"

#define MANIFEST "manifest.json"

struct archived {
    const char *name;
    const char *daemon; /* NULL for a file that is no store, and may be absent */
    bool spills;        /* it lies in rules_engine.spill_dir */
};

extern const struct archived archived_files[]; /* ends with {0} */

const char *archived_path(struct arena *arena, const struct settings *settings, const struct archived *file);

/* The settings of the Weir on this host. NULL and the job's error. */
const struct settings *archive_settings(struct job *job);

struct value archive_checksum(struct arena *arena, struct bytes content);

/* Reads `from` to its end, and gives its checksum. What it reads also goes to `to`, unless that is negative.
 */
MUST_USE bool archive_pass(struct job *job, const char *doing, int from, int to, struct value *checksum);

bool daemon_is_running(const struct settings *settings, const char *daemon); /* by its lock */

/* Keeps other backups and restores away until this process ends. */
MUST_USE bool archive_take_turn(struct job *job, const struct settings *settings);

/* archive_pass() on what tar writes. */
MUST_USE bool archive_run_tar(struct job *job, const char *doing, const char *const *argv, int to,
                              struct value *checksum);
