/* export and apply. apid does the comparing, the checking and the changing. */
#include <inttypes.h>

#include "common/clock.h"
#include "common/secret.h"
#include "ctl/job.h"
#include "ctl/print.h"

#define CONFIGURATION "/api/v5/configuration"

static bool export(struct job *job)
{
    struct value document;
    if (!job_get(job, CONFIGURATION, &document))
        return false;
    print_json(stdout, document);
    return true;
}

static const char *variable_of(struct value text)
{
    return bytes_start(value_bytes(text), BYTES("env:")) ? text.chars + strlen("env:") : NULL;
}

static bool is_stand_in(struct value text)
{
    return variable_of(text) && strstr(text.chars, STAND_IN_MARK);
}

/* One whose variable is not set stays, and then means the secret that is stored. CI sets a secret that it
 * lacks to an empty text. */
static struct value fill_stand_ins(struct arena *arena, struct value given)
{
    const char *secret = is_stand_in(given) ? getenv(variable_of(given)) : NULL;
    if (secret && *secret)
        return value_text(secret);
    if (given.type < VALUE_ARRAY)
        return given;
    struct builder out = given.type == VALUE_ARRAY ? builder_array(arena) : builder_object(arena);
    EACH_ITEM(item, given)
        builder_add(&out, fill_stand_ins(arena, *item));
    EACH_MEMBER(member, given)
        builder_append(&out, member->key, fill_stand_ins(arena, member->value));
    return out.value;
}

/* Weir keeps only the hash of a password or a key, so it is read here and not by a worker. */
static bool resolve(struct job *job, struct value *document, const char *section, const char *key)
{
    const char *root = "/";
    const struct secrets_settings reach = {{&root, 1}, "WEIR_"};
    struct value given = value_get(*document, section);
    struct builder items = builder_array(&job->arena);
    EACH_ITEM(item, given) {
        struct value reference = value_get(*item, key);
        struct bytes secret = {0};
        if (secret_is_reference(value_bytes(reference)) && !is_stand_in(reference) &&
            !secret_resolve(&reach, value_bytes(reference), &job->arena, &secret, &job->err))
            return error_prefix(&job->err, "%s[%u].%s", section, items.value.len, key);
        builder_add(&items, secret.data ? value_with(&job->arena, *item, key, value_string(secret)) : *item);
    }
    if (items.value.len)
        *document = value_with(&job->arena, *document, section, items.value);
    return true;
}

static void print_side(struct arena *arena, char sign, const char *field, struct value value)
{
    for (struct bytes lines = bytes_of(value_is_set(value) ? text_of(arena, value) : NULL); lines.data;) {
        struct bytes line = bytes_cut(&lines, '\n');
        print_line(stdout, "    %c %s: %.*s", sign, field, SHOW(line));
    }
}

static void print_fields(struct arena *arena, struct value fields)
{
    EACH_ITEM(each, fields) {
        const char *field = text_of(arena, value_get(*each, "field"));
        struct value from = value_get(*each, "from"), to = value_get(*each, "to");
        if (is_stand_in(to) && strcmp(text_of(arena, from), to.chars) == 0)
            from = value_text("(a secret)"), to = value_text("(another)");
        print_side(arena, '-', field, from);
        print_side(arena, '+', field, to);
    }
}

static void print_report(struct job *job, struct value report)
{
    static const char *const kinds[] = {"create", "update", "delete"};
    struct arena *arena = &job->arena;
    unsigned counts[ARRAY_LEN(kinds)] = {0};
    EACH_ITEM(change, value_get(report, "changes")) {
        size_t kind = 0;
        while (kind + 1 < ARRAY_LEN(kinds) &&
               !bytes_is(value_bytes(value_get(*change, "change")), kinds[kind]))
            kind++;
        counts[kind]++;
        print_line(stdout, "%c %s %s", "+~-"[kind], text_of(arena, value_get(*change, "section")),
                   text_of(arena, value_get(*change, "id")));
        if (job->dry_run)
            print_fields(arena, value_get(*change, "fields"));
    }
    printf(job->dry_run ? "%u to create, %u to update, %u to delete, %" PRId64
                          " unchanged; this was a dry run\n"
                        : "%u created, %u updated, %u deleted, %" PRId64 " unchanged\n",
           counts[0], counts[1], counts[2], value_get(report, "unchanged").integer);
}

struct stopwatch {
    struct rest_watcher watcher;
    int64_t start;
};

static bool show_time(struct rest_watcher *watcher, struct buffer *received)
{
    (void)received;
    print_progress("Weir is checking every object: %" PRId64 " s",
                   (clock_steady() - CONTAINER_OF(watcher, stopwatch, watcher)->start) / 1000);
    return true;
}

static bool apply(struct job *job)
{
    struct value document, report;
    if (!job_read_json(job, job->words[0], &document) || !resolve(job, &document, "users", "password") ||
        !resolve(job, &document, "keys", "secret"))
        return false;
    const char *path = job_with_query(job, CONFIGURATION, "dry_run", job->dry_run ? "true" : NULL);
    struct stopwatch stopwatch = {{show_time}, clock_steady()};
    rest_watch(job->rest, &stopwatch.watcher);
    bool is_applied = job_call(job, "POST", job_with_query(job, path, "prune", job->prune ? "true" : NULL),
                               fill_stand_ins(&job->arena, document), &report);
    rest_watch(job->rest, NULL);
    print_progress_end();
    if (!is_applied)
        return error_prefix(&job->err, "%s", job->words[0]);
    EACH_ITEM(warning, value_get(report, "warnings"))
        print_line(stderr, "weir: warning: %s", text_of(&job->arena, *warning));
    if (job->json)
        print_json(stdout, report);
    else
        print_report(job, report);
    return true;
}

const struct command export_command = {
    "export",
    "[OPTION...]",
    "Write every stored object to standard output, as JSON for weir apply.",
    "Secrets are written as env: and file: references.\n",
    .act = export,
    .options = "json",
};

const struct command apply_command = {
    "apply",
    "FILE [OPTION...]",
    "Create and update the objects in a file: all of them, or none.",
    "FILE is as weir export writes it, with any of its sections; - is standard input.\n",
    .act = apply,
    .options = "dry-run json prune",
    .least = 1,
    .most = 1,
};
