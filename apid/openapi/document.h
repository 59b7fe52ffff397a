/* document: /api/openapi.json, made from the route table. */
#pragma once

#include "apid/http/request.h"

handler_fn openapi_serve;
