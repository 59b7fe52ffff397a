/* The blocks that take a message apart and put messages together: split and join. */
#include "ruled/flow/run.h"
#include "ruled/flow/types.h"

enum { MOST_SLOTS = 300000, PORT_TIMEOUT = PORT_OWN };

struct split {
    struct value given;
    const char *separator;
    const struct operand *value;
};

static const struct field split_fields[] = {
    FIELD_AS(split, given, "value", .preset = "{\"path\": \"msg.payload\"}",
             .doc = "A value: an array, an object or a text."),
    FIELD(split, separator, .preset = "\n", .min = 1, .max = 16, .doc = "What a text is split at."),
    {0},
};

static bool prepare_split(struct setup *setup, void *config)
{
    struct split *own = config;
    return setup_operand(setup, "value", own->given, &own->value);
}

/* Lines may end in CRLF, and the last may have its end. */
static struct value pieces_of(struct arena *arena, struct bytes text, struct bytes separator)
{
    struct builder pieces = builder_array(arena);
    while (text.len && pieces.value.len <= MOST_STEPS) {
        const char *end = memmem(text.data, text.len, separator.data, separator.len);
        struct bytes piece = end ? bytes_head(text, (size_t)(end - text.data)) : text;
        text = bytes_skip(text, piece.len + separator.len);
        piece.len -= piece.len && bytes_is(separator, "\n") && piece.data[piece.len - 1] == '\r';
        builder_add(&pieces, value_string(piece));
    }
    return pieces.value;
}

static void pass_parts(struct visit *visit, struct value whole, struct value separator)
{
    struct arena *arena = visit->arena;
    struct value id = value_copy(arena, value_text(id_text(visit->trail.key).text));
    uint32_t steps = visit->run->steps;
    for (uint32_t i = 0; i < whole.len && (!visit->run->has_ended || visit->run->end_reason); i++) {
        visit->run->steps = steps;
        bool is_member = whole.type == VALUE_OBJECT;
        struct value parts =
            OBJECT(arena, {"id", id}, {"index", value_int(i)}, {"count", value_int(whole.len)},
                   {"key", is_member ? value_string(whole.members[i].key) : UNDEFINED},
                   {"separator", separator}, {"outer", value_get(visit->msg, "parts")});
        struct value msg =
            value_with(arena, visit->msg, "payload", is_member ? whole.members[i].value : whole.items[i]);
        block_pass(visit, PORT_OUT, value_with(arena, msg, "parts", parts));
    }
}

static void run_split(struct visit *visit)
{
    const struct split *own = visit->block->config;
    struct value whole;
    if (!block_evaluate(visit, own->value, &whole))
        return;
    bool is_text = whole.type == VALUE_STRING;
    if (is_text)
        whole = pieces_of(visit->arena, value_bytes(whole), bytes_of(own->separator));
    if (whole.type < VALUE_ARRAY)
        block_fail(visit, "invalid_value", "expected an array, an object or a text, not %s",
                   value_type_name(whole));
    else if (whole.len > MOST_STEPS)
        block_fail(visit, "limit", "a message may have 10,000 parts");
    else
        pass_parts(visit, whole, is_text ? value_text(own->separator) : UNDEFINED);
}

const struct block_type split_block = {
    .name = "split",
    .doc = "Passes on a message for each item, member or line, with msg.parts.",
    .category = LOGIC,
    .carries_data = true,
    .fields = split_fields,
    .config_size = sizeof(struct split),
    .prepare = prepare_split,
    .run = run_split,
};

struct join {
    int64_t count, timeout_ms;
    struct value given_key, given_name;
    const struct operand *key, *name;
};

static const struct field join_fields[] = {
    FIELD(join, count, .min = 1, .max = MOST_STEPS,
          .doc = "Messages that make a group. Without it, the parts that a split has made."),
    FIELD_AS(join, given_key, "key", .doc = "With count: a value; each has a group of its own."),
    FIELD_AS(join, given_name, "name",
             .doc = "With count: a value under which each payload goes into an object. Without it they make "
                    "an array."),
    FIELD(join, timeout_ms, .preset = "60000", .min = 1, .max = LONGEST_WAIT_MS,
          .doc = "After this an unfinished group goes to the port timeout."),
    {0},
};

