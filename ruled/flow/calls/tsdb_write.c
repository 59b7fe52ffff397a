/* tsdb_write: writes one point for each message to an InfluxDB connection. */
#include "common/line_protocol.h"
#include "proto/kinds/connection.h"
#include "ruled/flow/calls/named.h"
#include "ruled/flow/calls/outbound.h"
#include "ruled/flow/run.h"
#include "ruled/flow/types.h"

enum { LONGEST_REFUSAL = KIB };

struct tsdb_write {
    const char *server, *bucket, *measurement;
    struct tables tags, fields;
    struct value time;
    struct call_settings call;

    const struct template *measurement_template;
    const struct operand *time_operand; /* or NULL */
};

static const enum line_type line_types[] = {LINE_AS_IS, LINE_FLOAT, LINE_INTEGER, LINE_STRING, LINE_BOOLEAN};

static const struct field field_fields[] = {
    NAMED_FIELDS,
    FIELD(named, type, .choices = CHOICES("auto", "float", "int", "string", "bool"), .preset = "auto",
          .doc = "auto goes by the value, and writes every number as a float."),
    {0},
};

#define OPTION(...) FIELD(tsdb_write, __VA_ARGS__)

static const struct field fields[] = {
    OPTION(server, .required = true, .doc = "The id of an InfluxDB connection."),
    OPTION(bucket, .alias = "database", .required = true, .min = 1, .max = 256,
           .doc = "The bucket or database."),
    OPTION(measurement, .required = true, .min = 1, .max = 256, .in_characters = true, .doc = "A template."),
    OPTION(tags, .fields = named_fields, .item_size = sizeof(struct named), .max = 16,
           .doc = "One without a value is left out."),
    OPTION(fields, .required = true, .fields = field_fields, .item_size = sizeof(struct named), .min = 1,
           .max = 32, .doc = "One without a value is left out."),
    OPTION(time, .doc = "Milliseconds since 1970. Without it, the time at which the run started or went on."),
    CALL_FIELDS(tsdb_write),
    {0},
};

static bool prepare(struct setup *setup, void *loaded)
{
    struct tsdb_write *config = loaded;
    outbound_uses(setup, "server", config->server, "influxdb");
    return setup_template(setup, "measurement", config->measurement, PLACE_TEXT,
                          &config->measurement_template) &&
           named_prepare(setup, "tags", config->tags) && named_prepare(setup, "fields", config->fields) &&
           (!value_is_set(config->time) ||
            named_prepare_value(setup, "time", config->time, &config->time_operand));
}

static void install(struct block *block)
{
    const struct tsdb_write *config = block->config;
    courier_install(block, &tsdb_courier, config->server, &config->call);
}

/* A row's value is at its own place in `all`. Those that are set are also in the object `written`. */
struct values {
    struct value *all, written;
};

static bool evaluate(struct visit *visit, struct tables rows, struct values *out)
{
    struct builder written = builder_object(visit->arena);
    struct value *value = out->all = arena_alloc(visit->arena, rows.count * sizeof(*value));
    EACH_NAMED(row, rows)
    {
        if (!block_evaluate(visit, row->operand, value))
            return false;
        if (value_is_set(*value))
            builder_put(&written, bytes_of(row->name), *value);
        value++;
    }
    out->written = written.value;
    return true;
}

struct point {
    struct bytes measurement;
    struct values tags, fields;
    struct value time;
    int64_t usual_time_ns;
};

static bool write_line(const struct tsdb_write *config, const struct point *point, struct buffer *out,
                       struct error *err)
{
    struct line line;
    int64_t time = point->usual_time_ns;
    const struct value *value = point->fields.all;
    if (config->time_operand && !line_time(point->time, PRECISION_MS, &time, err))
        return false;
    if (!line_begin(&line, out, point->measurement, err))
        return false;
    EACH_MEMBER(tag, point->tags.written)
        if (!line_tag(&line, tag->key, tag->value, err))
            return false;
    EACH_NAMED(field, config->fields)
    if (!line_field(&line, bytes_of(field->name), *value++, line_types[field->type], err))
        return false;
    return line_end(&line, time, err);
}

static void send_line(struct visit *visit, struct row row)
{
    const struct tsdb_write *config = visit->block->config;
    if (block_is_tested(visit)) {
        block_would_send(visit, OBJECT(visit->arena, {"server", value_text(config->server)},
                                       {"bucket", value_text(config->bucket)},
                                       {"body", value_string(arena_copy(visit->arena, row.body))}));
        block_pass(visit, PORT_OUT, visit->msg);
        return;
    }
    outbound_send(visit, row,
                  (struct errand){.method = ERRAND_POST,
                                  .reply_limit = LONGEST_REFUSAL,
                                  .target = bytes_of(config->bucket),
                                  .headers = BYTES("Content-Type\0text/plain; charset=utf-8\0")});
}

static void run(struct visit *visit)
{
    const struct tsdb_write *config = visit->block->config;
    struct row row = block_new_row(visit);
    /* A replay must not move the point to the present. */
    if (!visit->stamp)
        visit->stamp = visit->trail.is_replayed ? row.message.time : visit->run->time;
    struct point point = {.usual_time_ns = id_time_ns(row.message.id, visit->stamp)};
    if (!outbound_begin(visit, &tsdb_courier, config->server, &config->call) ||
        !block_render(visit, config->measurement_template, &point.measurement) ||
        !evaluate(visit, config->tags, &point.tags) || !evaluate(visit, config->fields, &point.fields) ||
        (config->time_operand && !block_evaluate(visit, config->time_operand, &point.time)))
        return;

    SCOPED(buffer) line = {0};
    struct error err;
    if (!write_line(config, &point, &line, &err)) {
        block_fail(visit, "invalid_value", "%s", err.message);
        return;
    }
    row.body = buffer_bytes(&line);
    visit->msg = block_with_metadata(visit, "tsdb_write",
                                     OBJECT(visit->arena, {"measurement", value_string(point.measurement)},
                                            {"tags", point.tags.written}, {"fields", point.fields.written}));
    send_line(visit, row);
}

const struct block_type tsdb_write_block = {
    .name = "tsdb_write",
    .doc = "Writes one point to an InfluxDB connection.",
    .category = ACTION,
    .risk = RISK_EXTERNAL,
    .carries_data = true,
    .fields = fields,
    .config_size = sizeof(struct tsdb_write),
    .run = run,
    .prepare = prepare,
    .install = install,
    .uninstall = courier_uninstall,
};

const struct courier_type tsdb_courier = {
    "$tsdb_write/", &flow_influxdb_kind, {outbound_hear, outbound_sweep}};
