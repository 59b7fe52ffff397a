#include "common/clock.h"
#include "common/cron.h"
#include "tests/unit/unit.h"

enum { HOUR = 3600 };
static const int64_t new_year = 1798761600000; /* 2027-01-01, a Friday */

/* Central Europe, whose clocks skip from 02:00 to 03:00 on 2027-03-28. */
static int32_t berlin(const void *zone, int64_t at_seconds)
{
    (void)zone;
    return at_seconds < 1806195600 ? HOUR : 2 * HOUR;
}

START_TEST(a_schedule_fires_by_its_zones_clocks)
{
    static const struct {
        const char *cron, *next;
    } cases[] = {
        {"* * * * *", "2027-01-01T00:01:00"},       {"*/20 * * * * *", "2027-01-01T00:00:20"},
        {"0 8 * * MON-fri", "2027-01-01T07:00:00"}, {"30 0 * * 7", "2027-01-02T23:30:00"},
        {"0 0 13 * 2", "2027-01-04T23:00:00"},      {"5,10/25 1 ? jan *", "2027-01-01T00:05:00"},
        {"0 12 29 2 *", "2028-02-29T10:00:00"},     {"0 0 29 3 *", "2027-03-28T22:00:00"},
        {"30 2 28,29 3 *", "2027-03-29T00:30:00"},  {"@monthly", "2027-01-31T23:00:00"},
        {"@every 90s", "2027-01-01T00:01:30"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct cron cron;
        struct error err;
        ck_assert_msg(cron_parse(bytes_of(cases[i].cron), &cron, &err), "%s", err.message);
        struct time_text next = clock_rfc3339(cron_next(&cron, new_year, berlin, NULL));
        assert_bytes(bytes_head(bytes_of(next.text), strlen(cases[i].next)), cases[i].next);
    }
}
END_TEST

START_TEST(a_malformed_schedule_is_refused)
{
    static const char *const texts[] = {"",           "* * * *",     "* * * * * * *", "60 * * * *",
                                        "* * 0 * *",  "5-1 * * * *", "*/0 * * * *",   "1,, * * * *",
                                        "0 0 30 2 *", "@every 1ms",  "@sometimes",    "* * * mon *"};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        struct cron cron;
        struct error err;
        ck_assert_msg(!cron_parse(bytes_of(texts[i]), &cron, &err), "%s", texts[i]);
    }
}
END_TEST

RUN_TESTS(a_schedule_fires_by_its_zones_clocks, a_malformed_schedule_is_refused)
