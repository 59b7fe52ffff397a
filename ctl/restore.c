/* restore: checks a whole archive, unpacks it beside the stores, and only then changes their names. */
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/daemon.h"
#include "common/file.h"
#include "common/json.h"
#include "ctl/archive.h"
#include "ctl/print.h"

#define UNPACKED ".restored"
#define REPLACED ".before-restore"

struct restore {
    struct job *job;
    const struct settings *settings;
    const char *path;
    struct value manifest;
};

typedef bool file_fn(struct restore *restore, const struct archived *file, struct value entry);

static bool for_each_file(struct restore *restore, file_fn *visit)
{
    for (const struct archived *file = archived_files; file->name; file++) {
        struct value entry = value_get(value_get(restore->manifest, "files"), file->name);
        if ((file->daemon || value_is_set(entry)) && !visit(restore, file, entry))
            return false;
    }
    return true;
}

static const char *place_of(struct restore *restore, const struct archived *file, const char *suffix)
{
    struct arena *arena = &restore->job->arena;
    return arena_printf(arena, "%s%s", archived_path(arena, restore->settings, file), suffix);
}

/* tar only writes to a pipe, so no name in an archive can reach the file system. */
static bool extract(struct restore *restore, const char *name, int to, struct value *checksum)
{
    const char *const argv[] = {"tar", "--force-local", "-xOf", restore->path, name, NULL};
    return archive_run_tar(restore->job, arena_printf(&restore->job->arena, "reading %s", name), argv, to,
                           checksum);
}

static bool is_checksum_of(struct value entry, struct value checksum)
{
    return bytes_equal(value_bytes(value_get(entry, "blake2b")), value_bytes(checksum));
}

static bool read_manifest(struct restore *restore)
{
    struct arena *arena = &restore->job->arena;
    struct error *err = &restore->job->err;
    struct bytes text;
    int fd = memfd_create(MANIFEST, MFD_CLOEXEC);
    bool is_read =
        extract(restore, MANIFEST, fd, &(struct value){0}) && file_read_rest(arena, fd, MANIFEST, &text, err);
    close(fd);
    if (!is_read || !json_parse(arena, text, &restore->manifest, err) ||
        !is_checksum_of(restore->manifest,
                        archive_checksum(arena, json_text(arena, value_with(arena, restore->manifest,
                                                                            "blake2b", UNDEFINED)))))
        return error_set(err, ERR_DAMAGED, "it is damaged, or no backup of Weir");
    const char *version = text_of(arena, value_get(restore->manifest, "weir"));
    return strverscmp(version, WEIR_VERSION) <= 0 ||
           error_set(err, ERR_CONFLICT, "Weir %s made it; upgrade first", version);
}

static bool extract_checked(struct restore *restore, const struct archived *file, struct value entry, int to)
{
    struct value checksum;
    return extract(restore, file->name, to, &checksum) &&
           (is_checksum_of(entry, checksum) ||
            error_set(&restore->job->err, ERR_DAMAGED, "its %s is damaged", file->name));
}

static bool verify(struct restore *restore, const struct archived *file, struct value entry)
{
    return extract_checked(restore, file, entry, -1);
}

static bool is_stopped(struct restore *restore, const struct archived *file, struct value entry)
{
    (void)entry;
    return !file->daemon || !daemon_is_running(restore->settings, file->daemon) ||
           error_set(&restore->job->err, ERR_CONFLICT, "%s is running; stop Weir first", file->daemon);
}

/* A user may have another number on this host. Only root can give a file away. */
static bool give_to_owner(const char *path, struct value entry)
{
    uid_t uid = (uid_t)value_get(entry, "uid").integer;
    gid_t gid = (gid_t)value_get(entry, "gid").integer;
    const struct passwd *user = getpwnam(value_bytes(value_get(entry, "user")).data ?: "");
    if (user && user->pw_uid != uid)
        uid = user->pw_uid, gid = user->pw_gid;
    return geteuid() != 0 || lchown(path, uid, gid) == 0;
}

static bool make_directory(struct restore *restore, const struct archived *file, struct value entry)
{
    const char *directory =
        file->spills ? restore->settings->rules_engine.spill_dir : restore->settings->node.data_dir;
    char *parent = (char *)arena_copy(&restore->job->arena, bytes_of(directory)).data,
         *last = strrchr(parent, '/');
    if (access(directory, F_OK) == 0)
        return true;
    if (last && last != parent && last[1]) { /* the daemons have to get through it */
        *last = '\0';
        if (!file_make_dir(parent, 0755, &restore->job->err))
            return false;
    }
    return file_make_dir(directory, 0700, &restore->job->err) &&
           (give_to_owner(directory, entry) ||
            error_set(&restore->job->err, ERR_SYSTEM, "cannot set the owner of %s: %m", directory));
}

