/* The language: what rules give, in both dialects. */
#include "common/packed.h"
#include "proto/properties.h"
#include "tests/unit/sql_trial.h"

START_TEST(a_bare_name_reads_the_payload_but_cannot_forge_the_brokers_columns)
{
    const char *forged = "{\"topic\":\"x\",\"qos\":9,\"clientid\":\"x\",\"username\":\"x\",\"id\":5}";
    assert_rows(
        PAYLOAD, "SELECT topic, qos, clientid, username, id, payload.topic AS t FROM '#'", forged,
        "{\"topic\":\"plant/pump/4\",\"qos\":1,\"clientid\":\"pump-4\",\"username\":\"plant\",\"id\":5,"
        "\"t\":\"x\"}");
    assert_value("meta(id)", forged, "\"00000000000000010000000000000002\"");
    assert_rows(PAYLOAD, "SELECT device, temp FROM \"docs/in\" WHERE temp > 80.0", "{\"temp\":80}", "");
    assert_rows(PAYLOAD, "SELECT device, temp FROM \"docs/in\" WHERE temp > 80.0", "{\"temp\":81}",
                "{\"device\":null,\"temp\":81}");
}
END_TEST

START_TEST(the_dialects_name_and_fill_rows_in_their_own_ways)
{
    const char *payload = "{\"a\":{\"b\":1,\"c\":2}}";
    assert_rows(PAYLOAD, "SELECT payload.a.b, a.c, \"a\", gone FROM '#'", payload,
                "{\"b\":1,\"c\":2,\"\\\"a\\\"\":\"a\",\"gone\":null}");
    assert_rows(EMQX, "SELECT payload.a.b, payload.a.c, \"qos\", gone, 1 + 1 FROM '#' WHERE payload.a.c = 2",
                payload,
                "{\"payload\":{\"a\":{\"b\":1,\"c\":2}},\"qos\":1,\"gone\":\"undefined\",\"_v_5\":2}");
    assert_rows(
        EMQX, "SELECT * FROM '#'", "hi",
        "{\"id\":\"00000000000000010000000000000002\",\"clientid\":\"pump-4\",\"username\":\"plant\","
        "\"topic\":\"plant/pump/4\",\"qos\":1,\"payload\":\"hi\",\"flags\":{\"dup\":false,\"retain\":false},"
        "\"peerhost\":\"192.0.2.7\",\"peername\":\"192.0.2.7:5000\",\"pub_props\":{\"User-Property\":{}},"
        "\"client_attrs\":{},\"publish_received_at\":1772352900250,\"event\":\"message.publish\","
        "\"timestamp\":1772352900250,\"node\":\"weir@edge\",\"metadata\":{\"rule_id\":\"r1\"}}");
}
END_TEST

START_TEST(named_fields_join_the_star_and_win_over_it)
{
    const char *payload = "{\"t\":1,\"geo\":{\"x\":2},\"z\":3}";
    assert_rows(PAYLOAD, "SELECT * FROM '#'", payload, payload);
    assert_rows(PAYLOAD, "SELECT qos, *, t * 5 AS t FROM '#'", payload,
                "{\"qos\":1,\"geo\":{\"x\":2},\"z\":3,\"t\":5}");
    assert_rows(PAYLOAD, "SELECT *, 7 AS geo.y FROM '#'", payload,
                "{\"t\":1,\"z\":3,\"geo\":{\"x\":2,\"y\":7}}");
}
END_TEST

START_TEST(an_alias_hides_only_what_it_overlaps)
{
    assert_rows(PAYLOAD, "SELECT geo.x * 2 AS geo.x, geo.y AS geo.y FROM '#' WHERE geo.x = 2",
                "{\"geo\":{\"x\":1,\"y\":5}}", "{\"geo\":{\"x\":2,\"y\":5}}");
    assert_rows(PAYLOAD, "SELECT gone AS t FROM '#' WHERE t = 1", "{\"t\":1}", "");
    assert_rows(EMQX, "SELECT payload.gone AS qos, qos AS q FROM '#'", "{}",
                "{\"qos\":\"undefined\",\"q\":1}");
    assert_rows(EMQX, "SELECT json_decode(payload) AS payload FROM '#' WHERE payload.t = 1", "{\"t\":1}",
                "{\"payload\":{\"t\":1}}");
    assert_rows(EMQX, "SELECT [1, 2] AS l, 9 AS l[-1], 8 AS l[1], 7 AS l[-0] FROM '#'", "",
                "{\"l\":[8,9,7]}");
}
END_TEST

