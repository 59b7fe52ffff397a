/* An input is up to three lines: SQL, a payload, and a template of either syntax. */
#include "ruled/sinks/go/template.h"
#include "ruled/sql/query.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void render(struct input *input, struct bytes text, struct value row)
{
    struct scope scope = {input->arena, row, message_variable, input->message};
    for (enum template_place place = PLACE_TEXT; place <= PLACE_HEADER; place++) {
        struct error err;
        const struct template *template =
            template_compile(input->arena, text, place, text.len % (MISSING_IS_UNDEFINED + 1), &err);
        SCOPED(buffer) out = {0};
        if (template && template_render(template, &scope, &out, &err) && out.len > TEMPLATE_MAX_OUTPUT)
            abort();
    }
}

/* On the payload, so that it needs no valid SQL to be reached. */
static void render_as_go(struct bytes text, struct bytes payload)
{
    SCOPED(arena) arena = {0};
    SCOPED(buffer) out = {0};
    struct error err;
    struct value dot;
    if (!json_parse(&arena, payload, &dot, &err))
        dot = value_string(payload);
    const struct go_template *template = go_compile(&arena, text, text.len % (GO_TOPIC + 1), &err);
    if (template && go_render(template, dot, 0, &out, &err) && out.len > TEMPLATE_MAX_OUTPUT)
        abort();
}

static struct value rows_of(const struct query *query, struct input *input)
{
    struct value rows;
    struct error err;
    return query_run(query, BYTES("rule"), input, &rows, &err) ? rows : NULL_VALUE;
}

static void try_rule(enum dialect dialect, struct bytes sql, const struct message *message,
                     struct bytes template)
{
    struct error err;
    AUTO(query) query = query_compile(sql, dialect, &err);
    if (!query) {
        if (!bytes_start(bytes_of(err.message), BYTES("line ")))
            abort();
        return;
    }
    SCOPED(arena) arena = {0};
    struct input input = {.message = message, .arena = &arena, .node = "node"};
    struct value rows = rows_of(query, &input);
    bool is_repeatable = !memmem(sql.data, sql.len, "jq", 2); /* a jq program can read the clock */
    if (is_repeatable && !bytes_equal(json_text(&arena, rows), json_text(&arena, rows_of(query, &input))))
        abort();
    if (rows.len)
        render(&input, template, rows.items[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes rest = {(const char *)data, size}, sql = bytes_cut(&rest, '\n');
    struct message message = {.topic = BYTES("t/1"), .payload = bytes_cut(&rest, '\n')};
    for (enum dialect dialect = 0; dialect_names[dialect]; dialect++)
        try_rule(dialect, sql, &message, rest);
    render_as_go(rest, message.payload);
    return 0;
}
