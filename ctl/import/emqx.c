/* Sorts EMQX's files, and takes the rules from its configuration. */
#include "ctl/import/emqx.h"

#include <libgen.h>
#include <unistd.h>

#include "ctl/import/hocon.h"
#include "ctl/import/parts.h"
#include "proto/kind.h"

#define READ_SECTIONS "actions authentication authorization connectors rule_engine sources"

bool emqx_is_enabled(struct value holder)
{
    struct value enable = value_get(holder, "enable");
    return !value_is_set(enable) || value_is_true(enable) || bytes_is(value_bytes(enable), "true");
}

/* The configuration may have been copied from its host, so the file is also looked for beside it. */
const char *emqx_find_file(const struct emqx *emqx, const char *path)
{
    struct arena *arena = &emqx->plan->arena;
    const char *name = basename((char *)arena_copy(arena, bytes_of(path)).data);
    const char *beside = arena_printf(arena, "%s/%s", emqx->directory, name);
    return access(path, F_OK) == 0 ? path : access(beside, F_OK) == 0 ? beside : NULL;
}

void emqx_skip_others(struct plan *plan, const char *at, struct value object, const char *known,
                      const char *why)
{
    EACH_MEMBER(member, object)
        if (!is_among(known, member->key.data))
            plan_skip(plan, at, member->key.data, why);
}

static bool is_carried(const struct emqx *emqx, struct bytes action)
{
    const struct kind *kind = kind_find(bytes_cut(&action, ':'));
    return kind && map_find(&emqx->actions, bytes_of(arena_printf(&emqx->plan->arena, "%s:%.*s",
                                                                  kind->names[0], SHOW(action))));
}

static struct value actions_of(struct emqx *emqx, const char *at, struct value rule)
{
    struct builder kept = builder_array(&emqx->plan->arena);
    EACH_ITEM(action, value_get(rule, "actions")) {
        const char *function = value_bytes(value_get(*action, "function")).data;
        if (action->type == VALUE_STRING && !is_carried(emqx, value_bytes(*action)))
            plan_note(emqx->plan, at, "the rule loses its action %s, which is not carried over",
                      action->chars);
        else if (function && !is_among("console republish", function))
            plan_skip(emqx->plan, at, function, "Weir has no such action");
        else
            builder_add(&kept, *action);
    }
    return kept.value;
}

static void plan_rules(struct emqx *emqx)
{
    struct plan *plan = emqx->plan;
    struct value engine = value_get(emqx->config, "rule_engine");
    if (value_is_true(value_get(engine, "ignore_sys_message")))
        engine = value_with(&plan->arena, engine, "ignore_sys_message", UNDEFINED);
    emqx_skip_others(plan, "rule_engine", engine, "rules", "it is fixed in Weir");
    EACH_MEMBER(each, value_get(engine, "rules")) {
        const char *at = arena_printf(&plan->arena, "rule_engine.rules.%s", each->key.data);
        struct value rule = each->value;
        emqx_skip_others(plan, at, rule, "actions description enable metadata name sql",
                         "Weir has no such setting");
        part_add(plan, PART_RULES, at,
                 OBJECT(&plan->arena, {"id", value_string(each->key)}, {"dialect", value_text("emqx")},
                        {"sql", value_get(rule, "sql")}, {"actions", actions_of(emqx, at, rule)},
                        {"enable", value_bool(emqx_is_enabled(rule))}, {"name", value_get(rule, "name")},
                        {"description", value_get(rule, "description")},
                        {"metadata", value_get(rule, "metadata")}));
    }
}

static void skip_sections(struct emqx *emqx)
{
    static const struct text_pair reasons[] = {
        {"bridges", "these are of the form before EMQX 5.4; make them anew as connectors and actions"},
        {"include", "name that file too"},
        {"listeners", "set Weir's own, as docs/listeners.md says"},
        {NULL, "only rules, their targets, users and access rules are"},
    };
    EACH_MEMBER(section, emqx->config) {
        const struct text_pair *reason = reasons;
        while (reason->name && !bytes_is(section->key, reason->name))
            reason++;
        if (!is_among(READ_SECTIONS, section->key.data) &&
            (section->value.type < VALUE_ARRAY || section->value.len))
            plan_skip(emqx->plan, section->key.data, "this section", reason->text);
    }
}

static bool sort_inputs(struct emqx *emqx, const struct input *inputs)
{
    struct plan *plan = emqx->plan;
    struct builder root = builder_object(&plan->arena);
    for (const struct input *input = inputs; input; input = input->next) {
        if (!input->lines)
            continue;
        if (emqx_is_users(input->lines)) {
            VECTOR_ADD(&emqx->user_files, input);
        } else if (!emqx_is_acl(input->lines)) {
            emqx->directory = dirname((char *)arena_printf(&plan->arena, "%s", input->path));
            if (!hocon_add(plan, input->lines, &root))
                return false;
        } else if (emqx->acl) {
            return plan_fail(plan, input->path, "EMQX has one file of access rules; give only that");
        } else {
            emqx->acl = input;
        }
    }
    emqx->config = emqx->directory ? hocon_merged(&plan->arena, root.value) : UNDEFINED;
    return true;
}

static void emqx_release(struct emqx *emqx)
{
    free(emqx->user_files.items);
    map_release(&emqx->actions);
}

static bool read_emqx(struct plan *plan, const struct input *inputs)
{
    SCOPED(emqx) emqx = {plan};
    if (!sort_inputs(&emqx, inputs))
        return false;
    skip_sections(&emqx);
    if (!emqx_plan_targets(&emqx))
        return false;
    plan_rules(&emqx);
    return emqx_plan_users(&emqx) && emqx_plan_acl(&emqx);
}

static bool is_emqx(const struct line *first)
{
    SCOPED(arena) arena = {0};
    /* NanoMQ's webhook may have a header of such a name. */
    for (const struct line *line = first; line && !has_prefix(line->text, "webhook"); line = line->next) {
        struct bytes name = {line->text, strcspn(line->text, BLANKS ".={")};
        if (is_among(READ_SECTIONS " cluster dashboard node", arena_copy(&arena, name).data))
            return true;
    }
    return emqx_is_acl(first) || emqx_is_users(first);
}

const struct format emqx_format = {"emqx", is_emqx, read_emqx, .takes_several = true};
