/* base: the few macros and allocators that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN and MAX */

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, tag, member) ((struct tag *)((char *)(pointer)-offsetof(struct tag, member)))

#define KIB ((int64_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* `AUTO(thing) t = thing_new();` calls thing_free(t) when t leaves scope, unless TAKE(t) moved it out. */
#define AUTO(tag) __attribute__((cleanup(tag##_cleanup))) struct tag *
#define DEFINE_CLEANUP(tag)                                \
    static inline void tag##_cleanup(struct tag **pointer) \
    {                                                      \
        tag##_free(*pointer);                              \
    }                                                      \
    struct tag
#define TAKE(pointer)                   \
    ({                                  \
        __auto_type taken_ = (pointer); \
        (pointer) = NULL;               \
        taken_;                         \
    })

/* `SCOPED(buffer) b = {0};` is a struct on the stack; buffer_release(&b) runs when it leaves scope. */
#define SCOPED(tag) __attribute__((cleanup(tag##_release))) struct tag

/* Allocation cannot fail: these end the process, which recovers as from any crash. */
void *xmalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *xzalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((malloc, returns_nonnull));
#define NEW(tag) ((struct tag *)xzalloc(sizeof(struct tag)))

/* From the kernel; fit for secrets. */
void random_fill(void *out, size_t size);
uint64_t random_u64(void);
