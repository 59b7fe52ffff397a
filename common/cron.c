#include "common/cron.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "common/fields.h"

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
enum { LONGEST_GAP = 9 * 366 * DAY }; /* leap days can be eight years apart */

static const struct part {
    const char *name;
    int least, most;
    const char *words; /* of three letters each, from .least on */
} parts[] = {
    [CRON_SECOND] = {"second", 0, 59, ""},
    [CRON_MINUTE] = {"minute", 0, 59, ""},
    [CRON_HOUR] = {"hour", 0, 23, ""},
    [CRON_DAY] = {"day", 1, 31, ""},
    [CRON_MONTH] = {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    [CRON_WEEKDAY] = {"weekday", 0, 7, "sunmontuewedthufrisat"},
};

static const struct text_pair shorthands[] = {
    {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"},
};

/* -1 for anything but a number of one or two digits, or one of the part's words. */
static int read_number(const struct part *part, struct bytes text)
{
    for (const char *word = part->words; *word && text.len == 3; word += 3)
        if (strncasecmp(word, text.data, 3) == 0)
            return part->least + (int)(word - part->words) / 3;
    int number = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (i == 2 || !isdigit((unsigned char)text.data[i]))
            return -1;
        number = number * 10 + text.data[i] - '0';
    }
    return text.len ? number : -1;
}

static bool is_any(struct bytes text)
{
    return bytes_is(text, "*") || bytes_is(text, "?");
}

/* "*", "5" or "1-5", each perhaps with "/step". No bits if it is none of these. */
static uint64_t read_range(const struct part *part, struct bytes stride)
{
    struct bytes end = bytes_cut(&stride, '/');
    int first = part->least, last = part->most, step = stride.data ? read_number(&parts[0], stride) : 1;
    if (!is_any(end)) {
        first = read_number(part, bytes_cut(&end, '-'));
        last = end.data ? read_number(part, end) : stride.data ? part->most : first;
    }
    uint64_t bits = 0;
    for (int each = first; first >= part->least && last <= part->most && step > 0 && each <= last;
         each += step)
        bits |= (uint64_t)1 << each;
    return bits;
}

static bool read_part(const struct part *part, struct bytes text, uint64_t *allowed, struct error *err)
{
    for (struct bytes rest = text; rest.data;) {
        uint64_t bits = read_range(part, bytes_cut(&rest, ','));
        if (!bits)
            return error_set(err, ERR_INVALID,
                             "the %s must be *, or numbers and ranges from %d to %d, not %.*s", part->name,
                             part->least, part->most, SHOW(bytes_head_of_text(text, 40)));
        *allowed |= bits;
    }
    return true;
}

static struct bytes take_word(struct bytes *text)
{
    size_t len = 0;
    while (len < text->len && !isspace((unsigned char)text->data[len]))
        len++;
    struct bytes word = bytes_head(*text, len);
    *text = bytes_trim(bytes_skip(*text, len));
    return word;
}

static bool read_period(struct bytes text, struct cron *out, struct error *err)
{
    struct duration period;
    if (!duration_parse(text, &period) || period.ms < 1000 || period.ms == FOREVER)
        return error_set(err, ERR_INVALID, "@every needs a duration of at least 1s");
    out->every_ms = period.ms;
    return true;
}

static int32_t utc(const void *zone, int64_t at_seconds)
{
    (void)zone, (void)at_seconds;
    return 0;
}

bool cron_parse(struct bytes text, struct cron *out, struct error *err)
{
    *out = (struct cron){0};
    text = bytes_trim(text);
    if (bytes_start(text, BYTES("@every ")))
        return read_period(bytes_skip(text, strlen("@every ")), out, err);
    for (size_t i = 0; i < ARRAY_LEN(shorthands); i++)
        if (bytes_is_nocase(text, shorthands[i].name))
            text = bytes_of(shorthands[i].text);

    struct bytes words[CRON_PARTS + 1] = {BYTES("0")};
    size_t count = 0;
    while (text.len && count < CRON_PARTS)
        words[++count] = take_word(&text);
    if (text.len || count < CRON_PARTS - 1)
        return error_set(err, ERR_INVALID,
                         "expected minute, hour, day, month and weekday, as in \"0 8 * * 1-5\"");
    const struct bytes *given = words + (count == CRON_PARTS);
    for (size_t i = 0; i < CRON_PARTS; i++)
        if (!read_part(&parts[i], given[i], &out->allowed[i], err))
            return false;
    out->allowed[CRON_WEEKDAY] |= out->allowed[CRON_WEEKDAY] >> 7; /* Sunday is 0 and 7 */
    out->either_day = !is_any(given[CRON_DAY]) && !is_any(given[CRON_WEEKDAY]);
    return cron_next(out, 0, utc, NULL) != FOREVER || error_set(err, ERR_INVALID, "there is no such day");
}

static bool allows(const struct cron *cron, enum cron_part part, int value)
{
    return cron->allowed[part] >> value & 1;
}

/* 0 if it fires at that reading of the clock. */
static int seconds_to_skip(const struct cron *cron, const struct tm *clock)
{
    bool day = allows(cron, CRON_DAY, clock->tm_mday), weekday = allows(cron, CRON_WEEKDAY, clock->tm_wday);
    int into_hour = clock->tm_min * MINUTE + clock->tm_sec;
    /* It stops short of midnight, since the day may have only 23 hours. */
    if (!allows(cron, CRON_MONTH, clock->tm_mon + 1) || !(cron->either_day ? day || weekday : day && weekday))
        return MAX(22 - clock->tm_hour, 1) * HOUR - into_hour;
    if (!allows(cron, CRON_HOUR, clock->tm_hour))
        return HOUR - into_hour;
    if (!allows(cron, CRON_MINUTE, clock->tm_min))
        return MINUTE - clock->tm_sec;
    return !allows(cron, CRON_SECOND, clock->tm_sec);
}

int64_t cron_next(const struct cron *cron, int64_t after_ms, cron_offset_fn *offset, const void *zone)
{
    after_ms = MAX(after_ms, 0);
    if (cron->every_ms)
        return (after_ms / cron->every_ms + 1) * cron->every_ms;
    for (int64_t first = after_ms / 1000 + 1, at = first; at < first + LONGEST_GAP;) {
        time_t local = at + offset(zone, at);
        struct tm clock;
        int skip = seconds_to_skip(cron, gmtime_r(&local, &clock));
        if (!skip)
            return at * 1000;
        at += skip;
    }
    return FOREVER;
}
