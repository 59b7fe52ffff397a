/* /api/v5/backup: has each daemon copy its store, so that the copies are what a crash could have left.
 *
 * Messages pass from mqttd to ruled and, republished, back again, so neither order of two plain copies is
 * safe. ruled's is made first, and mqttd keeps its feed from before that until its own copy is done. What has
 * left ruled by then is in mqttd's copy, and what had not reached ruled is still in the feed. */
#include "apid/api/handlers.h"
#include "apid/daemons.h"
#include "apid/model/config.h"

static const struct stage {
    enum role role;
    const char *method;
} stages[] = {
    {ROLE_MQTTD, "backup.hold"}, {ROLE_RULED, "backup.copy"}, {ROLE_MQTTD, "backup.copy"}, {ROLE_APID}};

static struct {
    const struct stage *stage; /* NULL unless one is under way */
    const char *state;
    struct error err;
} backup = {.state = "none"};

static void advance(void);

static void finish(const struct error *err)
{
    backup.stage = NULL;
    backup.state = err ? "failed" : "done";
    backup.err = err ? *err : (struct error){0};
    if (daemon_peer(ROLE_MQTTD))
        peer_call(daemon_peer(ROLE_MQTTD), "backup.hold", UNDEFINED, NULL, NULL);
}

static void on_stage_done(void *context, const struct error *err)
{
    (void)context;
    if (err || ++backup.stage == stages + ARRAY_LEN(stages))
        finish(err);
    else
        advance();
}

static void on_reply(void *context, struct value result, const struct error *err)
{
    (void)result;
    on_stage_done(context, err);
}

static void advance(void)
{
    SCOPED(arena) arena = {0};
    enum role role = backup.stage->role;
    if (role == ROLE_APID) {
        store_copy(config_store(), on_stage_done, NULL);
    } else if (daemon_peer(role)) {
        peer_call(daemon_peer(role), backup.stage->method, OBJECT(&arena, {"hold", value_bool(true)}),
                  on_reply, NULL);
    } else {
        struct error err;
        error_set(&err, ERR_UNAVAILABLE, "%s is not running", role_names[role]);
        finish(&err);
    }
}

bool backup_read(struct request *request)
{
    return reply(request, 200,
                 OBJECT(&request->arena, {"state", value_text(backup.state)},
                        {"message", backup.err.code ? value_text(backup.err.message) : UNDEFINED}));
}

bool backup_start(struct request *request)
{
    if (backup.stage)
        return error_set(&request->err, ERR_CONFLICT, "a backup is under way; try again when it has ended");
    backup = (__typeof__(backup)){stages, "copying"};
    advance();
    return backup_read(request);
}
