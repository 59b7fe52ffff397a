#include "common/base.h"

#include <string.h>
#include <sys/random.h>

#include "common/log.h"

void *xmalloc(size_t size)
{
    return xrealloc(NULL, size);
}

void *xzalloc(size_t size)
{
    return memset(xmalloc(size), 0, size);
}

void *xrealloc(void *memory, size_t size)
{
    void *moved = realloc(memory, MAX(size, 1));
    if (!moved)
        log_fatal("out of memory, asking for %zu bytes", size);
    return moved;
}

char *xstrdup(const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(xmalloc(size), text, size);
}

void random_fill(void *out, size_t size)
{
    if (getrandom(out, size, 0) != (ssize_t)size)
        log_fatal("the kernel gave no random bytes");
}

uint64_t random_u64(void)
{
    uint64_t number;
    random_fill(&number, sizeof(number));
    return number;
}
