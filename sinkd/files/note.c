#include "sinkd/files/note.h"

#include <fcntl.h>
#include <sodium.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/encode.h"
#include "common/file.h"
#include "common/json.h"
#include "sinkd/confine.h"
#include "sinkd/files/disk.h"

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

int note_open(struct arena *arena, const char *path, struct note *out, struct error *err)
{
    const char *place = place_of(arena, path);
    if (!file_make_dir(confine_notes(), 0700, err))
        return -1;
    int fd = open(place, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) {
        disk_fail(err, "write", place);
        return -1;
    }
    struct bytes text = {0};
    if (!(flock(fd, LOCK_EX) == 0 || disk_fail(err, "lock", place)) || !file_read(arena, place, &text, err)) {
        close(fd);
        return -1;
    }
    if (!text.len)
        file_sync_entry(place);
    struct value saved;
    struct error ignored;
    *out = (struct note){0};
    if (!json_parse(arena, bytes_cut(&text, '\n'), &saved, &ignored) ||
        !fields_load(note_fields, saved, arena, out, &ignored))
        *out = (struct note){0};
    return fd;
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
