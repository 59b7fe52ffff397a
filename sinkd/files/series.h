/* series: the files that one path's rows go to, each rolled after the last. It blocks, and holds nothing open
 * between batches. Between commits each file is whole: an array is closed, and a compressed stream ended. */
#pragma once

#include "common/buffer.h"
#include "proto/kinds/file.h"
#include "sinkd/files/note.h"

struct series {
    const struct file_config *config;
    size_t added, durable; /* messages since series_open() */

    struct arena arena;
    const char *path, *style;
    int note_fd, fd;
    struct note note; /* its counts include what is pending */
    struct buffer pending;
};

/* Mends what a crash has left. Release the series whether this succeeds or not; after any failure, that is
 * all that may be done. */
MUST_USE bool series_open(struct series *series, const struct file_config *config, const char *path,
                          struct error *err);
void series_release(struct series *series);

/* `time` is the message's. The first takes a line or an item of the array; the second an array of objects. */
MUST_USE bool series_add_text(struct series *series, struct bytes text, int64_t time, struct error *err);
MUST_USE bool series_add_records(struct series *series, struct value rows, int64_t time, struct error *err);
MUST_USE bool series_commit(struct series *series, struct error *err);
