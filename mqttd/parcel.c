#include "mqttd/parcel.h"

#include "common/clock.h"
#include "proto/mqtt/property.h"
#include "proto/mqtt/wire.h"
#include "proto/record.h"

size_t parcel_size(const struct parcel *parcel)
{
    const struct message *message = &parcel->message;
    const struct origin *origin = &message->origin;
    return sizeof(*parcel) + message->topic.len + message->payload.len + message->properties.len +
           origin->clientid.len + origin->tenant.len + origin->username.len + origin->peer.len;
}

static struct parcel *copy_of(const struct parcel *parcel)
{
    struct parcel *copy = xmalloc(parcel_size(parcel));
    *copy = (struct parcel){.message = parcel->message, .expires = parcel->expires, .holders = 1};
    struct message *message = &copy->message;
    struct bytes *parts[] = {&message->topic,           &message->payload,       &message->properties,
                             &message->origin.clientid, &message->origin.tenant, &message->origin.username,
                             &message->origin.peer};
    char *next = (char *)(copy + 1);
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        struct bytes borrowed = *parts[i];
        parts[i]->data = borrowed.data ? next : NULL;
        next = wire_put(next, borrowed);
    }
    return copy;
}

struct parcel *parcel_hold(struct parcel *parcel)
{
    if (!parcel->holders) {
        if (!parcel->copy)
            parcel->copy = copy_of(parcel);
        parcel = parcel->copy;
    }
    parcel->holders++;
    return parcel;
}

void parcel_drop(struct parcel *parcel)
{
    if (parcel && !parcel->holders)
        parcel = TAKE(parcel->copy);
    if (parcel && --parcel->holders == 0)
        free(parcel);
}

void parcel_start_expiry(struct parcel *parcel)
{
    struct property interval;
    if (parcel->message.properties.len &&
        property_find(parcel->message.properties, PROPERTY_MESSAGE_EXPIRY, &interval))
        parcel->expires = clock_steady() + interval.number * (int64_t)1000;
}

bool parcel_has_expired(const struct parcel *parcel)
{
    return parcel->expires && parcel->expires < clock_steady();
}

/* A row has a slot for all of it. */
struct bytes parcel_pack(const struct parcel *parcel)
{
    static struct buffer packed;
    buffer_clear(&packed);
    if (parcel)
        record_write(&packed, RECORD_ROW,
                     &(struct row){.message = parcel->message, .queued = parcel->expires});
    return buffer_bytes(&packed);
}

struct parcel *parcel_unpack(struct bytes packed)
{
    struct bytes rest = packed;
    struct record record;
    if (!record_read(&rest, &record) || record.type != RECORD_ROW)
        return NULL;
    return copy_of(&(struct parcel){.message = record.row.message, .expires = record.row.queued});
}
