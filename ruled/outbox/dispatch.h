/* dispatch: decides which of an outbox's rows leave now, in which calls. For outbox.c only. */
#pragma once

#include "ruled/outbox/outbox.h"

/* Lends out all that may go. Returns when to look again if nothing else happens, or FOREVER. */
int64_t dispatch_rows(struct outbox *outbox, int64_t now);
