/* console: a connector without options, whose target is the worker's log. */
#pragma once

#include "proto/kind.h"

extern const struct kind console_kind;
