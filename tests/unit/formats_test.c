/* The formats that need no schema, and compression. */
#include "common/compression.h"
#include "tests/unit/format_trial.h"

#define FORMAT(...) ((struct format_settings){__VA_ARGS__})
#define CSV(...) FORMAT(.name = "delimited", __VA_ARGS__)

START_TEST(json_gives_a_row_for_each_object)
{
    assert_bytes(decoded(FORMAT(NULL), BYTES("\xef\xbb\xbf{\"a\":1}\r\n")), "[{\"a\":1}]");
    assert_bytes(decoded(FORMAT("JSON"), BYTES("[{\"a\":1},{}]")), "[{\"a\":1},{}]");
    assert_fails(decoded(FORMAT("json"), BYTES("[{},7]")), "not an integer");
    assert_bytes(encoded(FORMAT("json"), "[{\"a\":3.0}]"), "[{\"a\":3}]");
    assert_fails(decoded(FORMAT("xml"), BYTES("")), "there is no format xml");
}
END_TEST

START_TEST(binary_is_one_column_of_one_row)
{
    assert_bytes(decoded(FORMAT("binary"), BYTES("\xff\0")), "[{\"self\":\"/wA=\"}]");
    assert_bytes(decoded(FORMAT("binary", .fields = parsed("[\"image\"]")), BYTES("a")),
                 "[{\"image\":\"a\"}]");
    assert_bytes(encoded(FORMAT("binary"), "[{\"self\":\"a\"}]"), "a");
    assert_fails(encoded(FORMAT("binary"), "[{},{}]"), "set sendSingle");
    assert_fails(encoded(FORMAT("binary"), "{\"self\":1}"), "needs bytes in the column self");
}
END_TEST

START_TEST(a_file_as_a_spreadsheet_saves_it_gives_the_clean_rows)
{
    const char *rows = "[{\"id\":\"1\",\"note\":\"a,\\\"b\\\"\\nc\"},{\"id\":\"2\",\"note\":\"\"}]";
    assert_bytes(decoded(CSV(.has_header = true), BYTES("id,note\n1,\"a,\"\"b\"\"\nc\"\n2,")), rows);
    assert_bytes(decoded(CSV(.has_header = true),
                         BYTES("\xef\xbb\xbf\"id\", note\r\n1,\"a,\"\"b\"\"\nc\"\r\n\r\n\"2\",\"\"\r\n")),
                 rows);
}
END_TEST

START_TEST(delimited_columns_are_named_by_fields_then_header_then_place)
{
    assert_bytes(decoded(CSV(.delimiter = "||"), BYTES("a|b||5\" pipe")),
                 "[{\"col0\":\"a|b\",\"col1\":\"5\\\" pipe\"}]");
    assert_bytes(decoded(CSV(.has_header = true, .fields = parsed("[\"f\"]")), BYTES("x,y,\n1,2,3,4\n5")),
                 "[{\"f\":\"1\",\"y\":\"2\",\"col2\":\"3\",\"col3\":\"4\"},{\"f\":\"5\"}]");
    assert_bytes(decoded(CSV(.has_header = true), BYTES("")), "[]");
    assert_fails(decoded(CSV(), BYTES("a\n\"b")), "record 2 has a quote that is never closed");
    assert_fails(decoded(CSV(), BYTES("\"a\"b")), "text after a closing quote");
    assert_fails(decoded(CSV(.delimiter = "\""), BYTES("")), "a delimiter cannot");
}
END_TEST

START_TEST(delimited_output_is_quoted_and_never_a_formula)
{
    assert_bytes(
        encoded(CSV(.has_header = true), "[{\"b\":\"x,\\\"y\\\"\",\"a\":null},{\"=c\":[1,2],\"a\":2.0}]"),
        "'=c,a,b\n,,\"x,\"\"y\"\"\"\n\"[1,2]\",2,");
    assert_bytes(encoded(CSV(.fields = parsed("[\"d\",\"c\",\"b\",\"a\"]")),
                         "{\"a\":\"\\t=1+1\",\"b\":\"@x,y\",\"c\":\"-5\",\"d\":-1.5}"),
                 "-1.5,-5,\"'@x,y\",'\t=1+1");
    assert_bytes(encoded(CSV(), "[{\"a\":\"\"},{\"a\":\"b\"}]"), "\"\"\nb");
    assert_fails(encoded(CSV(), "[1]"), "writes objects");
}
END_TEST

static struct bytes unpacked(enum compression method, struct bytes packed)
{
    SCOPED(buffer) out = {0};
    struct error err;
    return compression_unpack(method, packed, &out, &err) ? arena_copy(&format_arena, buffer_bytes(&out))
                                                          : failure(&err);
}

START_TEST(each_compression_reverses_and_refuses_what_is_cut_or_too_large)
{
    static char zeros[MAX_UNPACKED + 1];
    for (enum compression method = 0; method <= COMPRESSION_ZSTD; method++) {
        SCOPED(buffer) small = {0}, large = {0};
        struct error err;
        ck_assert(compression_pack(method, (struct bytes){zeros, sizeof(zeros)}, &large, &err));
        assert_fails(unpacked(method, buffer_bytes(&large)), "more than 32 MiB");
        ck_assert(compression_pack(method, BYTES("pressure"), &small, &err));
        for (size_t len = 0; len < small.len; len++)
            assert_fails(unpacked(method, (struct bytes){small.data, len}), "cannot be unpacked");
        assert_bytes(unpacked(method, buffer_bytes(&small)), "pressure");
    }
}
END_TEST

RUN_TESTS(json_gives_a_row_for_each_object, binary_is_one_column_of_one_row,
          a_file_as_a_spreadsheet_saves_it_gives_the_clean_rows,
          delimited_columns_are_named_by_fields_then_header_then_place,
          delimited_output_is_quoted_and_never_a_formula,
          each_compression_reverses_and_refuses_what_is_cut_or_too_large)
