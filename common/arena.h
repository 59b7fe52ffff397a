/* arena: memory that is given out piece by piece and taken back all at once. {0} is an empty arena. */
#pragma once

#include "common/bytes.h"

struct arena {
    char *next;
    size_t left;
    size_t size; /* of all its blocks, for callers that bound their work */
    struct arena_block *blocks;
};

void arena_release(struct arena *arena); /* leaves it empty and usable */
void arena_reset(struct arena *arena);   /* the same, but keeps a modest block for reuse */
void arena_grow(struct arena *arena, size_t size);

/* Uninitialised, aligned to 8 bytes, and never NULL. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (arena->left <= size)
        arena_grow(arena, size);
    char *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

static inline void *arena_zalloc(struct arena *arena, size_t size)
{
    return memset(arena_alloc(arena, size), 0, size);
}

#define ARENA_NEW(arena, tag) ((struct tag *)arena_zalloc(arena, sizeof(struct tag)))

/* The copy is followed by a NUL, so its .data is also a C string. */
static inline struct bytes arena_copy(struct arena *arena, struct bytes b)
{
    char *copy = (char *)arena_alloc(arena, b.len + 1);
    if (b.len)
        memcpy(copy, b.data, b.len);
    copy[b.len] = '\0';
    return (struct bytes){copy, b.len};
}

struct bytes arena_lower(struct arena *arena, struct bytes b); /* the same, with ASCII in lower case */
const char *arena_printf(struct arena *arena, const char *format, ...) PRINTF(2);
