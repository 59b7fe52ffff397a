/* The stream dialect's scalar functions at their edges. sql_functions_test runs their examples. */
#include "common/dates.h"
#include "ruled/sql/functions/zones.h"
#include "tests/unit/sql_trial.h"

#define assert_gives(expr, row, expected) assert_outcome(expr, value_in(DIALECT_STREAM, expr, row), expected)

static void set_zone(const char *zone)
{
    setenv("TZ", zone, true);
    tzset();
}

START_TEST(null_has_the_documented_effect)
{
    assert_gives("[length(x), numbytes(x), cardinality(x), object_size(x), indexof(x, 'a')]", "{}",
                 "[0,0,0,0,-1]");
    assert_gives("[startswith(x, ''), regexp_matches(x, ''), array_contains(x, 1), isnull(upper(x))]",
                 "{\"x\":null}", "[false,false,false,true]");
    assert_gives("coalesce(x, y, 'none')", "{\"x\":null}", "\"none\"");
    assert_gives("array_map('upper', x)", "{\"x\":[\"a\",null]}", "[\"A\",null]");
    assert_gives("[array_join(x, '-', '?'), keys(y), array_sort([])]", "{\"x\":[null,1],\"y\":{}}",
                 "[\"?-1\",[],[]]");
}
END_TEST

START_TEST(casts_keep_all_64_bits_and_name_what_they_refuse)
{
    assert_gives("cast('18446744073709551615', 'bigint')", "{}", "18446744073709551615");
    assert_gives("[conv('-ff', 16, 2), dec2hex(-255), format(9007199254740993, 0)]", "{}",
                 "[\"-11111111\",\"-0xff\",\"9007199254740993\"]");
    assert_gives("[cast(x, 'string'), cast('TRUE', 'boolean'), cast(-2, 'boolean')]", "{\"x\":1e-12}",
                 "[\"1e-12\",true,true]");
    assert_gives("[trunc(-2.789, 2), format(-123456, 1, 'en_US')]", "{}", "[-2.78,\"-123,456.0\"]");
    assert_gives("cast('warm', 'float')", "{}", "failed: 'warm' is not a number");
    assert_gives("cast([1], 'bigint')", "{}", "failed: an array cannot become a bigint");
    assert_gives("hex2dec('10000000000000000')", "{}", "failed: not a 64-bit number");
    assert_gives("conv('2', 2, 10)", "{}", "failed: in base 2");
    assert_gives("chr(55296)", "{}", "failed: no character");
    assert_gives("ln(-1)", "{}", "failed: not a finite number");
}
END_TEST

START_TEST(places_out_of_range_fail_or_stop_at_the_end)
{
    assert_gives("[substring('abc', 1, 9), substring('abc', 9), split_value(',,z', ',', -3)]", "{}",
                 "[\"bc\",\"\",\"\"]");
    assert_gives("substring('abc', 2, 1)", "{}", "failed: end must be at least 2");
    assert_gives("split_value('a/b', '/', 2)", "{}", "failed: no part 2");
    assert_gives("split_value('a/b', '/', -3)", "{}", "failed: no part -3");
    assert_gives("element_at([1], -2)", "{}", "failed: no item -2");
    assert_gives("sequence(1, 5, -1)", "{}", "failed: does not lead");
}
END_TEST

START_TEST(nothing_grows_without_bound)
{
    assert_gives("lpad('', 9000000000)", "{}", "failed: more than 128 MiB");
    assert_gives("sequence(0, 9223372036854775807)", "{}", "failed: up to 100000");
    assert_gives("length(repeat(repeat(1, 100000), 100000))", "{}", "failed: more than 128 MiB");
    assert_gives("length(array_intersect(array_shuffle(sequence(1, 50000)), sequence(2, 100000, 2)))", "{}",
                 "25000");
    assert_gives("numbytes(decompress(compress(lpad('', 9000000), 'zstd'), 'zstd'))", "{}", "9000000");
    assert_gives("json_path_query(x, '$..*..*..*..*..*')",
                 repeated("{\"x\":", "[", 300, repeated("", "]", 300, "}")), "failed: MiB");
}
END_TEST

