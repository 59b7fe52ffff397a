/* columns: what a rule can read of its input, be that a publish or an event. */
#pragma once

#include "ruled/sql/run.h"

struct column {
    const char *name;
    struct value (*read)(struct run *run, const struct message *message); /* NULL if only events have it */
    bool is_reserved;   /* the name means this column in every dialect, so no payload can forge it */
    bool is_everywhere; /* events too get it from .read */
    bool is_telling;    /* no payload is likely to have a key of this name */
};

const struct column *column_find(struct bytes name); /* NULL if publishes have none of that name */
struct nearest column_nearest(struct bytes name);
const struct column *column_of_events(struct arena *arena,
                                      struct bytes name); /* a NUL must follow the name */

/* The payload, decoded. The first two fail the run if it is not what they say. */
extern const struct column payload_as_object, payload_as_json, payload_as_json_or_bytes;
extern const struct column bridge_columns; /* an object of those that a source has added */

struct value column_read(struct run *run, const struct column *column);
struct value key_read(struct run *run, struct bytes name); /* a key of the payload, or an event's column */
struct value star_read(struct run *run);                   /* what * means in the run's dialect */

/* A publish's payload or an event's columns; undefined if they cannot be decoded. */
struct value input_decoded(struct input *input);
