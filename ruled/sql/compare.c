#include <math.h>

#include "common/encode.h"
#include "ruled/sql/operators.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Exact: past 2^53 a double cannot stand in for the integer. */
static int order_float_and_integer(double real, struct value integer)
{
    double rounded = real_of(integer);
    if (real != rounded || fabs(real) < 0x1p53)
        return ORDER(real, rounded);
    return ORDER((wide)real, wide_of(integer));
}

static inline int order_numbers(struct value a, struct value b)
{
    if (a.type == VALUE_FLOAT)
        return b.type == VALUE_FLOAT ? ORDER(a.real, b.real) : order_float_and_integer(a.real, b);
    return b.type == VALUE_FLOAT ? -order_float_and_integer(b.real, a) : ORDER(wide_of(a), wide_of(b));
}

static int order_keys(const void *a, const void *b)
{
    return bytes_compare(((const struct member *)a)->key, ((const struct member *)b)->key);
}

struct value sorted_by_key(struct run *run, struct value object)
{
    size_t size = object.len * sizeof(struct member);
    if (object.len < 2 || !spend(run, size * 4))
        return object;
    struct member *members = memcpy(arena_alloc(run->arena, size), object.members, size);
    qsort(members, object.len, sizeof(*members), order_keys);
    return value_object(members, object.len);
}

/* Numbers, then false, null, true, undefined, objects, arrays and strings. */
static int rank_of(struct value value)
{
    static const int ranks[] = {[VALUE_BOOL] = 1,   [VALUE_NULL] = 2,  [VALUE_UNDEFINED] = 4,
                                [VALUE_OBJECT] = 5, [VALUE_ARRAY] = 6, [VALUE_STRING] = 7};
    return value_is_true(value) ? 3 : ranks[value.type];
}

static int order_values(struct run *run, struct value a, struct value b, bool strict);

static int order_arrays(struct run *run, struct value a, struct value b, bool strict)
{
    int order = 0;
    for (uint32_t i = 0; !order && i < MIN(a.len, b.len) && spend(run, WORK_PER_VALUE); i++)
        order = order_values(run, a.items[i], b.items[i], strict);
    return order ? order : ORDER(a.len, b.len);
}

static int order_objects(struct run *run, struct value a, struct value b, bool strict)
{
    int order = ORDER(a.len, b.len);
    if (order)
        return order;
    a = sorted_by_key(run, a);
    b = sorted_by_key(run, b);
    for (uint32_t i = 0; !order && i < a.len && spend(run, WORK_PER_VALUE + a.members[i].key.len); i++) {
        order = order_keys(&a.members[i], &b.members[i]);
        order = order ? order : order_values(run, a.members[i].value, b.members[i].value, strict);
    }
    return order;
}

static int order_values(struct run *run, struct value a, struct value b, bool strict)
{
    if (value_is_number(a) && value_is_number(b))
        return strict && a.type != b.type ? ORDER(a.type, b.type) : order_numbers(a, b);
    if (a.type != b.type || a.type < VALUE_STRING)
        return ORDER(rank_of(a), rank_of(b));
    if (a.type == VALUE_STRING)
        return spend(run, MIN(a.len, b.len)) ? bytes_compare(value_bytes(a), value_bytes(b)) : 0;
    return (a.type == VALUE_ARRAY ? order_arrays : order_objects)(run, a, b, strict);
}

/* Makes a string and a number, a boolean or null comparable. */
static void convert_to_meet(struct run *run, struct value *text, struct value *other)
{
    if (text->type != VALUE_STRING || other->type >= VALUE_STRING)
        return;
    struct bytes digits = value_bytes(*text);
    if (!value_is_number(*other))
        *other = value_text(other->type == VALUE_NULL ? "null" : other->boolean ? "true" : "false");
    else if (spend(run, digits.len) && !decode_number(digits, text))
        fail(run, "cannot compare the text '%.*s' with a number", SHOW(bytes_head(digits, 40)));
}

static bool is_outcome(unsigned outcomes, int order)
{
    return outcomes & (order < 0 ? LESS : order > 0 ? GREATER : EQUAL);
}

