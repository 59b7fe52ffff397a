/* The file and image sinks. Their connectors have all that is fixed, so only a path's template is here. */
#include "proto/kinds/file.h"

#include "ruled/sinks/type.h"

struct file {
    const char *template;
    enum file_type type;
    struct dynamic path;
};

static const struct field file_fields[] = {
    FIELD_AS(file, template, "path"),
    FIELD_AS(file, type, "fileType", .choices = file_type_names),
    {0},
};

static const void *compile_file(struct arena *arena, struct value given, struct step *step, struct error *err)
{
    struct file *file = ARENA_NEW(arena, file);
    const struct shape_settings *shape = &step->sink->shape->settings;
    if (!fields_load(file_fields, given, arena, file, err) ||
        !dynamic_compile(arena, "path", file->template, GO_TOPIC, &file->path, err))
        return NULL;
    if (file->type == FILE_CSV && shape->data_template)
        error_set(err, ERR_INVALID, "dataTemplate: a csv file is made of columns; choose them with fields");
    else if (file->type != FILE_LINES && !bytes_is_nocase(bytes_of(shape->format), "json"))
        error_set(err, ERR_INVALID, "format: does not go with the fileType %s", file_type_names[file->type]);
    else
        return file;
    return NULL;
}

/* Whatever a template gives is read as JSON first. */
static bool render_json(const struct sending *sending, struct row *row, struct error *err)
{
    SCOPED(buffer) text = {0};
    struct value data;
    if (!shape_apply(sending->step->sink->shape, sending->arena, sending->data, sending->time, &data, err))
        return false;
    json_write(&text, data, JSON_WHOLE_FLOATS_BARE);
    row->body = arena_copy(sending->arena, buffer_bytes(&text));
    return true;
}

static bool check_rendered_path(const struct file *file, struct bytes path, struct error *err)
{
    if (bytes_start(path, BYTES("/")) && file->template[0] != '/')
        return error_set(err, ERR_INVALID, "path: a value cannot make it start with /");
    return file_check_path(path, err) || error_prefix(err, "path");
}

static bool render_file(const struct sending *sending, struct row *row, struct error *err)
{
    const struct file *file = sending->own;
    struct bytes *path = &row->message.payload;
    if (file->template &&
        !(dynamic_render(&file->path, sending, path, err) && check_rendered_path(file, *path, err)))
        return false;
    return file->type == FILE_LINES ? sending_encode(sending, &row->body, err)
                                    : render_json(sending, row, err);
}

static bool write_file(const struct sending *sending, struct error *err)
{
    return sending_forward(sending, render_file, false, err);
}

static const void *compile_image(struct arena *arena, struct value given, struct step *step,
                                 struct error *err)
{
    static const struct field none[] = {{0}};
    return fields_load(none, given, arena, NULL, err) && shape_check_unencoded(step->sink->shape, err)
               ? step->sink->shape
               : NULL;
}

static bool write_image(const struct sending *sending, struct error *err)
{
    return sending_forward(sending, render_json, false, err);
}

const struct sink_type file_sink = {"file", compile_file, write_file};
const struct sink_type image_sink = {"image", compile_image, write_image};
