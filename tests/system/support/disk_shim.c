/* Preloaded into the daemons, this makes their disk slow, or shows what a power cut would leave of it.
 *
 *   DISK_SYNC_MS=N      each sync takes this long
 *   DISK_SYNC=recorded  each sync copies FILE to FILE.synced: all that is sure to survive a cut
 *   DISK_SYNC=removed   a sync does nothing
 *
 * Making, renaming and removing a file count as durable at once. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

struct path {
    char text[PATH_MAX + 16];
};

static struct path with_suffix(const char *path, const char *suffix)
{
    struct path out;
    snprintf(out.text, sizeof out.text, "%s%s", path, suffix);
    return out;
}

static void record(int fd)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0)
        abort();

    /* Read through the daemon's own descriptor where possible: closing another would drop its locks. */
    int from = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY ? open(link, O_RDONLY | O_CLOEXEC) : fd;
    struct path partial = with_suffix(path, ".syncing");
    int to = open(partial.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    ssize_t copied;
    for (off_t offset = 0; (copied = sendfile(to, from, &offset, INT_MAX)) > 0;)
        continue;
    if (copied < 0 || close(to) < 0 || (from != fd && close(from) < 0) ||
        renameat(AT_FDCWD, partial.text, AT_FDCWD, with_suffix(path, ".synced").text) < 0)
        abort();
}

int fsync(int fd)
{
    const char *mode = getenv("DISK_SYNC"), *delay_ms = getenv("DISK_SYNC_MS");
    struct stat file;
    if (delay_ms)
        usleep(strtoul(delay_ms, NULL, 10) * 1000);
    if (mode && strcmp(mode, "recorded") == 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode))
        record(fd);
    return 0;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

int rename(const char *old, const char *new)
{
    if (renameat(AT_FDCWD, with_suffix(old, ".synced").text, AT_FDCWD, with_suffix(new, ".synced").text) < 0)
        unlinkat(AT_FDCWD, with_suffix(new, ".synced").text, 0);
    return renameat(AT_FDCWD, old, AT_FDCWD, new);
}

int unlink(const char *name)
{
    int result = unlinkat(AT_FDCWD, name, 0);
    if (result == 0)
        unlinkat(AT_FDCWD, with_suffix(name, ".synced").text, 0);
    return result;
}
