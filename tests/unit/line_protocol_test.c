#include "common/line_protocol.h"

#include <math.h>

#include "tests/unit/unit.h"

#define EARLIER "earlier v=1 1\n"

/* The line that follows an earlier one, which is empty if the point was refused. */
static struct bytes point(const char *measurement, struct value tag, struct value field, enum line_type type)
{
    static struct buffer out;
    struct line line;
    struct error err;
    buffer_clear(&out);
    buffer_add(&out, BYTES(EARLIER));
    bool made = line_begin(&line, &out, bytes_of(measurement), &err) &&
                line_tag(&line, BYTES("t"), tag, &err) && line_field(&line, BYTES("f"), field, type, &err) &&
                line_end(&line, 7, &err);
    ck_assert_int_eq(made, out.len > strlen(EARLIER));
    ck_assert(bytes_start(buffer_bytes(&out), BYTES(EARLIER)));
    return bytes_skip(buffer_bytes(&out), strlen(EARLIER));
}

static struct bytes field(struct value value, enum line_type type)
{
    return point("m", UNDEFINED, value, type);
}

START_TEST(each_part_is_escaped_in_its_own_way)
{
    assert_bytes(point("a b,c=d", value_text("hall 2,east=1"), value_text("say \"x\", D:\\"), LINE_AS_IS),
                 "a\\ b\\,c=d,t=hall\\ 2\\,east\\=1 f=\"say \\\"x\\\", D:\\\\\" 7\n");
    assert_bytes(point("m", value_text("D:\\dir"), value_bool(true), LINE_AS_IS), "m,t=D:\\dir f=true 7\n");
    assert_bytes(point("m", value_text(""), value_text(""), LINE_AS_IS), "m f=\"\" 7\n");
}
END_TEST

START_TEST(what_a_line_cannot_carry_takes_the_point_back)
{
    const char *bad[] = {"D:\\", "a\\,b=c", "two\nlines", "\xff"};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        assert_bytes(point("m", value_text(bad[i]), value_int(1), LINE_AS_IS), "");
        assert_bytes(point(bad[i], UNDEFINED, value_int(1), LINE_AS_IS), "");
    }
    assert_bytes(point("#comment", UNDEFINED, value_int(1), LINE_AS_IS), "");
    assert_bytes(field(value_text("x\nstray v=1"), LINE_AS_IS), "");
    assert_bytes(field(value_float(NAN), LINE_AS_IS), "");
    assert_bytes(field(NULL_VALUE, LINE_AS_IS), "");
}
END_TEST

START_TEST(a_number_is_a_float_unless_asked_otherwise)
{
    assert_bytes(field(value_int(20), LINE_AS_IS), "m f=20 7\n");
    assert_bytes(field(value_float(20.5), LINE_AS_IS), "m f=20.5 7\n");
    assert_bytes(field(value_float(20), LINE_INTEGER), "m f=20i 7\n");
    assert_bytes(field(value_text("9007199254740993"), LINE_INTEGER), "m f=9007199254740993i 7\n");
    assert_bytes(field(value_uint(UINT64_MAX), LINE_UNSIGNED), "m f=18446744073709551615u 7\n");
    assert_bytes(field(value_float(20.5), LINE_INTEGER), "");
    assert_bytes(field(value_int(-1), LINE_UNSIGNED), "");
    assert_bytes(field(value_text("1,x=2"), LINE_FLOAT), "");
}
END_TEST

START_TEST(a_time_is_scaled_to_nanoseconds_or_refused)
{
    int64_t ns;
    struct error err;
    ck_assert(line_time(value_float(1700000000.25), PRECISION_S, &ns, &err));
    ck_assert_int_eq(ns, 1700000000250000000);
    ck_assert(line_time(value_text("1700000000123"), PRECISION_MS, &ns, &err));
    ck_assert_int_eq(ns, 1700000000123000000);
    ck_assert(!line_time(value_int(1700000000123), PRECISION_S, &ns, &err));
    ck_assert(!line_time(value_text("noon"), PRECISION_S, &ns, &err));
}
END_TEST

RUN_TESTS(each_part_is_escaped_in_its_own_way, what_a_line_cannot_carry_takes_the_point_back,
          a_number_is_a_float_unless_asked_otherwise, a_time_is_scaled_to_nanoseconds_or_refused)
