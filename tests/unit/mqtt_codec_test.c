#include "common/json.h"
#include "proto/properties.h"
#include "tests/fuzz/mqtt_round_trip.h"
#include "tests/unit/unit.h"

#define TEXT(literal)                   \
    {                                   \
        "" literal, sizeof(literal) - 1 \
    }

/* Worked out by hand from the standards. */
static const struct example {
    enum mqtt_version version;
    struct mqtt_packet packet;
    struct bytes wire;
} examples[] = {
    {MQTT_V31,
     {MQTT_CONNECT, .connect = {.version = MQTT_V31, .keep_alive = 10, .client_id = TEXT("z")}},
     TEXT("\x10\x0f\0\6MQIsdp\3\0\0\x0a\0\1z")},
    {MQTT_V5,
     {MQTT_CONNECT,
      .connect = {.version = MQTT_V5,
                  .clean_start = true,
                  .properties = TEXT("\x21\0\5"),
                  .username = TEXT("u"),
                  .password = TEXT(""),
                  .will = {.qos = 1, .retain = true, .topic = TEXT("w"), .payload = TEXT("x")}}},
     TEXT("\x10\x1c\0\4MQTT\5\xee\0\0\3\x21\0\5\0\0\0\0\1w\0\1x\0\1u\0\0")},
    {MQTT_V311, {MQTT_CONNACK, .answer.reason = MQTT_NOT_AUTHORIZED}, TEXT("\x20\2\0\5")},
    {MQTT_V5, {MQTT_CONNACK, .answer.session_present = true}, TEXT("\x20\3\1\0\0")},
    {MQTT_V311,
     {MQTT_PUBLISH, .publish = {.retain = true, .topic = TEXT("t"), .payload = TEXT("hi")}},
     TEXT("\x31\5\0\1thi")},
    {MQTT_V5,
     {MQTT_PUBLISH, .publish = {.qos = 2, .dup = true, .id = 258, .properties = TEXT("\x23\0\1")}},
     TEXT("\x3c\x08\0\0\1\2\3\x23\0\1")},
    {MQTT_V311, {MQTT_PUBREL, .answer.id = 7}, TEXT("\x62\2\0\7")},
    {MQTT_V5, {MQTT_PUBACK, .answer = {.id = 7, .reason = MQTT_QUOTA_EXCEEDED}}, TEXT("\x40\4\0\7\x97\0")},
    {MQTT_V5,
     {MQTT_SUBSCRIBE, .list = {.id = 1, .properties = TEXT("\x0b\x80\1"), .items = TEXT("\0\1#\x2e")}},
     TEXT("\x82\x0a\0\1\3\x0b\x80\1\0\1#\x2e")},
    {MQTT_V311, {MQTT_SUBACK, .list = {.id = 1, .items = TEXT("\2\x87")}}, TEXT("\x90\4\0\1\2\x80")},
    {MQTT_V311, {MQTT_UNSUBSCRIBE, .list = {.id = 1, .items = TEXT("\0\1#")}}, TEXT("\xa2\5\0\1\0\1#")},
    {MQTT_V311, {MQTT_UNSUBACK, .list = {.id = 1, .items = TEXT("\x11")}}, TEXT("\xb0\2\0\1")},
    {MQTT_V5, {MQTT_PINGREQ}, TEXT("\xc0\0")},
    {MQTT_V311, {MQTT_DISCONNECT}, TEXT("\xe0\0")},
    {MQTT_V5, {MQTT_AUTH, .answer.reason = MQTT_REAUTHENTICATE}, TEXT("\xf0\2\x19\0")},
};

static bool encodes_as(const struct mqtt_packet *packet, const struct example *example)
{
    SCOPED(buffer) out = {0};
    mqtt_encode(&out, example->version, packet);
    return bytes_equal(buffer_bytes(&out), example->wire);
}

START_TEST(packets_are_written_and_read_as_the_standards_say)
{
    for (size_t i = 0; i < ARRAY_LEN(examples); i++) {
        struct mqtt_packet decoded;
        ck_assert_msg(encodes_as(&examples[i].packet, &examples[i]), "example %zu", i);
        ck_assert_int_eq(mqtt_decode(examples[i].wire, examples[i].version, &decoded), MQTT_OK);
        ck_assert_msg(encodes_as(&decoded, &examples[i]), "example %zu, decoded", i);
    }
}
END_TEST