START_TEST(json_paths_select_and_filter)
{
    const char *row =
        "{\"o\":{\"a.b\":1,\"l\":[{\"n\":1,\"t\":\"x\"},{\"n\":5,\"t\":\"y\",\"on\":true},{\"n\":\"9\"}]}}";
    assert_gives("json_path_query(o, '$[\"a.b\"]')", row, "1");
    assert_gives("json_path_query(o, '$.l[-1].n')", row, "\"9\"");
    assert_gives("json_path_query(o, '$..n')", row, "[1,5,\"9\"]");
    assert_gives("json_path_query(o, '$.l[:2].t')", row, "[\"x\",\"y\"]");
    assert_gives("json_path_query(o, '$.l[? @.n>3].t')", row, "[\"y\"]");
    assert_gives("json_path_query(o, '$.l[?(@.n > 3 && @.on || @.t == \"x\")].n')", row, "[1,5]");
    assert_gives("json_path_query(o, '$.l[? @.n > 99]')", row, "[]");
    assert_gives("json_path_query(o, '$.l[')", row, "refused: the JSON path is wrong");
    assert_gives("json_path_query(o, '$[\"a')", row, "refused: the JSON path is wrong");
}
END_TEST

START_TEST(what_would_stall_a_rule_or_spoil_a_replay_is_refused_by_name)
{
    assert_gives("delay(10, x)", "{}", "refused: Weir has no delay()");
    assert_gives("get_keyed_state('k', 'bigint', 0)", "{}", "refused: Weir has no get_keyed_state()");
    assert_gives("array_map('substring', x)", "{}", "refused: not a plain function of one argument");
}
END_TEST

START_TEST(dates_follow_the_local_zone_unless_their_text_has_one)
{
    set_zone("America/New_York");
    assert_gives("[hour(0), hour('2026-07-01T09:00:00Z'), to_seconds('1970-01-01')]", "{}", "[19,9,18000]");
    assert_gives("format_time(1782900000123, 'yyyy-MM-ddTHH:mm:ss.SSS z Z X XXX \\\\a')", "{}",
                 "\"2026-07-01T06:00:00.123 EDT -0400 -04 -04:00 a\"");
    assert_gives("date_calc('2026-03-08 01:30:00', '1h')", "{}", "\"2026-03-08 03:30:00\"");
    assert_gives("month('2026-02-30')", "{}", "failed: is not a date");
    assert_gives("month(1e300)", "{}", "failed: outside the years");
    assert_gives("convert_tz(0, 'Mars/Base')", "{}", "refused: no time zone 'Mars/Base'");
    assert_gives("convert_tz(0, '../zoneinfo/UTC')", "{}", "refused: no time zone");
}
END_TEST

START_TEST(a_pattern_reads_what_it_writes)
{
    static const char *const patterns[] = {"yyyy-MM-dd HH:mm:ss.SSS", "EEEE, d MMM yy h:m:s.SSS a Z",
                                           "yyyyMMdd'T'HHmmssSSSXXX"};
    struct zone zone = {.offset = -9000};
    for (int64_t seconds = 0; seconds < 2000000000; seconds += 7654321)
        for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
            SCOPED(buffer) text = {0};
            struct instant read;
            ck_assert(
                date_write_pattern(&text, bytes_of(patterns[i]), (struct instant){seconds, 25000000}, zone));
            ck_assert_msg(date_read_pattern(buffer_bytes(&text), bytes_of(patterns[i]), zone, &read) &&
                              read.seconds == seconds && read.nanoseconds == 25000000,
                          "%s", buffer_text(&text));
        }
}
END_TEST

START_TEST(named_zones_agree_with_the_c_library)
{
    static const char *const names[] = {
        "UTC",          "Europe/Dublin", "America/New_York", "Australia/Lord_Howe",
        "America/Nuuk", "Asia/Kolkata",  "Africa/Casablanca"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        struct error err = {0};
        AUTO(named_zone) zone = named_zone_load(bytes_of(names[i]), &err);
        ck_assert_msg(zone, "%s", err.message);
        set_zone(names[i]);
        for (int64_t at = -1000000000; at < 4000000000; at += 100003)
            if (named_zone_offset(zone, at) != zone_offset((struct zone){.is_local = true}, at))
                ck_abort_msg("%s differs at %lld", names[i], (long long)at);
    }
}
END_TEST

RUN_TESTS(null_has_the_documented_effect, casts_keep_all_64_bits_and_name_what_they_refuse,
          places_out_of_range_fail_or_stop_at_the_end, nothing_grows_without_bound,
          json_paths_select_and_filter, what_would_stall_a_rule_or_spoil_a_replay_is_refused_by_name,
          dates_follow_the_local_zone_unless_their_text_has_one, a_pattern_reads_what_it_writes,
          named_zones_agree_with_the_c_library)
