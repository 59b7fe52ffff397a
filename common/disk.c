#include "common/disk.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include "common/file.h"

enum { RESERVE_PERCENT = 5, LARGEST_RESERVE = 1 * GIB };

int64_t disk_allowance(const struct settings *settings, enum disk_share share, int64_t used)
{
    struct statvfs disk;
    if (statvfs(settings->rules_engine.spill_dir, &disk) != 0)
        return used;
    int64_t size = (int64_t)(disk.f_blocks * disk.f_frsize),
            available = (int64_t)(disk.f_bavail * disk.f_frsize);
    int64_t reserve = MIN(size / 100 * RESERVE_PERCENT, LARGEST_RESERVE);
    int64_t reachable = used + MAX(available - reserve, 0);
    int64_t bound = settings->node.max_disk.bytes;
    return bound ? MIN(bound / 100 * share, reachable / 10 * 9) : reachable / 100 * share;
}

static bool holds_store(struct arena *arena, const char *dir, const struct store_spec *spec)
{
    return access(arena_printf(arena, "%s/%s.db", dir, spec->name), F_OK) == 0;
}

struct store *disk_open_queue(const struct settings *settings, const struct store_spec *spec,
                              struct error *err)
{
    SCOPED(arena) arena = {0};
    const char *dir = settings->rules_engine.spill_dir;
    const char *note = arena_printf(&arena, "%s/%s.place", settings->node.data_dir, spec->name);
    struct bytes last;
    if (!file_read(&arena, note, &last, err))
        last = bytes_of(settings->node.data_dir);

    if (holds_store(&arena, last.data, spec) && !holds_store(&arena, dir, spec)) {
        error_set(err, ERR_INVALID, "rules_engine.spill_dir has changed; move %s/%s.db* to %s first",
                  last.data, spec->name, dir);
        return NULL;
    }
    if (!bytes_is(last, dir) &&
        !(file_make_dir(dir, 0700, err) && file_replace(note, bytes_of(dir), 0600, err)))
        return NULL;
    return store_open(dir, spec, err);
}
