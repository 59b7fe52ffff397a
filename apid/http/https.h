/* https: the API's certificate. A connection keeps the one that it began with. */
#pragma once

#include <microhttpd.h>

#include "common/settings.h"

/* Reads the listener's files, for the connections to come. On failure the last good ones stay. */
MUST_USE bool https_load(const struct listener_settings *listener, struct error *err);

/* What MHD_OPTION_ARRAY needs for MHD_USE_TLS, after https_load(); empty before it. */
const struct MHD_OptionItem *https_options(void);
