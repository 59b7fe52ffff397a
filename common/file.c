#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/buffer.h"

enum { LARGEST_FILE = 64 * MIB, READ_SIZE = 16 * KIB };

static bool fail(struct error *err, const char *verb, const char *path)
{
    return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_SYSTEM, "cannot %s %s: %s", verb, path,
                     strerror(errno));
}

bool file_read(struct arena *arena, const char *path, struct bytes *out, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(err, "read", path);
    SCOPED(buffer) content = {0};
    ssize_t got = 0;
    while (content.len <= LARGEST_FILE && (got = read(fd, buffer_room(&content, READ_SIZE), READ_SIZE)) > 0)
        content.len += (size_t)got;
    if (got > 0)
        errno = EFBIG;
    bool whole = got == 0 || fail(err, "read", path);
    close(fd);
    *out = arena_copy(arena, buffer_bytes(&content));
    return whole;
}

bool file_replace(const char *path, struct bytes content, mode_t mode, struct error *err)
{
    SCOPED(arena) arena = {0};
    const char *draft = arena_printf(&arena, "%s.new", path);
    unlink(draft);
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return fail(err, "write", path);
    for (ssize_t written; content.len && (written = write(fd, content.data, content.len)) > 0;)
        content = bytes_skip(content, (size_t)written);
    bool replaced =
        (content.len == 0 && fsync(fd) == 0 && rename(draft, path) == 0) || fail(err, "write", path);
    close(fd);
    unlink(draft);
    file_sync_entry(path);
    return replaced;
}

static const char *parent_of(struct arena *arena, const char *path)
{
    return dirname((char *)arena_copy(arena, bytes_of(path)).data);
}

bool file_make_dir(const char *path, mode_t mode, struct error *err)
{
    SCOPED(arena) arena = {0};
    const char *parent = parent_of(&arena, path);
    if (access(parent, F_OK) != 0 && strcmp(parent, path) != 0 && !file_make_dir(parent, mode, err))
        return false;
    if (mkdir(path, mode) != 0)
        return errno == EEXIST || fail(err, "create the directory", path);
    file_sync_entry(path);
    return true;
}

void file_sync(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

void file_sync_entry(const char *path)
{
    SCOPED(arena) arena = {0};
    file_sync(parent_of(&arena, path));
}

bool file_is_within(const char *real_path, struct texts directories)
{
    for (size_t i = 0; i < directories.count; i++) {
        char directory[PATH_MAX];
        if (!realpath(directories.items[i], directory))
            continue;
        size_t len = strlen(directory);
        if (strncmp(real_path, directory, len) == 0 && (real_path[len] == '/' || !real_path[len] || len == 1))
            return true;
    }
    return false;
}
