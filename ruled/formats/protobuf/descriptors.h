/* descriptors: the message types of a .proto file, from the descriptor set that protoc made of it. */
#pragma once

#include "common/map.h"
#include "ruled/formats/protobuf/protobuf.h"

/* {0} is empty. */
struct descriptors {
    struct arena arena;
    struct map types;
    struct bytes package; /* of the file */
};

/* The set has the file last, after those that it imports. Release the result after a failure too. */
MUST_USE bool descriptors_load(struct descriptors *descriptors, struct bytes set, struct error *err);
void descriptors_release(struct descriptors *descriptors);

/* By its full name, or without the file's package. NULL if there is none. */
const struct pb_message *descriptors_find(const struct descriptors *descriptors, struct bytes name);
