#include "common/network.h"

#include <arpa/inet.h>

#include "common/encode.h"

struct range {
    uint8_t bytes[16];
    int family;
    int64_t bits;
};

/* IANA's special-purpose ranges that are not reachable everywhere, multicast, and Azure's host address. */
static const char *not_public[] = {
    "0.0.0.0/8",      "10.0.0.0/8",    "100.64.0.0/10",   "127.0.0.0/8",    "168.63.129.16",
    "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",    "192.0.2.0/24",   "192.88.99.0/24",
    "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3",
    "::/3",           "2001::/23",     "2001:db8::/32",   "3fff::/20",      "4000::/2",
    "8000::/1",
};

/* Mapped, NAT64 and 6to4 addresses. The IPv4 address follows the prefix. */
static const char *const wrappers[] = {"::ffff:0:0/96", "64:ff9b::/96", "2002::/16"};

static bool range_parse(struct bytes text, struct range *out)
{
    SCOPED(arena) arena = {0};
    const char *address = arena_copy(&arena, bytes_cut(&text, '/')).data;
    out->family = strchr(address, ':') ? AF_INET6 : AF_INET;
    struct value all = value_int(out->family == AF_INET6 ? 128 : 32), bits = all;
    if (text.data && !decode_number(text, &bits))
        return false;
    out->bits = bits.integer;
    return bits.type == VALUE_INT && bits.large <= all.large &&
           inet_pton(out->family, address, out->bytes) == 1;
}

bool network_check(struct bytes text, struct error *err)
{
    struct range range;
    return range_parse(text, &range) ||
           error_set(err, ERR_INVALID,
                     "expected a range such as \"192.168.0.0/16\" or \"fd00::/8\", not \"%.*s\"", SHOW(text));
}

/* Returns the length of the range's prefix, or -1 if the address lies outside it. */
static int64_t match(const char *text, const struct range *address)
{
    struct range range;
    if (!range_parse(bytes_of(text), &range) || range.family != address->family)
        return -1;
    for (int64_t bit = 0; bit < range.bits; bit++)
        if ((range.bytes[bit / 8] ^ address->bytes[bit / 8]) & 0x80 >> bit % 8)
            return -1;
    return range.bits;
}

static struct range unwrapped(const struct sockaddr *address)
{
    struct range ip = {.family = address->sa_family};
    if (ip.family == AF_INET)
        memcpy(ip.bytes, &((const struct sockaddr_in *)address)->sin_addr, sizeof(struct in_addr));
    else if (ip.family == AF_INET6)
        memcpy(ip.bytes, &((const struct sockaddr_in6 *)address)->sin6_addr, sizeof(struct in6_addr));
    for (size_t i = 0; i < ARRAY_LEN(wrappers); i++) {
        int64_t prefix = match(wrappers[i], &ip);
        if (prefix > 0) {
            memmove(ip.bytes, ip.bytes + prefix / 8, sizeof(struct in_addr));
            ip.family = AF_INET;
        }
    }
    return ip;
}

bool networks_hold(struct texts ranges, const struct sockaddr *address)
{
    struct range ip = unwrapped(address);
    for (size_t i = 0; i < ranges.count; i++)
        if (match(ranges.items[i], &ip) >= 0)
            return true;
    return false;
}

bool network_is_public(const struct sockaddr *address)
{
    return (address->sa_family == AF_INET || address->sa_family == AF_INET6) &&
           !networks_hold((struct texts){not_public, ARRAY_LEN(not_public)}, address);
}
