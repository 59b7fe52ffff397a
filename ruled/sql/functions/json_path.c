/* JSONPath: $.a, $["a"], $[0], $[*], $[1:3], $..a, and filters such as $[? @.n > 3 && @.ok]. */
#include <ctype.h>

#include "ruled/sql/functions/catalog.h"
#include "ruled/sql/paths.h"

enum { MAX_STEPS = 256 };

struct step {
    enum { BY_KEY, BY_INDEX, BY_RANGE, BY_WILDCARD, BY_FILTER, BY_DESCENT } kind;
    struct value first, end; /* a key, an index, or the bounds of a range */
    struct test *tests;
    struct step *next;
};

struct test {
    struct step *path;
    unsigned outcomes; /* 0 asks only whether something is there */
    struct value constant;
    bool ends_alternative; /* || follows, or nothing does */
    struct test *next;
};

struct json_path {
    struct arena arena;
    struct step *steps;
    bool is_plural;

    struct bytes rest; /* while it is parsed */
    int step_count;
};

static bool take(struct json_path *path, const char *word)
{
    path->rest = bytes_trim(path->rest);
    bool found = bytes_start(path->rest, bytes_of(word));
    path->rest = bytes_skip(path->rest, found ? strlen(word) : 0);
    return found;
}

static struct bytes take_word(struct json_path *path, const char *marks)
{
    struct bytes rest = bytes_trim(path->rest);
    size_t len = 0;
    while (len < rest.len && rest.data[len] &&
           (isalnum((unsigned char)rest.data[len]) || rest.data[len] & 0x80 || strchr(marks, rest.data[len])))
        len++;
    path->rest = bytes_skip(rest, len);
    return bytes_head(rest, len);
}

/* Undefined if there is none. */
static struct value take_constant(struct json_path *path)
{
    if (take(path, "\"") || take(path, "'"))
        return value_string(bytes_cut(&path->rest, path->rest.data[-1]));
    struct bytes start = path->rest;
    struct value constant;
    struct error ignored;
    if (json_parse(&path->arena, take_word(path, "+-."), &constant, &ignored))
        return constant;
    path->rest = start;
    return UNDEFINED;
}

static bool parse_steps(struct json_path *path, struct step **link);

static bool parse_test(struct json_path *path, struct test *test)
{
    static const struct {
        const char *symbol;
        unsigned outcomes;
    } comparisons[] = {{"==", EQUAL}, {"!=", LESS | GREATER}, {"<=", LESS | EQUAL}, {">=", GREATER | EQUAL},
                       {"<", LESS},   {">", GREATER}};
    if (!take(path, "@") || ++path->step_count > MAX_STEPS || !parse_steps(path, &test->path))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(comparisons) && !test->outcomes; i++)
        test->outcomes = take(path, comparisons[i].symbol) ? comparisons[i].outcomes : 0;
    test->constant = test->outcomes ? take_constant(path) : NULL_VALUE;
    return test->constant.type != VALUE_UNDEFINED;
}

static bool parse_filter(struct json_path *path, struct test **link)
{
    bool is_bracketed = take(path, "(");
    for (bool goes_on = true; goes_on; link = &(*link)->next) {
        *link = ARENA_NEW(&path->arena, test);
        if (!parse_test(path, *link))
            return false;
        (*link)->ends_alternative = !take(path, "&&");
        goes_on = !(*link)->ends_alternative || take(path, "||");
    }
    return !is_bracketed || take(path, ")");
}

static bool is_bound(struct value value)
{
    return value.type == VALUE_INT || value.type == VALUE_UNDEFINED;
}

static bool parse_subscript(struct json_path *path, struct step *step)
{
    step->kind = take(path, "*") ? BY_WILDCARD : take(path, "?") ? BY_FILTER : BY_KEY;
    if (step->kind != BY_KEY)
        return step->kind == BY_WILDCARD || parse_filter(path, &step->tests);
    step->first = take_constant(path);
    if (step->first.type == VALUE_STRING)
        return true;
    step->kind = take(path, ":") ? BY_RANGE : BY_INDEX;
    if (step->kind == BY_INDEX)
        return step->first.type == VALUE_INT;
    step->end = take_constant(path);
    return is_bound(step->first) && is_bound(step->end);
}

static bool parse_step(struct json_path *path, struct step *step)
{
    if (take(path, "["))
        return parse_subscript(path, step) && take(path, "]");
    if (bytes_start(path->rest, BYTES(".."))) {
        step->kind = BY_DESCENT;
        return take(path, bytes_start(path->rest, BYTES("..[")) ? ".." : ".");
    }
    take(path, ".");
    step->kind = take(path, "*") ? BY_WILDCARD : BY_KEY;
    if (step->kind == BY_KEY)
        step->first = value_string(take_word(path, "_-"));
    return step->kind == BY_WILDCARD || step->first.len;
}

