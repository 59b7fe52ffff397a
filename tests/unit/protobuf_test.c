/* The protobuf codec, against protoc; and Sparkplug B. */
#include "tests/unit/format_trial.h"
#include "tests/unit/schema_trial.h"
#include "tests/unit/sql_trial.h"

#define PROTOBUF(id) ((struct format_settings){"protobuf", id})

static const char plant[] =
    "syntax = 'proto3'; package acme.plant; import 'google/protobuf/timestamp.proto';"
    "enum State { OFF = 0; ON = 1; BROKEN = -1; }"
    "message Scalars { double d = 1; float f = 2; int32 i32 = 3; int64 i64 = 4; uint32 u32 = 5; uint64 u64 = "
    "6;"
    "  sint32 s32 = 7; sint64 s64 = 8; fixed32 f32 = 9; fixed64 f64 = 10; sfixed32 sf32 = 11; sfixed64 sf64 "
    "= 12;"
    "  bool b = 13; string s = 14; bytes raw = 15; State state = 536870911; }"
    "message Lists { repeated sint32 packed = 1; repeated float loose = 2 [packed = false];"
    "  repeated string names = 3; map<string, Node> nodes = 4; map<sint32, bool> flags = 5;"
    "  repeated State states = 6; }"
    "message Node { message Inner { int32 n = 1; } Node next = 3; optional int32 level = 1; Inner inner = 2;"
    "  oneof kind { string name = 4; int32 code = 5; Inner part = 6; } google.protobuf.Timestamp at = 7; }";

static const char old_plant[] =
    "syntax = 'proto2'; message Old { required int32 id = 1; optional string s = 2;"
    "  repeated int32 loose = 3; repeated int32 packed = 4 [packed = true]; }";

static struct bytes by_protoc(const char *message, const char *text)
{
    return run_protoc(plant, arena_printf(&format_arena, "--encode=acme.plant.%s", message), bytes_of(text));
}

static struct bytes as_text(const char *message, struct bytes wire)
{
    return run_protoc(plant, arena_printf(&format_arena, "--decode=acme.plant.%s", message), wire);
}

static void assert_agrees(const char *message, const char *text, const char *json)
{
    struct format_settings format = PROTOBUF(arena_printf(&format_arena, "plant.%s", message));
    struct bytes theirs = by_protoc(message, text), ours = encoded(format, json);
    assert_bytes(decoded(format, theirs), arena_printf(&format_arena, "[%s]", json));
    assert_bytes(as_text(message, ours), as_text(message, theirs).data);
    ck_assert_msg(bytes_equal(ours, theirs), "other bytes than protoc's for %s", json);
}

START_TEST(each_scalar_type_agrees_with_protoc_at_its_limits)
{
    register_protobuf("plant", plant);
    assert_agrees("Scalars", "",
                  "{\"d\":0.0,\"f\":0.0,\"i32\":0,\"i64\":0,\"u32\":0,\"u64\":0,\"s32\":0,\"s64\":0,\"f32\":"
                  "0,\"f64\":0,"
                  "\"sf32\":0,\"sf64\":0,\"b\":false,\"s\":\"\",\"raw\":\"\",\"state\":0}");
    assert_agrees(
        "Scalars",
        "d: -0.1 f: 21.3 i32: -2147483648 i64: -9223372036854775808 u32: 4294967295 u64: "
        "18446744073709551615 "
        "s32: -2147483648 s64: -9223372036854775808 f32: 4294967295 f64: 18446744073709551615 sf32: -1 "
        "sf64: -9223372036854775807 b: true s: 'é' raw: '\\0' state: BROKEN",
        "{\"d\":-0.1,\"f\":21.3,\"i32\":-2147483648,\"i64\":-9223372036854775808,\"u32\":4294967295,"
        "\"u64\":18446744073709551615,\"s32\":-2147483648,\"s64\":-9223372036854775808,\"f32\":4294967295,"
        "\"f64\":18446744073709551615,\"sf32\":-1,\"sf64\":-9223372036854775807,\"b\":true,\"s\":\"é\","
        "\"raw\":\"\\u0000\",\"state\":-1}");
}
END_TEST

START_TEST(lists_maps_and_nested_messages_agree_with_protoc)
{
    register_protobuf("plant", plant);
    assert_agrees(
        "Lists",
        "packed: [0, -1, 2147483647] loose: [0, 1.5] names: ['', 'a'] nodes { key: 'k' value { code: 0 } } "
        "flags { key: -3 value: false } states: [ON, OFF]",
        "{\"packed\":[0,-1,2147483647],\"loose\":[0.0,1.5],\"names\":[\"\",\"a\"],"
        "\"nodes\":{\"k\":{\"code\":0}},\"flags\":{\"-3\":false},\"states\":[1,0]}");
    assert_agrees("Node",
                  repeated("level: 0 inner {} next { next { name: '", "x", 300, "' } } at { seconds: 5 }"),
                  repeated("{\"level\":0,\"inner\":{\"n\":0},\"next\":{\"next\":{\"name\":\"", "x", 300,
                           "\"}},\"at\":{\"seconds\":5,\"nanos\":0}}"));
    assert_bytes(decoded(PROTOBUF("plant.acme.plant.Node.Inner"), BYTES("\x08\x07")), "[{\"n\":7}]");
}
END_TEST

