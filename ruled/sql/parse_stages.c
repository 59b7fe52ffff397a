/* The clauses that make a plan: streams and joins, windows and groups, order and limit. */
#include "ruled/sql/parser.h"

const char *const join_names[JOINS] = {"INNER", "LEFT", "RIGHT", "FULL", "CROSS"};

const char *const window_names[WINDOW_KINDS] = {
    [TUMBLING] = "TUMBLINGWINDOW", [HOPPING] = "HOPPINGWINDOW", [SLIDING] = "SLIDINGWINDOW",
    [SESSION] = "SESSIONWINDOW",   [COUNTING] = "COUNTWINDOW",  [STATE] = "STATEWINDOW",
};

static const struct unit {
    const char *name;
    int64_t ms, enclosing_ms;
} units[] = {
    {"ms", 1, SECOND_MS},    {"ss", SECOND_MS, MINUTE_MS}, {"mi", MINUTE_MS, HOUR_MS},
    {"hh", HOUR_MS, DAY_MS}, {"dd", DAY_MS, DAY_MS},
};

static enum join peek_join(struct parser *parser)
{
    enum join join = 0;
    while (join < JOINS && !token_is(parser_peek(parser), join_names[join]))
        join++;
    return token_is(parser_peek(parser), "JOIN") ? JOIN_INNER : join;
}

static bool has_implied_alias(struct parser *parser)
{
    static const char *const clauses[] = {"ON", "GROUP", "HAVING", "ORDER", "LIMIT"};
    const struct token *token = parser_peek(parser);
    for (size_t i = 0; i < ARRAY_LEN(clauses); i++)
        if (token_is(token, clauses[i]))
            return false;
    return token->kind == TOKEN_WORD && !token_is_keyword(token) && peek_join(parser) == JOINS;
}

static struct relation *parse_relation(struct parser *parser, struct plan *plan)
{
    struct compiler *compiler = parser->compiler;
    struct relation *relation = &plan->relations[plan->relation_count++];
    relation->place = parser_peek(parser)->place;
    relation->name = parse_name(parser, "the name of a stream");
    relation->source = compiler->options->find_source ? compiler->options->find_source(relation->name) : NULL;
    if (!relation->source)
        refuse(compiler, relation->place, "there is no stream or table %.60s", relation->name.data);
    if (parser_accept(parser, "AS") || has_implied_alias(parser))
        relation->name = parse_name(parser, "a name after AS");

    while (plan->relations[relation->home].source != relation->source)
        relation->home++;
    for (const struct relation *earlier = plan->relations; earlier < relation; earlier++)
        if (bytes_equal(earlier->name, relation->name))
            refuse(compiler, relation->place, "%.60s is here twice; rename one with AS", relation->name.data);
    return relation;
}

static void parse_join(struct parser *parser, struct plan *plan)
{
    enum join join = peek_join(parser);
    parser_accept(parser, join_names[join]);
    parser_accept(parser, "OUTER");
    parser_expect(parser, "JOIN");
    if (plan->relation_count == SQL_MAX_RELATIONS) {
        refuse(parser->compiler, parser_peek(parser)->place, "a rule may join up to %d streams and tables",
               SQL_MAX_RELATIONS);
        return;
    }
    struct relation *relation = parse_relation(parser, plan);
    relation->join = join;
    if (join != JOIN_CROSS) {
        parser_expect(parser, "ON");
        relation->on = parse_expr(parser);
    }
}

struct texts parse_relations(struct parser *parser, struct plan *plan)
{
    plan->relation_count = 0;
    parse_relation(parser, plan);
    while (peek_join(parser) != JOINS)
        parse_join(parser, plan);

    struct arena *arena = &parser->compiler->program->arena;
    struct texts names = {arena_alloc(arena, plan->relation_count * sizeof(char *)), 0};
    for (uint32_t i = 0; i < plan->relation_count && !parser->compiler->failed; i++)
        if (plan->relations[i].home == i)
            names.items[names.count++] = arena_copy(arena, plan->relations[i].source->name).data;
    return names;
}

static int64_t parse_count(struct parser *parser, int64_t least, int64_t most)
{
    const struct expr *count = parse_expr(parser);
    if (count->kind == EXPR_CONSTANT && count->constant.type == VALUE_INT &&
        count->constant.integer >= least && count->constant.integer <= most)
        return count->constant.integer;
    refuse(parser->compiler, count->place, "expected a whole number from %lld to %lld", (long long)least,
           (long long)most);
    return 1;
}

static const struct unit *parse_unit(struct parser *parser)
{
    for (size_t i = 0; i < ARRAY_LEN(units); i++)
        if (parser_accept(parser, units[i].name))
            return &units[i];
    parser_refuse(parser, "a unit: dd, hh, mi, ss or ms");
    return units;
}