static bool parse_steps(struct json_path *path, struct step **link)
{
    for (; bytes_start(path->rest, BYTES(".")) || bytes_start(path->rest, BYTES("["));
         link = &(*link)->next) {
        *link = ARENA_NEW(&path->arena, step);
        if (++path->step_count > MAX_STEPS || !parse_step(path, *link))
            return false;
        path->is_plural |= (*link)->kind > BY_INDEX;
    }
    return true;
}

static void free_path(void *path)
{
    arena_release(&((struct json_path *)path)->arena);
    free(path);
}

static void *parse_path(struct bytes text, struct error *err)
{
    struct json_path *path = NEW(json_path);
    path->rest = arena_copy(&path->arena, text);
    if (take(path, "$") && parse_steps(path, &path->steps) && path->rest.data && !path->rest.len)
        return path;
    if (path->step_count > MAX_STEPS)
        error_set(err, ERR_INVALID, "a JSON path may have up to %d steps", MAX_STEPS);
    else
        error_set(err, ERR_INVALID, "the JSON path is wrong at byte %zu; write one like $.a[0].b",
                  text.len - path->rest.len);
    free_path(path);
    return NULL;
}

static const struct preparer parsed_path = {.argument = 1, parse_path, free_path};

static void follow(struct run *run, const struct step *step, struct value from, struct builder *found);

/* Values of different types are unequal, and have no order. */
static bool passes_test(struct run *run, const struct test *test, struct value item)
{
    struct builder found = builder_array(run->arena);
    follow(run, test->path, item, &found);
    if (!found.value.len)
        return false;
    struct value left = found.value.items[0], right = test->constant;
    if (!test->outcomes)
        return value_is_set(left) && (left.type != VALUE_BOOL || left.boolean);
    if (left.type != right.type && !(value_is_number(left) && value_is_number(right)))
        return test->outcomes == (LESS | GREATER);
    int order = order_of(run, left, right);
    return test->outcomes & (order < 0 ? LESS : order > 0 ? GREATER : EQUAL);
}

static bool passes(struct run *run, const struct test *test, struct value item)
{
    for (bool all = true; test; test = test->next) {
        all = all && passes_test(run, test, item);
        if (test->ends_alternative && all)
            return true;
        all |= test->ends_alternative;
    }
    return false;
}

static void follow(struct run *run, const struct step *step, struct value from, struct builder *found)
{
    if (from.type == VALUE_UNDEFINED ||
        !spend(run, WORK_PER_VALUE + (from.type == VALUE_OBJECT ? from.len : 0)))
        return;
    if (!step) {
        builder_add(found, from);
    } else if (step->kind == BY_KEY) {
        follow(run, step->next, value_find(from, value_bytes(step->first)), found);
    } else if (step->kind == BY_INDEX) {
        int64_t place = step->first.integer + (step->first.integer < 0 ? from.len : 0);
        if (from.type == VALUE_ARRAY && place >= 0 && place < from.len)
            follow(run, step->next, from.items[place], found);
    } else if (step->kind == BY_RANGE) {
        EACH_ITEM(item, from.type == VALUE_ARRAY ? path_cut(run, from, step->first, step->end) : UNDEFINED)
            follow(run, step->next, *item, found);
    } else {
        if (step->kind == BY_DESCENT)
            follow(run, step->next, from, found);
        for (uint32_t i = 0; from.type >= VALUE_ARRAY && i < from.len; i++) {
            struct value child = from.type == VALUE_ARRAY ? from.items[i] : from.members[i].value;
            if (step->kind != BY_FILTER || passes(run, step->tests, child))
                follow(run, step->kind == BY_DESCENT ? step : step->next, child, found);
        }
    }
}

enum { ALL, FIRST, EXISTS };

static struct value search(const struct call *call)
{
    const struct json_path *path = call->prepared;
    struct builder found = builder_array(call->run->arena);
    follow(call->run, path->steps, path_open(call->run, call->args[0]), &found);
    if (call->function->variant == EXISTS)
        return value_bool(found.value.len > 0);
    if (call->function->variant == ALL && path->is_plural)
        return admit(call->run, found.value);
    return found.value.len ? found.value.items[0] : UNDEFINED;
}

static const struct function functions[] = {
    {"json_path_query", "array|map|string json, string path", search,
     "What lies at a path such as `$.a[0]` or `$[\"a.b\"]`. With `*`, `..`, `[from:to]` or a filter, an "
     "array "
     "of all that does.",
     "json_path_query('[{\"n\": 1}, {\"n\": 5}]', '$[? @.n > 3].n')", "[5]", STREAM_ROW,
     .preparer = &parsed_path, .variant = ALL},
    {"json_path_query_first", "array|map|string json, string path", search, "The first that does.",
     "json_path_query_first([[4, 5], [6]], '$[*][0]')", "4", STREAM_ROW, .preparer = &parsed_path,
     .variant = FIRST},
    {"json_path_exists", "array|map|string|null json, string path", search, "Whether anything does.",
     "json_path_exists('{\"a\": 1}', '$.b')", "false", STREAM_ROW, .preparer = &parsed_path,
     .variant = EXISTS},
    {0},
};

const struct function_group json_path_functions = {"JSON paths", functions};
