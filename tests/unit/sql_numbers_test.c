/* Seeded properties of numbers and of JSON, through the whole path from payload to row. */
#include <inttypes.h>
#include <math.h>

#include "common/packed.h"
#include "tests/unit/dice.h"
#include "tests/unit/sql_trial.h"

enum { ROUNDS = 5000 };

/* Holds any 64-bit integer and any double exactly, so it serves as the model. */
typedef long double exact;

/* Mostly close to a power of two, where faults hide. */
static struct value any_integer(struct dice *dice)
{
    uint64_t bits = dice_below(dice, 4) ? ((uint64_t)2 << dice_below(dice, 64)) + dice_below(dice, 5) - 2
                                        : dice_next(dice) >> dice_below(dice, 64);
    return dice_below(dice, 2) ? value_uint(bits) : value_int((int64_t)-bits);
}

static exact exactly(struct value number)
{
    return number.type == VALUE_FLOAT ? number.real
           : number.type == VALUE_INT ? (exact)number.integer
                                      : (exact)number.large;
}

static struct value any_float(struct dice *dice)
{
    struct value real = {.type = VALUE_FLOAT, .large = dice_next(dice)};
    return isfinite(real.real) && dice_below(dice, 2) ? real
                                                      : value_float((double)exactly(any_integer(dice)));
}

static const char *payload_of(struct value a, struct value b)
{
    return json_text(&trial_arena, OBJECT(&trial_arena, {"a", a}, {"b", b})).data;
}

static struct value parsed(const char *text)
{
    struct value value;
    struct error err = {0};
    ck_assert_msg(json_parse(&trial_arena, bytes_of(text), &value, &err), "%s: %s", text, err.message);
    return value;
}

static void assert_exact_or_refused(const char *expr, const char *payload, exact expected)
{
    const char *got = value_in(DIALECT_PAYLOAD, expr, payload);
    if (expected < INT64_MIN || expected > UINT64_MAX)
        assert_outcome(payload, got, "failed: does not fit");
    else
        ck_assert_msg(parsed(got).type != VALUE_FLOAT && exactly(parsed(got)) == expected, "%s of %s gave %s",
                      expr, payload, got);
}

START_TEST(integer_arithmetic_is_exact_or_fails)
{
    struct dice dice = {1};
    for (int round = 0; round < ROUNDS; round++) {
        struct value a = any_integer(&dice), b = any_integer(&dice);
        const char *payload = payload_of(a, b);
        assert_exact_or_refused("a + b", payload, exactly(a) + exactly(b));
        assert_exact_or_refused("a - b", payload, exactly(a) - exactly(b));
        assert_exact_or_refused("a * b", payload, exactly(a) * exactly(b));
        assert_exact_or_refused("-a", payload, -exactly(a));
        assert_exact_or_refused("int(str(a))", payload, exactly(a));
        if (exactly(b) != 0) {
            __int128 whole_part = (__int128)exactly(a) / (__int128)exactly(b);
            exact quotient = whole_part;
            assert_exact_or_refused("a div b", payload, quotient);
            assert_exact_or_refused("a mod b", payload, exactly(a) - quotient * exactly(b));
        }
    }
}
END_TEST

START_TEST(an_integer_and_a_float_compare_exactly)
{
    struct dice dice = {2};
    for (int round = 0; round < ROUNDS; round++) {
        struct value a = any_integer(&dice);
        struct value b = round % 2 ? any_float(&dice) : value_float((double)exactly(a));
        const char *expected = exactly(a) < exactly(b)    ? "[true,false,true,false]"
                               : exactly(a) == exactly(b) ? "[false,true,false,true]"
                                                          : "[false,false,false,true]";
        const char *payload = payload_of(a, b);
        assert_outcome(payload, value_in(DIALECT_PAYLOAD, "[a < b, a = b, b > a, b <= a]", payload),
                       expected);
    }
}
END_TEST

