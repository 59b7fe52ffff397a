/* status: a stream rule as the stream API shows it: its nodes, whether it runs, and what they have counted.
 */
#pragma once

#include "ruled/stream/stream_rule.h"

/* {sources, stages, sinks}: arrays of {name, detail}. They borrow from the rule. */
struct value status_nodes(const struct rule *rule, struct arena *arena);

/* For an installed rule: `status`, `message` and `nextStartTimestamp` if its schedule or a file decides them,
 * and perhaps its nodes' metrics. */
struct value status_of(const struct rule *rule, bool with_metrics, struct arena *arena);
