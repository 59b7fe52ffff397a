/* echoes: messages that were published and will come back, where the broker cannot be told to leave them out.
 * Each is known by its topic and payload, for one to two minutes. {0} expects none. */
#pragma once

#include "common/map.h"

struct echoes {
    struct map recent, older;
    int64_t turned_at;
};

void echoes_release(struct echoes *echoes);
void echoes_expect(struct echoes *echoes, struct bytes topic, struct bytes payload);
bool echoes_take(struct echoes *echoes, struct bytes topic, struct bytes payload); /* true once for each */