static bool unpack(struct restore *restore, const struct archived *file, struct value entry)
{
    const char *path = place_of(restore, file, UNPACKED);
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set(&restore->job->err, ERR_SYSTEM, "cannot create %s: %m", path);
    bool is_unpacked =
        extract_checked(restore, file, entry, fd) &&
        ((give_to_owner(path, entry) && fchmod(fd, (mode_t)value_get(entry, "mode").integer & 0777) == 0 &&
          fsync(fd) == 0) ||
         error_set(&restore->job->err, ERR_SYSTEM, "cannot write %s: %m", path));
    close(fd);
    return is_unpacked;
}

static bool discard(struct restore *restore, const struct archived *file, struct value entry)
{
    (void)entry;
    unlink(place_of(restore, file, UNPACKED));
    return true;
}

static bool forget_replaced(struct restore *restore, const struct archived *file, struct value entry)
{
    (void)entry;
    if (access(place_of(restore, file, ""), F_OK) == 0) {
        unlink(place_of(restore, file, REPLACED "-wal"));
        unlink(place_of(restore, file, REPLACED));
    }
    return true;
}

/* After a restore that was cut short, `to` is the original and `from` is that restore's. */
static bool set_aside(const char *from, const char *to)
{
    return (access(to, F_OK) == 0 ? unlink(from) : rename(from, to)) == 0 || errno == ENOENT;
}

/* A log that stayed behind would be laid over the restored store. */
static bool put_in_place(struct restore *restore, const struct archived *file, struct value entry)
{
    (void)entry;
    const char *path = place_of(restore, file, "");
    unlink(place_of(restore, file, ".suspect"));
    if (!set_aside(path, place_of(restore, file, REPLACED)) ||
        !set_aside(place_of(restore, file, "-wal"), place_of(restore, file, REPLACED "-wal")) ||
        rename(place_of(restore, file, UNPACKED), path) != 0)
        return error_set(&restore->job->err, ERR_SYSTEM,
                         "cannot replace %s: %m; mend that, and restore again", path);
    file_sync_entry(path);
    return true;
}

static bool swap(struct restore *restore)
{
    const char *mark =
        arena_printf(&restore->job->arena, "%s/" RESTORE_MARK, restore->settings->node.data_dir);
    bool was_marked = access(mark, F_OK) == 0;
    if (!was_marked)
        for_each_file(restore, forget_replaced);
    if (!file_replace(mark, BYTES(""), 0644, &restore->job->err))
        return false;
    bool may_go_on = for_each_file(restore, is_stopped); /* one may have started since the first look */
    bool is_done = may_go_on && for_each_file(restore, put_in_place);
    if (is_done || (!may_go_on && !was_marked))
        unlink(mark);
    file_sync_entry(mark);
    return is_done;
}

static bool restore_archive(struct job *job)
{
    struct restore restore = {job, archive_settings(job), job->words[0]};
    if (!restore.settings || !for_each_file(&restore, is_stopped))
        return false;
    if (access(restore.path, R_OK) != 0)
        return error_set(&job->err, ERR_NOT_FOUND, "cannot read %s: %m", restore.path);
    if (!read_manifest(&restore) || !for_each_file(&restore, verify))
        return error_prefix(&job->err, "%s was not restored", restore.path);
    job_catch_interrupts();
    if (!for_each_file(&restore, make_directory) || !archive_take_turn(job, restore.settings))
        return false;
    bool is_done = for_each_file(&restore, unpack) && swap(&restore);
    for_each_file(&restore, discard);
    print_progress_end();
    if (is_done && job->json)
        print_json(stdout, restore.manifest);
    else if (is_done)
        print_line(stdout, "restored %s as it was at %s; start Weir", restore.settings->node.data_dir,
                   text_of(&job->arena, value_get(restore.manifest, "time")));
    return is_done;
}

const struct command restore_command = {
    "restore",
    "FILE [OPTION...]",
    "Put an archive's stores in place of those of a stopped Weir.",
    "The files that it replaces are kept, as NAME" REPLACED ".\n",
    .act = restore_archive,
    .options = "json",
    .least = 1,
    .most = 1,
    .opens_api_itself = true,
};
