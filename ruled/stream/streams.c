#include "ruled/stream/streams.h"

#include "common/alarm.h"
#include "ruled/stream/detour.h"
#include "ruled/stream/preview.h"
#include "ruled/stream/reader.h"
#include "ruled/stream/table.h"

bool streams_recover(struct error *err)
{
    return tables_recover(err) && readers_recover(err);
}

static struct stream *hold(const struct object *object)
{
    SCOPED(arena) arena = {0};
    struct error err;
    struct stream *stream = object->doc.data ? stream_hold(object_value(object, &arena), &err) : NULL;
    const char *alarm = arena_printf(&arena, "stream_invalid:%s", object->key.id.data);
    if (object->doc.data && !stream)
        alarm_raise(alarm, "%s", err.message);
    else
        alarm_clear(alarm);
    return stream;
}

void streams_follow(struct object *object)
{
    struct stream *old = object->data, *stream = object->data = hold(object);
    if (old && old != stream) {
        reader_free(TAKE(old->reader));
        table_free(TAKE(old->table));
    }
    if (stream && stream != old && stream->source.kind == SOURCE_LOOKUP_TABLE) {
        if (stream->options.type == TYPE_FILE)
            stream->reader = reader_for_table(stream);
        else if (stream->options.type == TYPE_MEMORY)
            stream->table = table_new(stream);
    }
    stream_drop(old);
}

void streams_install(struct rule *rule)
{
    if (!rule->stream)
        return;
    VECTOR_EACH(intake, &rule->stream->intakes)
        if (stream_needs_reader(intake->stream) && intake->stream->source.kind != SOURCE_LOOKUP_TABLE)
            intake->reader = reader_for_rule(rule, intake);
    rule->detour = detour_open(rule);
}

void streams_overhear(struct input *input)
{
    if (input->message->origin.tenant.len)
        return;
    tables_take(input);
    previews_take(input);
}
