/* A unit test file ends with RUN_TESTS(first_test, second_test, ...). */
#pragma once

#include <check.h>

#include "common/bytes.h"

#define assert_bytes(actual, expected)                                                                     \
    do {                                                                                                   \
        struct bytes actual_ = (actual);                                                                   \
        const char *expected_ = (expected);                                                                \
        ck_assert_msg(bytes_is(actual_, expected_), "got \"%.*s\", not \"%s\"", SHOW(actual_), expected_); \
    } while (0)

static inline int run_tests(const char *name, const TTest *const *tests)
{
    TCase *all = tcase_create("all");
    tcase_set_timeout(all, 120);
    for (; *tests; tests++)
        tcase_add_test(all, *tests);
    Suite *suite = suite_create(name);
    suite_add_tcase(suite, all);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}

#define RUN_TESTS(...)                                                         \
    int main(void)                                                             \
    {                                                                          \
        return run_tests(__FILE__, (const TTest *const[]){__VA_ARGS__, NULL}); \
    }
