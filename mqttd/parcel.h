/* parcel: a message inside the broker.
 *
 * It starts on the stack, borrowing from the packet that it came in, and most never become more than that.
 * Whoever needs one for longer holds it, and all holders share one copy on the heap. */
#pragma once

#include "common/buffer.h"
#include "proto/message.h"

struct parcel {
    struct message message;
    int64_t expires;  /* by the steady clock; 0 for never */
    uint32_t holders; /* 0 while it is borrowed */
    uint32_t queues;  /* how many of those are queues */
    union {
        struct parcel *copy; /* of a borrowed one, once it has been held */
        struct slot *slot;   /* of one that is retained */
    };
};

struct parcel *parcel_hold(struct parcel *parcel); /* returns the copy */
void parcel_drop(struct parcel *parcel);           /* ends a hold, or a borrowed one's life; accepts NULL */

void parcel_start_expiry(struct parcel *parcel); /* from now, if its properties ask for one */
bool parcel_has_expired(const struct parcel *parcel);
size_t parcel_size(const struct parcel *parcel); /* in memory */

static inline uint8_t parcel_qos(const struct parcel *parcel)
{
    return parcel->message.flags & MESSAGE_QOS;
}

/* The stored form, which is valid until the next call; empty for NULL. */
struct bytes parcel_pack(const struct parcel *parcel);
struct parcel *parcel_unpack(struct bytes packed); /* held, or NULL */
