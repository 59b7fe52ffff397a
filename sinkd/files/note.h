/* note: what a worker remembers of the file that a path's rows go to. It lies in the data directory and is
 * written after the rows' sync, so whatever the file holds past .length was never reported as delivered. */
#pragma once

#include "common/fields.h"

struct note {
    const char *file;   /* NULL if there is none yet */
    const char *style;  /* the settings that shape it */
    const char *ending; /* its last bytes before .length, in hex: whether it is still the same file */
    int64_t length;     /* less any closing bracket */
    int64_t count, plain_size, started;
    struct value columns;
};

/* Gives a descriptor to close, which holds off other writers of this real path; or -1 and *err.
 * A note that cannot be read counts as none. */
int note_open(struct arena *arena, const char *path, struct note *out, struct error *err);
MUST_USE bool note_save(int fd, const struct note *note, struct error *err);

/* Deletes the notes that have not changed for an hour and whose file is gone. */
void notes_prune(void);
