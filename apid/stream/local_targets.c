#include "apid/stream/local_targets.h"

#include <inttypes.h>

#include "common/file.h"
#include "proto/kinds/file.h"
#include "proto/kinds/neuron.h"

struct file {
    const char *path;
    enum file_type type;
    enum file_compression compression;
    enum name_pattern pattern;
    bool has_header;
    int64_t count, interval, size;
    int64_t check_interval; /* changes nothing: a file's age is checked at every write */
};

static const struct field file_fields[] = {
    FIELD(file, path, .required = true, .check = file_check_path),
    FIELD_AS(file, type, "fileType", .choices = file_type_names),
    FIELD(file, compression, .choices = file_compression_names),
    FIELD_AS(file, pattern, "rollingNamePattern", .choices = name_pattern_names),
    FIELD_AS(file, has_header, "hasHeader"),
    FIELD_AS(file, count, "rollingCount", .preset = "1000000", .max = INT64_MAX),
    FIELD_AS(file, interval, "rollingInterval", .max = INT64_MAX),
    FIELD_AS(file, size, "rollingSize", .max = INT64_MAX),
    FIELD_AS(file, check_interval, "checkInterval", .max = INT64_MAX),
    {0},
};

static bool check_place(struct making *making, const char *path)
{
    struct error outside;
    return file_confine(making->arena, path, making->node->sinkd.directories, &outside) ||
           error_set(making->err, ERR_INVALID, "path: %.400s; see sinkd.directories", outside.message);
}

static struct value take_value(struct making *making, const char *name)
{
    struct value value = value_get(making->settings, name);
    pass_on(making, name, UNDEFINED);
    return value;
}

/* The worker writes the cells, since only it knows which columns the file has. */
static struct value take_csv(struct making *making, const struct file *file)
{
    if (file->type != FILE_CSV)
        return UNDEFINED;
    if (bytes_is_nocase(value_bytes(value_get(making->settings, "format")), "delimited"))
        take_value(making, "format");
    return OBJECT(making->arena, {"has_header", value_bool(file->has_header)},
                  {"delimiter", take_value(making, "delimiter")},
                  {"columns", value_get(making->settings, "fields")});
}

bool make_file(struct making *making)
{
    struct arena *arena = making->arena;
    struct file file = {0};
    if (!take(making, file_fields, &file))
        return false;
    const char *template = strstr(file.path, "{{");
    const char *fixed =
        template ? arena_printf(arena, "%.*s*", (int)(template - file.path), file.path) : file.path;
    pass_on(making, "path", value_text(template ? file.path : NULL));
    pass_on(making, "fileType", value_text(file_type_names[file.type]));
    struct value config =
        OBJECT(arena, {"path", value_text(fixed)}, {"file_type", value_text(file_type_names[file.type])},
               {"compression", value_text(file_compression_names[file.compression])},
               {"rolling_name_pattern", value_text(name_pattern_names[file.pattern])},
               {"rolling_count", value_int(file.count)}, {"rolling_size", value_int(file.size)},
               {"rolling_interval", value_text(arena_printf(arena, "%" PRId64 "ms", file.interval))});
    *making->target = (struct sink_target){"file", with_members(arena, config, take_csv(making, &file)),
                                           value_object(NULL, 0), value_text(file.path)};
    return check_place(making, fixed);
}

struct image {
    const char *path;
    enum image_format format;
    int64_t hours, count;
};

static const struct field image_fields[] = {
    FIELD(image, path, .required = true),
    FIELD_AS(image, format, "imageFormat", .required = true, .choices = image_format_names),
    FIELD_AS(image, hours, "maxAge", .preset = "72", .max = 1000000),
    FIELD_AS(image, count, "maxCount", .preset = "1000", .max = INT32_MAX),
    {0},
};

bool make_image(struct making *making)
{
    struct arena *arena = making->arena;
    struct image image = {0};
    if (is_one_of(value_bytes(value_get(making->settings, "format")), image_format_names))
        pass_on(making, "imageFormat", take_value(making, "format"));
    if (!take(making, image_fields, &image))
        return false;
    if (strstr(image.path, "{{"))
        return error_set(making->err, ERR_INVALID, "path: cannot hold a template");
    *making->target =
        (struct sink_target){"image",
                             OBJECT(arena, {"path", value_text(image.path)},
                                    {"image_format", value_text(image_format_names[image.format])},
                                    {"max_age", value_text(arena_printf(arena, "%" PRId64 "h", image.hours))},
                                    {"max_count", value_int(image.count)}),
                             value_object(NULL, 0), value_text(image.path)};
    return check_place(making, image.path);
}

bool make_neuron(struct making *making)
{
    struct neuron_config config = {0};
    if (!take(making, neuron_kind.connector_fields, &config))
        return false;
    struct value url = value_text(config.url);
    *making->target =
        (struct sink_target){"neuron", OBJECT(making->arena, {"url", url}), value_object(NULL, 0), url};
    return true;
}

bool make_neuron_source(struct making *making, struct value datasource)
{
    (void)datasource; /* Neuron has no topics */
    return make_neuron(making);
}
