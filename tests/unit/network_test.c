#include "common/network.h"

#include <arpa/inet.h>

#include "tests/unit/unit.h"

static const struct sockaddr *address(const char *text)
{
    static struct sockaddr_in ipv4 = {AF_INET};
    static struct sockaddr_in6 ipv6 = {AF_INET6};
    if (inet_pton(AF_INET, text, &ipv4.sin_addr) == 1)
        return (struct sockaddr *)&ipv4;
    ck_assert_msg(inet_pton(AF_INET6, text, &ipv6.sin6_addr) == 1, "%s", text);
    return (struct sockaddr *)&ipv6;
}

START_TEST(private_and_special_addresses_are_not_public)
{
    static const char *const all[] = {
        "0.0.0.0",
        "10.0.0.0",
        "10.255.255.255",
        "100.64.0.0",
        "100.127.255.255",
        "127.0.0.1",
        "127.255.0.9",
        "168.63.129.16",
        "169.254.0.1",
        "172.16.0.0",
        "172.31.255.255",
        "192.0.0.8",
        "192.0.2.1",
        "192.88.99.1",
        "192.168.1.1",
        "198.19.255.255",
        "198.51.100.1",
        "203.0.113.1",
        "224.0.0.1",
        "255.255.255.255",
        "::",
        "::1",
        "::127.0.0.1",
        "::ffff:127.0.0.1",
        "::ffff:10.1.2.3",
        "64:ff9b::192.168.0.1",
        "64:ff9b:1::1",
        "2002:a9fe:1::",
        "2001::1",
        "2001:db8::1",
        "3fff::1",
        "5f00::1",
        "fc00::1",
        "fd12::1",
        "fe80::1",
        "fec0::1",
        "ff02::1",
    };
    for (size_t i = 0; i < ARRAY_LEN(all); i++)
        ck_assert_msg(!network_is_public(address(all[i])), "%s", all[i]);
    ck_assert(!network_is_public(&(struct sockaddr){AF_UNIX}));
}
END_TEST

START_TEST(their_neighbours_are_public)
{
    static const char *const all[] = {
        "1.0.0.0",      "9.255.255.255",   "11.0.0.0",        "100.63.255.255",  "100.128.0.0",
        "128.0.0.0",    "169.253.255.255", "172.15.255.255",  "172.32.0.0",      "192.167.255.255",
        "192.169.0.0",  "198.20.0.0",      "223.255.255.255", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1",
        "2002:b00:1::", "2001:200::1",     "2a00::1",
    };
    for (size_t i = 0; i < ARRAY_LEN(all); i++)
        ck_assert_msg(network_is_public(address(all[i])), "%s", all[i]);
}
END_TEST

START_TEST(a_range_holds_its_own_addresses_and_no_others)
{
    struct texts ranges = {(const char *[]){"192.168.4.0/22", "10.0.0.7", "fd00::/8"}, 3};
    ck_assert(networks_hold(ranges, address("192.168.7.255")));
    ck_assert(networks_hold(ranges, address("::ffff:192.168.4.0")));
    ck_assert(networks_hold(ranges, address("10.0.0.7")));
    ck_assert(networks_hold(ranges, address("fdff::1")));
    ck_assert(!networks_hold(ranges, address("192.168.8.0")));
    ck_assert(!networks_hold(ranges, address("10.0.0.6")));
    ck_assert(!networks_hold(ranges, address("fc00::1")));
    ck_assert(!networks_hold((struct texts){(const char *[]){"::/0"}, 1}, address("::ffff:10.0.0.1")));
}
END_TEST

START_TEST(a_bad_range_is_refused)
{
    static const char *const bad[] = {
        "", "localhost", "10.0.0/8", "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-1", "::/129", "::/1.5"};
    struct error err;
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        ck_assert_msg(!network_check(bytes_of(bad[i]), &err), "%s", bad[i]);
    ck_assert(network_check(BYTES("0.0.0.0/0"), &err));
}
END_TEST

RUN_TESTS(private_and_special_addresses_are_not_public, their_neighbours_are_public,
          a_range_holds_its_own_addresses_and_no_others, a_bad_range_is_refused)
