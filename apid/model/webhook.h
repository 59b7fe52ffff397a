/* webhook: the configuration file's [webhook] table, as ordinary rules, actions and a connector. */
#pragma once

#include "common/settings.h"

/* Call after config_open(). It also removes the objects that the file no longer asks for. */
MUST_USE bool webhook_impose(const struct webhook_settings *webhook, struct error *err);