static bool prepare_join(struct setup *setup, void *config)
{
    struct join *own = config;
    if (!own->count && (value_is_set(own->given_key) || value_is_set(own->given_name)))
        return setup_refuse(setup, "count", "is required with key or name");
    return setup_operand(setup, "key", own->given_key, &own->key) &&
           setup_operand(setup, "name", own->given_name, &own->name);
}

/* On the shelf a group has its first visit ('v'), a tally ('t') and a slot for each part ('p'), so that a
 * part is written once. A part names the one that came before it, and the tally the last. Of the rest of its
 * message it keeps only what tells it from the first, in case it has to be a dead letter. */
enum { TALLY_COUNT, TALLY_LAST, TALLY_DURABLE, TALLY_PARTS };
enum { PART_BEFORE, PART_PLACE, PART_NAME, PART_PAYLOAD, PART_KEY, PART_MARKS, PART_PARTS };
static const char *const marks[] = {"id", "ts", "topic", "originator", "parts"};

struct arrival {
    struct bytes group;
    int64_t wanted;
    struct value place, name; /* either may be undefined */
};

static bool read_arrival(struct visit *visit, struct arrival *out)
{
    const struct join *own = visit->block->config;
    if (own->count) {
        struct bytes name;
        if (!block_evaluate_key(visit, own->key, &out->group) || !block_evaluate_key(visit, own->name, &name))
            return false;
        *out = (struct arrival){out->group, own->count,
                                .name = value_is_set(own->given_name) ? value_string(name) : UNDEFINED};
        return true;
    }
    struct value parts = value_get(visit->msg, "parts"), count = value_get(parts, "count"),
                 name = value_get(parts, "key");
    *out = (struct arrival){value_bytes(value_get(parts, "id")), count.integer, value_get(parts, "index"),
                            name.type == VALUE_STRING ? name : UNDEFINED};
    if (out->group.len && count.type == VALUE_INT && count.integer <= MOST_STEPS &&
        out->place.type == VALUE_INT)
        return true;
    block_fail(visit, "invalid_value", "the message has no msg.parts from a split; set count to join others");
    return false;
}

static int by_place(const void *a, const void *b)
{
    int64_t left = ((const struct value *)a)->items[PART_PLACE].integer,
            right = ((const struct value *)b)->items[PART_PLACE].integer;
    return (left > right) - (left < right);
}

/* Takes the group's parts off the shelf, as an array in their order. */
static struct value take_parts(struct visit *visit, struct bytes group)
{
    struct shelf *shelf = visit_shelf(visit);
    struct builder parts = builder_array(visit->arena);
    struct slot *slot = shelf_find(shelf, block_slot_key(visit, 't', group, BYTES("")));
    struct value tally = slot_value(slot, visit->arena);
    shelf_remove(slot);
    if (!tally.len)
        return parts.value;
    visit->run->lineage.held |= visit->run->lineage.durable |= value_is_true(tally.items[TALLY_DURABLE]);
    for (struct bytes label = value_bytes(tally.items[TALLY_LAST]);
         label.data && (slot = shelf_find(shelf, block_slot_key(visit, 'p', group, label)));) {
        struct value part = slot_value(slot, visit->arena);
        shelf_remove(slot);
        builder_add(&parts, part);
        label = value_bytes(part.items[PART_BEFORE]);
    }
    if (parts.value.len)
        qsort((struct value *)parts.value.items, parts.value.len, sizeof(struct value), by_place);
    return parts.value;
}

static struct value put_together(struct arena *arena, struct value parts, struct bytes separator)
{
    struct builder array = builder_array(arena), object = builder_object(arena);
    SCOPED(buffer) text = {0};
    EACH_ITEM(part, parts) {
        struct value payload = part->items[PART_PAYLOAD];
        builder_add(&array, payload);
        if (value_is_set(part->items[PART_NAME]))
            builder_append(&object, value_bytes(part->items[PART_NAME]), payload);
        if (separator.data) {
            buffer_add(&text, part == parts.items ? BYTES("") : separator);
            template_show(&text, payload);
        }
    }
    if (separator.data)
        return value_string(arena_copy(arena, buffer_bytes(&text)));
    return object.value.len ? value_object_merged((struct member *)object.value.members, object.value.len)
                            : array.value;
}

static void pass_group(struct visit *visit, struct bytes group, size_t port)
{
    const struct join *own = visit->block->config;
    struct value parts = own->count ? UNDEFINED : value_get(visit->msg, "parts");
    struct value payload =
        put_together(visit->arena, take_parts(visit, group), value_bytes(value_get(parts, "separator")));
    struct value msg = value_with(visit->arena, visit->msg, "payload", payload);
    block_pass(visit, port, value_with(visit->arena, msg, "parts", value_get(parts, "outer")));
}

