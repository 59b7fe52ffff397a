/* sources: takes what ruled has read from a source into the feed. */
#pragma once

#include "proto/link.h"

/* Answers with how many it took, once they are committed. Without room that is fewer, after a wait. */
void sources_feed(void *context, struct call *call, struct value arguments);
