/* disk: where the stores that hold queues lie, and how much each may fill. */
#pragma once

#include "common/settings.h"
#include "common/store.h"

/* Opens it in rules_engine.spill_dir, and refuses to start afresh there while it still lies elsewhere. */
struct store *disk_open_queue(const struct settings *settings, const struct store_spec *spec,
                              struct error *err);

/* Percentages of the bound. They stop short of 100 to leave room for write-ahead logs and configuration. */
enum disk_share { SHARE_MQTTD = 30, SHARE_RULED = 60 };

/* The bytes that a store now holding `used` may reach: its share of node.max_disk, or by default of the
 * free space less a reserve, and never more than the file system has left. It makes system calls, so ask
 * after a commit or on a timer, not per message. */
int64_t disk_allowance(const struct settings *settings, enum disk_share share, int64_t used);
