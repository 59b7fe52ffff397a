/* Mosquitto's password and ACL files. */
#include "common/map.h"
#include "common/password.h"
#include "common/topic.h"
#include "ctl/import/mosquitto.h"

static bool read_named_file(struct plan *plan, struct given file, const struct line **lines)
{
    *lines = NULL;
    return !file.at || lines_read(&plan->arena, file.text, lines, &plan->err) ||
           error_prefix(&plan->err, "%s", file.at);
}

static bool plan_users(struct plan *plan, const struct line *lines)
{
    SCOPED(map) seen = {0};
    for (const struct line *line = lines; line; line = line->next) {
        struct bytes hash = bytes_of(line->text), *name = ARENA_NEW(&plan->arena, bytes);
        *name = bytes_trim(bytes_cut(&hash, ':'));
        hash = bytes_trim(hash);
        if (map_find(&seen, *name))
            return plan_fail(plan, line->at, "this user is listed twice; remove one");
        map_add(&seen, name);
        if (!name->len || !(bytes_start(hash, BYTES("$6$")) || bytes_start(hash, BYTES("$7$"))))
            plan_skip(plan, line->at, "this user",
                      "Mosquitto too wants NAME:HASH; `mosquitto_passwd -U` hashes plain passwords");
        else if (!password_check_hash(hash, &plan->err))
            return error_prefix(&plan->err, "%s: the hash", line->at);
        else
            VECTOR_ADD(&plan->users,
                       (struct posting){line->at, OBJECT(&plan->arena, {"username", value_string(*name)},
                                                         {"password_hash", value_string(hash)})});
    }
    return true;
}

static const struct access_type {
    const char *name, *action;
    bool allow;
} access_types[] = {
    {"readwrite", "all", true},
    {"read", "subscribe", true},
    {"write", "publish", true},
    {"deny", "all", false},
    {0},
};

static const struct access_type *const denial = &access_types[3];

struct acl {
    const char *at, *filter;
    const struct access_type *type;
    bool is_pattern;
    const char *user; /* for a topic line, NULL means anonymous clients */
};

struct acls {
    VECTOR(struct acl) all;
};

static void acls_release(struct acls *acls)
{
    free(acls->all.items);
}

static const struct access_type *find_type(const char *name)
{
    const struct access_type *type = access_types;
    while (type->name && strcmp(type->name, name) != 0)
        type++;
    return type->name ? type : NULL;
}

static const char *with_placeholders(struct arena *arena, const char *pattern)
{
    SCOPED(buffer) filter = {0};
    for (; *pattern; pattern++) {
        if (has_prefix(pattern, "%c") || has_prefix(pattern, "%u"))
            buffer_add(&filter, *++pattern == 'c' ? BYTES("${clientid}") : BYTES("${username}"));
        else
            buffer_add_char(&filter, *pattern);
    }
    return arena_copy(arena, buffer_bytes(&filter)).data;
}

/* `acl->filter` starts as all that follows the keyword. */
static bool read_acl(struct plan *plan, struct acl *acl)
{
    const char *rest = acl->filter;
    const struct access_type *type = find_type(take_word(&plan->arena, &rest));
    if (*rest ? !type : type != NULL)
        return plan_fail(plan, acl->at, "expected read, write, readwrite or deny, and then a topic");
    acl->type = type ?: access_types;
    acl->filter = type ? rest : acl->filter;
    if (!topic_check_filter(bytes_of(acl->filter), &plan->err))
        return error_prefix(&plan->err, "%s", acl->at);
    if (strstr(acl->filter, "${") || has_prefix(acl->filter, "eq "))
        return plan_fail(plan, acl->at,
                         "Weir would not take \"${\" or a leading \"eq \" as part of the topic");
    if (acl->is_pattern)
        acl->filter = with_placeholders(&plan->arena, acl->filter);
    return true;
}

