/* image: saves each column of a row as a file, and deletes the oldest of those files.
 * A file's name holds its row's key, so a row that is sent again makes no second one. */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/encode.h"
#include "common/file.h"
#include "common/loop.h"
#include "proto/kinds/file.h"
#include "sinkd/confine.h"
#include "sinkd/files/disk.h"

enum { LONGEST_LABEL = 100, PRUNE_AFTER_WRITE_MS = 500, PRUNE_WHILE_IDLE_MS = 60000, NS_PER_MS = 1000000 };

#define HEX8 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define OUR_NAMES "*-[0-9]*-" HEX8 HEX8 HEX8 HEX8 "-[0-9]*."

struct album {
    const struct image_config *config;
    const char *sample; /* the path of a file in it */
    struct timer prune;
    bool prunes_soon;
};

struct image {
    size_t row;
    const char *name;
    struct bytes content;
};

struct saving {
    struct job job;
    struct album *album;
    struct batch *batch;
    struct arena arena;
    VECTOR(struct image) images;
    size_t saved;
    struct error err;
};

/* May outlive its album. */
struct pruning {
    struct job job;
    struct arena arena;
    const char *sample, *pattern;
    int64_t max_count, max_age_ms;
};

struct kept {
    const char *name;
    int64_t saved_ns;
};

static const char *find_folder(struct arena *arena, const char *sample, struct error *err)
{
    const char *real = confine_path(arena, sample, err);
    return real ? dirname((char *)real) : NULL;
}

static int newest_first(const void *left, const void *right)
{
    const struct kept *a = left, *b = right;
    return (a->saved_ns < b->saved_ns) - (a->saved_ns > b->saved_ns) ?: strcmp(b->name, a->name);
}

static void prune_folder(struct pruning *pruning, DIR *folder)
{
    VECTOR(struct kept) all = {0};
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch(pruning->pattern, entry->d_name, 0) == 0 &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            VECTOR_ADD(&all,
                       (struct kept){arena_copy(&pruning->arena, bytes_of(entry->d_name)).data,
                                     status.st_mtim.tv_sec * 1000 * NS_PER_MS + status.st_mtim.tv_nsec});
    if (all.count)
        qsort(all.items, all.count, sizeof(struct kept), newest_first);
    int64_t now = clock_wall();
    VECTOR_EACH(kept, &all)
        if ((pruning->max_count && kept - all.items >= pruning->max_count) ||
            (pruning->max_age_ms && now - kept->saved_ns / NS_PER_MS > pruning->max_age_ms))
            unlinkat(dirfd(folder), kept->name, 0);
    free(all.items);
}

/* A folder that cannot be reached shows when rows are written. */
static void prune(struct job *job, void **session)
{
    (void)session;
    struct pruning *pruning = CONTAINER_OF(job, pruning, job);
    const char *path = find_folder(&pruning->arena, pruning->sample, &(struct error){0});
    DIR *folder = path ? opendir(path) : NULL;
    if (folder) {
        prune_folder(pruning, folder);
        closedir(folder);
    }
}

static void end_pruning(struct job *job)
{
    struct pruning *pruning = CONTAINER_OF(job, pruning, job);
    arena_release(&pruning->arena);
    free(pruning);
}

static void start_pruning(struct timer *timer)
{
    struct album *album = CONTAINER_OF(timer, album, prune);
    const struct image_config *config = album->config;
    struct pruning *pruning = NEW(pruning);
    *pruning = (struct pruning){
        {prune, end_pruning}, .max_count = config->max_count, .max_age_ms = config->max_age.ms};
    pruning->sample = arena_copy(&pruning->arena, bytes_of(album->sample)).data;
    pruning->pattern =
        arena_printf(&pruning->arena, OUR_NAMES "%s", image_format_names[config->image_format]);
    disk_run(&pruning->job);
    album->prunes_soon = false;
    timer_start(timer, PRUNE_WHILE_IDLE_MS);
}

