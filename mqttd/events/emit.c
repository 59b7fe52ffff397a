#include "mqttd/events/emit.h"

#include "common/clock.h"
#include "common/packed.h"
#include "mqttd/config.h"
#include "mqttd/feed/feed.h"
#include "mqttd/journal.h"
#include "mqttd/routing/interest.h"

unsigned events_wanted;

static struct {
    enum event_kind kind;
    const struct origin *about;
    struct builder columns;
    struct arena arena;
    struct buffer packed;
} event;

static void note_watch(void *found, void *first)
{
    for (struct interest *each = first; each; each = LIST_ITEM(each->node.next, interest, node))
        *(bool *)found |= each->kind == INTEREST_WATCH;
}

static bool is_watched(const struct tenant *tenant, enum event_kind kind)
{
    bool found = false;
    trie_match_name(&tenant->filters, bytes_of(event_types[kind].topic), note_watch, &found);
    if (!found && event_types[kind].alias)
        trie_match_name(&tenant->filters, bytes_of(event_types[kind].alias), note_watch, &found);
    return found;
}

void events_follow_rules(void)
{
    events_wanted = 0;
    MAP_EACH(tenant, tenant_all(), tenant, name)
        for (enum event_kind kind = 0; tenant->watches.count && kind < EVENT_KINDS; kind++)
            events_wanted |= (unsigned)is_watched(tenant, kind) << kind;
}

struct value event_text(struct bytes text)
{
    return text.data ? value_string(text) : UNDEFINED;
}

struct arena *event_begin(enum event_kind kind, const struct origin *about)
{
    const struct tenant *tenant =
        event_is_wanted(kind) ? MAP_GET(tenant_all(), about->tenant, tenant, name) : NULL;
    if (!tenant || !is_watched(tenant, kind))
        return NULL;
    event.kind = kind;
    event.about = about;
    event.columns = builder_object(&event.arena);
    EVENT_ADD({"event", value_text(event_types[kind].name)});
    if (about->clientid.data)
        EVENT_ADD({"clientid", value_string(about->clientid)}, {"username", event_text(about->username)},
                  {"peername", about->peer.len ? value_string(about->peer) : UNDEFINED});
    return &event.arena;
}

void event_add(const struct pair *columns)
{
    for (; columns->key; columns++)
        builder_append(&event.columns, bytes_of(columns->key), columns->value);
}

/* Where a publisher would be paused an event goes in all the same, if that cannot go on without bound. */
static bool has_room(bool durable)
{
    enum feed_room room = feed_room(durable);
    if (journal_is_swamped())
        return false;
    if (room != FEED_BUSY)
        return room == FEED_OPEN;
    return config->rules_engine.backpressure_policy == SPILL_TO_DISK && (durable || !journal_is_behind());
}

static void feed_event(enum event_need need, uint64_t message_flags)
{
    value_pack(&event.packed, event.columns.value);
    feed_add(&(struct message){.time = clock_wall(),
                               .flags = MESSAGE_EVENT | message_flags | (need != EVENT_FLEETING),
                               .topic = bytes_of(event_types[event.kind].topic),
                               .payload = buffer_bytes(&event.packed),
                               .origin = *event.about});
    buffer_clear(&event.packed);
    if (need == EVENT_STORED)
        journal_ask();
    else if (need == EVENT_STORED_SOON)
        journal_ask_soon();
}

void event_end(enum event_need need, uint64_t message_flags)
{
    if (journal_is_full())
        need = EVENT_FLEETING;
    if (has_room(need != EVENT_FLEETING))
        feed_event(need, message_flags);
    else
        feed_count_dropped(1);
    arena_reset(&event.arena);
}
