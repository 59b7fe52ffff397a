/* Dates as the stream dialect has them: a time is epoch milliseconds or text, and text keeps its own zone. */
#include "ruled/sql/functions/calendar.h"

#include <math.h>

#include "common/dates.h"
#include "ruled/sql/functions/catalog.h"
#include "ruled/sql/functions/zones.h"

enum { DAY = 24 * 3600, WORK_PER_DATE = 256, WORK_PER_LETTER = 32 };

#define DATE "yyyy-MM-dd"
#define TIME "HH:mm:ss"
#define LOCAL ((struct zone){.is_local = true})
#define MAX_SECONDS 1000000000000 /* far outside the years that can be written */

struct moment {
    struct instant instant;
    struct zone zone;
};

static struct moment moment_at(int64_t ms)
{
    int64_t borrow = ms % 1000 < 0;
    return (struct moment){{ms / 1000 - borrow, (int32_t)(ms % 1000 + borrow * 1000) * 1000000}, LOCAL};
}

static struct moment moment_of(struct run *run, struct value time)
{
    struct moment moment = moment_at(0);
    spend(run, WORK_PER_DATE);
    if (value_is_number(time))
        moment = moment_at((int64_t)fmax(-MAX_SECONDS * 1e3, fmin(floor(real_of(time)), MAX_SECONDS * 1e3)));
    else if (!date_read_usual(value_bytes(time), &moment.zone, &moment.instant))
        fail(run, "'%.*s' is not a date such as 2026-03-01 08:15:00",
             SHOW(bytes_head(value_bytes(time), 60)));
    return moment;
}

static struct moment moment_arg(const struct call *call, int index)
{
    return moment_of(call->run, call->args[index]);
}

static struct value out_of_range(struct run *run)
{
    return fail(run, "the time lies outside the years 0 to 9999; is its unit right?");
}

static struct value write_moment(struct run *run, struct bytes pattern, struct moment moment)
{
    struct buffer *text = text_begin();
    if (!spend(run, pattern.len * WORK_PER_LETTER) ||
        !date_write_pattern(text, pattern, moment.instant, moment.zone))
        return out_of_range(run);
    return text_end(run, text);
}

static struct bytes with_fraction(struct run *run, const char *before, int digits, const char *after)
{
    return bytes_of(
        arena_printf(run->arena, "%s%.*s%s", before, digits ? digits + 1 : 0, ".SSSSSSSSS", after));
}

static struct value write_rfc3339(struct run *run, struct moment moment)
{
    int digits = 9;
    for (int32_t rest = moment.instant.nanoseconds; digits && rest % 10 == 0; rest /= 10)
        digits--;
    const char *zone = zone_offset(moment.zone, moment.instant.seconds) ? "XXX" : "'Z'";
    return write_moment(run, with_fraction(run, DATE "T" TIME, digits, zone), moment);
}

struct value datetime_of(struct run *run, struct value time)
{
    return write_rfc3339(run, moment_of(run, time));
}

static struct value write_arrival(const struct call *call)
{
    int digits = call->count && is_given(call, 0) ? (int)int_arg_within(call, 0, 0, 9) : 0;
    return write_moment(call->run, with_fraction(call->run, call->function->detail, digits, ""),
                        moment_at(call->run->input->message->time));
}

static struct value sql_tstamp(const struct call *call)
{
    return value_int(call->run->input->message->time);
}

enum part { MONTH, DAY_OF_MONTH, DAY_OF_YEAR, DAY_OF_WEEK, HOUR, MINUTE, SECOND, MICROSECOND };

static struct value take_part(const struct call *call)
{
    struct moment moment = moment_arg(call, 0);
    struct tm tm;
    if (!date_split(moment.instant, moment.zone, &tm))
        return out_of_range(call->run);
    const int parts[] = {tm.tm_mon + 1, tm.tm_mday, tm.tm_yday + 1, tm.tm_wday,
                         tm.tm_hour,    tm.tm_min,  tm.tm_sec,      moment.instant.nanoseconds / 1000};
    return value_int(parts[call->function->variant]);
}

static struct value sql_format_time(const struct call *call)
{
    struct bytes pattern = call->count > 1 ? string_arg(call, 1) : bytes_of(call->function->detail);
    return write_moment(call->run, pattern, moment_arg(call, 0));
}

