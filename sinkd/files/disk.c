#include "sinkd/files/disk.h"

#include <errno.h>
#include <libgen.h>
#include <unistd.h>

#include "sinkd/confine.h"

enum { THREADS = 8 };

struct check {
    struct job job;
    const char *path;
    struct probe *probe;
    struct error err;
};

void disk_run(struct job *job)
{
    static struct blocking *pool;
    if (!pool)
        pool = blocking_new(THREADS, NULL);
    blocking_run(pool, job);
}

bool disk_fail(struct error *err, const char *verb, const char *path)
{
    return error_set(err, errno == ENOSPC || errno == EDQUOT ? ERR_FULL : ERR_SYSTEM,
                     "cannot %s %.300s: %s%s", verb, path, strerror(errno),
                     errno == EROFS ? "; under systemd, add it to the worker's ReadWritePaths" : "");
}

static void check_folder(struct job *job, void **session)
{
    (void)session;
    struct check *check = CONTAINER_OF(job, check, job);
    SCOPED(arena) arena = {0};
    const char *real = confine_path(&arena, check->path, &check->err);
    const char *folder = real ? dirname((char *)real) : NULL;
    if (folder && access(folder, W_OK | X_OK) != 0)
        disk_fail(&check->err, "write in", folder);
}

static void report(struct job *job)
{
    struct check *check = CONTAINER_OF(job, check, job);
    probe_end(check->probe, check->err.code ? check->err.message : NULL);
    free(check);
}

void disk_probe(const char *path, struct probe *probe)
{
    struct check *check = NEW(check);
    *check = (struct check){{check_folder, report}, path, probe};
    disk_run(&check->job);
}

const void *disk_prepare(void *connector, const void *parameters, struct setup *setup, struct error *err)
{
    (void)parameters, (void)setup, (void)err;
    return connector;
}
