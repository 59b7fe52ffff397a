#include <stdio.h>

#include "sinkd/redactor.h"
#include "tests/unit/unit.h"

START_TEST(secrets_that_overlap_are_masked_whole)
{
    SCOPED(redactor) outer = {0};
    SCOPED(redactor) redactor = {.outer = &outer};
    redactor_add(&redactor, BYTES("abcd"));
    redactor_add(&outer, BYTES("cdefgh"));
    struct error shown;
    redactor_apply(&redactor, "1 abcdefgh 2\r\nabcd", &shown);
    ck_assert_str_eq(shown.message, "1 ****** 2  ******");
}
END_TEST

START_TEST(a_value_of_a_query_is_masked_alone_and_decoded)
{
    SCOPED(redactor) redactor = {0};
    redactor_add_query(&redactor, BYTES("v=1&key=a%2Fb%2Fc"));
    struct error shown;
    redactor_apply(&redactor, "error 1: key a/b/c is unknown", &shown);
    ck_assert_str_eq(shown.message, "error 1: key ****** is unknown");
}
END_TEST

START_TEST(a_secret_where_the_text_is_cut_leaves_no_trace)
{
    SCOPED(redactor) redactor = {0};
    redactor_add(&redactor, BYTES("SECRET-SECRET"));
    struct error shown;
    char text[2 * sizeof(shown.message)];
    for (int padding = 480; padding < 520; padding++) {
        snprintf(text, sizeof(text), "%0*dSECRET-SECRET", padding, 0);
        redactor_apply(&redactor, text, &shown);
        ck_assert_ptr_null(strchr(shown.message, 'S'));
    }
}
END_TEST

RUN_TESTS(secrets_that_overlap_are_masked_whole, a_value_of_a_query_is_masked_alone_and_decoded,
          a_secret_where_the_text_is_cut_leaves_no_trace)
