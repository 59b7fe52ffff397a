/* base: what every part of the load generator needs. Any fault ends the run, so nothing is ever unwound. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NS_PER_SECOND 1000000000LL
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Says why on standard error and exits with status 1. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed memory. Never NULL. */
void *allocate(size_t count, size_t size);

/* The monotonic clock, and the CPU time of this process, in nanoseconds. */
int64_t now(void);
int64_t cpu_time(void);
