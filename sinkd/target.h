/* target: the documents that ruled has defined under a number, and the sink that is opened from them. */
#pragma once

#include "sinkd/sink.h"

void target_define(const struct define_record *define);
void target_forget(uint64_t number);
void targets_forget_all(void);
void targets_doubt(struct bytes connector_id);

/* Opens it if it is new or doubted. The result is lent. NULL and *err on failure. */
struct sink *target_sink(uint64_t number, struct error *err);