static int64_t parse_duration(struct parser *parser, const struct unit *unit, int64_t least)
{
    parser_expect(parser, ",");
    return parse_count(parser, least, (int64_t)WINDOW_MAX_DAYS * DAY_MS / unit->ms) * unit->ms;
}

static void parse_durations(struct parser *parser, struct window *window)
{
    const struct unit *unit = parse_unit(parser);
    window->enclosing_unit = unit->enclosing_ms;
    window->length = parse_duration(parser, unit, 1);
    if (window->kind == SLIDING)
        window->step = token_is(parser_peek(parser), ",") ? parse_duration(parser, unit, 0) : 0;
    else
        window->step = window->kind == TUMBLING ? window->length : parse_duration(parser, unit, 1);
    if (window->kind == HOPPING && window->length / window->step > WINDOW_MAX_HOPS)
        refuse(parser->compiler, window->place, "a window may be up to %d hops long", WINDOW_MAX_HOPS);
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static void parse_window_arguments(struct parser *parser, struct window *window)
{
    parser_expect(parser, "(");
    if (window->kind == STATE) {
        window->opens = parse_expr(parser);
        window->closes = parser_accept(parser, ",") ? parse_expr(parser) : NULL;
    } else if (window->kind == COUNTING) {
        window->length = parse_count(parser, 1, INT32_MAX);
        window->step = parser_accept(parser, ",") ? parse_count(parser, 1, window->length) : window->length;
    } else {
        parse_durations(parser, window);
    }
    parser_expect(parser, ")");
    window->pane = common_divisor(window->length, window->step);
}

static void parse_window(struct parser *parser, struct window *window, enum window_kind kind)
{
    struct compiler *compiler = parser->compiler;
    struct place place = parser_take(parser)->place;
    if (window->kind != NO_WINDOW)
        refuse(compiler, place, "a rule has one window");
    *window = (struct window){kind, place};
    parse_window_arguments(parser, window);
    if (parser_accept(parser, "FILTER")) {
        parser_expect(parser, "(");
        parser_expect(parser, "WHERE");
        window->filter = parse_expr(parser);
        parser_expect(parser, ")");
    }
    struct over over = parse_over(parser);
    if (over.when && kind != SLIDING)
        refuse(compiler, over.when->place, "only SLIDINGWINDOW takes OVER (WHEN ...)");
    if (over.keys && kind != STATE)
        refuse(compiler, over.keys->place, "only STATEWINDOW takes PARTITION BY; list the keys in GROUP BY");
    if (over.when)
        window->opens = over.when;
    EACH_EXPR(key, over.keys)
    exprs_add(compiler, &window->partition, key);
}

static enum window_kind peek_window(struct parser *parser)
{
    const struct token *token = parser_peek(parser);
    for (enum window_kind kind = TUMBLING; kind < WINDOW_KINDS; kind++)
        if (token_is(token, window_names[kind]) && token_is(token + 1, "("))
            return kind;
    return NO_WINDOW;
}

static void parse_groups(struct parser *parser, struct plan *plan)
{
    struct place place = parser_peek(parser)->place;
    parser_expect(parser, "BY");
    do {
        if (peek_window(parser) != NO_WINDOW)
            parse_window(parser, &plan->window, peek_window(parser));
        else
            exprs_add(parser->compiler, &plan->keys, parse_expr(parser));
    } while (parser_accept(parser, ","));
    if (plan->window.kind == NO_WINDOW)
        refuse(parser->compiler, place, "GROUP BY needs a window, such as TUMBLINGWINDOW(ss, 10)");
}

static void parse_order(struct parser *parser, struct plan *plan)
{
    struct sort_key **tail = &plan->order;
    parser_expect(parser, "BY");
    do {
        struct sort_key *key = *tail = ARENA_NEW(&parser->compiler->program->arena, sort_key);
        key->value = parse_expr(parser);
        key->descends = !parser_accept(parser, "ASC") && parser_accept(parser, "DESC");
        tail = &key->next;
        plan->order_count++;
    } while (parser_accept(parser, ","));
}

bool parse_stages(struct parser *parser, struct plan *plan)
{
    const struct token *first = parser_peek(parser);
    if (parser_accept(parser, "GROUP"))
        parse_groups(parser, plan);
    if (parser_accept(parser, "HAVING"))
        plan->having = parse_expr(parser);
    if (parser_accept(parser, "ORDER"))
        parse_order(parser, plan);
    plan->limit = parser_accept(parser, "LIMIT") ? parse_count(parser, 0, INT32_MAX) : INT64_MAX;
    return parser_peek(parser) != first;
}
