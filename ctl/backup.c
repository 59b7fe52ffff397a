/* backup: apid has the daemons copy their stores (apid/api/backup.c), and tar packs the copies. */
#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/json.h"
#include "common/store.h"
#include "ctl/archive.h"
#include "ctl/print.h"

enum { POLL_US = 20000, MOST_ARGUMENTS = 16 };

struct backup {
    struct job *job;
    const struct settings *settings;
    const char *path;
    const char *folder; /* of links by the names that the archive has, and the archive until it is whole */
    struct builder files;
};

static const char *source_of(struct backup *backup, const struct archived *file)
{
    struct arena *arena = &backup->job->arena;
    return arena_printf(arena, "%s%s", archived_path(arena, backup->settings, file),
                        file->daemon ? STORE_COPY_SUFFIX : "");
}

static const char *in_folder(struct backup *backup, const char *name)
{
    return arena_printf(&backup->job->arena, "%s/%s", backup->folder, name);
}

static int64_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

static void remove_copies(struct backup *backup)
{
    for (const struct archived *file = archived_files; file->daemon; file++)
        unlink(source_of(backup, file));
}

static bool have_stores_copied(struct backup *backup)
{
    struct job *job = backup->job;
    struct value answer;
    for (bool is_asked = job_call(job, "POST", "/api/v5/backup", UNDEFINED, &answer); is_asked;
         is_asked = job_get(job, "/api/v5/backup", &answer)) {
        struct bytes state = value_bytes(value_get(answer, "state"));
        if (bytes_is(state, "done"))
            return true;
        if (!bytes_is(state, "copying") || job_is_interrupted)
            return error_set(&job->err, ERR_UNAVAILABLE, "no backup was made: %s",
                             value_get(answer, "message").chars ?: "it was interrupted");
        int64_t size = 0;
        for (const struct archived *file = archived_files; file->daemon; file++)
            size += size_of(source_of(backup, file));
        print_progress("copying the stores: %s", size_text(&job->arena, size));
        usleep(POLL_US);
    }
    return false;
}

static bool add_file(struct backup *backup, const struct archived *file)
{
    struct job *job = backup->job;
    struct arena *arena = &job->arena;
    const char *source = source_of(backup, file), *link = in_folder(backup, file->name);
    char real[PATH_MAX];
    struct stat original;
    if (!file->daemon && access(source, F_OK) != 0)
        return true;
    int fd = stat(archived_path(arena, backup->settings, file), &original) == 0 && realpath(source, real) &&
                     symlink(real, link) == 0
                 ? open(link, O_RDONLY | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        return error_set(&job->err, ERR_SYSTEM, "cannot take %s: %m; are these the running Weir's settings?",
                         source);
    struct value checksum;
    bool is_read = archive_pass(job, arena_printf(arena, "reading %s", file->name), fd, -1, &checksum);
    close(fd);
    if (!is_read)
        return false;
    const struct passwd *owner = getpwuid(original.st_uid);
    builder_append(&backup->files, bytes_of(file->name),
                   OBJECT(arena, {"size", value_int(size_of(link))}, {"blake2b", checksum},
                          {"mode", value_int(original.st_mode & 0777)}, {"uid", value_int(original.st_uid)},
                          {"gid", value_int(original.st_gid)},
                          {"user", value_copy(arena, value_text(owner ? owner->pw_name : NULL))}));
    return true;
}

static bool write_manifest(struct backup *backup)
{
    struct arena *arena = &backup->job->arena;
    struct time_text now = clock_rfc3339(clock_wall());
    struct value manifest = OBJECT(arena, {"weir", value_text(WEIR_VERSION)}, {"time", value_text(now.text)},
                                   {"files", backup->files.value});
    manifest = value_with(arena, manifest, "blake2b", archive_checksum(arena, json_text(arena, manifest)));
    return file_replace(in_folder(backup, MANIFEST), json_text(arena, manifest), 0600, &backup->job->err);
}

static bool pack(struct backup *backup)
{
    struct job *job = backup->job;
    const char *argv[MOST_ARGUMENTS] = {"tar", "-chf", "-", "-C", backup->folder, MANIFEST},
               **next = argv + 6;
    EACH_MEMBER(file, backup->files.value)
        *next++ = file->key.data;
    const char *part = in_folder(backup, "archive");
    int fd = open(part, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_packed = fd >= 0 && archive_run_tar(job, "packing", argv, fd, &(struct value){0});
    is_packed = is_packed && fsync(fd) == 0 && rename(part, backup->path) == 0;
    if (!is_packed && !job->err.code)
        error_set(&job->err, ERR_SYSTEM, "cannot write %s: %m", backup->path);
    if (fd >= 0)
        close(fd);
    file_sync_entry(backup->path);
    return is_packed;
}

static bool make(struct backup *backup)
{
    remove_copies(backup); /* so that none that is left over can pass for a new one */
    if (!have_stores_copied(backup))
        return false;
    for (const struct archived *file = archived_files; file->name; file++)
        if (!add_file(backup, file))
            return false;
    return write_manifest(backup) && pack(backup);
}

static void tidy_up(struct backup *backup)
{
    remove_copies(backup);
    for (const struct archived *file = archived_files; file->name; file++)
        unlink(in_folder(backup, file->name));
    unlink(in_folder(backup, MANIFEST));
    unlink(in_folder(backup, "archive"));
    rmdir(backup->folder);
}

static bool back_up(struct job *job)
{
    struct arena *arena = &job->arena;
    if (strcmp(job->words[0], "-") == 0)
        return job_misused(job, "a backup cannot go to standard output; name a file");
    struct backup backup = {job, archive_settings(job), job->words[0], .files = builder_object(arena)};
    if (!backup.settings || !archive_take_turn(job, backup.settings))
        return false;
    if (access(backup.path, F_OK) == 0)
        return error_set(&job->err, ERR_EXISTS, "%s exists; remove it, or name another file", backup.path);
    job_catch_interrupts();
    backup.folder = mkdtemp((char *)arena_printf(arena, "%s.XXXXXX", backup.path));
    if (!backup.folder)
        return error_set(&job->err, ERR_SYSTEM, "cannot write %s: %m", backup.path);
    bool is_made = make(&backup);
    tidy_up(&backup);
    print_progress_end();
    if (is_made && job->json)
        print_json(stdout, OBJECT(arena, {"file", value_text(backup.path)},
                                  {"size", value_int(size_of(backup.path))}));
    else if (is_made)
        print_line(stdout, "wrote %s, %s", backup.path, size_text(arena, size_of(backup.path)));
    return is_made;
}

const struct command backup_command = {
    "backup",
    "FILE [OPTION...]",
    "Write the running Weir's stores to a new archive.",
    "Run it on Weir's host, as root or as Weir's user. The archive holds secrets, so only you can read it.\n",
    .act = back_up,
    .options = "json",
    .least = 1,
    .most = 1,
};