static void expire_join(struct visit *visit, struct bytes key)
{
    pass_group(visit, block_slot_name(key), PORT_TIMEOUT);
}

static void abandon_join(struct visit *first, struct bytes key, const char *reason)
{
    struct value parts = take_parts(first, block_slot_name(key));
    for (uint32_t i = 0; i < parts.len && first->run->lineage.durable; i++) {
        const struct value *part = parts.items[i].items;
        struct visit visit = *first;
        memcpy(&visit.trail.key, part[PART_KEY].chars, sizeof(visit.trail.key));
        visit.msg = value_with(visit.arena, visit.msg, "payload", part[PART_PAYLOAD]);
        for (size_t j = 0; j < ARRAY_LEN(marks); j++)
            visit.msg = value_with(visit.arena, visit.msg, marks[j], part[PART_MARKS].items[j]);
        block_bury(&visit, reason);
    }
}

static struct value stored_member(struct visit *visit, const char *name)
{
    struct value value = value_get(visit->msg, name);
    return value.type ? value_storable(visit->arena, value) : NULL_VALUE;
}

/* Returns how many the group now has. A part that comes twice replaces itself. */
static int64_t add_part(struct visit *visit, struct shelf *shelf, const struct arrival *arrival)
{
    struct bytes tally_key = block_slot_key(visit, 't', arrival->group, BYTES(""));
    struct value kept = slot_value(shelf_find(shelf, tally_key), visit->arena);
    struct value tally[TALLY_PARTS] = {value_int(0)};
    if (kept.len)
        memcpy(tally, kept.items, sizeof(tally));
    struct value place = arrival->place.type ? arrival->place : tally[TALLY_COUNT];
    struct bytes label = arrival->name.type ? value_bytes(arrival->name) : json_text(visit->arena, place);
    struct bytes key = block_slot_key(visit, 'p', arrival->group, label);
    struct value old = slot_value(shelf_find(shelf, key), visit->arena), own_marks[ARRAY_LEN(marks)];
    for (size_t i = 0; i < ARRAY_LEN(marks); i++)
        own_marks[i] = stored_member(visit, marks[i]);
    const struct value part[PART_PARTS] = {old.len ? old.items[PART_BEFORE] : tally[TALLY_LAST],
                                           old.len ? old.items[PART_PLACE] : place,
                                           arrival->name,
                                           stored_member(visit, "payload"),
                                           value_string(visit_key(visit)),
                                           value_array(own_marks, ARRAY_LEN(marks))};
    shelf_put_value(shelf, key, value_array(part, PART_PARTS), FOREVER);
    if (!old.len) {
        tally[TALLY_COUNT].integer++;
        tally[TALLY_LAST] = value_string(label);
    }
    if (visit->run->lineage.durable)
        tally[TALLY_DURABLE] = value_bool(true);
    shelf_put_value(shelf, tally_key, value_array(tally, TALLY_PARTS), FOREVER);
    return tally[TALLY_COUNT].integer;
}

static void finish_group(struct visit *first, void *group)
{
    pass_group(first, *(const struct bytes *)group, PORT_OUT);
}

static void run_join(struct visit *visit)
{
    const struct join *own = visit->block->config;
    struct arrival arrival;
    if (!read_arrival(visit, &arrival))
        return;
    struct shelf *shelf = visit_shelf(visit);
    struct bytes key = block_slot_key(visit, 'v', arrival.group, BYTES(""));
    bool has_room = shelf_find(shelf, key)
                        ? block_finds_room(visit, shelf, MOST_SLOTS)
                        : block_wait(visit, key, visit_now(visit) + own->timeout_ms, MOST_SLOTS);
    if (has_room && add_part(visit, shelf, &arrival) >= arrival.wanted)
        block_take(visit->run, visit->block, key, finish_group, &arrival.group);
}

const struct block_type join_block = {
    .name = "join",
    .doc = "Puts the payloads of several messages into the first of them.",
    .category = LOGIC,
    .ports = CHOICES("timeout"),
    .fields = join_fields,
    .config_size = sizeof(struct join),
    .prepare = prepare_join,
    .run = run_join,
    .expire = expire_join,
    .abandon = abandon_join,
};
