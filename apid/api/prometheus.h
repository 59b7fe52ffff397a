/* prometheus: an overview, in Prometheus's text format. */
#pragma once

#include "common/buffer.h"
#include "common/value.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* What the overview lacks, because a daemon did not answer, is left out. */
void prometheus_write(struct buffer *out, struct value overview);
