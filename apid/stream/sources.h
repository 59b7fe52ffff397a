/* sources: the streams that a worker reads. Each has a connector and a source of its own, both with the id
 * "stream:NAME". Every type of stream is one row of the table in sources.c. */
#pragma once

#include "apid/http/request.h"
#include "apid/stream/making.h"

/* `datasource` is the statement's DATASOURCE, or undefined. A maker sets the target's kind, config and
 * parameters (by the kind's source_fields). */
typedef bool source_maker(struct making *making, struct value datasource);

/* Takes out of *settings what the worker needs, and leaves there what ruled does, without secrets. */
MUST_USE bool stream_source_make(struct request *request, struct bytes name, struct bytes type,
                                 struct value datasource, struct value *settings, struct sink_target *out);
/* Whether a worker would read a stream with these settings, which may be only a part of what it has. */
bool stream_source_is_for_worker(struct request *request, struct bytes type, struct value settings);
void stream_source_stage(struct request *request, struct bytes name, const struct sink_target *target);
