/* User functions and custom formats. */
#include "tests/unit/format_trial.h"
#include "tests/unit/schema_trial.h"
#include "tests/unit/sql_trial.h"

static void define(const char *body)
{
    const char *refusal =
        register_script("lua", "f", arena_printf(&trial_arena, "function f(x, y) %s end", body));
    ck_assert_msg(!refusal, "%s", refusal);
}

static void assert_script(const char *body, const char *payload, const char *expected)
{
    define(body);
    assert_outcome(body, value_in(DIALECT_PAYLOAD, "f(x)", payload), expected);
}

static void assert_refused(const char *source, const char *words)
{
    const char *refusal = register_script("lua", "f", source);
    ck_assert_msg(refusal && strstr(refusal, words), "%s gave %s", source, refusal);
}

START_TEST(a_function_serves_every_dialect_in_any_case)
{
    define("return x * 2 + (y or 0)");
    for (enum dialect dialect = 0; dialect_names[dialect]; dialect++)
        ck_assert_str_eq(value_in(dialect, "[f(4), F(4, 1)]", "{}"), "[8,9]");
    assert_value("array_map('f', [1, 2])", "{}", "[2,4]");
}
END_TEST

START_TEST(values_pass_through_intact)
{
    const char *value = "{\"a\":[null,1.0,{},[],\"\\u0000\",false],\"max\":9223372036854775807,"
                        "\"min\":-9223372036854775808,\"u\":18446744073709551615}";
    assert_script("return x", arena_printf(&trial_arena, "{\"x\":%s}", value), value);
    assert_script("return x + 2", "{\"x\":9007199254740993}", "9007199254740995");
    assert_script("return x + 1", "{\"x\":9223372036854775808}", "failed: arithmetic on a userdata");
    assert_script("return {x == nil, null}", "{\"x\":null}", "[true,null]");
    assert_script("return {1, a = 2}", "{}", "failed: only strings as keys");
    assert_script("return {[1] = 1, [3] = 3}", "{}", "failed: only strings as keys");
    assert_script("return 0 / 0", "{}", "failed: not finite");
    assert_script("return f", "{}", "failed: cannot hold a function");
    assert_script("error('too hot')", "{}", "failed: f: script:1: too hot");
}
END_TEST

START_TEST(a_script_finds_only_the_documented_globals)
{
    assert_script(
        "local names = {} for name in pairs(_ENV) do names[#names + 1] = name end "
        "return table.concat(names, ' ') .. tostring(math.random or string.dump)",
        "{}",
        "\"assert error f ipairs math next null pairs pcall select string table tonumber tostring type "
        "utf8 xpcallnil\"");
    assert_refused("\x1bLua", "binary chunk");
    assert_refused("function f( end", "script:1:");
    assert_refused("function g() end", "must define a global function f");
    ck_assert(!register_script("lua", "f",
                               "\xef\xbb\xbf"
                               "function f()\r\nend\r\n"));
}
END_TEST

START_TEST(no_limit_can_be_caught_or_outlasted)
{
    assert_script("while true do pcall(function() while true do end end) end", "{}",
                  "failed: the script takes more than");
    assert_script("for i = 1, 20000000 do end", "{}", "failed: steps");
    assert_script("xpcall(error, function() while true do end end) return 1", "{}",
                  "failed: the script takes more than");
    assert_script("pcall(string.rep, 'x', 1 << 30) return 1", "{}", "failed: MiB of memory");
    assert_script("local t, s = {}, ('x'):rep(999):rep(525) for i = 1, 999 do t[i] = s .. i end", "{}",
                  "failed: MiB of memory");
    assert_script("pcall(string.rep, '', math.maxinteger) return 1", "{}", "failed: processor time");
    assert_script("pcall(string.find, ('a'):rep(99), ('a*'):rep(30) .. 'b') return 1", "{}",
                  "failed: processor time");
    assert_script("local function g() return ('a'):gsub('a', g) end g()", "{}", "failed: stack overflow");
    assert_script("local t = {} t[1] = t return t", "{}", "failed: nests more than");
    assert_script("local t = {} for i = 1, 60 do t = {t, t} end return t", "{}", "failed: larger than");
    assert_refused("while true do end", "the script takes more than");
    assert_script("local s = '' for i = 1, 20000 do s = s .. 'ab' end return #s", "{}", "40000");
}
END_TEST

START_TEST(nothing_is_kept_between_calls)
{
    ck_assert(
        !register_script("lua", "f",
                         "local n = 10 function f() n, seen, math.pi = n + 1, (seen or 0) + 1, math.pi + 1 "
                         "return {n, seen, math.pi // 1} end"));
    assert_value("[f(), f()]", "{}", "[[11,1,4.0],[11,1,4.0]]");
}
END_TEST

START_TEST(nothing_depends_on_hashes_or_addresses)
{
    assert_script(
        "local keys = '' for key in pairs({z = 1, b = 1, [2] = 1, m = 1, 1}) do keys = keys .. key end "
        "return {keys, (next({q = 1, c = 1, x = 1}, 'c')), tostring({}), ('%s%%p'):format(f)}",
        "{}", "[\"12bmz\",\"q\",\"table\",\"function%p\"]");
    assert_script("return ('%5p'):format('a')", "{}", "failed: no %p");
    assert_script(
        "local t = {} for i = 1, 999 do t[i] = i end table.sort(t, function(a, b) return a % 7 < b % 7 end) "
        "for i = 2, 999 do assert(t[i] % 7 > t[i - 1] % 7 or t[i] == t[i - 1] + 7) end return t[1]",
        "{}", "7");
}
END_TEST

START_TEST(a_custom_format_decodes_and_encodes)
{
    struct format_settings format = {"custom", "probe"};
    ck_assert(!register_script(
        "custom", "probe",
        "function decode(bytes) if #bytes > 0 then return {t = string.unpack('>i2', bytes) / 10} end end "
        "function encode(row) return row.t and string.pack('>i2', row.t * 10) end"));
    assert_bytes(decoded(format, BYTES("\xff\xd3")), "[{\"t\":-4.5}]");
    assert_bytes(decoded(format, BYTES("")), "[]");
    assert_fails(decoded(format, BYTES("\xff")), "too short");
    assert_bytes(encoded(format, "{\"t\":-4.5}"), "\xff\xd3");
    assert_fails(encoded(format, "{}"), "encode must return a string");
    assert_value("schema_decode('probe', base64_decode(data)).t", "{\"data\":\"/9NX\"}", "-4.5");
}
END_TEST

RUN_TESTS(a_function_serves_every_dialect_in_any_case, values_pass_through_intact,
          a_script_finds_only_the_documented_globals, no_limit_can_be_caught_or_outlasted,
          nothing_is_kept_between_calls, nothing_depends_on_hashes_or_addresses,
          a_custom_format_decodes_and_encodes)
