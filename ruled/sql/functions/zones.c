/* The files are those of RFC 8536: a list of changes, then a POSIX TZ rule for the years after the last. */
#include "ruled/sql/functions/zones.h"

#include <ctype.h>
#include <time.h>

#include "common/file.h"

#define DATABASE "/usr/share/zoneinfo/"

enum { HEADER_SIZE = 44, TYPE_SIZE = 6, MAX_NAME = 64, HOUR = 3600, DAY = 24 * HOUR };

struct yearly_change {
    long month, week, weekday, seconds; /* week 5 is the last */
};

struct named_zone {
    struct arena arena;
    const uint8_t *times, *type_numbers, *types;
    size_t change_count, type_count;

    bool has_summer;
    long winter, summer;
    struct yearly_change start, end;
};

static uint64_t big_endian(const uint8_t *at, int size)
{
    uint64_t number = 0;
    while (size--)
        number = number << 8 | *at++;
    return number;
}

/* Notes where the tables of one block lie, and moves past it. */
static bool read_block(struct named_zone *zone, struct bytes *file, size_t time_size)
{
    if (file->len < HEADER_SIZE || !bytes_start(*file, BYTES("TZif")))
        return false;
    const uint8_t *at = (const uint8_t *)file->data;
    const size_t item_sizes[] = {1, 1, time_size + 4, time_size + 1, TYPE_SIZE, 1};
    size_t size = HEADER_SIZE, counts[ARRAY_LEN(item_sizes)];
    for (size_t i = 0; i < ARRAY_LEN(counts); i++) {
        counts[i] = big_endian(at + 20 + 4 * i, 4);
        size += counts[i] * item_sizes[i];
    }
    if (size > file->len || !counts[4])
        return false;
    zone->change_count = counts[3];
    zone->type_count = counts[4];
    zone->times = at + HEADER_SIZE;
    zone->type_numbers = zone->times + zone->change_count * time_size;
    zone->types = zone->type_numbers + zone->change_count;
    *file = bytes_skip(*file, size);
    return true;
}

/* [-]h[:mm[:ss]] */
static long take_seconds(char **at)
{
    long sign = **at == '-' ? -1 : 1, seconds = labs(strtol(*at, at, 10)) * HOUR;
    for (long scale = 60; **at == ':'; scale /= 60)
        seconds += strtol(*at + 1, at, 10) * scale;
    return sign * seconds;
}

static void skip_abbreviation(char **at)
{
    bool is_bracketed = **at == '<';
    while (is_bracketed ? **at && **at != '>' : isalpha((unsigned char)**at))
        ++*at;
    *at += **at == '>';
}

/* ,Mmonth.week.weekday[/time] */
static bool take_change(char **at, struct yearly_change *change)
{
    if (strncmp(*at, ",M", 2) != 0)
        return false;
    change->month = strtol(*at + 2, at, 10);
    change->week = strtol(*at + (**at == '.'), at, 10);
    change->weekday = strtol(*at + (**at == '.'), at, 10);
    bool has_time = **at == '/';
    *at += has_time;
    change->seconds = has_time ? take_seconds(at) : 2L * HOUR;
    return true;
}

/* As in CET-1CEST,M3.5.0,M10.5.0/3, where offsets count westward. */
static void read_rule(struct named_zone *zone, struct bytes rule)
{
    char *at = (char *)arena_copy(&zone->arena, bytes_trim(rule)).data;
    skip_abbreviation(&at);
    zone->winter = -take_seconds(&at);
    skip_abbreviation(&at);
    zone->summer = *at == ',' ? zone->winter + HOUR : -take_seconds(&at);
    zone->has_summer = take_change(&at, &zone->start) && take_change(&at, &zone->end);
}

/* Without dots, it cannot lead out of the database. */
static bool is_zone_name(struct bytes name)
{
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((unsigned char)name.data[i]) && !(name.data[i] && strchr("/_+-", name.data[i])))
            return false;
    return name.len <= MAX_NAME;
}

struct named_zone *named_zone_load(struct bytes name, struct error *err)
{
    AUTO(named_zone) zone = NEW(named_zone);
    struct bytes file;
    if (!is_zone_name(name) ||
        !file_read(&zone->arena, arena_printf(&zone->arena, DATABASE "%.*s", SHOW(name)), &file, err) ||
        !read_block(zone, &file, 4) || !read_block(zone, &file, 8)) {
        error_set(err, ERR_INVALID,
                  "there is no time zone '%.*s' in " DATABASE "; name one like Europe/Paris",
                  SHOW(bytes_head_of_text(name, MAX_NAME)));
        return NULL;
    }
    read_rule(zone, file);
    return TAKE(zone);
}

void named_zone_free(struct named_zone *zone)
{
    if (zone)
        arena_release(&zone->arena);
    free(zone);
}

/* By the clock on the wall. */
static int64_t time_of(struct yearly_change change, int year)
{
    bool is_last = change.week == 5;
    struct tm week = {.tm_year = year,
                      .tm_mon = (int)change.month - 1 + is_last,
                      .tm_mday = is_last ? -6 : (int)change.week * 7 - 6};
    int64_t start = timegm(&week);
    return start + (change.weekday - week.tm_wday + 7) % 7 * DAY + change.seconds;
}

static int32_t offset_by_rule(const struct named_zone *zone, int64_t at_seconds)
{
    struct tm day = {0};
    gmtime_r(&(time_t){at_seconds}, &day);
    int64_t start = time_of(zone->start, day.tm_year) - zone->winter;
    int64_t end = time_of(zone->end, day.tm_year) - zone->summer;
    bool is_summer =
        start < end ? at_seconds >= start && at_seconds < end : at_seconds >= start || at_seconds < end;
    return (int32_t)(is_summer ? zone->summer : zone->winter);
}

int32_t named_zone_offset(const struct named_zone *zone, int64_t at_seconds)
{
    size_t passed = 0;
    for (size_t end = zone->change_count; passed < end;) {
        size_t middle = (passed + end) / 2;
        if ((int64_t)big_endian(zone->times + middle * 8, 8) <= at_seconds)
            passed = middle + 1;
        else
            end = middle;
    }
    if (passed == zone->change_count && zone->has_summer)
        return offset_by_rule(zone, at_seconds);
    size_t type = passed ? MIN(zone->type_numbers[passed - 1], zone->type_count - 1) : 0;
    return (int32_t)big_endian(zone->types + type * TYPE_SIZE, 4);
}