static struct value sql_last_day(const struct call *call)
{
    struct moment moment = moment_arg(call, 0);
    struct tm tm;
    if (!date_split(moment.instant, moment.zone, &tm))
        return out_of_range(call->run);
    struct tm last = {.tm_year = tm.tm_year, .tm_mon = tm.tm_mon + 1};
    return write_moment(call->run, BYTES(DATE), (struct moment){{timegm(&last)}});
}

static struct value sql_date_calc(const struct call *call)
{
    struct bytes text = string_arg(call, 1);
    bool is_back = bytes_start(text, BYTES("-"));
    struct duration duration;
    if (!duration_parse(bytes_skip(text, is_back), &duration) || duration.ms == FOREVER)
        return fail(call->run, "'%.*s' is not a duration such as -1h30m", SHOW(bytes_head(text, 40)));
    struct moment moment = moment_arg(call, 0);
    int64_t ms = moment.instant.seconds * 1000 + moment.instant.nanoseconds / 1000000;
    moment.instant = moment_at(is_back ? ms - duration.ms : ms + duration.ms).instant;
    return write_moment(call->run, BYTES(DATE " " TIME), moment);
}

static struct value sql_date_diff(const struct call *call)
{
    struct instant from = moment_arg(call, 0).instant, to = moment_arg(call, 1).instant;
    return integer_result(call->run, (wide)(to.seconds - from.seconds) * NANOSECONDS + to.nanoseconds -
                                         from.nanoseconds);
}

static struct value sql_from_unix_time(const struct call *call)
{
    return write_moment(call->run, BYTES(DATE " " TIME),
                        moment_of(call->run, value_float(real_of(call->args[0]) * 1000)));
}

static struct value sql_from_days(const struct call *call)
{
    int64_t days = int_arg_within(call, 0, -MAX_SECONDS / DAY, MAX_SECONDS / DAY);
    return write_moment(call->run, BYTES(DATE), (struct moment){{(days - 1) * DAY}});
}

static struct value sql_to_seconds(const struct call *call)
{
    struct moment moment = moment_arg(call, 0);
    return llabs(moment.instant.seconds) < MAX_SECONDS ? value_int(moment.instant.seconds)
                                                       : out_of_range(call->run);
}

static void *load_zone(struct bytes name, struct error *err)
{
    return named_zone_load(name, err);
}

static void free_zone(void *zone)
{
    named_zone_free(zone);
}

static const struct preparer zone_by_name = {.argument = 1, load_zone, free_zone};

static struct value sql_convert_tz(const struct call *call)
{
    struct moment moment = moment_arg(call, 0);
    moment.zone = (struct zone){.offset = named_zone_offset(call->prepared, moment.instant.seconds)};
    return write_rfc3339(call->run, moment);
}

#define ARRIVAL_AS(pattern) STREAM_ROW, .varies = PER_MESSAGE, .detail = (pattern)
#define PART(part) STREAM_ROW, .is_whole = true, .variant = (part)

