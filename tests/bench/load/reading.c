#include "reading.h"

#include "base.h"

#include <string.h>

#define DEVICE "\"device\":\"sensor-"
#define TEMP "\"temp\":"
#define SEQ "\"seq\":"
#define BEFORE_DEVICE "{" DEVICE
#define BEFORE_TEMP BEFORE_DEVICE "0000\"," TEMP
#define BEFORE_SEQ BEFORE_TEMP "75.5,\"ts\":1767225600000," SEQ

static const char sample[] =
    BEFORE_SEQ "1000000000000,\"humidity\":41.25,\"battery\":87,\"status\":\"ok\","
               "\"location\":{\"lat\":52.375,\"lon\":4.875},\"tags\":[\"north-hall\",\"level-2\"]}";
_Static_assert(sizeof sample - 1 == READING_SIZE, "the sample is a whole reading");

enum {
    DEVICE_AT = sizeof BEFORE_DEVICE - 1,
    TEMP_AT = sizeof BEFORE_TEMP - 1,
    SEQ_AT = sizeof BEFORE_SEQ - 1,
    DEVICE_DIGITS = 4,
    NUMBER_DIGITS = 9,
    FIRST_DEVICE = 1000, /* so that seq has no leading zero and always the same width */
    FILTERED_FIELDS = 4, /* a filtered row has the sample's first four */
    MAX_TEXT = 1024,
};

/* The layout of the last row that passed the slow check. */
static struct {
    char text[MAX_TEXT];
    size_t size, device_at, temp_at, seq_at;
} layout;

static void put_digits(char *text, int width, uint32_t value)
{
    for (int i = width - 1; i >= 0; i--, value /= 10)
        text[i] = (char)('0' + value % 10);
}

/* UINT32_MAX unless all are digits. */
static uint32_t get_digits(const char *text, int width)
{
    uint32_t value = 0;
    for (int i = 0; i < width; i++) {
        uint32_t digit = (uint32_t)(text[i] - '0');
        if (digit > 9)
            return UINT32_MAX;
        value = value * 10 + digit;
    }
    return value;
}

static char temp_digit(uint32_t number)
{
    return reading_is_hot(number) ? '8' : '7';
}

void reading_write(char *text, uint32_t device)
{
    memcpy(text, sample, READING_SIZE);
    put_digits(text + DEVICE_AT, DEVICE_DIGITS, FIRST_DEVICE + device);
    put_digits(text + SEQ_AT, DEVICE_DIGITS, FIRST_DEVICE + device);
}

void reading_renumber(char *text, uint32_t number)
{
    text[TEMP_AT] = temp_digit(number);
    put_digits(text + SEQ_AT + DEVICE_DIGITS, NUMBER_DIGITS, number);
}

static struct reading parse_seq(const char *digits)
{
    return (struct reading){get_digits(digits, DEVICE_DIGITS) - FIRST_DEVICE,
                            get_digits(digits + DEVICE_DIGITS, NUMBER_DIGITS)};
}

/* The fast check: all bytes but the few that vary equal those of a row already found right. */
static bool fits_layout(const char *text, size_t size)
{
    if (!size || size != layout.size)
        return false;
    const char *seq = text + layout.seq_at;
    memcpy(layout.text + layout.seq_at, seq, DEVICE_DIGITS + NUMBER_DIGITS);
    memcpy(layout.text + layout.device_at, seq, DEVICE_DIGITS);
    layout.text[layout.temp_at] = temp_digit((uint32_t)seq[DEVICE_DIGITS + NUMBER_DIGITS - 1]);
    return memcmp(layout.text, text, size) == 0;
}

/* Where the value starts, in a row that is known to have the key. */
static size_t value_at(const char *row, const char *key)
{
    return (size_t)(strstr(row, key) - row) + strlen(key);
}

/* The size of the "key":value at the start of the text, which is a part of a reading. */
static size_t field_size(const char *field)
{
    size_t size = 0;
    for (int depth = 0; depth > 0 || (field[size] != ',' && field[size] != '}'); size++)
        depth += (field[size] == '{' || field[size] == '[') - (field[size] == '}' || field[size] == ']');
    return size;
}

static void check_fields(const char *row, size_t size, struct reading reading, bool filtered)
{
    char sent[READING_SIZE + 1] = "";
    reading_write(sent, reading.device);
    reading_renumber(sent, reading.number);

    const char *field = sent + 1;
    for (int i = 0; *field && !(filtered && i == FILTERED_FIELDS); i++) {
        size_t length = field_size(field);
        const char *found = memmem(row, size, field, length);
        if (!found || (found[length] != ',' && found[length] != '}'))
            fail("a message arrived without %.*s: %s", (int)length, field, row);
        field += length + 1;
    }
    if (filtered && size != (size_t)(field - sent))
        fail("a row arrived with more than the four fields: %s", row);
}

/* The slow check. It leaves the row, without an envelope's backslashes, as the layout. */
static struct reading learn_layout(const char *text, size_t size, bool filtered)
{
    if (size >= MAX_TEXT)
        fail("a message of %zu bytes arrived: %.200s", size, text);
    char *row = layout.text;
    layout.size = 0;
    for (size_t i = 0; i < size; i++)
        if (text[i] != '\\')
            row[layout.size++] = text[i];
    row[layout.size] = '\0';

    if (!strstr(row, SEQ) || value_at(row, SEQ) + DEVICE_DIGITS + NUMBER_DIGITS > layout.size)
        fail("a message arrived without a whole seq: %s", row);
    layout.seq_at = value_at(row, SEQ);
    struct reading reading = parse_seq(row + layout.seq_at);
    check_fields(row, layout.size, reading, filtered);
    layout.device_at = value_at(row, DEVICE);
    layout.temp_at = value_at(row, TEMP);
    return reading;
}

struct reading reading_check(const char *text, size_t size, bool filtered)
{
    return fits_layout(text, size) ? parse_seq(text + layout.seq_at) : learn_layout(text, size, filtered);
}
