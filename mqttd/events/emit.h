/* emit: puts events into the feed. An event goes to the rules of its client's tenant, and never waits. */
#pragma once

#include "proto/event.h"
#include "proto/message.h"

extern unsigned events_wanted; /* a bit for each kind that a rule of any tenant reads */

static inline bool event_is_wanted(enum event_kind kind)
{
    return __builtin_expect(events_wanted >> kind & 1, 0);
}

void events_follow_rules(void); /* after they have changed */

enum event_need {
    EVENT_FLEETING,
    EVENT_STORED_SOON, /* with the next commit that anything asks for, or within about a second */
    EVENT_STORED,
};

/* Starts an event, with the columns of its client if `about` names one. Returns where to make its other
 * columns, or NULL if no rule of the tenant wants it. `about` must last until event_end(). */
struct arena *event_begin(enum event_kind kind, const struct origin *about);

/* Unlike OBJECT(), it keeps a column that is undefined. */
#define EVENT_ADD(...) event_add((const struct pair[]){__VA_ARGS__, {NULL, UNDEFINED}})
void event_add(const struct pair *columns);

void event_end(enum event_need need, uint64_t message_flags);

struct value event_text(struct bytes text); /* undefined if .data is NULL */
