#include "proto/local_broker.h"

#include <limits.h>
#include <unistd.h>

#define DEFAULT_PORT BYTES("1883")

struct host_and_port {
    struct bytes host, port;
};

static struct host_and_port split(struct bytes address)
{
    size_t len = address.len;
    while (len && !strchr(":]", address.data[len - 1]))
        len--;
    if (!len || address.data[len - 1] == ']')
        return (struct host_and_port){address, DEFAULT_PORT};
    return (struct host_and_port){bytes_head(address, len - 1), bytes_skip(address, len)};
}

static bool is_this_host(struct bytes host)
{
    char name[HOST_NAME_MAX + 1] = "";
    return bytes_is(host, "127.0.0.1") || bytes_is(host, "[::1]") || bytes_is_nocase(host, "localhost") ||
           (gethostname(name, sizeof(name)) == 0 && bytes_is_nocase(host, name));
}

static bool reaches(struct host_and_port given, const struct listener_settings *listener)
{
    struct host_and_port bound = split(bytes_of(listener->bind));
    return listener->enabled && bytes_equal(given.port, bound.port) &&
           (bytes_equal(given.host, bound.host) || is_this_host(given.host));
}

bool broker_is_local(const struct settings *settings, struct bytes server)
{
    struct bytes rest = bytes_trim(server);
    if (bytes_contain(rest, BYTES("://"))) {
        bytes_cut(&rest, '/');
        rest = bytes_skip(rest, 1);
    }
    struct host_and_port given = split(bytes_cut(&rest, '/'));
    return (bytes_equal(given.port, DEFAULT_PORT) && is_this_host(given.host)) ||
           reaches(given, &settings->listeners.tcp) || reaches(given, &settings->listeners.tls);
}
