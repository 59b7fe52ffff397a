#include "ledger.h"

#include "base.h"
#include "reading.h"

#define EVEN_BITS 0x5555555555555555ULL

struct burst {
    int64_t sent_at;
    uint32_t owed;
    uint64_t unacknowledged; /* a bit for each reading */
    uint64_t *undelivered;   /* the same, for each copy */
};

struct ledger {
    const struct plan *plan;
    struct tally *tally;
    uint32_t copies;
    uint32_t sent, pubacks_owed;
    uint32_t *latest; /* the highest number that each copy has had */
    struct burst *bursts;
};

struct ledger *ledger_new(const struct plan *plan, uint32_t copies, struct tally *tally)
{
    uint32_t places = plan->window / plan->burst;
    struct ledger *ledger = allocate(1, sizeof *ledger);
    *ledger = (struct ledger){.plan = plan, .tally = tally, .copies = copies};
    ledger->latest = allocate(copies, sizeof *ledger->latest);
    ledger->bursts = allocate(places, sizeof *ledger->bursts);
    for (uint32_t i = 0; i < places; i++)
        ledger->bursts[i].undelivered = allocate(copies, sizeof(uint64_t));
    return ledger;
}

static struct burst *burst_of(const struct ledger *ledger, uint32_t number)
{
    return &ledger->bursts[number % ledger->plan->window / ledger->plan->burst];
}

bool ledger_has_room(const struct ledger *ledger)
{
    return burst_of(ledger, ledger->sent)->owed == 0;
}

bool ledger_awaits_pubacks(const struct ledger *ledger)
{
    return ledger->pubacks_owed > 0;
}

uint32_t ledger_send(struct ledger *ledger, int64_t time)
{
    const struct plan *plan = ledger->plan;
    uint32_t first = ledger->sent;
    uint64_t all = UINT64_MAX >> (LEDGER_MAX_BURST - plan->burst);
    uint64_t hot = reading_is_hot(first) ? EVEN_BITS : ~EVEN_BITS;
    uint64_t passing = plan->filtered ? all & hot : all;

    struct burst *burst = burst_of(ledger, first);
    uint32_t pubacks = plan->qos ? plan->burst : 0;
    burst->sent_at = time;
    burst->owed = (uint32_t)__builtin_popcountll(passing) * ledger->copies + pubacks;
    burst->unacknowledged = plan->qos ? all : 0;
    for (uint32_t copy = 0; copy < ledger->copies; copy++)
        burst->undelivered[copy] = passing;

    ledger->sent += plan->burst;
    ledger->pubacks_owed += pubacks;
    ledger->tally->sent += plan->burst;
    ledger->tally->owed += burst->owed;
    return first;
}

/* Strikes the reading off one of its burst's sets of bits. False if it was not there. */
static bool settle(struct ledger *ledger, struct burst *burst, uint64_t *bits, uint32_t number)
{
    uint64_t bit = 1ULL << (number % ledger->plan->burst);
    if (!(*bits & bit))
        return false;
    *bits &= ~bit;
    burst->owed--;
    ledger->tally->owed--;
    return true;
}

void ledger_arrive(struct ledger *ledger, uint32_t number, uint32_t copy, int64_t time)
{
    if (number >= ledger->sent)
        fail("reading %u arrived but was never sent", number);
    struct burst *burst = burst_of(ledger, number);
    bool recent = ledger->sent - number <= ledger->plan->window;
    if (!recent || !settle(ledger, burst, &burst->undelivered[copy], number))
        fail("reading %u arrived twice, or should have been filtered out", number);

    if (number < ledger->latest[copy])
        ledger->tally->reordered++;
    else
        ledger->latest[copy] = number;
    ledger->tally->arrived++;
    histogram_add(&ledger->tally->latency, time > burst->sent_at ? (uint64_t)(time - burst->sent_at) : 0);
}

void ledger_puback(struct ledger *ledger, uint16_t packet_id)
{
    uint32_t place = packet_id - 1U;
    struct burst *burst = burst_of(ledger, place);
    if (place >= ledger->plan->window || !settle(ledger, burst, &burst->unacknowledged, place))
        fail("a PUBACK came for packet %u, which awaited none", packet_id);
    ledger->pubacks_owed--;
}
