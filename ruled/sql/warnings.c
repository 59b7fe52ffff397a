#include "ruled/sql/warnings.h"

#include "common/topic.h"
#include "proto/event.h"
#include "ruled/sql/columns.h"

enum { MAX_WARNINGS = 12 };

#define SWITCH_DIALECT ". For EMQX's meaning, set \"dialect\": \"emqx\"."

/* The first place where the rule does each thing. */
struct survey {
    const struct expr *own_key;        /* reads a payload key that is no column's name */
    const struct expr *column_as_key;  /* reads one, such as `timestamp`, that is a column in EMQX */
    const struct expr *telling_key;    /* the same, where a payload is unlikely to have it */
    const struct expr *unknown_column; /* reads a column that no publish has */
    const struct expr *any_column;     /* reads one that is a column in both */
    const struct expr *emqx_habit;     /* reads `payload` or `clientid`, as most EMQX rules do */
    const struct output *flattened;    /* has a path, such as `payload.x`, without an alias */
    const struct output *payload;      /* has `payload` without an alias */
};

#define NOTE(first, found) ((first) = (first) ? (first) : (found))

static bool is_payload(const struct expr *expr)
{
    return expr->kind == EXPR_COLUMN && (!expr->column->name || strcmp(expr->column->name, "payload") == 0);
}

static void survey_expr(struct survey *survey, const struct expr *expr)
{
    if (!expr || expr->kind == EXPR_ALIAS || expr->kind == EXPR_FIELD)
        return;
    const struct column *column = expr->kind == EXPR_KEY ? column_find(expr->name) : NULL;
    if (expr->kind == EXPR_COLUMN)
        NOTE(survey->any_column, expr);
    if (expr->kind == EXPR_KEY && !column)
        NOTE(survey->own_key, expr);
    else if (column && column->is_telling)
        NOTE(survey->telling_key, expr);
    else if (column)
        NOTE(survey->column_as_key, expr);
    else if (expr->kind == EXPR_COLUMN && !expr->column->read)
        NOTE(survey->unknown_column, expr);
    else if (is_payload(expr) || (expr->kind == EXPR_COLUMN && strcmp(expr->column->name, "clientid") == 0))
        NOTE(survey->emqx_habit, expr);
    EACH_EXPR(operand, expr->operands)
    survey_expr(survey, operand);
}

static void survey_list(struct survey *survey, const struct projection *list)
{
    for (const struct output *output = list->outputs; output; output = output->next) {
        const struct expr *value = output->value->kind == EXPR_ONCE ? output->value->operands : output->value;
        survey_expr(survey, value);
        if (!output->is_alias && value->kind == EXPR_PATH)
            NOTE(survey->flattened, output);
        if (!output->is_alias && is_payload(value))
            NOTE(survey->payload, output);
    }
}

static bool reads_from(const struct statement *statement, struct bytes prefix)
{
    for (size_t i = 0; i < statement->sources.count; i++)
        if (bytes_start(bytes_of(statement->sources.items[i]), prefix))
            return true;
    return false;
}

struct warner {
    struct arena *arena;
    const char *texts[MAX_WARNINGS];
    size_t count;
};

