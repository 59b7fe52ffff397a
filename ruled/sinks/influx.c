/* The influx and influx2 sinks, which differ only in their connectors. */
#include "common/line_template.h"
#include "ruled/sinks/type.h"

struct influx_settings {
    const char *measurement, *time_column;
    struct text_map tags;
    enum precision precision;
    bool writes_lines;
};

static const struct field influx_fields[] = {
    FIELD(influx_settings, measurement),
    FIELD(influx_settings, tags, .max = 256),
    FIELD(influx_settings, precision, .choices = precision_names, .preset = "ms"),
    FIELD_AS(influx_settings, time_column, "tsFieldName"),
    FIELD_AS(influx_settings, writes_lines, "useLineProtocol"),
    {0},
};

struct influx {
    struct influx_settings settings;
    struct dynamic measurement;
    struct dynamic_map tags;
    const struct go_template *lines; /* the dataTemplate, if that writes them */
};

static bool check(const struct influx_settings *settings, const struct shape_settings *shape,
                  struct error *err)
{
    if (!settings->writes_lines || !shape->data_template)
        return settings->measurement || error_set(err, ERR_INVALID, "measurement: is required");
    return (!settings->tags.count && !settings->time_column && !shape->data_field && !shape->fields.count &&
            !shape->exclude_fields.count) ||
           error_set(err, ERR_INVALID,
                     "useLineProtocol: the dataTemplate writes the tags, fields and time itself");
}

static const void *compile(struct arena *arena, struct value given, struct step *step, struct error *err)
{
    struct influx *influx = ARENA_NEW(arena, influx);
    struct influx_settings *settings = &influx->settings;
    struct shape *shape = ARENA_NEW(arena, shape);
    *shape = *step->sink->shape;
    step->sink->shape = shape;
    const char *template = shape->settings.data_template;
    shape->settings.send_single |= !template; /* so that each row has its own time and its own verdict */
    if (!fields_load(influx_fields, given, arena, settings, err) || !shape_check_unencoded(shape, err) ||
        !check(settings, &shape->settings, err))
        return NULL;
    if (settings->writes_lines && template)
        return (influx->lines = go_compile(arena, bytes_of(template), GO_LINE, err)) ? influx : NULL;
    bool compiled =
        dynamic_compile(arena, "measurement", settings->measurement, GO_TOPIC, &influx->measurement, err) &&
        dynamic_map_compile(arena, settings->tags, GO_TAG, &influx->tags, err);
    return compiled ? influx : NULL;
}

/* Templates read `source->data`, the row before its columns were chosen. */
static bool add_point(const struct sending *source, struct value columns, int64_t time, struct buffer *out,
                      struct error *err)
{
    const struct influx *influx = source->own;
    const char *time_column = influx->settings.time_column;
    struct line line;
    struct bytes text;
    if (time_column) {
        struct value own = value_get(columns, time_column);
        own = value_is_set(own) ? own : value_get(source->data, time_column);
        if (value_is_set(own) && !line_time(own, influx->settings.precision, &time, err))
            return error_prefix(err, "tsFieldName");
        if (strcmp(time_column, "time") == 0 && columns.type == VALUE_OBJECT) /* no field may be called so */
            columns = value_with(source->arena, columns, "time", UNDEFINED);
    }
    if (!dynamic_render(&influx->measurement, source, &text, err) || !line_begin(&line, out, text, err))
        return false;
    for (const struct dynamic *tag = influx->tags.items; tag < influx->tags.items + influx->tags.count; tag++)
        if (!dynamic_render(tag, source, &text, err) ||
            !line_tag(&line, bytes_of(tag->name), value_string(text), err))
            return false;
    return line_spread(&line, columns, err) && line_end(&line, time, err);
}

static bool add_points(const struct sending *sending, int64_t time, struct buffer *out, struct error *err)
{
    struct value data;
    if (!shape_apply(sending->step->sink->shape, sending->arena, sending->data, sending->time, &data, err))
        return false;
    if (data.type != VALUE_ARRAY)
        return add_point(sending, data, time, out, err);
    struct sending source = *sending;
    EACH_ITEM(columns, data) {
        source.data = sending->data.type == VALUE_ARRAY ? *columns : sending->data;
        if (!add_point(&source, *columns, time, out, err))
            return false;
        time = line_next_time(time);
    }
    return data.len || error_set(err, ERR_INVALID, "the message holds no point");
}

static bool render(const struct sending *sending, struct row *row, struct error *err)
{
    const struct influx *influx = sending->own;
    struct line_clock clock = {influx->settings.precision, id_time_ns(sending->key, row->message.time)};
    SCOPED(buffer) lines = {0};
    struct bytes text;
    bool made =
        !influx->lines
            ? add_points(sending, clock.usual_ns, &lines, err)
            : (shape_render(influx->lines, sending->arena, sending->data, sending->time, &text, err) &&
               lines_rewrite(sending->arena, text, clock, &lines, err)) ||
                  error_prefix(err, "dataTemplate");
    row->body = arena_copy(sending->arena, buffer_bytes(&lines));
    return made;
}

static bool write_points(const struct sending *sending, struct error *err)
{
    return sending_forward(sending, render, false, err);
}

const struct sink_type influx_sink = {"influx", compile, write_points};
const struct sink_type influx2_sink = {"influx2", compile, write_points};
