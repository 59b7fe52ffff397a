/* Each function has the frame's memory: undefined at first, then whatever it left there for its partition. */
#include "ruled/sql/functions/catalog.h"
#include "ruled/sql/paths.h"

enum { LONGEST_LAG = 1000 };

static struct value recalled(const struct call *call, uint32_t index)
{
    struct value memory = call->run->frame->memory;
    return index < memory.len ? memory.items[index] : UNDEFINED;
}

/* The memory is an array, the newest first. */
static struct value sql_lag(const struct call *call)
{
    struct frame *frame = call->run->frame;
    uint32_t back = is_given(call, 1) ? (uint32_t)int_arg_within(call, 1, 1, LONGEST_LAG) : 1;
    struct value found = back <= frame->memory.len ? recalled(call, back - 1) : call->args[2];
    if (value_is_set(call->args[0]) || (is_given(call, 3) && !call->args[3].boolean)) {
        frame->memory = path_put(call->run, frame->memory, value_int(0), call->args[0]);
        frame->memory.len = MIN(frame->memory.len, back);
    }
    return found;
}

static struct value sql_latest(const struct call *call)
{
    struct frame *frame = call->run->frame;
    if (frame->passes_when && value_is_set(call->args[0]))
        frame->memory = call->args[0];
    return value_is_set(frame->memory) ? frame->memory : call->args[1];
}

static bool is_change(const struct call *call, struct value skip_null, struct value value,
                      struct value earlier)
{
    return call->run->frame->passes_when && (value_is_set(value) || !value_is_true(skip_null)) &&
           order_of(call->run, or_null(value), or_null(earlier)) != 0;
}

static struct value sql_changed_col(const struct call *call)
{
    struct frame *frame = call->run->frame;
    if (!is_change(call, call->args[0], call->args[1], frame->memory))
        return UNDEFINED;
    return frame->memory = call->args[1];
}

static struct value sql_had_changed(const struct call *call)
{
    struct builder now = builder_array(call->run->arena);
    bool has_changed = false;
    for (int i = 1; i < call->count; i++) {
        struct value earlier = recalled(call, now.value.len);
        bool changes = is_change(call, call->args[0], call->args[i], earlier);
        builder_add(&now, changes ? call->args[i] : earlier);
        has_changed |= changes;
    }
    call->run->frame->memory = now.value;
    return value_bool(has_changed);
}

static void note_column(const struct call *call, struct builder *changes, struct member column)
{
    struct run *run = call->run;
    if (!spend(run, run->frame->memory.len) ||
        !is_change(call, call->args[1], column.value, value_find(run->frame->memory, column.key)))
        return;
    run->frame->memory = path_put(run, run->frame->memory, value_string(column.key), column.value);
    const char *name = arena_printf(run->arena, "%.*s%.*s", SHOW(string_arg(call, 0)), SHOW(column.key));
    builder_put(changes, bytes_of(name), or_null(column.value));
}

static struct value sql_changed_cols(const struct call *call)
{
    struct builder changes = builder_object(call->run->arena);
    for (int i = 2; i < call->count; i += 2) {
        if (is_given(call, i))
            note_column(call, &changes, (struct member){string_arg(call, i), call->args[i + 1]});
        else
            EACH_MEMBER(column, call->args[i + 1])
                note_column(call, &changes, *column);
    }
    return changes.value;
}

enum accumulator { ACC_COUNT, ACC_SUM, ACC_AVG, ACC_MIN, ACC_MAX };

static struct value accumulate(const struct call *call, struct value total, struct value value)
{
    enum accumulator kind = call->function->variant;
    if (kind == ACC_COUNT || !value_is_set(total))
        return kind == ACC_COUNT ? UNDEFINED : value;
    if (kind < ACC_MIN)
        return calculate(call->run, ADD, total, value);
    return compare(call->run, kind == ACC_MIN ? LESS : GREATER, value, total) ? value : total;
}

/* While it runs, the memory is [count, total]. */
static struct value sql_accumulate(const struct call *call)
{
    struct frame *frame = call->run->frame;
    bool runs = frame->memory.len || !is_given(call, 1) || call->args[1].boolean;
    int64_t count = recalled(call, 0).integer;
    struct value total = recalled(call, 1);
    if (runs && frame->passes_when) {
        if (value_is_set(call->args[0])) {
            count++;
            total = accumulate(call, total, call->args[0]);
        }
        struct builder memory = builder_array(call->run->arena);
        builder_add(&memory, value_int(count));
        builder_add(&memory, total);
        frame->memory = value_is_true(call->args[2]) ? UNDEFINED : memory.value;
    }
    if (call->function->variant == ACC_COUNT || count == 0)
        return value_int(count);
    return call->function->variant == ACC_AVG ? value_float(real_of(total) / (double)count) : total;
}

#define ACCUMULATOR(name, type, kind) \
    name, type " value, bool start?, bool reset?", sql_accumulate, .role = ANALYTIC, .variant = (kind)

static const struct function functions[] = {
    {"lag", "any value, int back?, any default?, bool skip_null?", sql_lag,
     "The value one row back, or up to 1,000. Nulls are skipped unless `skip_null` is false.", "lag(temp)",
     "23.0", .role = ANALYTIC},
    {"latest", "any value, any default?", sql_latest,
     "The newest value that is not null, this row's included.", "latest(CASE WHEN temp > 22 THEN temp END)",
     "23.0", .role = ANALYTIC},
    {"changed_col", "bool skip_null, any value", sql_changed_col,
     "The value if it differs from the last one, else null.", "changed_col(true, temp)", "21.5",
     .role = ANALYTIC},
    {"had_changed", "bool skip_null, any value, any more...", sql_had_changed,
     "Whether any of the values differs from its last one.", "had_changed(true, temp > 20)", "false",
     .role = ANALYTIC},
    {ACCUMULATOR("acc_sum", "number|null", ACC_SUM),
     .doc = "The running sum. With conditions it is 0 until `start`, and again after the row that meets "
            "`reset`.",
     .example = "acc_sum(temp, temp > 22, false)", .result = "44.5"},
    {ACCUMULATOR("acc_count", "any", ACC_COUNT),
     .doc = "The running count of values that are not null, likewise.", .example = "acc_count(temp)",
     .result = "3", .is_whole = true},
    {ACCUMULATOR("acc_avg", "number|null", ACC_AVG), .doc = "The running mean, likewise.",
     .example = "acc_avg(temp)", .result = "21.0"},
    {ACCUMULATOR("acc_min", "number|null", ACC_MIN), .doc = "The least value so far, likewise.",
     .example = "acc_min(temp)", .result = "18.5"},
    {ACCUMULATOR("acc_max", "number|null", ACC_MAX), .doc = "The greatest value so far, likewise.",
     .example = "acc_max(temp)", .result = "23.0"},
    {"changed_cols", "string prefix, bool skip_null, any column, any more...", sql_changed_cols,
     "A field by itself: a column for each of these, or of `*`, that differs from the last result row's.",
     "changed_cols('new_', true, temp)", "{\"new_temp\":21.5}", .role = SPREADS_CHANGES},
    {0},
};

const struct function_group analytic_functions = {"Analytic functions", functions};
