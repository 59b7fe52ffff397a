/* file: the options of connectors that write rows to files, and images to a folder. Their actions have none.
 */
#pragma once

#include "proto/kind.h"

enum file_type { FILE_LINES, FILE_JSON, FILE_CSV };
enum name_pattern { STAMP_NONE, STAMP_PREFIX, STAMP_SUFFIX };
enum file_compression { FILE_PLAIN, FILE_GZIP, FILE_ZSTD };
extern const char *const file_type_names[], *const name_pattern_names[], *const file_compression_names[];

/* A stream sink's row may name a path of its own, as its message's payload. */
struct file_config {
    const char *path;
    enum file_type file_type;
    enum file_compression compression;
    bool has_header;
    const char *delimiter;
    struct texts columns;
    enum name_pattern rolling_name_pattern;
    int64_t rolling_count; /* for all three, 0 means no limit */
    struct size rolling_size;
    struct duration rolling_interval;
};

enum image_format { IMAGE_JPEG, IMAGE_PNG };
extern const char *const image_format_names[];

struct image_config {
    const char *path;
    enum image_format image_format;
    struct duration max_age; /* for both, 0 means no limit */
    int64_t max_count;
};

extern const struct kind file_kind, image_kind;

MUST_USE bool file_check_path(struct bytes path, struct error *err);