static void save(struct job *job, void **session)
{
    (void)session;
    struct saving *saving = CONTAINER_OF(job, saving, job);
    const char *folder = find_folder(&saving->arena, saving->album->sample, &saving->err);
    for (; folder && saving->saved < saving->images.count; saving->saved++) {
        const struct image *image = &saving->images.items[saving->saved];
        const char *path = arena_printf(&saving->arena, "%s/%s", folder, image->name);
        if (!file_replace(path, image->content, 0640, &saving->err))
            return;
        struct timespec now; /* the kernel's own stamps are too coarse to tell which image is newer */
        clock_gettime(CLOCK_REALTIME, &now);
        utimensat(AT_FDCWD, path, (struct timespec[]){now, now}, 0);
    }
}

static void give_verdicts(struct job *job)
{
    struct saving *saving = CONTAINER_OF(job, saving, job);
    struct album *album = saving->album;
    if (!album->prunes_soon)
        timer_start(&album->prune, PRUNE_AFTER_WRITE_MS);
    album->prunes_soon = true;
    for (size_t i = saving->saved; i < saving->images.count; i++)
        batch_mark(saving->batch, saving->images.items[i].row, VERDICT_UNAVAILABLE, saving->err.message);
    batch_end(saving->batch, VERDICT_DELIVERED, NULL);
    free(saving->images.items);
    arena_release(&saving->arena);
    free(saving);
}

/* As bytes, or in base64 as JSON carries them. .data is NULL for anything else. */
static struct bytes read_image(struct arena *arena, enum image_format format, struct bytes given)
{
    struct bytes start = format == IMAGE_PNG ? BYTES("\x89PNG\r\n\x1a\n") : BYTES("\xff\xd8\xff");
    SCOPED(buffer) decoded = {0};
    if (!bytes_start(given, start) && decode_base64(&decoded, given))
        given = buffer_bytes(&decoded);
    return bytes_start(given, start) ? arena_copy(arena, given) : (struct bytes){0};
}

static bool add_images(struct saving *saving, size_t index, size_t first, struct value row, struct error *err)
{
    const struct message *message = &batch_row(saving->batch, index)->message;
    enum image_format format = saving->album->config->image_format;
    EACH_ITEM(each, row)
        if (!add_images(saving, index, first, *each, err))
            return false;
    EACH_MEMBER(column, row) {
        if (!value_is_set(column->value))
            continue;
        SCOPED(buffer) label = {0};
        encode_percent(&label, column->key);
        struct bytes shown = bytes_head(buffer_bytes(&label), LONGEST_LABEL);
        struct bytes content = read_image(&saving->arena, format, value_bytes(column->value));
        if (!content.data)
            return error_set(err, ERR_INVALID,
                             "the column %.*s is not a %s image; select only those that are", SHOW(shown),
                             image_format_names[format]);
        const char *name =
            arena_printf(&saving->arena, "%.*s-%" PRId64 "-%s-%zu.%s", SHOW(shown), message->time,
                         id_text(message->id).text, saving->images.count - first, image_format_names[format]);
        VECTOR_ADD(&saving->images, (struct image){index, name, content});
    }
    return true;
}

static void image_write(void *connector, struct batch *batch)
{
    struct saving *saving = NEW(saving);
    *saving = (struct saving){{save, give_verdicts}, connector, batch};
    for (size_t i = 0; i < batch->count; i++) {
        uint32_t first = saving->images.count;
        struct value row = batch_scope(batch, i)->row;
        struct error err = {ERR_INVALID, "the row has no columns"};
        if (row.type < VALUE_ARRAY || !add_images(saving, i, first, row, &err)) {
            saving->images.count = first;
            batch_mark(batch, i, VERDICT_REJECTED, err.message);
        }
    }
    disk_run(&saving->job);
}

static void *image_open(const void *loaded, struct setup *setup, struct error *err)
{
    (void)err;
    const struct image_config *config = loaded;
    struct album *album = ARENA_NEW(setup->arena, album);
    *album = (struct album){config, arena_printf(setup->arena, "%s/*", config->path), {start_pruning}};
    return album;
}

static void image_probe(void *connector, const void *action, struct probe *probe)
{
    (void)action;
    disk_probe(((struct album *)connector)->sample, probe);
}

static void image_close(void *connector)
{
    timer_stop(&((struct album *)connector)->prune);
}

const struct driver image_driver = {image_open, disk_prepare, image_write, image_probe, image_close};
