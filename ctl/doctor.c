/* doctor: looks at the settings, the files and the running daemons, and says what to do about each fault. */
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/address.h"
#include "common/daemon.h"
#include "ctl/archive.h"
#include "ctl/child.h"
#include "ctl/print.h"

#define START "systemctl start weir.target, or weir run"
#define LOG "journalctl -u 'weir-*', or the output of weir run"

enum { LEAST_FREE = 64 * MIB, OLD_BACKLOG_SECONDS = 60, PATIENCE_MS = 10000 };
enum level { FINE, WARNING, FAULT };
static const char *const level_names[] = {"ok", "warning", "fault"};

struct doctor {
    struct job *job;
    struct arena *arena;
    const struct settings *settings;
    struct builder findings;
    unsigned faults;
};

static const struct {
    const char *start, *fix;
} alarm_fixes[] = {
    {"action_unavailable", "mend the target, or its connector with weir edit connector; rows wait meanwhile"},
    {"connector_unavailable", "mend the target, or the connector with weir edit connector"},
    {"action_limit", "delete actions until 1,024 are left"},
    {"disk_", "bring back the target with the backlog (weir top), replay or delete dead letters, or raise "
              "node.max_disk"},
    {"store_failing", "free space on the disk, or check it for faults"},
    {"store_damaged", "check the disk; remove the file that was set aside, or use weir restore"},
    {"rule_state_full", "shorten the rule's window, or group by fewer keys"},
    {"lookup_unavailable", "mend the database, or the table's settings"},
    {"table_full", "delete rows from the table, or replace it"},
    {"", "mend the object that it names with weir edit; " LOG ", says more"},
};

#define FIND(doctor, level, fix, ...) \
    add_finding(doctor, level, arena_printf((doctor)->arena, __VA_ARGS__), fix)

/* Returns whether all is well. */
static bool add_finding(struct doctor *doctor, enum level level, const char *text, const char *fix)
{
    doctor->faults += level == FAULT;
    builder_add(&doctor->findings, OBJECT(doctor->arena, {"level", value_text(level_names[level])},
                                          {"finding", value_text(text)}, {"fix", value_text(fix)}));
    return level == FINE;
}

static bool check_settings(struct doctor *doctor)
{
    const char *path = rest_find_config(doctor->job->api.config);
    struct error err;
    doctor->settings = settings_load(doctor->arena, path, &err);
    if (!doctor->settings)
        return FIND(doctor, FAULT, "correct it; weir settings lists the keys", "the settings are bad: %s",
                    err.message);
    if (!child_check(doctor->arena, "mqttd", path) || !child_check(doctor->arena, "apid", path))
        FIND(doctor, FAULT, "correct the file or the key that it names",
             "a daemon refuses the settings, for the reason on standard error");
    else
        FIND(doctor, FINE, NULL, "the settings are good: %s",
             path ?: "the defaults, since no file was found");
    const struct auth_settings *auth = &doctor->settings->auth;
    const char *bind = doctor->settings->listeners.tcp.bind;
    if ((!auth->enabled || auth->allow_anonymous) && doctor->settings->listeners.tcp.enabled &&
        !bytes_start(bytes_of(bind), BYTES("127.")) && !bytes_start(bytes_of(bind), BYTES("[::1]")))
        FIND(doctor, WARNING, "create users, and set auth.enabled = true and auth.allow_anonymous = false",
             "anyone who reaches %s may publish without a password", bind);
    return true;
}

static void check_store(struct doctor *doctor, const struct archived *file, const struct stat *directory)
{
    const char *path = archived_path(doctor->arena, doctor->settings, file);
    struct stat status;
    if (stat(path, &status) != 0)
        return;
    if (directory->st_uid != 0 && status.st_uid != directory->st_uid)
        FIND(doctor, FAULT,
             arena_printf(doctor->arena, "chown --reference=%s %s*", doctor->settings->node.data_dir, path),
             "%s does not belong to the owner of the data directory", path);
    if (status.st_mode & S_IRWXO)
        FIND(doctor, WARNING, arena_printf(doctor->arena, "chmod 600 %s", path),
             "%s holds secrets, and is open to every user", path);
}

static void check_space(struct doctor *doctor, const char *path)
{
    struct statvfs disk;
    if (statvfs(path, &disk) != 0)
        return;
    int64_t room = (int64_t)disk.f_bavail * (int64_t)disk.f_frsize;
    if (disk.f_flag & ST_RDONLY)
        FIND(doctor, FAULT, "check the disk, and mount it for writing", "%s is on a read-only file system",
             path);
    else
        FIND(doctor, room < LEAST_FREE ? FAULT : FINE, room < LEAST_FREE ? "free space on that disk" : NULL,
             "%s has %s free", path, size_text(doctor->arena, room));
}