static bool compare_strictly(struct run *run, unsigned outcomes, struct value left, struct value right)
{
    if (!value_is_set(left) || !value_is_set(right))
        return false;
    if (left.type != right.type)
        fail(run, "cannot compare %s with %s", value_type_name(left), value_type_name(right));
    return !run->failed && is_outcome(outcomes, order_values(run, left, right, false));
}

/* Kept apart, so that compare() holds its values in registers. */
static __attribute__((noinline)) bool compare_converted(struct run *run, unsigned outcomes, struct value left,
                                                        struct value right)
{
    if (run->dialect->is_strict)
        return compare_strictly(run, outcomes, left, right);
    bool orders = outcomes != EQUAL && outcomes != (LESS | GREATER);
    if (orders && !run->dialect->null_has_an_order && !(value_is_set(left) && value_is_set(right)))
        return false;
    if (left.type == VALUE_UNDEFINED || right.type == VALUE_UNDEFINED)
        return left.type == right.type && (outcomes & EQUAL);
    convert_to_meet(run, &left, &right);
    convert_to_meet(run, &right, &left);
    return is_outcome(outcomes, order_values(run, left, right, false));
}

bool compare(struct run *run, unsigned outcomes, struct value left, struct value right)
{
    if (value_is_number(left) && value_is_number(right))
        return is_outcome(outcomes, order_numbers(left, right));
    if (outcomes == EQUAL && left.type == VALUE_STRING && right.type == VALUE_STRING)
        return left.len == right.len && spend(run, left.len) &&
               bytes_equal(value_bytes(left), value_bytes(right));
    return compare_converted(run, outcomes, left, right);
}

int order_of(struct run *run, struct value left, struct value right)
{
    return order_values(run, left, right, false);
}

int order_of_numbers(struct value left, struct value right)
{
    return order_numbers(left, right);
}

bool is_same(struct run *run, struct value left, struct value right)
{
    return left.type == right.type && left.len == right.len && order_values(run, left, right, true) == 0;
}

bool is_among(struct run *run, struct value value, struct value array)
{
    if (!spend(run, array.len))
        return false;
    EACH_ITEM(item, array)
        if (is_same(run, value, *item))
            return true;
    return false;
}

/* Matches one character of each, and moves on if it does. */
static bool match_one(struct bytes *text, struct bytes *pattern)
{
    if (text->len == 0 || pattern->len == 0)
        return false;
    size_t taken = 1, escaped = pattern->data[0] == '\\' && pattern->len > 1;
    if (pattern->data[0] == '_')
        while (taken < MIN(text->len, 4) && (text->data[taken] & 0xc0) == 0x80)
            taken++;
    else if (pattern->data[escaped] != text->data[0])
        return false;
    *text = bytes_skip(*text, taken);
    *pattern = bytes_skip(*pattern, 1 + escaped);
    return true;
}

bool is_like(struct run *run, struct bytes text, struct bytes pattern)
{
    struct bytes retry_text = {0}, retry_pattern = {0}; /* from the latest %, the only one worth widening */
    while (spend(run, WORK_PER_LIKE_STEP)) {
        if (bytes_start(pattern, BYTES("%"))) {
            retry_pattern = pattern = bytes_skip(pattern, 1);
            retry_text = text;
            if (pattern.len == 0)
                return true;
        } else if (!match_one(&text, &pattern)) {
            if (text.len == 0 || !retry_pattern.data)
                return text.len == 0 && pattern.len == 0;
            text = retry_text = bytes_skip(retry_text, 1);
            pattern = retry_pattern;
        }
    }
    return false;
}

bool gate_refuses(const struct gate *gate, const struct input *input)
{
    if (!gate->key.data || input->payload_state != PAYLOAD_JSON)
        return false;
    struct value given = value_find(input->payload, gate->key);
    if (value_is_number(given) && value_is_number(gate->constant))
        return !is_outcome(gate->outcomes, order_numbers(given, gate->constant));
    return gate->outcomes == EQUAL && given.type == VALUE_STRING && gate->constant.type == VALUE_STRING &&
           !bytes_equal(value_bytes(given), value_bytes(gate->constant));
}
