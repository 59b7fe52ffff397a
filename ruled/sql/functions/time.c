/* "Now" is when the message arrived, so that a replay gives the same rows. */
#include "common/dates.h"
#include "ruled/sql/functions/catalog.h"

enum { DAY = 24 * 3600, WORK_PER_DATE = 256 };
enum { SECOND, MILLISECOND };

#define DATE_TIME "%Y-%m-%dT%H:%M:%S"
#define LOCAL ((struct zone){.is_local = true})
#define UTC ((struct zone){0})

static const struct unit {
    int64_t per_second;
    const char *rfc3339;
} units[] = {
    {1, DATE_TIME "%:z"},
    {1000, DATE_TIME ".%3N%:z"},
    {1000000, DATE_TIME ".%6N%:z"},
    {NANOSECONDS, DATE_TIME ".%N%:z"},
};

static struct unit unit_arg(const struct call *call, int index)
{
    return units[choice_arg(call, index, "second|millisecond|microsecond|nanosecond")];
}

static struct zone zone_arg(const struct call *call, int index)
{
    struct zone zone = UTC;
    if (is_integer(call->args[index]))
        zone.offset = (int32_t)int_arg_within(call, index, 1 - DAY, DAY - 1);
    else if (is_given(call, index) && !zone_parse(string_arg(call, index), &zone))
        fail(call->run, "'%.*s' is no offset; write Z, local, +05:30 or seconds",
             SHOW(bytes_head(string_arg(call, index), 40)));
    return zone;
}

static struct instant instant_of(int64_t count, struct unit unit)
{
    int64_t rest = count % unit.per_second, borrow = rest < 0;
    return (struct instant){count / unit.per_second - borrow,
                            (int32_t)((rest + borrow * unit.per_second) * (NANOSECONDS / unit.per_second))};
}

static struct instant now(const struct call *call)
{
    return instant_of(call->run->input->message->time, units[MILLISECOND]);
}

static struct instant instant_arg(const struct call *call, int index, struct unit unit)
{
    return is_given(call, index) ? instant_of(int_arg(call, index), unit) : now(call);
}

static struct value count_in(struct run *run, struct instant instant, struct unit unit)
{
    return integer_result(run, (wide)instant.seconds * unit.per_second +
                                   instant.nanoseconds / (NANOSECONDS / unit.per_second));
}

static struct value write_date(struct run *run, struct bytes format, struct instant instant, struct zone zone)
{
    struct buffer *text = text_begin();
    if (!spend(run, WORK_PER_DATE + format.len * 4) || !date_write(text, format, instant, zone))
        return fail(run, "the time lies outside the years 0 to 9999; is its unit right?");
    return text_end(run, text);
}

static struct value read_date(struct run *run, struct bytes text, struct bytes format, struct zone zone,
                              struct unit unit)
{
    struct instant instant;
    if (!spend(run, WORK_PER_DATE) || !date_read(text, format, zone, &instant))
        return fail(run, "'%.*s' is not a date of the form %.*s", SHOW(bytes_head(text, 60)),
                    SHOW(bytes_head(format, 60)));
    return count_in(run, instant, unit);
}

static struct value sql_now_timestamp(const struct call *call)
{
    return count_in(call->run, now(call), unit_arg(call, 0));
}

static struct value sql_now_rfc3339(const struct call *call)
{
    return write_date(call->run, bytes_of(unit_arg(call, 0).rfc3339), now(call), LOCAL);
}

static struct value sql_unix_ts_to_rfc3339(const struct call *call)
{
    struct unit unit = unit_arg(call, 1);
    return write_date(call->run, bytes_of(unit.rfc3339), instant_of(int_arg(call, 0), unit), LOCAL);
}

static struct value sql_rfc3339_to_unix_ts(const struct call *call)
{
    return read_date(call->run, string_arg(call, 0), bytes_of(units[SECOND].rfc3339), UTC, unit_arg(call, 1));
}

static struct value sql_format_date(const struct call *call)
{
    return write_date(call->run, string_arg(call, 2), instant_arg(call, 3, unit_arg(call, 0)),
                      zone_arg(call, 1));
}

static struct value sql_date_to_unix_ts(const struct call *call)
{
    return read_date(call->run, string_arg(call, 3), string_arg(call, 2), zone_arg(call, 1),
                     unit_arg(call, 0));
}

static struct value sql_timezone_to_second(const struct call *call)
{
    return value_int(zone_offset(zone_arg(call, 0), now(call).seconds));
}

static struct value sql_mongo_date(const struct call *call)
{
    struct instant instant = instant_arg(call, 0, is_given(call, 1) ? unit_arg(call, 1) : units[MILLISECOND]);
    return write_date(call->run, BYTES("ISODate(" DATE_TIME ".%3NZ)"), instant, UTC);
}

static const struct function functions[] = {
    {"now_timestamp", "string unit?", sql_now_timestamp,
     "The message's arrival, since 1970. A unit is `second` (default), `millisecond`, `microsecond` or "
     "`nanosecond`.",
     "now_timestamp('millisecond')", "1772352900250", .varies = PER_MESSAGE},
    {"now_rfc3339", "string unit?", sql_now_rfc3339, "The message's arrival as text, in the local zone.",
     "now_rfc3339()", "\"2026-03-01T08:15:00+00:00\"", .varies = PER_MESSAGE},
    {"unix_ts_to_rfc3339", "int time, string unit?", sql_unix_ts_to_rfc3339,
     "The time as text, in the local zone.", "unix_ts_to_rfc3339(1500, 'millisecond')",
     "\"1970-01-01T00:00:01.500+00:00\""},
    {"rfc3339_to_unix_ts", "string text, string unit?", sql_rfc3339_to_unix_ts, "The reverse.",
     "rfc3339_to_unix_ts('1970-01-01T01:01:00+01:00')", "60"},
    {"format_date", "string unit, string|int offset, string format, int time?", sql_format_date,
     "The time, or the message's arrival, as text. An offset is `Z`, `local`, `+05:30` or seconds. A format "
     "has `%Y %m %d %H %M %S`, the fractions `%3N %6N %N` and the zones `%z %:z %::z`.",
     "format_date('second', '+05:30', '%d/%m %H:%M%z', 0)", "\"01/01 05:30+0530\"", .varies = PER_MESSAGE},
    {"date_to_unix_ts", "string unit, string|int offset?, string format, string text", sql_date_to_unix_ts,
     "The reverse. The offset, by default `Z`, serves text that names no zone.",
     "date_to_unix_ts('second', '%Y-%m-%d %H:%M:%S', '1970-01-02 00:00:00')", "86400"},
    {"timezone_to_offset_seconds", "string|int offset", sql_timezone_to_second, "The offset in seconds.",
     "timezone_to_offset_seconds('-04:30')", "-16200", .varies = PER_MESSAGE},
    {"timezone_to_second", "string|int offset", sql_timezone_to_second, "The same.",
     "timezone_to_second('Z')", "0", .varies = PER_MESSAGE},
    {"mongo_date", "int time?, string unit?", sql_mongo_date,
     "The time, by default in milliseconds, or the message's arrival, as MongoDB's shell writes it.",
     "mongo_date(1500)", "\"ISODate(1970-01-01T00:00:01.500Z)\"", .varies = PER_MESSAGE},
    {0},
};

const struct function_group time_functions = {"Time", functions};
