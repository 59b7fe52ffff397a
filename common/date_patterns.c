/* Patterns such as yyyy-MM-dd HH:mm:ss, where a run of one letter stands for a field. */
#include <time.h>

#include "common/dates.h"

static const char *const months[] = {"January", "February", "March",     "April",   "May",      "June",
                                     "July",    "August",   "September", "October", "November", "December"};
static const char *const weekdays[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                       "Thursday", "Friday", "Saturday"};

struct piece {
    char letter; /* 0 for text that stands for itself */
    struct bytes text;
};

static struct piece take_piece(struct bytes *pattern)
{
    struct bytes all = *pattern;
    char first = all.data[0];
    if (first == '\'') {
        *pattern = bytes_skip(all, 1);
        struct bytes quoted = bytes_cut(pattern, '\'');
        return (struct piece){0, quoted.len ? quoted : BYTES("'")};
    }
    bool is_field = first && strchr("yYMdEHhamsSzZXG", first), is_escape = first == '\\' && all.len > 1;
    size_t len = 1 + is_escape;
    while (is_field && len < all.len && all.data[len] == first)
        len++;
    *pattern = bytes_skip(all, len);
    return (struct piece){is_field ? first : 0, bytes_skip(bytes_head(all, len), is_escape)};
}

static struct bytes name_for(struct piece piece, const char *name)
{
    return bytes_head(bytes_of(name), piece.text.len > 3 ? SIZE_MAX : 3);
}

static int number_for(struct piece piece, const struct tm *tm)
{
    const int numbers[] = {tm->tm_mon + 1, tm->tm_mday, tm->tm_hour, (tm->tm_hour + 11) % 12 + 1,
                           tm->tm_min,     tm->tm_sec};
    const char *letters = "MdHhms", *found = strchr(letters, piece.letter);
    return found ? numbers[found - letters] : (tm->tm_year + 1900) % (piece.text.len == 2 ? 100 : 10000);
}

static void write_offset(struct buffer *out, struct piece piece, int offset)
{
    buffer_printf(out, "%c%02d", offset < 0 ? '-' : '+', abs(offset) / 3600);
    if (piece.letter != 'X' || piece.text.len > 1 || offset % 3600)
        buffer_printf(out, piece.letter == 'X' && piece.text.len > 2 ? ":%02d" : "%02d",
                      abs(offset) / 60 % 60);
}

static void write_piece(struct buffer *out, struct piece piece, const struct tm *tm, int32_t nanoseconds)
{
    int width = (int)MIN(piece.text.len, 9);
    if (!piece.letter) {
        buffer_add(out, piece.text);
    } else if (piece.letter == 'E' || (piece.letter == 'M' && width > 2)) {
        buffer_add(out, name_for(piece, piece.letter == 'E' ? weekdays[tm->tm_wday] : months[tm->tm_mon]));
    } else if (piece.letter == 'a' || piece.letter == 'G') {
        buffer_add(out, bytes_of(piece.letter == 'G' ? "AD" : tm->tm_hour < 12 ? "AM" : "PM"));
    } else if (piece.letter == 'S') {
        buffer_printf(out, "%09d", nanoseconds);
        out->len -= (size_t)(9 - width);
    } else if (piece.letter == 'z' && tm->tm_zone) {
        buffer_add(out, bytes_of(tm->tm_zone));
    } else if (strchr("zZX", piece.letter)) {
        write_offset(out, piece, (int)tm->tm_gmtoff);
    } else {
        buffer_printf(out, "%0*d", width, number_for(piece, tm));
    }
}

bool date_write_pattern(struct buffer *out, struct bytes pattern, struct instant instant, struct zone zone)
{
    struct tm tm;
    if (!date_split(instant, zone, &tm))
        return false;
    while (pattern.len)
        write_piece(out, take_piece(&pattern), &tm, instant.nanoseconds);
    return true;
}

/* The place of the name that the text starts with, or -1. */
static int take_name(struct bytes *text, struct piece piece, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct bytes name = name_for(piece, names[i]);
        if (text->len >= name.len && strncasecmp(text->data, name.data, name.len) == 0) {
            *text = bytes_skip(*text, name.len);
            return (int)i;
        }
    }
    return -1;
}

static bool read_number(struct bytes *text, struct piece piece, struct tm *tm)
{
    int *const fields[] = {&tm->tm_mon, &tm->tm_mday, &tm->tm_hour, &tm->tm_hour, &tm->tm_min, &tm->tm_sec};
    const char *letters = "MdHhms", *found = strchr(letters, piece.letter);
    int number, most = found || piece.text.len == 2 ? 2 : 4;
    if (!date_take_digits(text, most, &number))
        return false;
    if (found)
        *fields[found - letters] = piece.letter == 'h' && number == 12 ? 0 : number - (piece.letter == 'M');
    else
        tm->tm_year = most == 4 ? number - 1900 : number + (number < 69 ? 100 : 0);
    return true;
}

struct reading {
    struct tm tm;
    int nanoseconds, half_of_day;
    struct zone zone;
};

static bool read_piece(struct bytes *text, struct piece piece, struct reading *reading)
{
    if (!piece.letter || piece.letter == 'G') {
        struct bytes wanted = piece.letter ? BYTES("AD") : piece.text, all = *text;
        *text = bytes_skip(all, wanted.len);
        return bytes_start(all, wanted);
    }
    if (piece.letter == 'E')
        return take_name(text, piece, weekdays, ARRAY_LEN(weekdays)) >= 0;
    if (piece.letter == 'M' && piece.text.len > 2)
        return (reading->tm.tm_mon = take_name(text, piece, months, ARRAY_LEN(months))) >= 0;
    if (piece.letter == 'a')
        return (reading->half_of_day = take_name(text, piece, (const char *[]){"AM", "PM"}, 2)) >= 0;
    if (piece.letter == 'S')
        return date_take_fraction(text, &reading->nanoseconds);
    if (!strchr("zZX", piece.letter))
        return read_number(text, piece, &reading->tm);
    reading->zone = (struct zone){0};
    return take_name(text, piece, (const char *[]){"UTC", "GMT"}, 2) >= 0 || zone_take(text, &reading->zone);
}

bool date_read_pattern(struct bytes text, struct bytes pattern, struct zone zone, struct instant *out)
{
    struct reading reading = {.tm = {.tm_year = 70, .tm_mday = 1}, .zone = zone};
    while (pattern.len)
        if (!read_piece(&text, take_piece(&pattern), &reading))
            return false;
    reading.tm.tm_hour += reading.half_of_day && reading.tm.tm_hour < 12 ? 12 : 0;
    out->nanoseconds = reading.nanoseconds;
    return date_join(reading.tm, reading.zone, &out->seconds) && text.len == 0;
}
