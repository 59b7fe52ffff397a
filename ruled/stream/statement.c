#include "ruled/stream/statement.h"

#include <ctype.h>

#include "common/encode.h"
#include "ruled/sql/parser.h"
#include "ruled/stream/schema.h"

enum { DEEPEST_TYPE = 16, MOST_COLUMNS = 4096, MOST_OPTIONS = 64 };

static struct arena *arena_of(const struct parser *parser)
{
    return &parser->compiler->program->arena;
}

static struct value parse_choice(struct parser *parser, const char *const *words, const char *expected)
{
    for (; *words; words++)
        if (parser_accept(parser, *words))
            return value_text(*words);
    parser_refuse(parser, expected);
    return UNDEFINED;
}

static struct value parse_literal(struct parser *parser)
{
    if (parser_accept(parser, "true"))
        return value_bool(true);
    if (parser_accept(parser, "false"))
        return value_bool(false);
    if (parser_peek(parser)->kind == TOKEN_STRING)
        return value_string(token_content(parser->compiler, parser_take(parser)));
    const char *sign = parser_accept(parser, "-") ? "-" : "";
    const char *digits = arena_printf(arena_of(parser), "%s%.*s", sign, SHOW(parser_peek(parser)->text));
    struct value number = UNDEFINED;
    if (!decode_number(bytes_of(digits), &number))
        parser_refuse(parser, "a value in quotes, a number, true or false");
    parser_take(parser);
    return number;
}

/* Parses "(name ..., name ...)", which may be empty or end with a comma. */
static struct value parse_list(struct parser *parser, uint32_t most, struct member (*parse)(struct parser *))
{
    struct builder list = builder_object(arena_of(parser));
    parser_expect(parser, "(");
    while (!parser->compiler->failed && !token_is(parser_peek(parser), ")")) {
        struct place place = parser_peek(parser)->place;
        struct member item = parse(parser);
        if (value_is_set(value_find(list.value, item.key)))
            refuse(parser->compiler, place, "%.*s is given twice", SHOW(item.key));
        if (list.value.len == most)
            refuse(parser->compiler, place, "the list has more than %u items", most);
        builder_append(&list, item.key, item.value);
        if (!parser_accept(parser, ","))
            break;
    }
    parser_expect(parser, ")");
    return list.value;
}

static struct member parse_column(struct parser *parser);

static struct value parse_type(struct parser *parser)
{
    if (++parser->nesting > DEEPEST_TYPE)
        refuse(parser->compiler, parser_peek(parser)->place, "the type nests more than %d levels deep",
               DEEPEST_TYPE);
    struct value items = UNDEFINED, properties = UNDEFINED;
    struct value type = parse_choice(parser, column_type_names,
                                     "BIGINT, FLOAT, STRING, DATETIME, BOOLEAN, BYTEA, ARRAY or STRUCT");
    if (bytes_is(value_bytes(type), "array")) {
        parser_expect(parser, "(");
        items = parse_type(parser);
        parser_expect(parser, ")");
    } else if (bytes_is(value_bytes(type), "struct")) {
        properties = parse_list(parser, MOST_COLUMNS, parse_column);
    }
    parser->nesting--;
    return OBJECT(arena_of(parser), {"type", type}, {"items", items}, {"properties", properties});
}

static struct member parse_column(struct parser *parser)
{
    struct bytes name = parse_name(parser, "a column's name");
    struct value type = parse_type(parser);
    if (parser_accept(parser, "DEFAULT"))
        type = value_with(arena_of(parser), type, "default", parse_literal(parser));
    return (struct member){name, type};
}

static struct member parse_option(struct parser *parser)
{
    struct bytes name = parse_name(parser, "an option, such as DATASOURCE");
    char *upper = arena_zalloc(arena_of(parser), name.len + 1);
    for (size_t i = 0; i < name.len; i++)
        upper[i] = (char)toupper((unsigned char)name.data[i]);
    parser_expect(parser, "=");
    return (struct member){bytes_of(upper), parse_literal(parser)};
}

static struct value parse_whole(struct parser *parser)
{
    struct value name = UNDEFINED, columns = UNDEFINED, options = UNDEFINED, noun;
    struct value verb = parse_choice(parser, CHOICES("create", "show", "describe", "explain", "drop"),
                                     "CREATE, SHOW, DESCRIBE, EXPLAIN or DROP");
    if (bytes_is(value_bytes(verb), "show")) {
        noun = parse_choice(parser, CHOICES("streams", "tables"), "STREAMS or TABLES");
        noun.len -= noun.len > 0;
    } else {
        noun = parse_choice(parser, CHOICES("stream", "table"), "STREAM or TABLE");
        name = value_string(parse_name(parser, "a name"));
    }
    if (bytes_is(value_bytes(verb), "create")) {
        columns = parse_list(parser, MOST_COLUMNS, parse_column);
        parser_expect(parser, "WITH");
        options = parse_list(parser, MOST_OPTIONS, parse_option);
    }
    parser_accept(parser, ";");
    if (parser_peek(parser)->kind != TOKEN_END)
        parser_refuse(parser, "the end of the statement");
    return OBJECT(arena_of(parser), {"verb", verb}, {"noun", noun}, {"name", name}, {"columns", columns},
                  {"options", options});
}

bool statement_parse(struct arena *arena, struct bytes sql, struct value *out, struct error *err)
{
    SCOPED(program) program = {0};
    struct compiler compiler = {&dialects[DIALECT_STREAM], &program, &program.arena, err};
    struct parser parser = parser_start(&compiler, sql);
    *out = value_copy(arena, parse_whole(&parser));
    return !compiler.failed;
}
