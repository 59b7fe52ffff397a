/* The rest sink. Its connector has all that is fixed, so only what depends on the data is here. */
#include "common/encode.h"
#include "proto/kinds/url.h"
#include "proto/mqtt/property.h"
#include "ruled/sinks/type.h"

struct rest_settings {
    const char *target, *body_type;
    struct text_map headers;
};

static const struct field rest_fields[] = {
    FIELD_AS(rest_settings, target, "url"), /* its path and query, if they hold a template */
    FIELD_AS(rest_settings, body_type, "bodyType", .required = true),
    FIELD(rest_settings, headers),
    {0},
};

struct rest {
    struct dynamic target;
    struct dynamic_map headers;
    bool has_body, is_form;
};

static const void *compile(struct arena *arena, struct value given, struct step *step, struct error *err)
{
    struct rest_settings settings = {0};
    if (!fields_load(rest_fields, given, arena, &settings, err))
        return NULL;
    struct rest *rest = ARENA_NEW(arena, rest);
    rest->has_body = strcmp(settings.body_type, "none") != 0;
    rest->is_form = strcmp(settings.body_type, "form") == 0;
    const struct shape_settings *shape = &step->sink->shape->settings;
    if (rest->is_form && (shape->compression || !bytes_is_nocase(bytes_of(shape->format), "json"))) {
        error_set(err, ERR_INVALID, "bodyType: a form has no other format, and no compression");
        return NULL;
    }
    bool compiled = dynamic_compile(arena, "url", settings.target, GO_URL, &rest->target, err) &&
                    dynamic_map_compile(arena, settings.headers, GO_HEADER, &rest->headers, err);
    return compiled ? rest : NULL;
}

static bool encode_form(const struct sending *sending, struct bytes *out, struct error *err)
{
    struct value row;
    if (!shape_apply(sending->step->sink->shape, sending->arena, sending->data, sending->time, &row, err))
        return false;
    if (row.type != VALUE_OBJECT)
        return error_set(err, ERR_INVALID, "a form is made of an object, not of %s", value_type_name(row));
    SCOPED(buffer) form = {0};
    EACH_MEMBER(column, row) {
        buffer_add(&form, form.len ? BYTES("&") : BYTES(""));
        encode_percent(&form, column->key);
        buffer_add_char(&form, '=');
        if (value_is_set(column->value) &&
            !landing_write(IN_URL, sending->arena, column->value, column->key, &form, err))
            return false;
    }
    *out = arena_copy(sending->arena, buffer_bytes(&form));
    return true;
}

/* Values cannot break a line, but a template's own text could. */
static bool check_headers(struct bytes wire, struct error *err)
{
    SCOPED(buffer) ignored = {0};
    for (struct property header; property_next(&wire, &header);)
        if (!landing_write(IN_HEADER, NULL, value_string(header.text), header.key, &ignored, err))
            return false;
    return true;
}

static bool render(const struct sending *sending, struct row *row, struct error *err)
{
    const struct rest *rest = sending->own;
    struct message *message = &row->message;
    if (!dynamic_render(&rest->target, sending, &message->payload, err))
        return false;
    if (!url_check_path(message->payload, err))
        return error_prefix(err, "url");
    return dynamic_map_render(rest->headers, sending, &message->properties, err) &&
           check_headers(message->properties, err) &&
           (!rest->has_body || (rest->is_form ? encode_form : sending_encode)(sending, &row->body, err));
}

static bool request(const struct sending *sending, struct error *err)
{
    return sending_forward(sending, render, false, err);
}

const struct sink_type rest_sink = {"rest", compile, request};
