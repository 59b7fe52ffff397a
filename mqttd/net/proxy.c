#include "mqttd/net/proxy.h"

#include <arpa/inet.h>

#include "common/encode.h"

enum { LONGEST_LINE = 107 };
enum { BINARY_HEAD = 16, LOCAL = 0x20, PROXIED = 0x21, TCP_OVER_IPV4 = 0x11, TCP_OVER_IPV6 = 0x21 };

static size_t ip_size(bool is_ipv6)
{
    return is_ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);
}

static uint16_t read_u16(const char *at)
{
    return (uint16_t)((uint8_t)at[0] << 8 | (uint8_t)at[1]);
}

static struct remote remote_at(bool is_ipv6, const char *ip, uint16_t port)
{
    struct remote remote = {.ip = {[10] = 0xff, [11] = 0xff}, .port = port};
    memcpy(remote.ip + sizeof(remote.ip) - ip_size(is_ipv6), ip, ip_size(is_ipv6));
    return remote;
}

static bool parse_address(bool is_ipv6, struct bytes host, struct bytes port, struct remote *out)
{
    char text[LONGEST_LINE] = "", ip[sizeof(struct in6_addr)];
    struct value number;
    if (!host.len || !decode_number(port, &number) || number.type != VALUE_INT || number.large > UINT16_MAX ||
        inet_pton(is_ipv6 ? AF_INET6 : AF_INET, memcpy(text, host.data, host.len), ip) != 1)
        return false;
    *out = remote_at(is_ipv6, ip, (uint16_t)number.large);
    return true;
}

/* PROXY TCP4 192.0.2.7 198.51.100.1 50000 1883 */
static bool read_line(struct bytes input, size_t *size, struct remote *client, struct remote *proxy)
{
    const char *end = memmem(input.data, MIN(input.len, LONGEST_LINE), "\r\n", 2);
    if (!end)
        return input.len < LONGEST_LINE;
    struct bytes rest = {input.data, (size_t)(end - input.data)}, words[5];
    *size = rest.len + 2;
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        words[i] = bytes_cut(&rest, ' ');
    bool is_ipv6 = bytes_is(words[1], "TCP6");
    if (!is_ipv6 && !bytes_is(words[1], "TCP4"))
        return bytes_is(words[1], "UNKNOWN");
    return parse_address(is_ipv6, words[2], words[4], client) &&
           parse_address(is_ipv6, words[3], rest, proxy);
}

/* The signature, a command, a family and a length; then both addresses, both ports, and extensions. */
static bool read_binary(struct bytes input, size_t *size, struct remote *client, struct remote *proxy)
{
    if (input.len < BINARY_HEAD)
        return true;
    char command = input.data[12], family = input.data[13];
    size_t len = read_u16(input.data + 14);
    if (command != LOCAL && command != PROXIED)
        return false;
    if (input.len < BINARY_HEAD + len)
        return true;
    *size = BINARY_HEAD + len;
    bool is_ipv6 = family == TCP_OVER_IPV6;
    if (command == LOCAL || (!is_ipv6 && family != TCP_OVER_IPV4))
        return true;
    if (len < 2 * (ip_size(is_ipv6) + sizeof(uint16_t)))
        return false;
    const char *ips = input.data + BINARY_HEAD, *ports = ips + 2 * ip_size(is_ipv6);
    *client = remote_at(is_ipv6, ips, read_u16(ports));
    *proxy = remote_at(is_ipv6, ips + ip_size(is_ipv6), read_u16(ports + sizeof(uint16_t)));
    return true;
}

static bool may_start_with(struct bytes input, struct bytes signature)
{
    return bytes_start(input, bytes_head(signature, input.len));
}

bool proxy_read(struct bytes input, size_t *size, struct remote *client, struct remote *proxy)
{
    *size = 0;
    if (may_start_with(input, BYTES("PROXY ")))
        return read_line(input, size, client, proxy);
    return may_start_with(input, BYTES("\r\n\r\n\0\r\nQUIT\n")) && read_binary(input, size, client, proxy);
}
