#include "ruled/sql/run.h"

#include <stdarg.h>
#include <stdio.h>

#include "ruled/sql/functions/function.h"

enum { DECIMALS_SHOWN = 10 };

struct value fail(struct run *run, const char *format, ...)
{
    if (run->failed)
        return UNDEFINED;
    run->failed = true;
    char reason[sizeof(run->err->message)];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof(reason), format, args);
    va_end(args);

    const struct expr *at = run->at;
    if (!at)
        error_set(run->err, ERR_INVALID, "%s", reason);
    else if (at->kind == EXPR_CALL)
        error_set(run->err, ERR_INVALID, PLACE_FORMAT "%s: %s", at->place.line, at->place.column,
                  at->function->name, reason);
    else
        error_set(run->err, ERR_INVALID, PLACE_FORMAT "%s", at->place.line, at->place.column, reason);
    return UNDEFINED;
}

bool weigh_failure(struct run *run)
{
    struct input *input = run->input;
    input->was_costly = run->work_left < (SQL_MAX_WORK >> input->strikes) / 4 * 3;
    return input->was_costly && input->strikes &&
           error_set(run->err, ERR_INVALID,
                     "%s; after costly failures, the rule has 1/%d of its limits for a while",
                     run->err->message, 1 << input->strikes);
}

bool spend(struct run *run, uint64_t work)
{
    if (work > (uint64_t)run->work_left) {
        run->work_left = 0;
        fail(run, "the rule reads and makes more than %d MiB for one message", (int)(SQL_MAX_WORK / MIB));
    } else if (run->arena->size > run->arena_bound) {
        fail(run, "the rule needs more than %d MiB of memory for one message", (int)(SQL_MAX_MEMORY / MIB));
    } else {
        run->work_left -= (int64_t)work;
    }
    return !run->failed;
}

static uint64_t weigh_elements(struct run *run, struct value container, int depth, uint64_t total);

/* Adds to the total, and gives up once that is more than the run has left. */
static inline uint64_t weigh(struct run *run, struct value value, int depth, uint64_t total)
{
    total += WORK_PER_VALUE;
    return value.type < VALUE_ARRAY ? total + value.len : weigh_elements(run, value, depth, total);
}

static uint64_t weigh_elements(struct run *run, struct value container, int depth, uint64_t total)
{
    if (depth > VALUE_MAX_DEPTH) {
        fail(run, "a value nests more than %d levels deep", VALUE_MAX_DEPTH);
        return total;
    }
    for (uint32_t i = 0; i < container.len && total <= (uint64_t)run->work_left; i++)
        total = container.type == VALUE_ARRAY
                    ? weigh(run, container.items[i], depth + 1, total)
                    : weigh(run, container.members[i].value, depth + 1, total + container.members[i].key.len);
    return total;
}

struct value admit(struct run *run, struct value value)
{
    return !run->failed && spend(run, weigh(run, value, 0, 0)) ? value : UNDEFINED;
}

struct value decode_json(struct run *run, struct bytes text)
{
    struct value value;
    struct error why;
    if (!spend(run, text.len * 4))
        return UNDEFINED;
    if (json_parse(run->arena, text, &value, &why))
        return value;
    return json_was_too_deep(&why) ? fail(run, "%s", why.message) : UNDEFINED;
}

struct buffer *text_begin(void)
{
    static _Thread_local struct buffer text;
    buffer_clear(&text);
    return &text;
}

struct value text_end(struct run *run, struct buffer *text)
{
    struct value made =
        spend(run, text->len) ? value_string(arena_copy(run->arena, buffer_bytes(text))) : UNDEFINED;
    buffer_clear(text);
    return made;
}

void text_add_decimal(struct run *run, struct buffer *text, double real, int decimals)
{
    if (!spend(run, WORK_PER_FLOAT + (uint64_t)decimals))
        return;
    /* Most readings have few decimals, and their shortest form is much quicker to find. */
    size_t start = text->len;
    json_write(text, value_float(real), JSON_PLAIN);
    struct bytes fraction = bytes_skip(buffer_bytes(text), start);
    bytes_cut(&fraction, '.');
    if (fraction.len && fraction.len <= (size_t)decimals && !bytes_contain(fraction, BYTES("e")))
        return;
    text->len = start;
    buffer_printf(text, "%.*f", decimals, real);
    while (decimals-- > 1 && text->data[text->len - 1] == '0')
        text->len--;
}

void text_add(struct run *run, struct buffer *text, struct value value)
{
    admit(run, value);
    if (run->failed)
        return;
    if (value.type == VALUE_STRING)
        buffer_add(text, value_bytes(value));
    else if (value.type == VALUE_FLOAT)
        text_add_decimal(run, text, value.real, DECIMALS_SHOWN);
    else if (value.type != VALUE_UNDEFINED)
        json_write(text, value, run->dialect->json_style);
    else if (run->dialect->json_style & JSON_UNDEFINED_AS_TEXT)
        buffer_add(text, BYTES("undefined"));
    else
        fail(run, "a missing value has no text; give it a default with coalesce()");
}

void text_add_exact(struct run *run, struct buffer *text, struct value value)
{
    if (value.type == VALUE_FLOAT)
        json_write(text, admit(run, value), JSON_WHOLE_FLOATS_BARE);
    else if (value_is_set(value))
        text_add(run, text, value);
}

struct value text_of(struct run *run, struct value value)
{
    if (value.type == VALUE_STRING)
        return value;
    struct buffer *text = text_begin();
    text_add(run, text, value);
    return text_end(run, text);
}
