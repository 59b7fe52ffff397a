#include "sinkd/mqtt/echoes.h"

#include "common/clock.h"

enum { GENERATION_MS = 60000 };

struct echo {
    struct bytes key;
    uint64_t hashes[2];
    size_t count;
};

static void forget(struct map *generation)
{
    MAP_EACH(echo, generation, echo, key)
        free(echo);
    map_release(generation);
    *generation = (struct map){0};
}

void echoes_release(struct echoes *echoes)
{
    forget(&echoes->recent);
    forget(&echoes->older);
}

static void age(struct echoes *echoes)
{
    int64_t now = clock_steady(), passed = now - echoes->turned_at;
    if (passed < GENERATION_MS)
        return;
    forget(&echoes->older);
    if (passed >= 2L * GENERATION_MS)
        forget(&echoes->recent);
    *echoes = (struct echoes){.older = echoes->recent, .turned_at = now};
}

static struct bytes key_of(const uint64_t hashes[2])
{
    return (struct bytes){(const char *)hashes, 2 * sizeof(hashes[0])};
}

void echoes_expect(struct echoes *echoes, struct bytes topic, struct bytes payload)
{
    age(echoes);
    uint64_t hashes[] = {bytes_hash(topic), bytes_hash(payload)};
    struct echo *echo = MAP_GET(&echoes->recent, key_of(hashes), echo, key);
    if (!echo) {
        echo = NEW(echo);
        *echo = (struct echo){key_of(echo->hashes), {hashes[0], hashes[1]}};
        map_add(&echoes->recent, &echo->key);
    }
    echo->count++;
}

static bool take_from(struct map *generation, struct bytes key)
{
    struct echo *echo = MAP_GET(generation, key, echo, key);
    if (!echo)
        return false;
    if (!--echo->count) {
        map_remove(generation, &echo->key);
        free(echo);
    }
    return true;
}

bool echoes_take(struct echoes *echoes, struct bytes topic, struct bytes payload)
{
    if (!echoes->recent.count && !echoes->older.count)
        return false;
    age(echoes);
    uint64_t hashes[] = {bytes_hash(topic), bytes_hash(payload)};
    return take_from(&echoes->older, key_of(hashes)) || take_from(&echoes->recent, key_of(hashes));
}
