#include "common/arena.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

enum { FIRST_BLOCK = 256, LARGEST_STEP = 1 * MIB, LARGEST_KEPT = 4 * MIB };

struct arena_block {
    struct arena_block *older;
    size_t size;
    char memory[];
};

static void free_blocks(struct arena_block *block)
{
    while (block) {
        struct arena_block *older = block->older;
        free(block);
        block = older;
    }
}

void arena_release(struct arena *arena)
{
    free_blocks(arena->blocks);
    *arena = (struct arena){0};
}

void arena_reset(struct arena *arena)
{
    struct arena_block *newest = arena->blocks;
    if (!newest || newest->size > LARGEST_KEPT) {
        arena_release(arena);
        return;
    }
    free_blocks(TAKE(newest->older));
    *arena = (struct arena){newest->memory, newest->size, newest->size, newest};
}

void arena_grow(struct arena *arena, size_t size)
{
    size += MAX(FIRST_BLOCK, MIN(arena->size, LARGEST_STEP));
    struct arena_block *block = xmalloc(sizeof(*block) + size);
    block->older = arena->blocks;
    block->size = size;
    *arena = (struct arena){block->memory, size, arena->size + size, block};
}

const char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    char *text = arena_alloc(arena, size);
    vsnprintf(text, size, format, again);
    va_end(again);
    va_end(args);
    return text;
}

struct bytes arena_lower(struct arena *arena, struct bytes b)
{
    char *copy = (char *)arena_copy(arena, b).data;
    for (size_t i = 0; i < b.len; i++)
        copy[i] = (char)tolower((unsigned char)copy[i]);
    return (struct bytes){copy, b.len};
}
