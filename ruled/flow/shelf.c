#include "ruled/flow/shelf.h"

#include "common/loop.h"
#include "common/packed.h"
#include "ruled/checkpoint.h"
#include "ruled/flow/clock.h"
#include "ruled/ticker.h"

enum {
    ASK_AGAIN_MS = 500, /* a tick may be lost with the link */
    LOOK_MS = 10000,    /* to notice a step of the wall clock */
};

enum column { NUMBER, SHELF, KEY, DUE, DATA };

static struct map shelves;
static struct list unsaved;
static struct deadlines deadlines;
static int64_t last_number;
static bool awaits_tick;

static void on_timer(struct timer *timer)
{
    awaits_tick = false;
    if (!deadlines.count)
        return;
    int64_t left = deadlines_next(&deadlines) - flow_clock();
    awaits_tick = left <= 0;
    if (awaits_tick)
        ticker_ask();
    timer_start(timer, awaits_tick ? ASK_AGAIN_MS : MIN(left, LOOK_MS));
}

static void aim(struct task *task)
{
    (void)task;
    static struct timer timer = {.run = on_timer};
    on_timer(&timer);
}

static struct task aiming = {.run = aim};

static void set_deadline(struct slot *slot)
{
    if (slot->due == FOREVER || !slot->shelf->expire) {
        deadlines_cancel(&deadlines, &slot->deadline);
        return;
    }
    deadlines_set(&deadlines, &slot->deadline, slot->due);
    if (slot->deadline.place == 1 && !awaits_tick)
        loop_defer(&aiming);
}

void shelves_advance(int64_t feed_time)
{
    if (!deadlines.count && !awaits_tick)
        return;
    int64_t now = flow_clock_at(feed_time);
    /* What is set meanwhile waits for the next tick, so a loop of timers that have no length ends its turn.
     */
    uint64_t turns = deadlines.turns;
    while (deadlines_next(&deadlines) <= now && deadlines.items[0].turn < turns) {
        struct slot *slot = CONTAINER_OF(deadlines_take(&deadlines, now), slot, deadline);
        slot_expire(slot, slot->shelf->expire, slot->shelf->owner);
    }
    /* Behind a backlog one tick is enough. */
    if (awaits_tick && flow_clock() - now < ASK_AGAIN_MS) {
        awaits_tick = false;
        loop_defer(&aiming);
    }
}

struct shelf *shelf_named(struct bytes name)
{
    struct shelf *shelf = MAP_GET(&shelves, name, shelf, name);
    if (shelf)
        return shelf;
    shelf = NEW(shelf);
    shelf->name = bytes_copy(name);
    map_add(&shelves, &shelf->name);
    return shelf;
}

void shelf_free(struct shelf *shelf)
{
    if (!shelf)
        return;
    LIST_EACH(slot, &shelf->by_age, slot, node)
        shelf_remove(slot);
    if (shelf->name.len)
        map_remove(&shelves, &shelf->name);
    map_release(&shelf->slots);
    bytes_free(shelf->name);
    free(shelf);
}

void shelf_watch(struct shelf *shelf, expire_fn *expire, void *owner)
{
    bool changes = !shelf->expire != !expire;
    shelf->expire = expire;
    shelf->owner = owner;
    if (changes)
        LIST_EACH(slot, &shelf->by_age, slot, node)
            set_deadline(slot);
}

static struct slot *add_slot(struct shelf *shelf, struct bytes key, int64_t number)
{
    struct slot *slot = xmalloc(sizeof(*slot) + key.len);
    *slot = (struct slot){.key = {slot->key_text, key.len}, .shelf = shelf, .number = number};
    if (key.len)
        memcpy(slot->key_text, key.data, key.len);
    map_add(&shelf->slots, &slot->key);
    list_append(&shelf->by_age, &slot->node);
    shelf->bytes += key.len;
    return slot;
}

static void fill(struct slot *slot, struct bytes data, int64_t due)
{
    struct bytes old = slot->data;
    slot->data = bytes_copy(data);
    slot->shelf->bytes = slot->shelf->bytes - old.len + data.len;
    bytes_free(old);
    slot->due = due;
    set_deadline(slot);
}

void shelf_put(struct shelf *shelf, struct bytes key, struct bytes data, int64_t due)
{
    struct slot *slot = shelf_find(shelf, key) ?: add_slot(shelf, key, ++last_number);
    fill(slot, data, due);
    if (shelf->name.len && !list_holds(&unsaved, &slot->unsaved)) {
        list_append(&unsaved, &slot->unsaved);
        checkpoint_soon();
    }
}

void shelf_put_value(struct shelf *shelf, struct bytes key, struct value value, int64_t due)
{
    static struct buffer packed;
    value_pack(&packed, value);
    shelf_put(shelf, key, buffer_bytes(&packed), due);
    buffer_clear(&packed);
}

void slot_expire(struct slot *slot, expire_fn *expire, void *owner)
{
    struct shelf *shelf = slot->shelf;
    map_remove(&shelf->slots, &slot->key);
    list_remove(&shelf->by_age, &slot->node);
    shelf->bytes -= slot->key.len + slot->data.len;
    deadlines_cancel(&deadlines, &slot->deadline);
    if (list_holds(&unsaved, &slot->unsaved))
        list_remove(&unsaved, &slot->unsaved);
    if (slot->is_saved) {
        store_write(checkpoint_store(), "DELETE FROM flow_slots WHERE number = ?", SQL_INT(slot->number));
        checkpoint_soon();
    }
    if (expire)
        expire(owner, slot);
    bytes_free(slot->data);
    free(slot);
}

void shelf_remove(struct slot *slot)
{
    if (slot)
        slot_expire(slot, NULL, NULL);
}

struct value slot_value(const struct slot *slot, struct arena *arena)
{
    struct value value;
    return slot && value_unpack(arena, arena_copy(arena, slot->data), &value) ? value : UNDEFINED;
}

static void save(bool is_last)
{
    (void)is_last;
    if (unsaved.first)
        flow_clock_save();
    LIST_EACH(slot, &unsaved, slot, unsaved) {
        list_remove(&unsaved, &slot->unsaved);
        slot->is_saved = true;
        store_write(checkpoint_store(), "REPLACE INTO flow_slots VALUES (?, ?, ?, ?, ?)",
                    SQL_INT(slot->number), SQL_TEXT(slot->shelf->name), SQL_BLOB(slot->key),
                    SQL_INT(slot->due), SQL_BLOB(slot->data));
    }
}

static void load_slot(void *context, const struct value *columns)
{
    (void)context;
    struct shelf *shelf = shelf_named(value_bytes(columns[SHELF]));
    last_number = columns[NUMBER].integer;
    shelf_remove(shelf_find(shelf, value_bytes(columns[KEY]))); /* a salvaged store may have a key twice */
    struct slot *slot = add_slot(shelf, value_bytes(columns[KEY]), last_number);
    slot->is_saved = true;
    fill(slot, value_bytes(columns[DATA]), columns[DUE].integer);
}

bool shelves_open(struct error *err)
{
    checkpoint_add_saver(save);
    return flow_clock_open(err) &&
           store_scan(checkpoint_store(), "SELECT * FROM flow_slots ORDER BY number", load_slot, NULL, err);
}