#define WARN(warner, place, format, ...)  \
    ((warner)->texts[(warner)->count++] = \
         arena_printf((warner)->arena, PLACE_FORMAT format, (place).line, (place).column, ##__VA_ARGS__))

static void warn_of_key(struct warner *warner, const struct expr *key)
{
    if (key)
        WARN(warner, key->place,
             "%s reads a key of the payload; the message's column is meta(%s)" SWITCH_DIALECT, key->name.data,
             key->name.data);
}

static void warn_of_emqx_rule(struct warner *warner, const struct survey *survey, const struct parser *parser,
                              const struct statement *statement)
{
    const struct projection *rows = &statement->lists[statement->array ? LEVEL_ITEM : LEVEL_MESSAGE];
    warn_of_key(warner, survey->column_as_key);
    if (rows->star)
        WARN(warner, parser->first->place,
             "* gives the payload's keys, not the message's columns" SWITCH_DIALECT);
    if (statement->array && !statement->has_do)
        WARN(warner, parser->first->place,
             "without DO a row holds only the item, and none of the message's columns" SWITCH_DIALECT);
    if (survey->flattened)
        WARN(warner, survey->flattened->value->place,
             "this field is named %.60s in the row, and is not nested as it is written" SWITCH_DIALECT,
             survey->flattened->name.data);
    if (survey->payload)
        WARN(warner, survey->payload->value->place,
             "a JSON payload is decoded in the row; meta(payload) is its text" SWITCH_DIALECT);
    if (parser->double_quoted)
        WARN(warner, parser->double_quoted->place,
             "%.*s is a string; a name goes in backticks" SWITCH_DIALECT, SHOW(parser->double_quoted->text));
}

static bool is_an_event(struct bytes filter, struct nearest *nearest)
{
    for (const struct event_type *type = event_types; type < event_types + EVENT_KINDS; type++) {
        const char *alias = type->alias ?: type->topic;
        if (topic_matches(filter, bytes_of(type->topic)) || topic_matches(filter, bytes_of(alias)))
            return true;
        nearest_offer(nearest, type->topic);
        nearest_offer(nearest, alias);
    }
    return false;
}

/* Of the first filter that no message can match. */
static void warn_of_source(struct warner *warner, struct texts sources)
{
    for (size_t i = 0, before = warner->count; i < sources.count && warner->count == before; i++) {
        struct bytes filter = bytes_of(sources.items[i]);
        struct nearest nearest = {.wanted = filter};
        if (bytes_start(filter, BYTES("$events/")) && !is_an_event(filter, &nearest))
            warner->texts[warner->count++] = arena_printf(warner->arena, "there is no event %.100s%s",
                                                          filter.data, nearest_hint(&nearest).text);
        else if (bytes_start(filter, BYTES("$SYS/")))
            warner->texts[warner->count++] = "rules do not see $SYS messages";
    }
}

static void warn_of_column(struct warner *warner, const struct expr *expr)
{
    const char *name = expr->column->name;
    struct nearest nearest = column_nearest(bytes_of(name));
    WARN(warner, expr->place, "%s is not a column, so it is undefined; a key of the payload is payload.%s%s",
         name, name, nearest_hint(&nearest).text);
}

/* `SELECT a.x, b.x` loses the first. */
static void warn_of_clash(struct warner *warner, const struct projection *list)
{
    uint32_t slots = 0;
    for (const struct output *output = list->outputs; output; output = output->next) {
        if (output->slot < slots && !output->is_alias && !output->steps && output->value->kind == EXPR_PATH) {
            WARN(warner, output->value->place,
                 "this field replaces an earlier one named %s; rename it with AS", output->name.data);
            return;
        }
        slots = MAX(slots, output->slot + 1);
    }
}

struct texts find_warnings(const struct parser *parser, const struct statement *statement)
{
    struct warner warner = {.arena = &parser->compiler->program->arena};
    struct survey survey = {0};
    for (enum level level = 0; level < LEVELS; level++) {
        survey_list(&survey, &statement->lists[level]);
        warn_of_clash(&warner, &statement->lists[level]);
    }
    survey_expr(&survey, statement->where);
    survey_expr(&survey, statement->incase);
    for (const struct cell *cell = statement->plan ? statement->plan->relations->cells : NULL; cell;
         cell = cell->next)
        survey_expr(&survey, cell->value);
    warn_of_source(&warner, statement->sources);

    if (!reads_from(statement, BYTES("$events/")) && !parser->compiler->dialect->reads_streams) {
        warn_of_key(&warner, survey.telling_key);
        if (survey.unknown_column && !reads_from(statement, BYTES(BRIDGE_PREFIX)))
            warn_of_column(&warner, survey.unknown_column);
        /* One bare key of its own shows that the rule was written for this dialect. */
        if (parser->compiler->dialect->names_read_the_payload && !survey.own_key &&
            (survey.emqx_habit || survey.telling_key || (survey.any_column && survey.column_as_key)))
            warn_of_emqx_rule(&warner, &survey, parser, statement);
    }
    size_t size = warner.count * sizeof(warner.texts[0]);
    return (struct texts){memcpy(arena_alloc(warner.arena, size), warner.texts, size), warner.count};
}
