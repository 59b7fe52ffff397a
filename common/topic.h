/* topic: MQTT topic names and filters. */
#pragma once

#include "common/bytes.h"
#include "common/error.h"

enum { TOPIC_MAX_LEN = 65535, TOPIC_MAX_LEVELS = 1024 };

/* Both want 1 to TOPIC_MAX_LEN bytes of UTF-8 without NUL. A name has no wildcards. */
MUST_USE bool topic_check_name(struct bytes name, struct error *err);
MUST_USE bool topic_check_filter(struct bytes filter, struct error *err);

/* "a/#" matches "a", and a leading wildcard skips names that start with "$". */
bool topic_matches(struct bytes filter, struct bytes name);
