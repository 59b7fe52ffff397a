#include "common/bytes.h"

#include <ctype.h>
#include <strings.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/bridge/bridge.h"

static uint64_t hash_seed;

__attribute__((constructor)) static void seed_hash(void)
{
    hash_seed = random_u64();
}

uint64_t bytes_hash(struct bytes b)
{
    return XXH3_64bits_withSeed(b.data, b.len, hash_seed);
}

int bytes_compare(struct bytes a, struct bytes b)
{
    size_t shared = MIN(a.len, b.len);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

bool bytes_is_nocase(struct bytes b, const char *text)
{
    return b.len == strlen(text) && (b.len == 0 || strncasecmp(b.data, text, b.len) == 0);
}

bool bytes_contain(struct bytes b, struct bytes part)
{
    return part.len == 0 || (b.len && memmem(b.data, b.len, part.data, part.len));
}

struct bytes bytes_trim(struct bytes b)
{
    while (b.len && isspace((unsigned char)b.data[0]))
        b = bytes_skip(b, 1);
    while (b.len && isspace((unsigned char)b.data[b.len - 1]))
        b.len--;
    return b;
}

/* Names and topics are mostly so, and the validator takes longer to start than this takes in all. */
static bool is_short_ascii(struct bytes b)
{
    if (b.len > 64)
        return false;
    uint64_t seen = 0, word;
    size_t at = 0;
    for (; at + sizeof(word) <= b.len; at += sizeof(word)) {
        memcpy(&word, b.data + at, sizeof(word));
        seen |= word;
    }
    for (; at < b.len; at++)
        seen |= (uint8_t)b.data[at];
    return !(seen & 0x8080808080808080);
}

bool bytes_are_utf8(struct bytes b)
{
    return is_short_ascii(b) || bridge_is_utf8(b.data, b.len);
}

struct bytes bytes_head_of_text(struct bytes b, size_t len)
{
    for (int steps = 0; steps < 3 && len && len < b.len && (b.data[len] & 0xc0) == 0x80; steps++)
        len--;
    return bytes_head(b, len);
}

struct bytes bytes_copy(struct bytes b)
{
    char *copy = xmalloc(b.len + 1);
    if (b.len)
        memcpy(copy, b.data, b.len);
    copy[b.len] = '\0';
    return (struct bytes){copy, b.len};
}

void bytes_free(struct bytes b)
{
    free((void *)b.data);
}
