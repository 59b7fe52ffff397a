#include "common/disk.h"

#include <sys/statvfs.h>

enum { RESERVE_PERCENT = 5, LARGEST_RESERVE = 1 * GIB };

int64_t disk_allowance(const struct settings *settings, enum disk_share share, int64_t used)
{
    struct statvfs disk;
    if (statvfs(settings->node.data_dir, &disk) != 0)
        return used;
    int64_t size = (int64_t)(disk.f_blocks * disk.f_frsize),
            available = (int64_t)(disk.f_bavail * disk.f_frsize);
    int64_t reserve = MIN(size / 100 * RESERVE_PERCENT, LARGEST_RESERVE);
    int64_t reachable = used + MAX(available - reserve, 0);
    int64_t bound = settings->node.max_disk.bytes;
    return bound ? MIN(bound / 100 * share, reachable / 10 * 9) : reachable / 100 * share;
}