START_TEST(where_guards_the_fields_except_in_emqx)
{
    const char *sql = "SELECT 8 / payload.d AS x FROM '#' WHERE payload.d != 0";
    assert_rows(PAYLOAD, sql, "{\"d\":0}", "");
    assert_rows(EMQX, sql, "{\"d\":0}", "failed: line 1, column 10: division by zero");
    assert_rows(EMQX, "SELECT payload.a, payload.b FROM '#' WHERE qos = 2", "junk", "failed: not JSON");
}
END_TEST

START_TEST(awkward_keys_can_be_selected)
{
    const char *payload =
        "{\"PM2.5\":12,\"PM2\":{\"5\":99},\"switch:0\":true,\"probe-1\":4,\"7\":\"x\",\"温度\":20,"
        "\"Temp\":1,\"temp\":2}";
    assert_value("[`PM2.5`, PM2.5, `switch:0`, payload.'probe-1', `7`, 温度, Temp, temp, PM2->`5`, PM2['5']]",
                 payload, "[12,99,true,4,\"x\",20,1,2,99,99]");
    assert_rows(PAYLOAD, "SELECT * FROM '#'", payload, payload);
}
END_TEST

START_TEST(keywords_are_names_where_nothing_else_can_be_meant)
{
    assert_rows(
        PAYLOAD,
        "SELECT values.rpm, group, node, timestamp, end - start AS in, from, case, not, mod, "
        "CASE WHEN end > 1 THEN end ELSE from END AS when FROM '#' WHERE end IN (9) AND from = 1 AND NOT not",
        "{\"values\":{\"rpm\":1},\"group\":2,\"node\":3,\"timestamp\":4,\"end\":9,\"start\":5,\"from\":1,"
        "\"case\":6,\"not\":false,\"mod\":7}",
        "{\"rpm\":1,\"group\":2,\"node\":3,\"timestamp\":4,\"in\":4,\"from\":1,\"case\":6,\"not\":false,"
        "\"mod\":7,\"when\":9}");
}
END_TEST

START_TEST(a_missing_value_meets_no_condition)
{
    static const char *const conditions[] = {
        "t > 30",
        "t < 30",
        "t != 30",
        "t >= t",
        "z < 30",
        "z >= z",
        "t LIKE '%'",
        "t NOT LIKE 'a'",
        "t IN (1, 2)",
        "t BETWEEN 1 AND 2",
        "t IS NOT NULL",
        "z IS NOT NULL",
        "t NOT BETWEEN 1 AND 2",
        "t",
        "NOT t",
    };
    for (size_t i = 0; i < ARRAY_LEN(conditions); i++)
        assert_rows(PAYLOAD, repeated("SELECT hum FROM '#' WHERE ", conditions[i], 1, ""),
                    "{\"hum\":40,\"z\":null}", "");
    assert_value("[t > 30 OR hum > 30, t IS NULL, z IS NULL, z = NULL, t NOT IN (1)]",
                 "{\"hum\":40,\"z\":null}", "[true,true,true,true,true]");
}
END_TEST

START_TEST(like_between_and_in_follow_sql)
{
    const char *payload = "{\"s\":\"naïve 100%\",\"n\":5,\"l\":[4,5]}";
    assert_value("[s LIKE 'na_ve%', s LIKE '%v%0\\%', s LIKE '%', s NOT LIKE 'NA%', '' LIKE '']", payload,
                 "[true,true,true,true,true]");
    assert_value("[s LIKE 'na__ve%', s LIKE '%1', s LIKE '%1\\%', s LIKE '', 'a' LIKE 'a_', 'ab' LIKE 'a.']",
                 payload, "[false,false,false,false,false,false]");
    assert_value(
        "[n BETWEEN 5 AND 2 + 3 AND n NOT BETWEEN 6 AND 9, n IN l, n NOT IN (4), NOT (n = 5 AND n = 6)]",
        payload, "[true,true,true,true]");
    assert_value("n LIKE '5'", payload, "failed: LIKE takes two strings");
}
END_TEST

