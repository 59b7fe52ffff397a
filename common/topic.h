/* topic: MQTT topic names and filters. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

enum { TOPIC_MAX_LEN = 65535, TOPIC_MAX_LEVELS = 1024 };

/* Both want 1 to TOPIC_MAX_LEN bytes of UTF-8 without NUL. A name has no wildcards. */
MUST_USE bool topic_check_name(struct bytes name, struct error *err);
MUST_USE bool topic_check_filter(struct bytes filter, struct error *err);

/* "a/#" matches "a", and a leading wildcard skips names that start with "$".
 * Given a filter as the name, it says whether all that that one matches is matched. */
bool topic_matches(struct bytes filter, struct bytes name);

/* Appends the filter that matches what both of these match. False if nothing does. */
bool topic_intersect(struct bytes a, struct bytes b, struct buffer *out);

struct bytes topic_without_share(struct bytes filter); /* of "$share/group/a/#", "a/#" */

/* Under $events, $bridges or $SYS, where only Weir itself publishes. */
bool topic_is_reserved(struct bytes name);
