/* file: whole small files, and directories. */
#pragma once

#include <sys/types.h>

#include "common/fields.h"

/* Reads up to 64 MiB into the arena, followed by a NUL. ERR_NOT_FOUND if there is no such file. */
MUST_USE bool file_read(struct arena *arena, const char *path, struct bytes *out, struct error *err);
/* The same from where an open file stands. `name` is for the error. */
MUST_USE bool file_read_rest(struct arena *arena, int fd, const char *name, struct bytes *out,
                             struct error *err);

/* Writes, syncs and renames, so that the file is either whole or as it was. */
MUST_USE bool file_replace(const char *path, struct bytes content, mode_t mode, struct error *err);

/* Writes all of it, or returns false with errno set. */
MUST_USE bool file_write_at(int fd, struct bytes content, int64_t offset);

/* Creates the directory and any missing parents. */
MUST_USE bool file_make_dir(const char *path, mode_t mode, struct error *err);

/* Makes what a file holds survive a power cut, if there is such a file. */
void file_sync(const char *path);
/* Makes the creation, removal or renaming of `path` survive a power cut. */
void file_sync_entry(const char *path);

/* Whether a path that realpath() gave is one of the directories, or lies inside one. */
bool file_is_within(const char *real_path, struct texts directories);

/* What realpath() would give once `path` exists, in the arena, if that lies inside one of the directories. A
 * relative path starts at the first. Otherwise NULL and ERR_DENIED. */
const char *file_confine(struct arena *arena, const char *path, struct texts directories, struct error *err);