START_TEST(arrays_are_indexed_from_one_and_cut_from_zero)
{
    assert_value(
        "[a[1], a[-1], a[i], a[i + 1], a[9], a[2..3], a[1:3], a[:1], a[-1:], a[3:1], [5..7][2], [2..1]]",
        "{\"a\":[10,20,30,40],\"i\":2}", "[10,40,20,30,null,[20,30],[20,30],[10],[40],[],6,[]]");
}
END_TEST

START_TEST(text_fails_only_a_rule_that_reads_keys)
{
    assert_rows(PAYLOAD, "SELECT payload AS state FROM '#' WHERE payload = 'ON'", "ON", "{\"state\":\"ON\"}");
    assert_rows(PAYLOAD, "SELECT payload AS w FROM '#' WHERE payload > 10", "38.25", "{\"w\":38.25}");
    assert_rows(PAYLOAD, "SELECT payload AS w FROM '#' WHERE payload > 10", "nan",
                "failed: 'nan' with a number");
    assert_value("payload[2]", "[1,2]", "2");
    assert_value("payload LIKE '1%'", "12", "true");
    static const char *const junk[] = {"online", "", "{\"t\":nan}", "{\"t\":", "[1]", "5"};
    for (size_t i = 0; i < ARRAY_LEN(junk); i++) {
        assert_value("t", junk[i], "failed: the payload is");
        assert_value("payload.t", junk[i], "failed: the payload is");
        assert_rows(PAYLOAD, "SELECT * FROM '#'", junk[i], "failed: the payload is");
    }
    struct message from_firmware = message_of("{\"t\":1}");
    from_firmware.payload.len++;
    ck_assert_str_eq(outcome_on(DIALECT_PAYLOAD, "SELECT t FROM '#'", from_firmware), "{\"t\":1}");
}
END_TEST

START_TEST(numbers_keep_their_digits)
{
    const char *payload =
        "{\"a\":9007199254740993,\"b\":-9223372036854775808,\"c\":18446744073709551615,\"d\":0.1,"
        "\"e\":47.123456789012344}";
    assert_rows(PAYLOAD, "SELECT a, b, c, d, e FROM '#'", payload, payload);
    assert_value("[a = 9007199254740992, a > 9007199254740992.0, c < 18446744073709551616.0, -b, c - 1]",
                 payload, "[false,true,true,9223372036854775808,18446744073709551614]");
    assert_value("c + 1", payload, "failed: does not fit");
    assert_value("b - 1", payload, "failed: does not fit");
    assert_value("c * c", payload, "failed: does not fit");
    assert_value("d / 0", payload, "failed: division by zero");
    assert_value("e * 1e308", payload, "failed: not a finite number");
}
END_TEST

START_TEST(strings_take_escapes_except_in_emqx)
{
    assert_value("['it''s', 'a\\tb', '\\d', '\\\\', \"say \\\"x\\\"\"]", "",
                 "[\"it's\",\"a\\tb\",\"\\\\d\",\"\\\\\",\"say \\\"x\\\"\"]");
    assert_rows(EMQX, "SELECT 'it''s\\' AS s FROM '#'", "", "{\"s\":\"it's\\\\\"}");
}
END_TEST

START_TEST(foreach_makes_a_row_of_each_item)
{
    const char *payload = "{\"site\":\"n\",\"tags\":[{\"v\":1},{\"error\":3},{\"v\":2}]}";
    assert_rows(PAYLOAD, "FOREACH tags FROM '#' WHERE item.v > 1", payload, "{\"item\":{\"v\":2}}");
    assert_rows(PAYLOAD,
                "FOREACH tags AS t DO site, t.v, t.v * 2 AS d, d + 1 AS e INCASE t.v IS NOT NULL FROM '#'",
                payload, "{\"site\":\"n\",\"v\":1,\"d\":2,\"e\":3} {\"site\":\"n\",\"v\":2,\"d\":4,\"e\":5}");
    assert_rows(PAYLOAD, "FOREACH l AS x DO * FROM '#'", "{\"l\":[7]}", "{\"l\":[7],\"x\":7}");
    assert_rows(PAYLOAD, "FOREACH payload DO 6 div item AS q FROM '#'", "[2,0]", "failed: by zero");
    const char *row = outcome(DIALECT_EMQX, "FOREACH payload.l FROM '#'", "{\"l\":[7]}");
    ck_assert(strstr(row, "\"clientid\":\"pump-4\"") && strstr(row, "\"item\":7"));
}
END_TEST

