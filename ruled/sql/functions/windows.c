/* What a row knows of its window and its rule, and the fields that become other columns or rows. */
#include "ruled/sql/functions/catalog.h"

static struct value from_frame(const struct call *call)
{
    const char *frame = (const char *)call->run->frame;
    return value_int(*(const int64_t *)(frame + call->function->variant));
}

static struct value sql_rule_id(const struct call *call)
{
    return value_string(call->run->rule_id);
}

static struct value itself(const struct call *call)
{
    return call->args[0];
}

#define FRAME(member, its_role) .variant = offsetof(struct frame, member), .role = (its_role)

static const struct function functions[] = {
    {"window_start", "", from_frame, "When the window began, in milliseconds since 1970.", "window_start()",
     "1772352900250", FRAME(window_start, OF_WINDOW)},
    {"window_end", "", from_frame, "When it ended.", "window_end()", "1772352902250",
     FRAME(window_end, OF_WINDOW)},
    {"window_trigger", "", from_frame, "The same as window_end.", "window_trigger()", "1772352902250",
     FRAME(window_end, OF_WINDOW)},
    {"event_time", "", from_frame, "The row's arrival or event time; for a group, the window's end.",
     "event_time()", "1772352902250", FRAME(time, OF_RECORD)},
    {"row_number", "", from_frame, "The row's place in its emission, from 1, before ORDER BY.",
     "row_number()", "3", FRAME(row_number, OF_WINDOW)},
    {"rule_id", "", sql_rule_id, "The rule's id.", "rule_id()", "\"r1\"", .varies = PER_MESSAGE},
    {"rule_start", "", from_frame, "When the rule's state began.", "rule_start()", "1772352900250",
     FRAME(history.started, OF_HISTORY)},
    {"last_hit_count", "", from_frame, "How many rows the rule has made before.", "last_hit_count()", "2",
     FRAME(history.rows, OF_HISTORY)},
    {"last_hit_time", "", from_frame, "The time of the last of those, or 0.", "last_hit_time()",
     "1772352902250", FRAME(history.row_time, OF_HISTORY)},
    {"last_agg_hit_count", "", from_frame, "How many emissions the rule has made before.",
     "last_agg_hit_count()", "0", FRAME(history.emissions, OF_HISTORY)},
    {"last_agg_hit_time", "", from_frame, "The time of the last of those, or 0.", "last_agg_hit_time()", "0",
     FRAME(history.emission_time, OF_HISTORY)},
    {"unnest", "array|null items", itself,
     "A field by itself: a row for each item. A map's members become columns, unless it has an alias in "
     "`payload`.",
     "unnest([5, 6]) AS n", "{\"n\":6}", .role = UNNESTS, STREAM_ROW},
    {"extract", "map|null columns", itself, "A field by itself: a column for each member.",
     "extract(json_decode('{\"a\": 1}'))", "{\"a\":1}", .role = SPREADS, STREAM_ROW},
    {0},
};

const struct function_group window_functions = {"Windows, rules and rows", functions};
