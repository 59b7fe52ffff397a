#include "common/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>

#include "common/clock.h"

enum { LONGEST_MESSAGE = 4608, LIMIT_LINES = 10, LIMIT_PERIOD_MS = 10000 };

const char *const log_level_names[] = {"trace", "debug", "info", "warn", "error", NULL};
static const int journal_priorities[] = {LOG_DEBUG, LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERR};

static const char *program_name = "weir";
static enum log_level least_level = LEVEL_INFO;
static bool to_journal;

void log_open(const char *program, enum log_level least)
{
    program_name = program;
    least_level = least;
    to_journal = getenv("JOURNAL_STREAM") != NULL;
}

bool log_wants(enum log_level level)
{
    return level >= least_level;
}

void log_write(enum log_level level, const char *format, ...)
{
    char message[LONGEST_MESSAGE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    for (char *c = message; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = ' ';

    if (to_journal)
        fprintf(stderr, "<%d>%s\n", journal_priorities[level], message);
    else
        fprintf(stderr, "%s %s %s: %s\n", clock_rfc3339(clock_wall()).text, log_level_names[level],
                program_name, message);
}

bool log_limit_allows(struct log_limit *limit)
{
    int64_t now = clock_steady();
    if (now - limit->since >= LIMIT_PERIOD_MS) {
        if (limit->lines > LIMIT_LINES)
            log_warn("%" PRIu64 " lines like the next were left out", limit->lines - LIMIT_LINES);
        *limit = (struct log_limit){.since = now};
    }
    return ++limit->lines <= LIMIT_LINES;
}
