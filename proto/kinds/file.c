#include "proto/kinds/file.h"

#include "common/csv.h"

/* Both leave room for a timestamp. */
enum { LONGEST_NAME = 230, LONGEST_PATH = 2048 };

const char *const file_type_names[] = {"lines", "json", "csv", NULL};
const char *const name_pattern_names[] = {"none", "prefix", "suffix", NULL};
const char *const file_compression_names[] = {"none", "gzip", "zstd", NULL};
const char *const image_format_names[] = {"jpeg", "png", NULL};

bool file_check_path(struct bytes path, struct error *err)
{
    struct bytes name = {0};
    if (path.len > LONGEST_PATH || bytes_contain(path, BYTES("\0")) || !bytes_are_utf8(path))
        return error_set(err, ERR_INVALID, "expected at most %d bytes of text", LONGEST_PATH);
    while (path.data) {
        name = bytes_cut(&path, '/');
        if (bytes_is(name, ".."))
            return error_set(err, ERR_INVALID, "cannot have \"..\" as a folder");
        if (name.len > LONGEST_NAME)
            return error_set(err, ERR_INVALID, "a name holds at most %d bytes", LONGEST_NAME);
    }
    return (name.len && !bytes_is(name, ".")) || error_set(err, ERR_INVALID, "must end in a file's name");
}

#define OPTION(...) FIELD(file_config, __VA_ARGS__)

static const struct field file_fields[] = {
    OPTION(path, .required = true, .check = file_check_path, .doc = "The file, inside sinkd.directories."),
    OPTION(file_type, .choices = file_type_names, .preset = "lines", .doc = "json makes one array."),
    OPTION(compression, .choices = file_compression_names, .preset = "none", .doc = "Of the whole file."),
    OPTION(has_header, .doc = "Starts a csv file with the columns' names."),
    OPTION(delimiter, .preset = ",", .min = 1, .check = csv_check_delimiter, .doc = "Between csv cells."),
    OPTION(columns, .max = CSV_MAX_COLUMNS, .doc = "Of a csv file. By default, all that the rows have."),
    OPTION(rolling_name_pattern, .choices = name_pattern_names, .preset = "none",
           .doc = "Where a file's name has its timestamp. With none it gets a suffix once it is rolled."),
    OPTION(rolling_count, .preset = "1000000", .max = INT64_MAX, .doc = "Most rows in a file; 0 for any."),
    OPTION(rolling_size, .doc = "Starts a new file after this much, before compression."),
    OPTION(rolling_interval, .doc = "Starts a new file this long after the last one's first row."),
    {0},
};

#define IMAGE(...) FIELD(image_config, __VA_ARGS__)

static const struct field image_fields[] = {
    IMAGE(path, .required = true, .min = 1, .max = LONGEST_PATH,
          .doc = "The folder, inside sinkd.directories."),
    IMAGE(image_format, .required = true, .choices = image_format_names, .doc = "What every column holds."),
    IMAGE(max_age, .preset = "72h", .doc = "Older images are deleted; 0ms for never."),
    IMAGE(max_count, .preset = "1000", .max = INT32_MAX, .doc = "Most images that are kept; 0 for any."),
    {0},
};

static const struct field no_fields[] = {{0}};

const struct kind file_kind = {
    .names = CHOICES("file"),
    .driver = "file",
    .connector_fields = file_fields,
    .connector_size = sizeof(struct file_config),
    .parameter_fields = no_fields,
    .ordered = true,
    .exclusive = true,
    .natural_batch = 10000,
};

const struct kind image_kind = {
    .names = CHOICES("image"),
    .driver = "image",
    .connector_fields = image_fields,
    .connector_size = sizeof(struct image_config),
    .parameter_fields = no_fields,
    .ordered = true,
    .exclusive = true,
    .natural_batch = 100,
};
