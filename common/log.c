#include "common/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/clock.h"

enum { LONGEST_MESSAGE = 4608, LIMIT_LINES = 10, LIMIT_PERIOD_MS = 10000 };

const char *const log_level_names[] = {"trace", "debug", "info", "warn", "error", NULL};
static const int journal_priorities[] = {LOG_DEBUG, LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERR};

static const char *program_name = "weir";
static enum log_level least_level = LEVEL_INFO;
static bool to_journal;

/* The variable alone says too little: a terminal inherits it from the service that started it. */
static bool stderr_is_the_journal(void)
{
    struct stat file;
    char identity[48];
    return fstat(STDERR_FILENO, &file) == 0 &&
           snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino) >
               0 &&
           bytes_is(bytes_of(getenv("JOURNAL_STREAM")), identity);
}

void log_open(const char *program, enum log_level least)
{
    program_name = program;
    least_level = least;
    to_journal = stderr_is_the_journal();
}

bool log_wants(enum log_level level)
{
    return level >= least_level;
}

/* Control characters, and the two separators at which some readers also end a line. */
static bool is_control(struct bytes character)
{
    const unsigned char *c = (const unsigned char *)character.data;
    return c[0] < ' ' || c[0] == 0x7f || (c[0] == 0xc2 && c[1] < 0xa0) || bytes_is(character, "\u2028") ||
           bytes_is(character, "\u2029");
}

/* journalctl hides a whole line for one byte that is not UTF-8. */
static void make_plain(char *text)
{
    for (struct bytes character; *text; text += character.len) {
        unsigned char lead = (unsigned char)*text;
        character = (struct bytes){text, strnlen(text, 1 + (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0))};
        if (lead >= 0x80 && !bytes_are_utf8(character))
            memset(text, '?', character.len = 1);
        else if (is_control(character))
            memset(text, ' ', character.len);
    }
}

void log_write(enum log_level level, const char *format, ...)
{
    char message[LONGEST_MESSAGE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    make_plain(message);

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
