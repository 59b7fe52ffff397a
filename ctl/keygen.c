#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

#include "common/file.h"
#include "ctl/command.h"

enum { KEY_SIZE = crypto_box_SECRETKEYBYTES, KEY_TEXT_LEN = KEY_SIZE / 4 * 5 };

struct key_text {
    char text[KEY_TEXT_LEN + 1];
};

/* ZeroMQ's own encoder would bring that library, and all that it links, into `weir run`. */
static struct key_text key_in_z85(const uint8_t *key)
{
    static const char digits[] =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
    struct key_text out = {0};
    for (char *group = out.text; group < out.text + KEY_TEXT_LEN; group += 5, key += 4) {
        uint32_t number = (uint32_t)key[0] << 24 | key[1] << 16 | key[2] << 8 | key[3];
        for (int i = 4; i >= 0; i--, number /= 85)
            group[i] = digits[number % 85];
    }
    return out;
}

static int keygen(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] == '-')
        return command_misused(&keygen_command);
    const char *path = argv[1];

    uint8_t secret[KEY_SIZE], public[KEY_SIZE];
    random_fill(secret, sizeof secret);
    crypto_scalarmult_base(public, secret);

    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0 ||
        dprintf(fd, "%s\n# public key: %s\n", key_in_z85(secret).text, key_in_z85(public).text) < 0 ||
        fsync(fd) < 0 || close(fd) < 0) {
        fprintf(stderr, "weir: cannot write a new key to %s: %s\n", path, strerror(errno));
        return EXIT_FAILURE;
    }
    file_sync_entry(path);
    puts(key_in_z85(public).text);
    return EXIT_SUCCESS;
}

const struct command keygen_command = {
    .name = "keygen",
    .arguments = "FILE",
    .summary = "Make a key pair for a link between hosts.",
    .details = "Writes the secret key to FILE, which must not exist and which only you can read.\n"
               "Prints the public key.\n",
    .run = keygen,
};
