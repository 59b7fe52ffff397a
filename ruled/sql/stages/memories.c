#include "ruled/sql/stages/memories.h"

#include "ruled/sql/eval.h"

struct memory {
    struct bytes key;    /* the call's slot and the partition's keys */
    struct buffer sheaf; /* of one value */
    char key_text[];
};

static struct memory *add_memory(struct memories *memories, struct bytes key)
{
    struct memory *memory = xzalloc(sizeof(*memory) + key.len);
    memory->key = (struct bytes){memcpy(memory->key_text, key.data, key.len), key.len};
    map_add(&memories->by_key, &memory->key);
    memories->usage->bytes += (int64_t)(sizeof(*memory) + key.len);
    return memory;
}

static void remember(struct memories *memories, struct memory *memory, struct bytes sheaf)
{
    memories->usage->bytes += (int64_t)sheaf.len - (int64_t)memory->sheaf.len;
    buffer_clear(&memory->sheaf);
    buffer_add(&memory->sheaf, sheaf);
}

/* From a copy, since the result may borrow from it while the memory changes. */
static struct value recall(struct run *run, const struct memory *memory)
{
    if (!memory)
        return UNDEFINED;
    return sheaf_take(&(struct reader){arena_copy(run->arena, buffer_bytes(&memory->sheaf)), run->arena});
}

static struct bytes partition_of(struct run *run, const struct expr *over)
{
    struct builder keys = builder_array(run->arena);
    builder_add(&keys, value_int(over->slot));
    EACH_EXPR(key, over->operands->next->next)
    builder_add(&keys, eval(run, key));
    return key_of(run, keys.value);
}

struct value eval_analytic(struct run *run, const struct expr *over)
{
    struct frame *frame = run->frame;
    struct memories *memories = frame->memories;
    struct bytes key = partition_of(run, over);
    struct memory *memory = MAP_GET(&memories->by_key, key, memory, key);
    frame->passes_when = holds(run, over->operands->next);
    frame->memory = recall(run, memory);
    struct value result = eval_call(run, over->operands), kept = admit(run, frame->memory);
    if (run->failed || !frame->passes_when || (!memory && kept.type == VALUE_UNDEFINED))
        return result;
    struct buffer *sheaf = text_begin();
    sheaf_add(sheaf, kept);
    bool grows = !memory || sheaf->len > memory->sheaf.len;
    if ((!memory && memories->by_key.count >= STATE_MAX_GROUPS) ||
        (grows && memories->usage->bytes >= STATE_MAX_BYTES))
        return fail_at_bound(run);
    remember(memories, memory ? memory : add_memory(memories, key), buffer_bytes(sheaf));
    return result;
}

void memories_release(struct memories *memories)
{
    MAP_EACH(memory, &memories->by_key, memory, key) {
        buffer_release(&memory->sheaf);
        free(memory);
    }
    map_release(&memories->by_key);
}

void memories_save(const struct memories *memories, struct buffer *out)
{
    sheaf_add_int(out, memories->by_key.count);
    MAP_EACH(memory, &memories->by_key, memory, key) {
        sheaf_add(out, value_string(memory->key));
        sheaf_add(out, value_string(buffer_bytes(&memory->sheaf)));
    }
}

void memories_load(struct memories *memories, struct reader *saved)
{
    EACH_SAVED(saved) {
        struct memory *memory = add_memory(memories, sheaf_take_bytes(saved));
        remember(memories, memory, sheaf_take_bytes(saved));
    }
}
