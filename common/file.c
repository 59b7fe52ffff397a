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

bool file_read_rest(struct arena *arena, int fd, const char *name, struct bytes *out, struct error *err)
{
    SCOPED(buffer) content = {0};
    ssize_t got = 0;
    while (content.len <= LARGEST_FILE && (got = read(fd, buffer_room(&content, READ_SIZE), READ_SIZE)) > 0)
        content.len += (size_t)got;
    if (got > 0)
        errno = EFBIG;
    bool whole = got == 0 || fail(err, "read", name);
    *out = arena_copy(arena, buffer_bytes(&content));
    return whole;
}

bool file_read(struct arena *arena, const char *path, struct bytes *out, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(err, "read", path);
    bool whole = file_read_rest(arena, fd, path, out, err);
    close(fd);
    return whole;
}

bool file_write_at(int fd, struct bytes content, int64_t offset)
{
    for (ssize_t written; content.len && (written = pwrite(fd, content.data, content.len, offset)) > 0;
         offset += written)
        content = bytes_skip(content, (size_t)written);
    return content.len == 0;
}

bool file_replace(const char *path, struct bytes content, mode_t mode, struct error *err)
{
    SCOPED(arena) arena = {0};
    const char *draft = arena_printf(&arena, "%s.new", path);
    unlink(draft);
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return fail(err, "write", path);
    bool replaced = (file_write_at(fd, content, 0) && fsync(fd) == 0 && rename(draft, path) == 0) ||
                    fail(err, "write", path);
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

static bool holds(const char *directory, const char *path)
{
    size_t len = strlen(directory);
    return strncmp(path, directory, len) == 0 && (path[len] == '/' || !path[len] || len == 1);
}

bool file_is_within(const char *real_path, struct texts directories)
{
    char directory[PATH_MAX];
    for (size_t i = 0; i < directories.count; i++)
        if (realpath(directories.items[i], directory) && holds(directory, real_path))
            return true;
    return false;
}

/* NULL if the part that does not exist yet could lead anywhere: by "..", or by a link to nothing. */
static const char *future_path(struct arena *arena, const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real))
        return arena_copy(arena, bytes_of(real)).data;
    const char *name = basename((char *)arena_copy(arena, bytes_of(path)).data);
    if (strlen(path) >= PATH_MAX || strcmp(name, "..") == 0 || lstat(path, &(struct stat){0}) == 0)
        return NULL;
    const char *above = parent_of(arena, path);
    const char *parent = strcmp(above, path) != 0 ? future_path(arena, above) : NULL;
    if (!parent || strcmp(name, ".") == 0)
        return parent;
    return arena_printf(arena, "%s/%s", parent[1] ? parent : "", name);
}

const char *file_confine(struct arena *arena, const char *path, struct texts directories, struct error *err)
{
    const char *real =
        future_path(arena, path[0] == '/' ? path : arena_printf(arena, "%s/%s", directories.items[0], path));
    for (size_t i = 0; real && i < directories.count; i++) {
        const char *directory = future_path(arena, directories.items[i]);
        if (directory && holds(directory, real))
            return real;
    }
    error_set(err, ERR_DENIED, "%.200s is not inside %s%s", path, directories.items[0],
              directories.count > 1 ? " or the others" : "");
    return NULL;
}
