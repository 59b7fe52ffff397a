#include "common/deadlines.h"

#include "common/vector.h"

/* Places count from 1, so the children of n are 2n and 2n + 1. */
static struct appointment *at_place(struct deadlines *heap, uint32_t place)
{
    return &heap->items[place - 1];
}

static bool precedes(const struct appointment *a, const struct appointment *b)
{
    return a->at != b->at ? a->at < b->at : a->turn < b->turn;
}

static void put(struct deadlines *heap, uint32_t place, struct appointment appointment)
{
    *at_place(heap, place) = appointment;
    appointment.deadline->place = place;
}

static void settle(struct deadlines *heap, uint32_t place, struct appointment appointment)
{
    for (; place > 1 && precedes(&appointment, at_place(heap, place / 2)); place /= 2)
        put(heap, place, *at_place(heap, place / 2));
    for (uint32_t child; (child = place * 2) <= heap->count; place = child) {
        child += child < heap->count && precedes(at_place(heap, child + 1), at_place(heap, child));
        if (!precedes(at_place(heap, child), &appointment))
            break;
        put(heap, place, *at_place(heap, child));
    }
    put(heap, place, appointment);
}

void deadlines_set(struct deadlines *heap, struct deadline *deadline, int64_t at)
{
    struct appointment appointment = {at, heap->turns++, deadline};
    if (!deadline->place)
        VECTOR_ADD(heap, appointment);
    settle(heap, deadline->place ? deadline->place : heap->count, appointment);
}

void deadlines_cancel(struct deadlines *heap, struct deadline *deadline)
{
    uint32_t place = deadline->place;
    if (!place)
        return;
    deadline->place = 0;
    struct appointment last = heap->items[--heap->count];
    if (last.deadline != deadline)
        settle(heap, place, last);
}

struct deadline *deadlines_take(struct deadlines *heap, int64_t now)
{
    if (!heap->count || deadlines_next(heap) > now)
        return NULL;
    struct deadline *first = heap->items[0].deadline;
    deadlines_cancel(heap, first);
    return first;
}
