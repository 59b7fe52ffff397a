/* disk: how much of the data directory each store may fill. */
#pragma once

#include "common/settings.h"

/* Percentages of the bound. They stop short of 100 to leave room for write-ahead logs and configuration. */
enum disk_share { SHARE_MQTTD = 30, SHARE_RULED = 60 };

/* The bytes that a store now holding `used` may reach: its share of node.max_disk, or by default of the
 * free space less a reserve, and never more than the file system has left. It makes system calls, so ask
 * after a commit or on a timer, not per message. */
int64_t disk_allowance(const struct settings *settings, enum disk_share share, int64_t used);