START_TEST(an_event_is_read_alike_in_both_dialects)
{
    SCOPED(buffer) packed = {0};
    value_pack(&packed, OBJECT(&trial_arena, {"clientid", value_text("c9")},
                               {"reason", value_text("queue_full")}, {"payload", value_text("{\"t\":3}")}));
    struct message event = message_of("");
    event.flags = MESSAGE_EVENT;
    event.topic = BYTES("$events/delivery_dropped");
    event.payload = buffer_bytes(&packed);
    for (enum dialect dialect = 0; topic_dialect_names[dialect]; dialect++) {
        ck_assert_str_eq(outcome_on(dialect, "SELECT * FROM '$events/#' WHERE qos IS NULL", event),
                         "{\"clientid\":\"c9\",\"reason\":\"queue_full\",\"payload\":\"{\\\"t\\\":3}\","
                         "\"event\":\"delivery.dropped\",\"timestamp\":1772352900250,\"node\":\"weir@edge\","
                         "\"metadata\":{\"rule_id\":\"r1\"}}");
        ck_assert_str_eq(
            outcome_on(dialect, "SELECT clientid, reason, node, payload.t AS t FROM '$events/#'", event),
            "{\"clientid\":\"c9\",\"reason\":\"queue_full\",\"node\":\"weir@edge\",\"t\":3}");
    }
}
END_TEST

START_TEST(properties_and_ipv6_peers_are_columns)
{
    SCOPED(buffer) wire = {0};
    struct error err;
    ck_assert(properties_add_user(&wire, BYTES("site"), BYTES("north"), &err));
    struct message message = message_of("");
    message.properties = buffer_bytes(&wire);
    message.origin.peer = BYTES("[2001:db8::1]:5000");
    ck_assert_str_eq(
        outcome_on(DIALECT_EMQX, "SELECT pub_props.'User-Property'.site AS s, peerhost FROM '#'", message),
        "{\"s\":\"north\",\"peerhost\":\"2001:db8::1\"}");
}
END_TEST

START_TEST(a_query_tells_its_sources_and_its_connector)
{
    struct error err = {0};
    AUTO(query) query = query_compile(BYTES("\xef\xbb\xbf-- hot\r\nselect * /* all */ from \"a/#\", 'b/+'\r\n"
                                            "into connector(\"db\"); -- done"),
                                      DIALECT_PAYLOAD, &err);
    ck_assert_msg(query, "%s", err.message);
    ck_assert_uint_eq(query_sources(query).count, 2);
    ck_assert_str_eq(query_sources(query).items[0], "a/#");
    ck_assert_str_eq(query_sources(query).items[1], "b/+");
    ck_assert_str_eq(query_into(query), "db");
    ck_assert(!query_loops(query));
}
END_TEST

START_TEST(a_refusal_says_where_and_what_was_expected)
{
    static const char *const refusals[][2] = {
        {"", "line 1, column 1: expected SELECT or FOREACH, found the end of the SQL"},
        {"SELEC a FROM 't'", "found SELEC; did you mean SELECT?"},
        {"SELECT a\n  FORM 't'",
         "line 2, column 3: expected a comma or FROM, found FORM; did you mean FROM?"},
        {"SELECT a FROM 't' WERE a", "did you mean WHERE?"},
        {"SELECT a, FROM 't'", "column 11: expected a value, found FROM"},
        {"SELECT a AS FROM 't'", "expected a name after AS"},
        {"SELECT 温度, flor(a) FROM 't'", "column 12: there is no function flor; did you mean floor?"},
        {"SELECT sqrt(1, 2) FROM 't'", "expected sqrt(number x), found 2 arguments"},
        {"SELECT meta(peerhots) FROM 't'", "did you mean peerhost?"},
        {"SELECT a FROM t", "expected a topic filter in quotes"},
        {"SELECT a FROM 'a/#/b'", "line 1, column 15: "},
        {"SELECT a FROM “t”", "straight quotes"},
        {"SELECT 'a FROM t", "column 8: expected a closing '"},
        {"SELECT 0x1f FROM 't'", "0x1f is not a number"},
        {"SELECT a FROM 't' WHERE 1 < a < 3", "AND or OR between two comparisons"},
        {"SELECT a FROM 't'; SELECT b FROM 't'", "expected the end of the SQL"},
        {"SELECT 1 AS l[i] FROM 't'", "a whole number as the index"},
        {"FOREACH * FROM 't'", "an array after FOREACH"},
        {"SELECT '\xff' FROM 't'", "UTF-8"},
    };
    for (size_t i = 0; i < ARRAY_LEN(refusals); i++)
        assert_rows(PAYLOAD, refusals[i][0], "{}", repeated("refused: ", refusals[i][1], 1, ""));
}
END_TEST

