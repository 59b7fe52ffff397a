/* The clauses of SELECT and FOREACH, and the names that fields get in the row. */
#include "common/topic.h"
#include "ruled/sql/bounds.h"
#include "ruled/sql/parser.h"

static struct arena *arena_of(struct parser *parser)
{
    return &parser->compiler->program->arena;
}

/* Makes the indexes of an alias constants: [-0], which appends, becomes the float -0.0. */
static void settle_alias_step(struct parser *parser, struct expr *step)
{
    bool negative = step->kind == EXPR_NEGATE;
    const struct expr *index = negative ? step->operands : step;
    if (expr_is_key_step(step))
        return;
    if (index->kind != EXPR_CONSTANT || index->constant.type != VALUE_INT) {
        refuse(parser->compiler, step->place, "expected a whole number as the index in an alias");
    } else if (negative) {
        step->kind = EXPR_CONSTANT;
        step->constant = index->constant.integer ? value_int(-index->constant.integer) : value_float(-0.0);
    }
}

static bool parse_alias(struct parser *parser, struct output *output)
{
    const struct token *token = parser_peek(parser);
    bool implied =
        token->kind == TOKEN_QUOTED_NAME || (token->kind == TOKEN_WORD && !token_is_keyword(token));
    if (!implied && !parser_accept(parser, "AS"))
        return false;
    if (token_is(parser_peek(parser), "FROM") && token_is_quoted(parser_peek(parser) + 1))
        parser_refuse(parser, "a name after AS");
    output->is_alias = true;
    output->name = parse_name(parser, "a name after AS");
    output->steps = parse_steps(parser);
    EACH_EXPR(step, output->steps)
    settle_alias_step(parser, step);
    return true;
}

/* The last step of a.b.c; NULL for any other expression. */
static const struct expr *last_key_of(const struct expr *path)
{
    if (path->kind != EXPR_PATH || path->operands->kind != EXPR_NAME)
        return NULL;
    const struct expr *step = path->operands->next;
    while (expr_is_key_step(step) && step->next)
        step = step->next;
    return expr_is_key_step(step) ? step : NULL;
}

/* Names a field that has no alias. It is the `number`th, and began at the token `first`. */
static void name_output(struct parser *parser, struct output *output, const struct token *first, int number)
{
    const struct dialect_choices *dialect = parser->compiler->dialect;
    const struct expr *value = output->value, *last_key = last_key_of(value);
    if (value->kind == EXPR_NAME) {
        output->name = value->name;
    } else if (last_key && dialect->paths_nest_in_the_row) {
        output->name = value->operands->name;
        output->steps = value->operands->next;
    } else if (last_key) {
        output->name = value_bytes(last_key->constant);
    } else if (dialect->unnamed_prefix) {
        output->name = bytes_of(arena_printf(arena_of(parser), "%s%d", dialect->unnamed_prefix, number));
    } else {
        struct bytes last = parser->token[-1].text;
        size_t len = (size_t)(last.data + last.len - first->text.data);
        output->name = arena_copy(arena_of(parser), (struct bytes){first->text.data, len});
    }
}

static struct output *parse_output(struct parser *parser, int number)
{
    const struct token *first = parser_peek(parser);
    if (number > SQL_MAX_FIELDS)
        refuse(parser->compiler, first->place, "a list may have up to %d fields", SQL_MAX_FIELDS);
    struct output *output = ARENA_NEW(arena_of(parser), output);
    output->value = parse_expr(parser);
    if (!parse_alias(parser, output) && !parser->compiler->failed)
        name_output(parser, output, first, number);
    return output;
}

/* Returns the last field; NULL if that is a star. */
static struct output *parse_projection(struct parser *parser, struct projection *list)
{
    struct output *last, **tail = &list->outputs;
    int number = 0;
    do {
        last = parser_accept(parser, "*") ? NULL : parse_output(parser, ++number);
        list->has_star |= !last;
        if (list->has_star && !list->after_star)
            list->after_star = last;
        if (last) {
            *tail = last;
            tail = &last->next;
        }
    } while (parser_accept(parser, ","));
    return last;
}

static void parse_foreach(struct parser *parser, struct statement *statement)
{
    struct place place = parser_peek(parser)->place;
    struct output *array = parse_projection(parser, &statement->lists[LEVEL_MESSAGE]);
    if (!array || statement->lists[LEVEL_MESSAGE].has_star || (array->is_alias && array->steps)) {
        refuse(parser->compiler, place, "expected an array after FOREACH, as in FOREACH readings AS reading");
        return;
    }
    if (!array->is_alias)
        *array = (struct output){.value = array->value, .name = BYTES("item"), .is_alias = true};
    statement->array = array;
    if (parser_accept(parser, "DO"))
        parse_projection(parser, &statement->lists[LEVEL_ITEM]);
    if (parser_accept(parser, "INCASE"))
        statement->incase = parse_expr(parser);
}

static const char *parse_source(struct parser *parser)
{
    const struct token *token = parser_peek(parser);
    if (!token_is_quoted(token))
        parser_refuse(parser, "a topic filter in quotes, such as \"sensors/#\"");
    struct bytes filter = token_content(parser->compiler, parser_take(parser));
    struct error why;
    if (!topic_check_filter(filter, &why))
        refuse(parser->compiler, token->place, "%s", why.message);
    return filter.data;
}

static const char *parse_stream(struct parser *parser)
{
    const struct query_options *options = parser->compiler->options;
    struct place place = parser_peek(parser)->place;
    struct bytes name = parse_name(parser, "the name of a stream");
    if (!options->find_source || !options->find_source(name))
        refuse(parser->compiler, place, "there is no stream or table %.*s", SHOW(bytes_head(name, 60)));
    return name.data;
}

static struct texts parse_sources(struct parser *parser)
{
    struct builder filters = builder_array(parser->compiler->scratch);
    do
        builder_add(&filters, value_text((parser->compiler->dialect->reads_streams ? parse_stream
                                                                                   : parse_source)(parser)));
    while (parser_accept(parser, ","));
    struct texts sources = {arena_alloc(arena_of(parser), filters.value.len * sizeof(char *)), 0};
    EACH_ITEM(filter, filters.value)
        sources.items[sources.count++] = filter->chars;
    return sources;
}

static const char *parse_into(struct parser *parser)
{
    parser_expect(parser, "connector");
    parser_expect(parser, "(");
    struct bytes id = parse_name(parser, "a connector's id");
    parser_expect(parser, ")");
    return id.data;
}

void parse_statement(struct parser *parser, struct statement *statement)
{
    if (parser_accept(parser, "FOREACH"))
        parse_foreach(parser, statement);
    else if (parser_accept(parser, "SELECT"))
        parse_projection(parser, &statement->lists[LEVEL_MESSAGE]);
    else
        parser_refuse(parser, "SELECT or FOREACH");

    if (!parser_accept(parser, "FROM"))
        parser_refuse(parser, statement->array ? "a comma, DO, INCASE or FROM" : "a comma or FROM");
    statement->sources = parse_sources(parser);
    if (parser_accept(parser, "WHERE"))
        statement->where = parse_expr(parser);
    if (parser_accept(parser, "INTO"))
        statement->into = parse_into(parser);
    bool closed = parser_accept(parser, ";") || statement->into;
    if (parser_peek(parser)->kind != TOKEN_END)
        parser_refuse(parser, closed             ? "the end of the SQL"
                              : statement->where ? "an operator, INTO or the end of the SQL"
                                                 : "WHERE, INTO or the end of the SQL");
}
