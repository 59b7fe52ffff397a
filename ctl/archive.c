#include "ctl/archive.h"

#include <fcntl.h>
#include <sodium.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/encode.h"
#include "common/file.h"
#include "ctl/print.h"
#include "ctl/program.h"

const struct archived archived_files[] = {
    {"ruled.db", "ruled", .spills = true},
    {"mqttd.db", "mqttd", .spills = true},
    {"apid.db", "apid"},
    {"api.key"},
    {0},
};

const char *archived_path(struct arena *arena, const struct settings *settings, const struct archived *file)
{
    return arena_printf(arena, "%s/%s",
                        file->spills ? settings->rules_engine.spill_dir : settings->node.data_dir,
                        file->name);
}

const struct settings *archive_settings(struct job *job)
{
    if (!job->api.url)
        return settings_load(&job->arena, rest_find_config(job->api.config), &job->err);
    job_misused(job, "--url: this command works on Weir's files, so run it on Weir's host");
    return NULL;
}

static struct value finish_checksum(struct arena *arena, crypto_generichash_state *state)
{
    char digest[crypto_generichash_BYTES];
    crypto_generichash_final(state, (uint8_t *)digest, sizeof(digest));
    SCOPED(buffer) hex = {0};
    encode_hex(&hex, (struct bytes){digest, sizeof(digest)});
    return value_string(arena_copy(arena, buffer_bytes(&hex)));
}

struct value archive_checksum(struct arena *arena, struct bytes content)
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, crypto_generichash_BYTES);
    crypto_generichash_update(&state, (const uint8_t *)content.data, content.len);
    return finish_checksum(arena, &state);
}

bool archive_pass(struct job *job, const char *doing, int from, int to, struct value *checksum)
{
    static char piece[256 * KIB];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, crypto_generichash_BYTES);
    ssize_t len;
    for (int64_t size = 0; (len = read(from, piece, sizeof(piece))) != 0; size += len) {
        SCOPED(arena) arena = {0};
        if (job_is_interrupted)
            return error_set(&job->err, ERR_SYSTEM, "interrupted");
        if (len < 0 || (to >= 0 && !file_write_at(to, (struct bytes){piece, (size_t)len}, size)))
            return error_set(&job->err, ERR_SYSTEM, "%s: %m", doing);
        crypto_generichash_update(&state, (uint8_t *)piece, (size_t)len);
        print_progress("%s: %s", doing, size_text(&arena, size));
    }
    *checksum = finish_checksum(&job->arena, &state);
    return true;
}

bool daemon_is_running(const struct settings *settings, const char *daemon)
{
    SCOPED(arena) arena = {0};
    int fd = open(arena_printf(&arena, "%s/%s.lock", settings->node.data_dir, daemon), O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_locked = flock(fd, LOCK_SH | LOCK_NB) != 0;
    close(fd);
    return is_locked;
}

bool archive_take_turn(struct job *job, const struct settings *settings)
{
    int fd = open(settings->node.data_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_set(&job->err, ERR_SYSTEM, "cannot open %s: %m; use sudo, or give --config",
                         settings->node.data_dir);
    return flock(fd, LOCK_EX | LOCK_NB) == 0 ||
           error_set(&job->err, ERR_CONFLICT, "another backup or restore is under way");
}

bool archive_run_tar(struct job *job, const char *doing, const char *const *argv, int to,
                     struct value *checksum)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(&job->err, ERR_SYSTEM, "%s: %m", doing);
    unsetenv("TAR_OPTIONS");
    pid_t tar = program_start(argv, ends[1]);
    close(ends[1]);
    bool is_passed = archive_pass(job, doing, ends[0], to, checksum);
    close(ends[0]);
    bool has_succeeded = program_succeeds(tar);
    return is_passed && (has_succeeded || error_set(&job->err, ERR_DAMAGED, "%s: tar failed", doing));
}
