#include "mqttd/session/delivery.h"

enum { SMALLEST = 2, LARGEST_KEPT = 32 };

struct delivery *ring_push(struct ring *ring)
{
    if (ring->count == ring->capacity) {
        ring->capacity = MAX(ring->capacity * 2, SMALLEST);
        ring->items = xrealloc(ring->items, ring->capacity * sizeof(*ring->items));
        /* What had wrapped round now follows the rest. */
        memcpy(ring->items + ring->count, ring->items, ring->front * sizeof(*ring->items));
    }
    return ring_at(ring, ring->count++);
}

void ring_pop(struct ring *ring)
{
    ring->front = (ring->front + 1) & (ring->capacity - 1);
    if (--ring->count == 0 && ring->capacity > LARGEST_KEPT) {
        free(ring->items);
        *ring = (struct ring){0};
    }
}

struct delivery *ring_find(const struct ring *ring, uint32_t count, uint16_t id)
{
    if (count == 0)
        return NULL;
    struct delivery *front = ring_at(ring, 0);
    uint32_t distance = (uint32_t)(id + PACKET_IDS - delivery_id(front)) % PACKET_IDS;
    uint64_t wanted = front->sequence + distance;
    /* Without gaps it is at `distance`, which is tried first. */
    for (uint32_t low = 0, high = MIN(count, distance + 1), next = high - 1; low < high;
         next = (low + high) / 2) {
        struct delivery *delivery = ring_at(ring, next);
        if (delivery->sequence == wanted)
            return delivery;
        if (delivery->sequence < wanted)
            low = next + 1;
        else
            high = next;
    }
    return NULL;
}