static const struct function functions[] = {
    {"now", "int digits?", write_arrival,
     "The message's arrival in the local zone, with that many digits of a second.", "now(3)",
     "\"2026-03-01 08:15:00.250\"", ARRIVAL_AS(DATE " " TIME)},
    {"current_timestamp", "int digits?", write_arrival, "The same.", "current_timestamp()",
     "\"2026-03-01 08:15:00\"", ARRIVAL_AS(DATE " " TIME)},
    {"local_time", "int digits?", write_arrival, "The same.", "local_time()", "\"2026-03-01 08:15:00\"",
     ARRIVAL_AS(DATE " " TIME)},
    {"local_timestamp", "int digits?", write_arrival, "The same.", "local_timestamp()",
     "\"2026-03-01 08:15:00\"", ARRIVAL_AS(DATE " " TIME)},
    {"cur_date", "", write_arrival, "Its day.", "cur_date()", "\"2026-03-01\"", ARRIVAL_AS(DATE)},
    {"current_date", "", write_arrival, "The same.", "current_date()", "\"2026-03-01\"", ARRIVAL_AS(DATE)},
    {"cur_time", "int digits?", write_arrival, "Its time of day.", "cur_time(1)", "\"08:15:00.2\"",
     ARRIVAL_AS(TIME)},
    {"current_time", "int digits?", write_arrival, "The same.", "current_time()", "\"08:15:00\"",
     ARRIVAL_AS(TIME)},
    {"tstamp", "", sql_tstamp, "The message's arrival, in milliseconds since 1970.", "tstamp()",
     "1772352900250", STREAM_ROW, .is_whole = true, .varies = PER_MESSAGE},
    {"month", "number|string time", take_part,
     "The month, from 1. A time is milliseconds since 1970 or text, and is in the local zone unless the text "
     "has an offset.",
     "month('2026-02-17')", "2", PART(MONTH)},
    {"day", "number|string time", take_part, "The day of the month.", "day('2026-02-17')", "17",
     PART(DAY_OF_MONTH)},
    {"day_of_month", "number|string time", take_part, "The same.", "day_of_month(0)", "1",
     PART(DAY_OF_MONTH)},
    {"day_of_year", "number|string time", take_part, "The day of the year, from 1.",
     "day_of_year('2024-12-31')", "366", PART(DAY_OF_YEAR)},
    {"day_of_week", "number|string time", take_part, "The day of the week, from 0 for Sunday.",
     "day_of_week('2026-02-17')", "2", PART(DAY_OF_WEEK)},
    {"hour", "number|string time", take_part, "The hour.", "hour('2026-02-17T14:25:36+09:00')", "14",
     PART(HOUR)},
    {"minute", "number|string time", take_part, "The minute.", "minute('2026-02-17 14:25')", "25",
     PART(MINUTE)},
    {"second", "number|string time", take_part, "The second.", "second(61500)", "1", PART(SECOND)},
    {"microsecond", "number|string time", take_part, "The microseconds past that second.",
     "microsecond(61500)", "500000", PART(MICROSECOND)},
    {"day_name", "number|string time", sql_format_time, "The weekday, in English.", "day_name(0)",
     "\"Thursday\"", STREAM_ROW, .detail = "EEEE"},
    {"month_name", "number|string time", sql_format_time, "The month, in English.", "month_name(0)",
     "\"January\"", STREAM_ROW, .detail = "MMMM"},
    {"last_day", "number|string time", sql_last_day, "The last day of its month.", "last_day('2024-02-03')",
     "\"2024-02-29\"", STREAM_ROW},
    {"date_calc", "number|string time, string duration", sql_date_calc,
     "The time moved by a duration in `d`, `h`, `m`, `s` and `ms`.", "date_calc('2026-01-01', '-1h30m')",
     "\"2025-12-31 22:30:00\"", STREAM_ROW},
    {"date_diff", "number|string from, number|string to", sql_date_diff,
     "The nanoseconds from one to the other.", "date_diff(0, 2)", "2000000", STREAM_ROW, .is_whole = true},
    {"from_unix_time", "number seconds", sql_from_unix_time, "Seconds since 1970 as text.",
     "from_unix_time(86400)", "\"1970-01-02 00:00:00\"", STREAM_ROW},
    {"from_days", "int days", sql_from_days, "That day, where day 1 is 1970-01-01.", "from_days(32)",
     "\"1970-02-01\"", STREAM_ROW},
    {"to_seconds", "number|string time", sql_to_seconds, "Whole seconds since 1970.",
     "to_seconds('1970-01-02')", "86400", STREAM_ROW, .is_whole = true},
    {"convert_tz", "number|string time, string zone", sql_convert_tz,
     "The time as RFC 3339 text, in a zone of the system's time zone database.",
     "convert_tz(0, 'Asia/Tokyo')", "\"1970-01-01T09:00:00+09:00\"", STREAM_ROW, .preparer = &zone_by_name},
    {"format_time", "number|string time, string pattern", sql_format_time,
     "The time as text. A pattern has `yyyy yy`, `M` to `MMMM`, `d dd`, `EEE EEEE`, `H HH h hh a`, `m mm`, "
     "`s ss`, `S` to `SSSSSSSSS`, `z Z X XX XXX` and `G`; `\\` or single quotes keep a letter as it is.",
     "format_time(0, 'EEE d MMM yy, h:mm a')", "\"Thu 1 Jan 70, 12:00 AM\"", STREAM_ROW},
    {0},
};

const struct function_group calendar_functions = {"Calendar", functions};
