#include "ctl/import/send.h"

#include <stdio.h>

#include "common/json.h"
#include "common/map.h"

#define USERS "/api/v1/auth/users"
#define RULES "/api/v1/auth/acls"

enum { PROGRESS_STEP = 1000 };

static bool post(struct plan *plan, struct rest *rest, const char *path, const postings *all, uint32_t index)
{
    if (index && index % PROGRESS_STEP == 0)
        fprintf(stderr, "%s: %u of %u\n", path, index, all->count);
    return rest_send(rest, "POST", path, all->items[index].body, &plan->err) ||
           error_prefix(&plan->err, "%s", all->items[index].at);
}

static bool is_same_rule(struct value a, struct value b)
{
    SCOPED(arena) arena = {0};
    EACH_MEMBER(member, a)
        if (!bytes_equal(json_text(&arena, member->value), json_text(&arena, value_find(b, member->key))))
            return false;
    return a.len == b.len;
}

/* The first rule that fits decides and the rest is refused, so part of the list never allows more than all
 * of it. Other rules ahead of it could. */
static bool send_rules(struct plan *plan, struct rest *rest)
{
    struct value present;
    if (!rest_get(rest, RULES, &plan->arena, &present, &plan->err))
        return false;
    uint32_t known = 0;
    EACH_ITEM(rule, present) {
        if (known == plan->rules.count || !is_same_rule(*rule, plan->rules.items[known].body))
            return error_set(&plan->err, ERR_CONFLICT,
                             "Weir has other access rules, from index %u of " RULES
                             " on, so nothing was changed; delete them first",
                             known);
        known++;
    }
    for (uint32_t i = known; i < plan->rules.count; i++)
        if (!post(plan, rest, RULES, &plan->rules, i))
            return false;
    fprintf(stderr, "access rules: %u added, %u already there\n", plan->rules.count - known, known);
    return true;
}

struct present_user {
    struct bytes name;
    bool is_superuser;
};

static bool find_users(struct plan *plan, struct rest *rest, struct map *users)
{
    struct value present;
    if (!rest_get(rest, USERS, &plan->arena, &present, &plan->err))
        return false;
    EACH_ITEM(item, present) {
        struct present_user *user = ARENA_NEW(&plan->arena, present_user);
        *user = (struct present_user){value_bytes(value_get(*item, "username")),
                                      value_is_true(value_get(*item, "is_superuser"))};
        map_add(users, &user->name);
    }
    return true;
}

static bool send_users(struct plan *plan, struct rest *rest)
{
    SCOPED(map) present = {0};
    if (!find_users(plan, rest, &present))
        return false;
    uint32_t known = 0;
    for (uint32_t i = 0; i < plan->users.count; i++) {
        const struct posting *user = &plan->users.items[i];
        const struct present_user *old =
            MAP_GET(&present, value_bytes(value_get(user->body, "username")), present_user, name);
        if (!old && !post(plan, rest, USERS, &plan->users, i))
            return false;
        if (old && old->is_superuser)
            fprintf(stderr, "%s: Weir has this user as a superuser, to whom no access rule applies\n",
                    user->at);
        known += old != NULL;
    }
    fprintf(stderr, "users: %u added, %u already there and left as they are\n", plan->users.count - known,
            known);
    return true;
}

/* Rules go first, because while there is none a user may do anything. */
bool send_plan(struct plan *plan, const struct rest_options *options)
{
    if (!plan->rules.count && !plan->users.count)
        return true;
    AUTO(rest) rest = rest_open(options, &plan->err);
    return rest && (!plan->rules.count || send_rules(plan, rest)) &&
           (!plan->users.count || send_users(plan, rest));
}

void send_describe(struct plan *plan)
{
    VECTOR_EACH(rule, &plan->rules)
        fprintf(stderr, "%s: would send the access rule %s\n", rule->at,
                json_text(&plan->arena, rule->body).data);
    VECTOR_EACH(user, &plan->users)
        fprintf(stderr, "%s: would send the user %s\n", user->at,
                json_text(&plan->arena, value_get(user->body, "username")).data);
}
