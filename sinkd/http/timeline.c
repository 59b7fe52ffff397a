#include "sinkd/http/timeline.h"

enum {
    SETS = 4096,
    WAYS = 8,
    FURTHEST_MOVE_MS = 10000,
    MOST_DISORDER_MS = 1000, /* a row that is older still is a replay, or the clock was set back */
};

struct series {
    uint64_t hash;
    int64_t newest, taken; /* the latest time asked for, and the latest given */
};

/* Not a connector's, which is opened anew whenever its settings change. */
static struct series sets[SETS][WAYS];

struct claim {
    struct series *series;
    struct series before;
    int64_t given;
};

/* Its own place, or else that of the series which has been silent for longest. */
static struct series *find_place(uint64_t hash)
{
    struct series *set = sets[hash % SETS], *oldest = set;
    for (struct series *series = set; series < set + WAYS; series++) {
        if (series->hash == hash)
            return series;
        oldest = series->taken < oldest->taken ? series : oldest;
    }
    return oldest;
}

bool claims_add(struct claims *claims, uint64_t series, int64_t *ms, struct error *err)
{
    series ^= claims->server;
    struct series *place = find_place(series), after = {series, *ms, *ms};
    if (place->hash == series && *ms >= place->newest - MOST_DISORDER_MS)
        after = (struct series){series, MAX(*ms, place->newest), MAX(*ms, place->taken + 1)};
    if (after.taken - *ms > FURTHEST_MOVE_MS)
        return error_set(err, ERR_INVALID,
                         "its series gets more than a row a millisecond, which is all that the database "
                         "keeps; tell the senders apart, or give rows a finer time of their own");
    VECTOR_ADD(&claims->made, (struct claim){place, *place, after.taken});
    *place = after;
    *ms = after.taken;
    return true;
}

void claims_withdraw(struct claims *claims, size_t kept)
{
    while (claims->made.count > kept) {
        const struct claim *claim = &claims->made.items[--claims->made.count];
        if (claim->series->taken == claim->given) /* or another action has claimed since */
            *claim->series = claim->before;
    }
}
