#include "proto/kinds/url.h"
#include "tests/unit/unit.h"

START_TEST(a_url_splits_into_its_parts)
{
    struct url url;
    struct error err;
    ck_assert(url_parse(BYTES("https://ada:p@ss:word@[::1]:8443/a@b/${c.'d e'}?f=/g?h"), &url, &err));
    assert_bytes(url.scheme, "https");
    assert_bytes(url.user, "ada");
    assert_bytes(url.password, "p@ss:word");
    assert_bytes(url.endpoint.host, "[::1]");
    ck_assert_int_eq(url.endpoint.port, 8443);
    assert_bytes(url.path, "/a@b/${c.'d e'}");
    assert_bytes(url.query, "f=/g?h");
}
END_TEST

START_TEST(all_but_the_scheme_and_host_may_be_left_out)
{
    struct url url;
    struct error err;
    ck_assert(url_parse(BYTES("redis://[::1]"), &url, &err));
    assert_bytes(url.endpoint.host, "[::1]");
    ck_assert(!url.user.data && !url.password.data && !url.endpoint.port && !url.path.len && !url.query.data);
}
END_TEST

START_TEST(a_bad_url_is_refused_without_being_quoted)
{
    static const char *const bad[] = {
        "",           "hidden",           "hidden:80",           "http:/hidden",        "http://",
        "http://:80", "http://hidden:",   "http://hidden:65536", "http://hidden:1.5",   "http://::1",
        "http://[]",  "http://hidden\\a", "http://hidden#a",     "http://a.${hidden}/", "http://hidden/\r\n",
    };
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        struct url url;
        struct error err;
        ck_assert_msg(!url_parse(bytes_of(bad[i]), &url, &err), "%s", bad[i]);
        ck_assert_ptr_null(strstr(err.message, "hidden"));
    }
}
END_TEST

RUN_TESTS(a_url_splits_into_its_parts, all_but_the_scheme_and_host_may_be_left_out,
          a_bad_url_is_refused_without_being_quoted)