START_TEST(any_decimal_reads_as_the_nearest_float)
{
    struct dice dice = {3};
    for (int round = 0; round < ROUNDS; round++) {
        const char *text = arena_printf(
            &trial_arena, "%s%" PRIu64 "%s%020" PRIu64 "%s", round % 2 ? "-" : "",
            (dice_next(&dice) >> dice_below(&dice, 64)) | 1, round % 3 ? "." : "", dice_next(&dice),
            round % 5 ? "" : arena_printf(&trial_arena, "e%d", (int)dice_below(&dice, 580) - 320));
        static const char *const places[] = {"payload", "json_decode('[' + payload + ']')[1]"};
        const char *from_sql = value_in(DIALECT_PAYLOAD, text, ""),
                   *from_json = value_in(DIALECT_PAYLOAD, places[0], text);
        ck_assert_msg(parsed(from_json).real == strtod(text, NULL), "%s became %s", text, from_json);
        ck_assert_str_eq(from_sql, from_json);
        ck_assert_str_eq(value_in(DIALECT_EMQX, places[1], text), from_json);
    }
}
END_TEST

static struct bytes any_text(struct dice *dice)
{
    static const struct bytes pieces[] = {{"\0", 1},   {"\"", 1},   {"\\", 1}, {"\n", 1},
                                          {"\x1f", 1}, {"\x7f", 1}, {"/", 1},  {"a", 1},
                                          {"é", 2},    {"温", 3},   {"😀", 4},  {"\\u0041", 6}};
    SCOPED(buffer) text = {0};
    for (size_t count = dice_below(dice, 6); count; count--)
        buffer_add(&text, DICE_PICK(dice, pieces));
    return arena_copy(&trial_arena, buffer_bytes(&text));
}

static struct value any_value(struct dice *dice, int depth)
{
    size_t kind = dice_below(dice, depth ? 9 : 5);
    if (kind < 5) {
        struct value scalars[] = {NULL_VALUE, value_bool(dice_below(dice, 2))};
        return kind < 2    ? scalars[kind]
               : kind == 2 ? any_integer(dice)
               : kind == 3 ? any_float(dice)
                           : value_string(any_text(dice));
    }
    struct builder made = (kind % 2 ? builder_array : builder_object)(&trial_arena);
    for (size_t count = dice_below(dice, 5); count; count--) {
        struct value element = any_value(dice, depth - 1);
        if (kind % 2)
            builder_add(&made, element);
        else
            builder_put(&made, any_text(dice), element);
    }
    return made.value;
}

static void assert_identical(struct value got, struct value expected)
{
    SCOPED(buffer) a = {0};
    SCOPED(buffer) b = {0};
    value_pack(&a, got);
    value_pack(&b, expected);
    ck_assert_msg(bytes_equal(buffer_bytes(&a), buffer_bytes(&b)), "%s became %s",
                  json_text(&trial_arena, expected).data, json_text(&trial_arena, got).data);
}

START_TEST(any_json_value_comes_through_a_rule_unchanged)
{
    struct dice dice = {4};
    for (int round = 0; round < ROUNDS; round++) {
        struct value value = any_value(&dice, 4);
        const char *text = json_text(&trial_arena, value).data;
        assert_identical(parsed(text), value);
        /* An integer past 64 bits sends the whole document through another parser. */
        const char *payload = repeated("{\"huge\":123456789012345678901234567890,\"a\":", text, 1, "}");
        assert_identical(parsed(value_in(DIALECT_PAYLOAD, "json_decode(json_encode(a))", payload)), value);
    }
}
END_TEST

START_TEST(an_integer_past_64_bits_does_not_make_bad_json_good)
{
    static const char *const bad[] = {"01",      "-",          "1.",      ".5",          "1e",    "+1",
                                      "1e999",   "tru",        "nul",     "nullx",       "truex", "[1,]",
                                      "{\"a\"}", "{\"a\":1,}", "\"\\x\"", "\"\\ud800\"", "1 2",   "1],[2",
                                      "1x",      "'a'",        "\"\n\""};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_rows(EMQX, "SELECT payload[1] AS v FROM '#'",
                    repeated("[123456789012345678901234567890,", bad[i], 1, "]"), "failed: not JSON");
}
END_TEST

RUN_TESTS(integer_arithmetic_is_exact_or_fails, an_integer_and_a_float_compare_exactly,
          any_decimal_reads_as_the_nearest_float, any_json_value_comes_through_a_rule_unchanged,
          an_integer_past_64_bits_does_not_make_bad_json_good)
