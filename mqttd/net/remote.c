#include "mqttd/net/remote.h"

#include <arpa/inet.h>
#include <string.h>

static const uint8_t mapped_prefix[12] = {[10] = 0xff, [11] = 0xff};

struct remote remote_of(const struct sockaddr_storage *address)
{
    struct remote remote = {0};
    if (address->ss_family == AF_INET6) {
        const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
        memcpy(remote.ip, &v6->sin6_addr, sizeof(remote.ip));
        remote.port = ntohs(v6->sin6_port);
    } else if (address->ss_family == AF_INET) {
        const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
        memcpy(mempcpy(remote.ip, mapped_prefix, sizeof(mapped_prefix)), &v4->sin_addr, sizeof(v4->sin_addr));
        remote.port = ntohs(v4->sin_port);
    }
    return remote;
}

static char *put_decimal(char *out, unsigned number)
{
    if (number >= 10)
        out = put_decimal(out, number / 10);
    *out = (char)('0' + number % 10);
    return out + 1;
}

/* This runs for each read that holds a publish, and inet_ntop() goes through sprintf(). */
struct remote_text remote_text(const struct remote *remote)
{
    struct remote_text out;
    char *end = out.text;
    if (memcmp(remote->ip, mapped_prefix, sizeof(mapped_prefix)) == 0) {
        for (size_t i = sizeof(mapped_prefix); i < sizeof(remote->ip); i++) {
            end = put_decimal(end, remote->ip[i]);
            *end++ = i + 1 < sizeof(remote->ip) ? '.' : ':';
        }
    } else {
        *end++ = '[';
        inet_ntop(AF_INET6, remote->ip, end, INET6_ADDRSTRLEN);
        end = stpcpy(end + strlen(end), "]:");
    }
    *put_decimal(end, remote->port) = '\0';
    return out;
}
