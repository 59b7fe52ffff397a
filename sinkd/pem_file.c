#include "sinkd/pem_file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/file.h"
#include "proto/kinds/ssl.h"

bool pem_file_add(struct pem_file *file, const char *name, const char *path_or_pem, struct error *err)
{
    if (!path_or_pem)
        return true;
    SCOPED(arena) arena = {0};
    struct bytes pem = bytes_of(path_or_pem);
    if (!ssl_is_pem(path_or_pem) && !file_read(&arena, path_or_pem, &pem, err))
        return error_set(err, ERR_UNAVAILABLE, "ssl.%s: it cannot be read", name); /* it may be a secret */
    if (!pem_file_path(file) && (file->fd = memfd_create("pem", MFD_CLOEXEC)) >= 0)
        snprintf(file->path, sizeof(file->path), "/proc/self/fd/%d", file->fd);
    return (pem_file_path(file) && dprintf(file->fd, "%.*s\n", SHOW(pem)) > 0) ||
           error_set(err, ERR_UNAVAILABLE, "ssl.%s: %s", name, strerror(errno));
}

const char *pem_file_path(const struct pem_file *file)
{
    return file->path[0] ? file->path : NULL;
}

void pem_file_release(struct pem_file *file)
{
    if (pem_file_path(file))
        close(file->fd);
    *file = (struct pem_file){0};
}
