/* EMQX's access rules. Where Weir cannot say the same, a grant is left out and a denial is widened. */
#include "common/file.h"
#include "ctl/import/emqx.h"
#include "ctl/import/erlang.h"
#include "proto/access.h"

#define FORM "expected {allow or deny, who, action, topics}, or {allow or deny, all}"

struct acl {
    struct plan *plan;
    postings terms;
    bool is_closed; /* no later rule can decide anything */
};

static void acl_release(struct acl *acl)
{
    free(acl->terms.items);
}

static struct value item(struct value tuple, uint32_t index)
{
    return tuple.type == VALUE_ARRAY && index < tuple.len ? tuple.items[index] : UNDEFINED;
}

static const char *word(struct value term)
{
    return value_bytes(term).data ?: "";
}

static bool is_tagged(struct value tuple, const char *tags)
{
    return tuple.len == 2 && is_among(tags, word(item(tuple, 0)));
}

/* A string, or a regular expression such as ^dashboard$ that matches just one. NULL for any other. */
static const char *literal_name(struct arena *arena, struct value name)
{
    if (!is_tagged(name, "re"))
        return *word(name) ? word(name) : NULL;
    const char *pattern = word(item(name, 1));
    size_t len = *pattern == '^' ? strcspn(pattern + 1, "\\^$.|?*+()[]{}") : 0;
    return len && strcmp(pattern + 1 + len, "$") == 0 ? arena_printf(arena, "%.*s", (int)len, pattern + 1)
                                                      : NULL;
}

/* Adds to the rule the condition that `who` makes. False if some of it cannot be said. */
static bool narrow(struct arena *arena, struct value who, struct value *rule)
{
    bool is_exact = true;
    if (is_tagged(who, "and")) {
        EACH_ITEM(part, item(who, 1))
            is_exact &= narrow(arena, *part, rule);
        return is_exact;
    }
    const char *name = literal_name(arena, item(who, 1));
    const char *key = is_tagged(who, "user username")     ? "username"
                      : is_tagged(who, "client clientid") ? "client_pattern"
                                                          : NULL;
    if (!key || !name)
        return strcmp(word(who), "all") == 0;
    is_exact = !value_is_set(value_get(*rule, key)) && (*key == 'u' || !strchr(name, '*'));
    *rule = value_with(arena, *rule, key, value_text(name));
    return is_exact;
}

/* `publish`, or {publish, [{qos, [0, 1]}, {retain, true}]}. Undefined for anything else. */
static struct value rule_for(struct arena *arena, bool allow, struct value action)
{
    struct value name = action.type == VALUE_ARRAY ? item(action, 0) : action;
    struct value rule = OBJECT(arena, {"action", name}, {"allow", value_bool(allow)});
    struct builder levels = builder_array(arena);
    EACH_ITEM(option, item(action, 1)) {
        struct value given = item(*option, 1);
        if (is_tagged(*option, "qos")) {
            EACH_ITEM(level, given.type == VALUE_ARRAY ? given : value_array(&given, 1)) {
                if (level->type != VALUE_INT || level->large > 2)
                    return UNDEFINED;
                builder_add(&levels, *level);
            }
        } else if (!is_tagged(*option, "retain") || !is_among("true false all", word(given))) {
            return UNDEFINED;
        } else if (*word(given) != 'a') {
            rule = value_with(arena, rule, "retain", value_bool(*word(given) == 't'));
        }
    }
    return is_among("publish subscribe all", word(name))
               ? value_with(arena, rule, "qos", levels.value.len ? levels.value : UNDEFINED)
               : UNDEFINED;
}

static const char *filter_of(struct arena *arena, struct value topic)
{
    if (!is_tagged(topic, "eq"))
        return word(topic);
    const char *literal = word(item(topic, 1));
    return strpbrk(literal, "+#$") ? arena_printf(arena, "eq %s", literal) : literal;
}

/* All that lies under the levels before the first placeholder. */
static const char *widened(struct arena *arena, const char *filter)
{
    const char *placeholder = strstr(filter, "${");
    const char *slash = placeholder ? memrchr(filter, '/', (size_t)(placeholder - filter)) : NULL;
    return arena_printf(arena, "%.*s#", slash ? (int)(slash + 1 - filter) : 0, filter);
}

static void add_rule(struct plan *plan, const char *at, struct value rule, const char *filter)
{
    if (!value_is_set(value_get(rule, "client_pattern")))
        rule = value_with(&plan->arena, rule, "client_pattern", value_text("*"));
    VECTOR_ADD(&plan->rules,
               (struct posting){at, value_with(&plan->arena, rule, "topic_pattern", value_text(filter))});
}

static void add_topic(struct plan *plan, const char *at, struct value rule, const char *filter)
{
    if (access_check_topic(bytes_of(filter), &plan->err)) {
        add_rule(plan, at, rule, filter);
    } else if (value_is_true(value_get(rule, "allow"))) {
        plan_skip(plan, at, filter, plan->err.message);
    } else {
        plan_note(plan, at, "this denies %s instead of %s: %s", widened(&plan->arena, filter), filter,
                  plan->err.message);
        add_rule(plan, at, rule, widened(&plan->arena, filter));
    }
}

