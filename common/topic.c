#include "common/topic.h"

enum { HAS_WILDCARD = 1, HAS_NUL = 2, HAS_NON_ASCII = 4 };

static bool check_text(struct bytes topic, unsigned *found, struct error *err)
{
    static const uint8_t kinds[256] = {
        [0] = HAS_NUL, ['+'] = HAS_WILDCARD, ['#'] = HAS_WILDCARD, [0x80 ... 0xff] = HAS_NON_ASCII};
    if (topic.len == 0 || topic.len > TOPIC_MAX_LEN)
        return error_set(err, ERR_INVALID, "a topic has 1 to %d bytes, not %zu", TOPIC_MAX_LEN, topic.len);

    size_t levels = 1;
    unsigned seen = 0;
    for (size_t i = 0; i < topic.len; i++) {
        seen |= kinds[(uint8_t)topic.data[i]];
        levels += topic.data[i] == '/';
    }
    *found = seen;
    if (levels > TOPIC_MAX_LEVELS)
        return error_set(err, ERR_INVALID, "a topic has at most %d levels, not %zu", TOPIC_MAX_LEVELS,
                         levels);
    if ((seen & HAS_NUL) || ((seen & HAS_NON_ASCII) && !bytes_are_utf8(topic)))
        return error_set(err, ERR_INVALID, "a topic must be UTF-8 text without NUL");
    return true;
}

bool topic_check_name(struct bytes name, struct error *err)
{
    unsigned found = 0;
    if (!check_text(name, &found, err))
        return false;
    return !(found & HAS_WILDCARD) ||
           error_set(err, ERR_INVALID, "a topic to publish to cannot hold + or #, as \"%.*s\" does",
                     SHOW(name));
}

bool topic_check_filter(struct bytes filter, struct error *err)
{
    unsigned found = 0;
    if (!check_text(filter, &found, err))
        return false;
    for (struct bytes rest = filter; (found & HAS_WILDCARD) && rest.data;) {
        struct bytes level = bytes_cut(&rest, '/');
        bool plus = bytes_contain(level, BYTES("+")), hash = bytes_contain(level, BYTES("#"));
        if (((plus || hash) && level.len > 1) || (hash && rest.data))
            return error_set(err, ERR_INVALID,
                             "+ and # must fill a whole level, and # must come last, in \"%.*s\"",
                             SHOW(filter));
    }
    return true;
}

bool topic_matches(struct bytes filter, struct bytes name)
{
    if (bytes_start(name, BYTES("$")) && !bytes_start(filter, BYTES("$")))
        return false;
    while (filter.data) {
        struct bytes wanted = bytes_cut(&filter, '/');
        if (bytes_is(wanted, "#"))
            return true;
        if (!name.data)
            return false;
        struct bytes level = bytes_cut(&name, '/');
        if (bytes_is(wanted, "+") ? bytes_is(level, "#") : !bytes_equal(wanted, level))
            return false;
    }
    return !name.data;
}

bool topic_intersect(struct bytes a, struct bytes b, struct buffer *out)
{
    if (bytes_start(a, BYTES("$")) != bytes_start(b, BYTES("$")))
        return false;
    for (const char *slash = ""; a.data || b.data; slash = "/") {
        if (bytes_is(a, "#") || bytes_is(b, "#")) {
            struct bytes other = bytes_is(a, "#") ? b : a;
            buffer_printf(out, "%s%.*s", other.data ? slash : "", SHOW(other));
            break;
        }
        if (!a.data || !b.data)
            return false;
        struct bytes of_a = bytes_cut(&a, '/'), of_b = bytes_cut(&b, '/');
        if (!bytes_is(of_a, "+") && !bytes_is(of_b, "+") && !bytes_equal(of_a, of_b))
            return false;
        struct bytes narrower = bytes_is(of_a, "+") ? of_b : of_a;
        buffer_printf(out, "%s%.*s", slash, SHOW(narrower));
    }
    return out->len > 0;
}

bool topic_is_reserved(struct bytes name)
{
    if (!bytes_start(name, BYTES("$")))
        return false;
    struct bytes root = bytes_cut(&name, '/');
    return bytes_is(root, "$events") || bytes_is(root, "$bridges") || bytes_is(root, "$SYS");
}

struct bytes topic_without_share(struct bytes filter)
{
    for (int level = bytes_start(filter, BYTES("$share/")) ? 2 : 0; level > 0; level--)
        bytes_cut(&filter, '/');
    return filter;
}