static bool read_acls(struct plan *plan, const struct line *lines, struct acls *acls)
{
    const char *user = NULL;
    for (const struct line *line = lines; line; line = line->next) {
        const char *rest = line->text, *keyword = take_word(&plan->arena, &rest);
        bool is_pattern = strcmp(keyword, "pattern") == 0, is_user = strcmp(keyword, "user") == 0;
        if (!*rest || !(is_pattern || is_user || strcmp(keyword, "topic") == 0))
            return plan_fail(plan, line->at, "expected user, topic or pattern, and a value");
        if (is_user && has_trailing_comment(rest))
            return plan_fail(plan, line->at,
                             "the comment would be part of the name; give it a line of its own");
        struct acl acl = {line->at, rest, .is_pattern = is_pattern, .user = is_pattern ? NULL : user};
        if (is_user)
            user = rest;
        else if (read_acl(plan, &acl))
            VECTOR_ADD(&acls->all, acl);
        else
            return false;
    }
    return true;
}

static void add_rule(struct plan *plan, struct acl acl, const char *clients)
{
    VECTOR_ADD(
        &plan->rules,
        (struct posting){
            acl.at,
            OBJECT(&plan->arena, {"client_pattern", value_text(clients)}, {"username", value_text(acl.user)},
                   {"anonymous", acl.is_pattern || acl.user ? UNDEFINED : value_bool(true)},
                   {"action", value_text(acl.type->action)}, {"topic_pattern", value_text(acl.filter)},
                   {"allow", value_bool(acl.type->allow)})});
}

static void add_rules(struct plan *plan, const struct acls *acls, bool patterns)
{
    for (int allow = false; allow <= true; allow++)
        VECTOR_EACH(acl, &acls->all)
            if (acl->is_pattern == patterns && acl->type->allow == allow)
                add_rule(plan, *acl, "*");
}

/* Mosquitto applies no pattern to a client with a wildcard in its id or username. */
static void bar_wildcard_names(struct plan *plan, const char *at, const char *filter)
{
    struct acl bar = {at, filter, denial, .is_pattern = true};
    add_rule(plan, bar, "*+*");
    add_rule(plan, bar, "*#*");
    VECTOR_EACH(user, &plan->users) {
        bar.user = arena_copy(&plan->arena, value_bytes(value_get(user->body, "username"))).data;
        if (strpbrk(bar.user, "+#"))
            add_rule(plan, bar, "*");
    }
}

/* Mosquitto tries a client's own lines and then the patterns, and of each the denials first. */
static void plan_rules(struct plan *plan, const struct acls *acls, const char *at)
{
    add_rules(plan, acls, false);
    bool barred = false;
    VECTOR_EACH(acl, &acls->all) {
        bool is_reserved = acl->filter[0] == '$' && acl->filter[1] != '{'; /* so "#" does not cover it */
        if (!acl->is_pattern || !acl->type->allow || (barred && !is_reserved))
            continue;
        bar_wildcard_names(plan, acl->at, is_reserved ? acl->filter : "#");
        barred |= !is_reserved;
    }
    add_rules(plan, acls, true);
    if (!plan->rules.count) /* without any rule Weir would allow everything */
        add_rule(plan, (struct acl){at, "#", denial, .is_pattern = true}, "*");
}

bool mosquitto_plan_access(struct plan *plan, const struct security *security)
{
    const struct line *passwords, *rules;
    SCOPED(acls) acls = {0};
    if (!read_named_file(plan, security->password_file, &passwords) || !plan_users(plan, passwords) ||
        !read_named_file(plan, security->acl_file, &rules) || !read_acls(plan, rules, &acls))
        return false;
    if (!security->acl_file.at)
        return true;
    plan_rules(plan, &acls, security->acl_file.at);
    plan_note(plan, security->acl_file.at,
              "unlike Mosquitto, Weir refuses a subscription that is wider than what the client may read");
    if (!security->password_file.at && security->allow_anonymous.number)
        plan_note(plan, security->acl_file.at, "a username that nothing proves is anonymous in Weir");
    return true;
}
