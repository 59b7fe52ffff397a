#include "proto/kinds/console.h"

static const struct field no_fields[] = {{0}};

const struct kind console_kind = {
    .names = CHOICES("console", "logger"),
    .driver = "console",
    .connector_fields = no_fields,
    .parameter_fields = no_fields,
    .ordered = true,
    .natural_batch = 100,
};
