#include "ctl/import/plan.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/settings.h"

void plan_release(struct plan *plan)
{
    free(plan->users.items);
    free(plan->rules.items);
    for (enum part part = 0; part < PARTS; part++)
        free(plan->parts[part].items);
    free(plan->notes.items);
    arena_release(&plan->arena);
}

void plan_set(struct plan *plan, const char *key, struct value value)
{
    plan->settings = value_with_path(&plan->arena, plan->settings, bytes_of(key), value);
}

bool plan_check(struct plan *plan, const char *at, const char *key, struct value value)
{
    const struct field *row = &(struct field){.fields = settings_fields};
    for (struct bytes path = bytes_of(key); path.data;)
        row = fields_find(row->fields, bytes_cut(&path, '.'));
    const struct field alone[] = {*row, {0}};
    struct settings room = {0};
    return fields_load(alone, OBJECT(&plan->arena, {row->name, value}), &plan->arena, &room, &plan->err) ||
           error_prefix(&plan->err, "%s", at);
}

void plan_note(struct plan *plan, const char *at, const char *format, ...)
{
    char text[2 * sizeof(plan->err.message)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    VECTOR_ADD(&plan->notes, arena_printf(&plan->arena, "%s: %s", at, text));
}

void plan_skip(struct plan *plan, const char *at, const char *name, const char *why)
{
    plan_note(plan, at, "%s is not carried over: %s", name, why);
}
