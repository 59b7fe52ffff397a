/* Durations and sizes, as fields.h describes them. */
#include <ctype.h>

#include "common/encode.h"
#include "common/fields.h"

struct unit {
    const char *name;
    int64_t scale;
};

static const struct unit time_units[] = {
    {"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", 86400000}, {0},
};

static const struct unit size_units[] = {
    {"", 1},     {"B", 1},     {"KB", KIB},        {"KiB", KIB},        {"MB", MIB}, {"MiB", MIB},
    {"GB", GIB}, {"GiB", GIB}, {"TB", 1024 * GIB}, {"TiB", 1024 * GIB}, {0},
};

static struct bytes take_run(struct bytes *text, bool of_letters)
{
    size_t len = 0;
    while (len < text->len && (isalpha((unsigned char)text->data[len]) != 0) == of_letters)
        len++;
    struct bytes run = bytes_head(*text, len);
    *text = bytes_skip(*text, len);
    return bytes_trim(run);
}

/* Adds up one or more pairs of number and unit. */
static bool parse_amount(struct bytes text, const struct unit *units, int64_t *out)
{
    double total = 0;
    do {
        struct value number;
        if (!decode_number(take_run(&text, false), &number) || number.type == VALUE_UINT)
            return false;
        double amount = number.type == VALUE_FLOAT ? number.real : (double)number.integer;
        struct bytes name = take_run(&text, true);
        const struct unit *unit = units;
        while (unit->name && !bytes_is_nocase(name, unit->name))
            unit++;
        total += amount * (double)unit->scale;
        if (!unit->name || amount < 0 || total > 1e17)
            return false;
    } while (text.len);
    *out = (int64_t)(total + 0.5);
    return true;
}

bool duration_parse(struct bytes text, struct duration *out)
{
    out->ms = bytes_is(text, "infinity") ? FOREVER : 0;
    return out->ms || bytes_is(text, "0") || parse_amount(bytes_trim(text), time_units, &out->ms);
}

bool size_parse(struct bytes text, struct size *out)
{
    return parse_amount(bytes_trim(text), size_units, &out->bytes);
}
