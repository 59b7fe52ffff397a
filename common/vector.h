/* vector: an array on the heap that grows at the end. {0} is empty; free(v.items) releases it. */
#pragma once

#include "common/base.h"

#define VECTOR(type)              \
    struct {                      \
        type *items;              \
        uint32_t count, capacity; \
    }

#define VECTOR_ADD(vector, ...)                                                               \
    do {                                                                                      \
        __auto_type into_ = (vector);                                                         \
        if (into_->count == into_->capacity) {                                                \
            into_->capacity = into_->capacity ? into_->capacity * 2 : 1;                      \
            into_->items = xrealloc(into_->items, into_->capacity * sizeof(into_->items[0])); \
        }                                                                                     \
        into_->items[into_->count++] = (__VA_ARGS__);                                         \
    } while (0)

/* `item` points at each element in turn. */
#define VECTOR_EACH(item, vector) \
    for (__auto_type item = (vector)->items; item && item < (vector)->items + (vector)->count; item++)
