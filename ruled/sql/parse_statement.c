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
    if (parser->compiler->dialect->reads_streams && token_is(token, "INVISIBLE"))
        return false;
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

/* Names a field that has no alias and began at the token `first`. If nothing else will do, it takes *number.
 */
static void name_output(struct parser *parser, struct output *output, const struct token *first, int *number)
{
    const struct dialect_choices *dialect = parser->compiler->dialect;
    const struct expr *value = output->value, *last_key = expr_last_key(value);
    bool is_call = value->kind == EXPR_CALL || value->kind == EXPR_ANALYTIC;
    if (last_key && dialect->reads_streams && token_is(parser->token - 2, "->"))
        last_key = NULL;
    output->is_bare = value->kind == EXPR_NAME || last_key;
    if (last_key && dialect->paths_nest_in_the_row) {
        output->name = value->operands->name;
        output->steps = value->operands->next;
    } else if (output->is_bare || (is_call && dialect->calls_name_fields)) {
        output->name = expr_name(parser->compiler, value);
    } else if (dialect->unnamed_prefix) {
        output->name = bytes_of(arena_printf(arena_of(parser), "%s%d", dialect->unnamed_prefix, (*number)++));
    } else {
        struct bytes last = parser->token[-1].text;
        size_t len = (size_t)(last.data + last.len - first->text.data);
        output->name = arena_copy(arena_of(parser), (struct bytes){first->text.data, len});
    }
}

/* A list of fields while it is parsed. */
struct lister {
    struct projection *list;
    struct output **tail;
    int count, unnamed;
};

static struct output *parse_output(struct parser *parser, struct lister *lister)
{
    const struct dialect_choices *dialect = parser->compiler->dialect;
    const struct token *first = parser_peek(parser);
    int place = ++lister->count;
    if (place > SQL_MAX_FIELDS)
        refuse(parser->compiler, first->place, "a list may have up to %d fields", SQL_MAX_FIELDS);
    struct output *output = *lister->tail = ARENA_NEW(arena_of(parser), output);
    lister->tail = &output->next;
    if (lister->list->star && !lister->list->after_star)
        lister->list->after_star = output;
    output->value = parse_expr(parser);
    if (!parse_alias(parser, output) && !parser->compiler->failed)
        name_output(parser, output, first, dialect->calls_name_fields ? &lister->unnamed : &place);
    output->is_invisible = dialect->reads_streams && parser_accept(parser, "INVISIBLE");
    return output;
}

static void parse_except(struct parser *parser, struct projection *list)
{
    parser_expect(parser, "(");
    do {
        struct place place = parser_peek(parser)->place;
        struct expr *name =
            expr_constant(parser->compiler, place, value_string(parse_name(parser, "a column")));
        name->next = list->excepted;
        list->excepted = name;
    } while (parser_accept(parser, ","));
    parser_expect(parser, ")");
}

/* These are fields, which win over the star; but their names still mean the columns. */
static void parse_replace(struct parser *parser, struct lister *lister)
{
    parser_expect(parser, "(");
    do {
        struct output *output = parse_output(parser, lister);
        if (!output->is_alias)
            parser_refuse(parser, "AS and a column");
        output->is_alias = false;
    } while (parser_accept(parser, ","));
    parser_expect(parser, ")");
}

static void add_star(struct parser *parser, struct lister *lister, struct expr *star)
{
    struct projection *list = lister->list;
    if (!parser->compiler->dialect->reads_streams) {
        list->star = star;
        return;
    }
    if (list->star) {
        list->star->next = star;
        star = expr_new(parser->compiler, EXPR_MERGE, star->place, list->star);
    }
    list->star = star;
    for (;;) {
        if (parser_accept(parser, "EXCEPT"))
            parse_except(parser, list);
        else if (parser_accept(parser, "REPLACE"))
            parse_replace(parser, lister);
        else
            return;
    }
}

/* Returns the last field; NULL if that is a star. */
static struct output *parse_projection(struct parser *parser, struct projection *list)
{
    struct lister lister = {list, &list->outputs};
    struct output *last;
    do {
        struct expr *star = parse_star(parser);
        last = star ? NULL : parse_output(parser, &lister);
        if (star)
            add_star(parser, &lister, star);
    } while (parser_accept(parser, ","));
    return last;
}

static void parse_foreach(struct parser *parser, struct statement *statement)
{
    struct place place = parser_peek(parser)->place;
    struct output *array = parse_projection(parser, &statement->lists[LEVEL_MESSAGE]);
    if (!array || statement->lists[LEVEL_MESSAGE].star || (array->is_alias && array->steps)) {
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

static struct texts parse_sources(struct parser *parser)
{
    struct builder filters = builder_array(parser->compiler->scratch);
    do
        builder_add(&filters, value_text(parse_source(parser)));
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

void parse_statement(struct parser *parser, struct statement *statement, struct plan *plan)
{
    bool reads_streams = parser->compiler->dialect->reads_streams;
    if (!reads_streams && parser_accept(parser, "FOREACH"))
        parse_foreach(parser, statement);
    else if (parser_accept(parser, "SELECT"))
        parse_projection(parser, &statement->lists[LEVEL_MESSAGE]);
    else
        parser_refuse(parser, reads_streams ? "SELECT" : "SELECT or FOREACH");

    if (!parser_accept(parser, "FROM"))
        parser_refuse(parser, statement->array ? "a comma, DO, INCASE or FROM" : "a comma or FROM");
    statement->sources = reads_streams ? parse_relations(parser, plan) : parse_sources(parser);
    if (parser_accept(parser, "WHERE"))
        statement->where = parse_expr(parser);
    bool has_stages = parse_stages(parser, plan);
    if (!reads_streams && parser_accept(parser, "INTO"))
        statement->into = parse_into(parser);
    bool closed = parser_accept(parser, ";") || statement->into || has_stages;
    if (parser_peek(parser)->kind != TOKEN_END)
        parser_refuse(parser, closed             ? "the end of the SQL"
                              : statement->where ? "an operator, GROUP BY, INTO or the end of the SQL"
                                                 : "WHERE, GROUP BY, INTO or the end of the SQL");
}
