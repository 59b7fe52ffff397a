#include "ruled/sql/compiler.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

enum { LONGEST_NAME = 40 };

void program_release(struct program *program)
{
    for (struct prepared *each = TAKE(program->prepared); each; each = each->next)
        each->release(each->state);
    arena_release(&program->arena);
}

void refuse(struct compiler *compiler, struct place place, const char *format, ...)
{
    if (compiler->failed)
        return;
    compiler->failed = true;
    char reason[sizeof(compiler->err->message)];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof(reason), format, args);
    va_end(args);
    error_set(compiler->err, ERR_INVALID, PLACE_FORMAT "%s", place.line, place.column, reason);
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped with their neighbour. */
static size_t edit_distance(struct bytes a, struct bytes b)
{
    size_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (size_t i = 0; i <= a.len; i++) {
        for (size_t j = 0; j <= b.len; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t changed = cost[i - 1][j - 1] + !same_letter(a.data[i - 1], b.data[j - 1]);
            cost[i][j] = MIN(changed, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a.data[i - 1], b.data[j - 2]) &&
                same_letter(a.data[i - 2], b.data[j - 1]))
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a.len][b.len];
}

void nearest_offer(struct nearest *nearest, const char *name)
{
    struct bytes wanted = bytes_head(nearest->wanted, LONGEST_NAME);
    size_t distance = edit_distance(wanted, bytes_head(bytes_of(name), LONGEST_NAME));
    if (distance <= wanted.len / 3 && (!nearest->name || distance < nearest->distance)) {
        nearest->name = name;
        nearest->distance = distance;
    }
}

struct hint nearest_hint(const struct nearest *nearest)
{
    struct hint hint = {""};
    if (nearest->name)
        snprintf(hint.text, sizeof(hint.text), "; did you mean %s?", nearest->name);
    return hint;
}