static const char *warnings_of(enum dialect dialect, const char *sql)
{
    struct error err = {0};
    AUTO(query) query = query_compile(bytes_of(sql), dialect, &err);
    ck_assert_msg(query, "%s", err.message);
    const char *all = "";
    for (size_t i = 0; i < query_warnings(query).count; i++)
        all = repeated(all, query_warnings(query).items[i], 1, "\n");
    return all;
}

START_TEST(a_rule_written_for_the_other_dialect_gets_a_warning)
{
    static const char *const warned[][2] = {
        {"SELECT * FROM 't' WHERE payload.t > 1", "* gives the payload's keys"},
        {"SELECT payload.t FROM 't'", "named t in the row"},
        {"SELECT payload.t AS t, timestamp FROM 't'", "column 24: timestamp reads a key of the payload"},
        {"SELECT clientid, payload FROM 't'", "meta(payload) is its text"},
        {"SELECT temp, peerhost FROM 't'", "meta(peerhost)"},
        {"SELECT payload.t AS \"a b\" FROM 't' WHERE \"a b\" > 1", "is a string"},
        {"SELECT a.x, b.x FROM 't'", "replaces an earlier one named x"},
    };
    for (size_t i = 0; i < ARRAY_LEN(warned); i++)
        ck_assert_msg(strstr(warnings_of(DIALECT_PAYLOAD, warned[i][0]), warned[i][1]), "%s", warned[i][0]);
    ck_assert(strstr(warnings_of(DIALECT_EMQX, "SELECT temp FROM 't'"), "payload.temp"));
}
END_TEST

START_TEST(an_ordinary_rule_gets_no_warning)
{
    static const char *const quiet[] = {
        "SELECT * FROM 't'",
        "SELECT *, topic FROM 't' WHERE temp > 1",
        "SELECT id, timestamp FROM 't'",
        "SELECT clientid, node, values.rpm, timestamp FROM 't' WHERE state = \"on\"",
        "SELECT payload AS state FROM 't' WHERE payload = 'ON'",
        "SELECT payload.t AS t, clientid FROM 't' WHERE t > 1",
        "SELECT *, clientid, peerhost FROM '$events/client_connected'",
    };
    for (size_t i = 0; i < ARRAY_LEN(quiet); i++)
        ck_assert_str_eq(warnings_of(DIALECT_PAYLOAD, quiet[i]), "");
    ck_assert_str_eq(warnings_of(DIALECT_EMQX, "SELECT *, payload.t, qos AS q FROM 't' WHERE q = 1"), "");
}
END_TEST

RUN_TESTS(a_bare_name_reads_the_payload_but_cannot_forge_the_brokers_columns,
          the_dialects_name_and_fill_rows_in_their_own_ways, named_fields_join_the_star_and_win_over_it,
          an_alias_hides_only_what_it_overlaps, where_guards_the_fields_except_in_emqx,
          awkward_keys_can_be_selected, keywords_are_names_where_nothing_else_can_be_meant,
          a_missing_value_meets_no_condition, like_between_and_in_follow_sql,
          arrays_are_indexed_from_one_and_cut_from_zero, text_fails_only_a_rule_that_reads_keys,
          numbers_keep_their_digits, strings_take_escapes_except_in_emqx, foreach_makes_a_row_of_each_item,
          an_event_is_read_alike_in_both_dialects, properties_and_ipv6_peers_are_columns,
          a_query_tells_its_sources_and_its_connector, a_refusal_says_where_and_what_was_expected,
          a_rule_written_for_the_other_dialect_gets_a_warning, an_ordinary_rule_gets_no_warning)
