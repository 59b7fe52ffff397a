/* calendar: what other functions need of the stream dialect's dates. */
#pragma once

#include "ruled/sql/run.h"

/* Epoch milliseconds, or the text of a date, as RFC 3339 text. */
struct value datetime_of(struct run *run, struct value time);
