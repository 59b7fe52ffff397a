#include "sinkd/files/note.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/encode.h"
#include "common/file.h"
#include "common/json.h"
#include "sinkd/confine.h"
#include "sinkd/files/disk.h"

enum { KEPT_SECONDS = 3600 }; /* so that a disk that is away for a moment keeps its notes */

static const struct field note_fields[] = {
    FIELD(note, file, .required = true),
    FIELD(note, style, .required = true),
    FIELD(note, ending, .required = true),
    FIELD(note, length, .max = INT64_MAX),
    FIELD(note, count),
    FIELD(note, plain_size),
    FIELD(note, started),
    FIELD(note, columns),
    {0},
};

static const char *place_of(struct arena *arena, const char *path)
{
    char digest[crypto_generichash_BYTES_MIN];
    SCOPED(buffer) name = {0};
    crypto_generichash((uint8_t *)digest, sizeof(digest), (const uint8_t *)path, strlen(path), NULL, 0);
    encode_hex(&name, (struct bytes){digest, sizeof(digest)});
    return arena_printf(arena, "%s/%s", confine_notes(), buffer_text(&name));
}

/* A note may be pruned while a writer waits for its lock; that one then makes a new note. */
static int lock(const char *place, struct error *err)
{
    for (;;) {
        struct stat status;
        int fd = open(place, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        bool is_locked = fd >= 0 && flock(fd, LOCK_EX) == 0 && fstat(fd, &status) == 0;
        if (is_locked && status.st_nlink)
            return fd;
        if (!is_locked)
            disk_fail(err, "write", place);
        if (fd >= 0)
            close(fd);
        if (!is_locked)
            return -1;
    }
}

static bool read_note(struct arena *arena, const char *place, struct note *out, struct error *err)
{
    struct bytes text;
    if (!file_read(arena, place, &text, err))
        return false;
    struct value saved;
    struct error ignored;
    *out = (struct note){0};
    if (!json_parse(arena, bytes_cut(&text, '\n'), &saved, &ignored) ||
        !fields_load(note_fields, saved, arena, out, &ignored))
        *out = (struct note){0};
    return true;
}

int note_open(struct arena *arena, const char *path, struct note *out, struct error *err)
{
    const char *place = place_of(arena, path);
    int fd = file_make_dir(confine_notes(), 0700, err) ? lock(place, err) : -1;
    if (fd < 0)
        return -1;
    if (!read_note(arena, place, out, err)) {
        close(fd);
        return -1;
    }
    if (!out->file)
        file_sync_entry(place);
    return fd;
}

static void prune(const char *name)
{
    SCOPED(arena) arena = {0};
    const char *place = arena_printf(&arena, "%s/%s", confine_notes(), name);
    int fd = open(place, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return;
    struct stat status;
    struct note note;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0 && status.st_nlink &&
        time(NULL) - status.st_mtime > KEPT_SECONDS && read_note(&arena, place, &note, &(struct error){0}) &&
        (!note.file || (access(note.file, F_OK) != 0 && errno == ENOENT)))
        unlink(place);
    close(fd);
}

void notes_prune(void)
{
    DIR *folder = opendir(confine_notes());
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        prune(entry->d_name);
    closedir(folder);
}

/* In place, as one line: the rest of a longer one may follow it. */
bool note_save(int fd, const struct note *note, struct error *err)
{
    SCOPED(arena) arena = {0};
    SCOPED(buffer) line = {0};
    json_write(&line,
               OBJECT(&arena, {"length", value_int(note->length)}, {"ending", value_text(note->ending)},
                      {"count", value_int(note->count)}, {"plain_size", value_int(note->plain_size)},
                      {"started", value_int(note->started)}, {"file", value_text(note->file)},
                      {"style", value_text(note->style)}, {"columns", note->columns}),
               JSON_PLAIN);
    buffer_add_char(&line, '\n');
    return (file_write_at(fd, buffer_bytes(&line), 0) && fdatasync(fd) == 0) ||
           disk_fail(err, "write in", confine_notes());
}