/* False if nothing can be told from the files. */
static bool check_files(struct doctor *doctor)
{
    const char *path = doctor->settings->node.data_dir;
    struct stat directory;
    if (stat(path, &directory) != 0 || access(path, X_OK) != 0)
        return errno == EACCES ? FIND(doctor, WARNING, "use sudo", "%s cannot be looked into", path)
                               : FIND(doctor, FAULT, "give --config, or start Weir: " START,
                                      "there is no data directory %s", path);
    check_space(doctor, path);
    if (strcmp(path, doctor->settings->rules_engine.spill_dir) != 0)
        check_space(doctor, doctor->settings->rules_engine.spill_dir);
    for (const struct archived *file = archived_files; file->name; file++)
        check_store(doctor, file, &directory);
    if (access(arena_printf(doctor->arena, "%s/" RESTORE_MARK, path), F_OK) == 0)
        FIND(doctor, FAULT, "run weir restore again", "a restore has not finished, so no daemon starts");
    return true;
}

static void check_address(struct doctor *doctor, const char *name, const struct listener_settings *listener)
{
    struct error err;
    int fd = listener->enabled ? address_listen(listener->bind, 1, &err) : -1;
    if (fd >= 0)
        close(fd);
    else if (listener->enabled)
        FIND(doctor, WARNING,
             arena_printf(
                 doctor->arena,
                 "unless weir-mqttd.socket holds it, stop what does (ss -ltnp), or change listeners.%s.bind",
                 name),
             "%s", err.message);
}

/* Whether apid runs. If it does, it tells of the others. */
static bool check_processes(struct doctor *doctor)
{
    const struct settings *settings = doctor->settings;
    if (daemon_is_running(settings, "apid"))
        return true;
    for (const struct archived *file = archived_files; file->daemon; file++)
        if (!daemon_is_running(settings, file->daemon))
            FIND(doctor, FAULT, START "; if it stops again, read " LOG, "%s is not running", file->daemon);
    check_address(doctor, "api", &settings->listeners.api);
    if (!daemon_is_running(settings, "mqttd"))
        check_address(doctor, "tcp", &settings->listeners.tcp);
    return false;
}

static void check_overview(struct doctor *doctor, struct value overview)
{
    struct arena *arena = doctor->arena;
    EACH_ITEM(daemon, value_get(overview, "daemons")) {
        bool is_up = value_is_true(value_get(*daemon, "up"));
        FIND(doctor, is_up ? FINE : FAULT, is_up ? NULL : START "; if it hangs or stops again, read " LOG,
             "%s %s", text_of(arena, value_get(*daemon, "name")), is_up ? "answers" : "does not answer");
    }
    EACH_ITEM(alarm, value_get(overview, "alarms")) {
        struct bytes name = value_bytes(value_get(*alarm, "name"));
        size_t i = 0;
        while (!bytes_start(name, bytes_of(alarm_fixes[i].start)))
            i++;
        FIND(doctor, FAULT, alarm_fixes[i].fix, "alarm %.*s: %s", SHOW(name),
             text_of(arena, value_get(*alarm, "message")));
    }
    struct value ruled = value_get(overview, "ruled");
    EACH_ITEM(action, value_get(value_get(ruled, "actions"), "each"))
        if (value_get(*action, "backlog_age").real > OLD_BACKLOG_SECONDS)
            FIND(doctor, WARNING, "if its target is up, raise the action's batch_size or add a worker",
                 "%s has rows that have waited %.0f s", text_of(arena, value_get(*action, "id")),
                 value_get(*action, "backlog_age").real);
    if (value_get(ruled, "dead_letters").integer)
        FIND(doctor, WARNING, "weir list dead-letters says why; mend that, then weir replay --all",
             "%" PRId64 " rows were given up", value_get(ruled, "dead_letters").integer);
}

static void check_api(struct doctor *doctor)
{
    struct job *job = doctor->job;
    struct value overview;
    job->api.patience_ms = PATIENCE_MS;
    job->rest = rest_open(&job->api, &job->err);
    if (job->rest && job_get(job, "/api/v5/overview?backlogs=true", &overview))
        check_overview(doctor, overview);
    else if (!job->rest || job->err.code == ERR_DENIED)
        FIND(doctor, FAULT, "give the key that apid was started with, in WEIR_API_KEY or by --key-file", "%s",
             job->err.message);
    else
        FIND(doctor, FAULT, "check listeners.api, and restart apid if the settings have changed", "%s",
             job->err.message);
}

static bool examine(struct job *job)
{
    struct doctor doctor = {job, &job->arena, .findings = builder_array(&job->arena)};
    if (job->api.url || (check_settings(&doctor) && (!check_files(&doctor) || check_processes(&doctor))))
        check_api(&doctor);
    if (job->json)
        print_json(stdout, doctor.findings.value);
    EACH_ITEM(each, job->json ? UNDEFINED : doctor.findings.value) {
        print_line(stdout, "%-8s %s", value_get(*each, "level").chars, value_get(*each, "finding").chars);
        if (value_is_set(value_get(*each, "fix")))
            print_line(stdout, "%-8s fix: %s", "", value_get(*each, "fix").chars);
    }
    return !doctor.faults ||
           error_set(&job->err, ERR_INVALID, "%u %s", doctor.faults, doctor.faults == 1 ? "fault" : "faults");
}

const struct command doctor_command = {
    "doctor",
    "[OPTION...]",
    "Say what is wrong, and how to mend it.",
    "It works while Weir is down. With --url it asks only the API. The exit status is 1 if it finds a "
    "fault.\n",
    .act = examine,
    .options = "json",
    .opens_api_itself = true,
};
