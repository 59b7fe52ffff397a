/* protoc: turns the text of a .proto file into a descriptor set, in a child process. */
#pragma once

#include "apid/daemons.h"

/* Hands the request on. The result is the set in base64. A text that protoc rejects refuses the request, or
 * goes on with `otherwise`, if there is one, with the request's .err set. */
bool protoc_compile(struct request *request, struct bytes source, result_fn *then, handler_fn *otherwise);