static void add_for(struct plan *plan, const char *at, struct value who, struct value rule,
                    struct value topics)
{
    static const char *const why = "Weir's rules name clients only by an exact username or client id";
    if (is_tagged(who, "or")) {
        EACH_ITEM(each, item(who, 1))
            add_for(plan, at, *each, rule, topics);
        return;
    }
    if (!narrow(&plan->arena, who, &rule)) {
        if (value_is_true(value_get(rule, "allow"))) {
            plan_skip(plan, at, "this grant", why);
            return;
        }
        plan_note(plan, at, "this denial applies to more clients than it did: %s", why);
    }
    if (topics.type != VALUE_ARRAY) { /* `all`, which is wider than "#" */
        add_rule(plan, at, rule, "#");
        add_rule(plan, at, rule, "$SYS/#");
    }
    EACH_ITEM(topic, topics)
        add_topic(plan, at, rule, filter_of(&plan->arena, *topic));
}

/* A denial is spelt out too, since without any rule Weir would allow everything. */
static void close_with(struct acl *acl, const char *at, bool allow)
{
    if (!acl->is_closed)
        add_rule(acl->plan, at, rule_for(&acl->plan->arena, allow, value_text("all")), "#");
    acl->is_closed = true;
}

static bool plan_term(struct acl *acl, const struct posting *term)
{
    struct value tuple = term->body, topics = item(tuple, 3);
    bool allow = strcmp(word(item(tuple, 0)), "allow") == 0;
    struct value rule = rule_for(&acl->plan->arena, allow, item(tuple, 2));
    if (is_tagged(tuple, "allow deny") && strcmp(word(item(tuple, 1)), "all") == 0)
        close_with(acl, term->at, allow);
    else if (tuple.len != 4 || !is_among("allow deny", word(item(tuple, 0))) || !value_is_set(rule) ||
             (topics.type != VALUE_ARRAY && strcmp(word(topics), "all") != 0))
        return plan_fail(acl->plan, term->at, FORM);
    else if (!acl->is_closed)
        add_for(acl->plan, term->at, item(tuple, 1), rule, topics);
    return true;
}

static bool plan_text(struct acl *acl, const char *name, const char *text)
{
    acl->terms.count = 0;
    if (!erlang_read(acl->plan, name, text, &acl->terms))
        return false;
    VECTOR_EACH(term, &acl->terms)
        if (!plan_term(acl, term))
            return false;
    return true;
}

static bool plan_file(struct acl *acl, const char *path)
{
    struct bytes text;
    return file_read(&acl->plan->arena, path, &text, &acl->plan->err) && plan_text(acl, path, text.data);
}

/* An export has the rules themselves in place of the path. */
static bool plan_file_source(struct emqx *emqx, struct acl *acl, struct value source)
{
    const char *named = word(value_get(source, "path")), *path = emqx->acl ? emqx->acl->path
                                                                 : *named  ? emqx_find_file(emqx, named)
                                                                           : NULL;
    if (!emqx->acl && value_is_set(value_get(source, "rules")))
        return plan_text(acl, "authorization.sources.rules", word(value_get(source, "rules")));
    return path ? plan_file(acl, path)
                : plan_fail(emqx->plan, "authorization.sources", "cannot find %s; name that file too", named);
}

/* A source that cannot be read may have denied anything, so nothing after it can be allowed. */
static bool plan_sources(struct emqx *emqx, struct acl *acl, struct value sources)
{
    EACH_ITEM(source, sources) {
        const char *type = word(value_get(*source, "type"));
        if (!emqx_is_enabled(*source) || acl->is_closed)
            continue;
        if (strcmp(type, "file") == 0) {
            if (!plan_file_source(emqx, acl, *source))
                return false;
            continue;
        }
        plan_skip(emqx->plan, "authorization.sources", type,
                  "only a file can be read, so Weir refuses whatever no earlier source allows; disable it to "
                  "import the later ones");
        close_with(acl, "authorization.sources", false);
    }
    return true;
}

bool emqx_plan_acl(struct emqx *emqx)
{
    struct plan *plan = emqx->plan;
    SCOPED(acl) acl = {plan};
    struct value section = value_get(emqx->config, "authorization"), sources = value_get(section, "sources");
    const char *usual = emqx->acl         ? emqx->acl->path
                        : emqx->directory ? emqx_find_file(emqx, "${EMQX_ETC_DIR}/acl.conf")
                                          : NULL;
    emqx_skip_others(plan, "authorization", section, "no_match sources", "Weir has no such setting");
    if (!value_is_set(section) && !usual)
        return true;
    if (value_is_set(sources) ? !plan_sources(emqx, &acl, sources) : usual && !plan_file(&acl, usual))
        return false;
    bool is_known = value_is_set(emqx->config) && (value_is_set(sources) || usual);
    if (!is_known && !acl.is_closed)
        plan_note(plan, "authorization",
                  "without both the configuration and acl.conf, whatever no rule allows is refused");
    close_with(&acl, "authorization.no_match",
               is_known && strcmp(word(value_get(section, "no_match")), "deny") != 0);
    return true;
}

bool emqx_is_acl(const struct line *first)
{
    const char *inside = first->text + 1 + strspn(first->text + 1, BLANKS);
    return *first->text == '%' ||
           (*first->text == '{' && (has_prefix(inside, "allow") || has_prefix(inside, "deny")));
}