START_TEST(proto2_has_required_fields_and_packs_only_when_told)
{
    register_protobuf("old", old_plant);
    struct bytes theirs = run_protoc(old_plant, "--encode=Old", BYTES("id: 0 loose: [1, 2] packed: [3, 4]"));
    assert_bytes(decoded(PROTOBUF("old.Old"), theirs), "[{\"id\":0,\"loose\":[1,2],\"packed\":[3,4]}]");
    ck_assert(
        bytes_equal(encoded(PROTOBUF("old.Old"), "{\"id\":0,\"loose\":[1,2],\"packed\":[3,4]}"), theirs));
    assert_fails(decoded(PROTOBUF("old.Old"), BYTES("")), "the required field id is missing");
    assert_fails(encoded(PROTOBUF("old.Old"), "{}"), "the required field id is missing");
    const char *refusal = register_protobuf("g", "syntax = 'proto2'; message M { optional group G = 1 {} }");
    ck_assert(refusal && strstr(refusal, "g is a group"));
}
END_TEST

START_TEST(unknown_fields_are_skipped_and_parts_merge)
{
    register_protobuf("plant", plant);
    assert_bytes(decoded(PROTOBUF("plant.Node"), BYTES("\x78\x01\x7a\x01z\x7d"
                                                       "1234\x79"
                                                       "12345678\x7b\x08\x09\x7c\x08\x02")),
                 "[{\"level\":2}]");
    /* next twice, and then three alternatives of the oneof */
    assert_bytes(decoded(PROTOBUF("plant.Node"),
                         BYTES("\x1a\x02\x08\x01\x1a\x02\x28\x02\x32\x02\x08\x05\x28\x01\x32\x00")),
                 "[{\"next\":{\"level\":1,\"code\":2},\"part\":{\"n\":0}}]");
}
END_TEST

START_TEST(bad_data_is_refused_with_its_cause)
{
    register_protobuf("plant", plant);
    assert_fails(decoded(PROTOBUF("plant.Node"), BYTES("\x1a\x05\x08")), "cut short");
    assert_fails(decoded(PROTOBUF("plant.Node"), BYTES("\x0c")), "cut short");
    assert_fails(decoded(PROTOBUF("plant.Node"), bytes_of(repeated("", "\x7b", 5000, ""))),
                 "nest more than 100");
    assert_fails(decoded(PROTOBUF("plant.Node"),
                         by_protoc("Node", repeated("", "next {", 100, repeated("", "}", 100, "")))),
                 "nest more than 100");
    assert_fails(decoded(PROTOBUF("plant.Lists"), bytes_of(repeated("", "\x08\x01", 2000000, ""))),
                 "more than 2000000 values");
    assert_fails(encoded(PROTOBUF("plant.Scalars"), "{\"i32\":2147483648}"),
                 "i32 takes an integer in the range");
    assert_fails(encoded(PROTOBUF("plant.Scalars"), "{\"u64\":-1}"), "u64 takes an integer in the range");
    assert_fails(encoded(PROTOBUF("plant.Scalars"), "{\"i64\":1.5}"), "not 1.5");
    assert_fails(encoded(PROTOBUF("plant.Scalars"), "{\"state\":\"IDLE\"}"), "one of its enum's names");
    assert_fails(encoded(PROTOBUF("plant.Node"), "{\"name\":\"a\",\"code\":1}"), "belong to one oneof");
    assert_fails(decoded(PROTOBUF("plant.Pump"), BYTES("")), "has no message \"Pump\"");
    assert_fails(decoded(PROTOBUF("mill.Node"), BYTES("")), "there is no protobuf schema \"mill\"");
}
END_TEST

START_TEST(sql_shows_an_enum_by_name)
{
    register_protobuf("plant", plant);
    assert_value("schema_decode('plant', schema_encode('plant', payload, 'Lists'), 'Lists').states",
                 "{\"states\":[\"ON\",0,7]}", "[\"ON\",\"OFF\",7]");
    assert_value("schema_decode('mill', payload, 'Node')", "", "refused: there is no protobuf schema");
}
END_TEST

START_TEST(a_birth_gives_sparkplug_metrics_their_names_and_signs)
{
    assert_value("sparkplug_decode(hexstr2bin('1208100750f8ffffff0f1802'), "
                 "hexstr2bin('120c0a0474656d701007200350051801'))",
                 "",
                 "{\"metrics\":[{\"name\":\"temp\",\"alias\":7,\"datatype\":3,\"int_value\":-8,\"value\":-8}]"
                 ",\"seq\":2}");
    assert_value("sparkplug_decode(hexstr2bin('1208100750f8ffffff0f'), payload.none).metrics", "{}",
                 "[{\"alias\":7,\"int_value\":4294967288,\"value\":4294967288}]");
    /* Int64, UInt64, and a data set whose one column is an Int16 */
    assert_value("sparkplug_decode(hexstr2bin('120d200458ffffffffffffffffff01')).metrics[1].value", "", "-1");
    assert_value("sparkplug_decode(hexstr2bin('120d200858ffffffffffffffffff01')).metrics[1].value", "",
                 "18446744073709551615");
    assert_value("sparkplug_decode(hexstr2bin('120d8a010a180222060a0408feff03')).metrics[1].value.rows", "",
                 "[{\"elements\":[{\"int_value\":-2}]}]");
}
END_TEST

RUN_TESTS(each_scalar_type_agrees_with_protoc_at_its_limits, lists_maps_and_nested_messages_agree_with_protoc,
          proto2_has_required_fields_and_packs_only_when_told, unknown_fields_are_skipped_and_parts_merge,
          bad_data_is_refused_with_its_cause, sql_shows_an_enum_by_name,
          a_birth_gives_sparkplug_metrics_their_names_and_signs)