START_TEST(a_size_is_known_from_the_header_alone)
{
    static const size_t bodies[] = {3, 127, 128, 16383, 16384, 2097151, 2097152, 268435455};
    for (size_t i = 0; i < ARRAY_LEN(bodies); i++) {
        SCOPED(buffer) head = {0};
        struct mqtt_publish publish = {.topic = TEXT("t"), .payload.len = bodies[i] - 3};
        mqtt_encode_publish_head(&head, MQTT_V311, &publish);
        size_t header = head.len - 3, size = 1;
        for (size_t len = 0; len < header; len++)
            ck_assert(mqtt_measure(bytes_head(buffer_bytes(&head), len), &size) && size == 0);
        ck_assert(mqtt_measure(bytes_head(buffer_bytes(&head), header), &size));
        ck_assert_uint_eq(size, header + bodies[i]);
        ck_assert_uint_eq(size, mqtt_publish_size(MQTT_V311, &publish));
    }
}
END_TEST

START_TEST(no_change_to_one_byte_breaks_the_round_trip)
{
    for (size_t i = 0; i < ARRAY_LEN(examples); i++) {
        struct bytes wire = examples[i].wire;
        char *changed = xmalloc(wire.len);
        for (size_t change = 0; change < wire.len * 256; change++) {
            memcpy(changed, wire.data, wire.len);
            changed[change / 256] = (char)change;
            if (!mqtt_round_trips((struct bytes){changed, wire.len}, examples[i].version))
                ck_abort_msg("example %zu, with byte %zu as %zu", i, change / 256, change % 256);
        }
        free(changed);
    }
}
END_TEST

START_TEST(properties_go_by_their_names)
{
    SCOPED(arena) arena = {0};
    SCOPED(buffer) wire = {0};
    struct error err = {0};
    assert_bytes(json_text(&arena, properties_to_value(&arena, buffer_bytes(&wire))),
                 "{\"User-Property\":{}}");

    ck_assert(properties_add(&wire, BYTES("Message-Expiry-Interval"), value_text("60"), &err));
    ck_assert(properties_add(&wire, BYTES("Content-Type"), value_text("text/plain"), &err));
    ck_assert(properties_add_user(&wire, BYTES("k"), BYTES("1"), &err));
    ck_assert(properties_add_user(&wire, BYTES("k"), BYTES("2"), &err));
    ck_assert_int_eq(property_check_all(buffer_bytes(&wire), MQTT_PUBLISH), MQTT_OK);
    assert_bytes(
        json_text(&arena, properties_to_value(&arena, buffer_bytes(&wire))),
        "{\"Message-Expiry-Interval\":60,\"Content-Type\":\"text/plain\",\"User-Property\":{\"k\":\"2\"},"
        "\"User-Property-Pairs\":[{\"key\":\"k\",\"value\":\"1\"},{\"key\":\"k\",\"value\":\"2\"}]}");
}
END_TEST

START_TEST(a_property_that_would_spoil_a_packet_is_refused)
{
    static const char *const refused[][2] = {
        {"Topic-Alias", "1"},
        {"Payload-Format-Indicator", "2"},
        {"Message-Expiry-Interval", "-1"},
        {"Message-Expiry-Interval", "soon"},
        {"Response-Topic", "a/#"},
        {"Content-Type", "\xff"},
    };
    SCOPED(buffer) wire = {0};
    struct error err = {0};
    for (size_t i = 0; i < ARRAY_LEN(refused); i++) {
        ck_assert(!properties_add(&wire, bytes_of(refused[i][0]), value_text(refused[i][1]), &err));
        ck_assert_ptr_nonnull(strstr(err.message, refused[i][0]));
    }
    ck_assert(!properties_add_user(&wire, BYTES("k"), BYTES("a\0b"), &err));
    ck_assert_uint_eq(wire.len, 0);
}
END_TEST

RUN_TESTS(packets_are_written_and_read_as_the_standards_say, a_size_is_known_from_the_header_alone,
          no_change_to_one_byte_breaks_the_round_trip, properties_go_by_their_names,
          a_property_that_would_spoil_a_packet_is_refused)
