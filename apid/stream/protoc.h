/* protoc: turns the text of a .proto file into a descriptor set, in a child process. */
#pragma once

#include "apid/daemons.h"

/* Hands the request on. The result is the set in base64; a text that does not compile refuses the request. */
bool protoc_compile(struct request *request, struct bytes source, result_fn *then);
