/* log: one line on standard error per event, whatever bytes the arguments hold. Any thread may log. */
#pragma once

#include "common/base.h"

enum log_level { LEVEL_TRACE, LEVEL_DEBUG, LEVEL_INFO, LEVEL_WARN, LEVEL_ERROR };
extern const char *const log_level_names[];

void log_open(const char *program, enum log_level least);
bool log_wants(enum log_level level);
void log_write(enum log_level level, const char *format, ...) PRINTF(2);

#define log_at(level, ...) (log_wants(level) ? log_write(level, __VA_ARGS__) : (void)0)
#define log_debug(...) log_at(LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_at(LEVEL_INFO, __VA_ARGS__)
#define log_warn(...) log_at(LEVEL_WARN, __VA_ARGS__)
#define log_error(...) log_at(LEVEL_ERROR, __VA_ARGS__)
#define log_fatal(...) (log_write(LEVEL_ERROR, __VA_ARGS__), _Exit(EXIT_FAILURE))

/* For what clients or targets can provoke at will: each call site writes at most 10 lines in 10 s. */
#define log_limited(level, ...)                            \
    do {                                                   \
        static struct log_limit limit_;                    \
        if (log_wants(level) && log_limit_allows(&limit_)) \
            log_write(level, __VA_ARGS__);                 \
    } while (0)

struct log_limit {
    int64_t since;
    uint64_t lines;
};

bool log_limit_allows(struct log_limit *limit);
