#include "proto/kinds/url.h"

#include <ctype.h>

#include "common/encode.h"

/* Letters, digits and `others`. */
static bool is_made_of(struct bytes text, const char *others)
{
    for (size_t i = 0; i < text.len; i++)
        if (!isalnum((unsigned char)text.data[i]) && !(text.data[i] && strchr(others, text.data[i])))
            return false;
    return text.len > 0;
}

static bool is_host(struct bytes host)
{
    if (host.len > 2 && host.data[0] == '[' && host.data[host.len - 1] == ']')
        return is_made_of((struct bytes){host.data + 1, host.len - 2}, ":.");
    return is_made_of(host, ".-_");
}

bool endpoint_parse(struct bytes text, struct endpoint *out, struct error *err)
{
    const char *colon = text.len && text.data[text.len - 1] != ']' ? memrchr(text.data, ':', text.len) : NULL;
    *out = (struct endpoint){.host = colon ? bytes_head(text, (size_t)(colon - text.data)) : text};
    if (bytes_contain(text, BYTES("${")))
        return error_set(err, ERR_INVALID, "the host and port cannot hold a placeholder");
    if (!is_host(out->host))
        return error_set(err, ERR_INVALID, "expected a host name or address, with an optional :port");
    if (!colon)
        return true;

    struct value port;
    if (!decode_number(bytes_skip(text, out->host.len + 1), &port) || port.type != VALUE_INT ||
        port.integer < 1 || port.integer > UINT16_MAX)
        return error_set(err, ERR_INVALID, "the port must be a number from 1 to 65535");
    out->port = (int)port.integer;
    return true;
}

bool endpoint_check(struct bytes text, struct error *err)
{
    struct endpoint endpoint;
    return endpoint_parse(text, &endpoint, err);
}

bool endpoints_check(struct bytes text, struct error *err)
{
    while (text.data)
        if (!endpoint_check(bytes_trim(bytes_cut(&text, ',')), err))
            return false;
    return true;
}

bool url_check_path(struct bytes text, struct error *err)
{
    bool in_placeholder = false;
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.data[i];
        in_placeholder = in_placeholder ? c != '}' : bytes_start(bytes_skip(text, i), BYTES("${"));
        if (iscntrl(c) || (!in_placeholder && (c == ' ' || c == '#')))
            return error_set(err, ERR_INVALID, "a space, a control character or # must be percent-encoded");
    }
    return true;
}

bool url_parse(struct bytes text, struct url *out, struct error *err)
{
    *out = (struct url){.query = text};
    struct bytes rest = bytes_cut(&out->query, '?');
    out->scheme = bytes_cut(&rest, ':');
    if (!is_made_of(out->scheme, "+-.") || !bytes_start(rest, BYTES("//")))
        return error_set(err, ERR_INVALID, "expected a URL, as in scheme://host:port/path");

    struct bytes after_scheme = rest = bytes_skip(rest, 2);
    struct bytes authority = bytes_cut(&rest, '/');
    out->path = bytes_skip(after_scheme, authority.len);

    const char *at = memrchr(authority.data, '@', authority.len);
    if (at) {
        out->password = bytes_head(authority, (size_t)(at - authority.data));
        authority = bytes_skip(authority, out->password.len + 1);
        out->user = bytes_cut(&out->password, ':');
    }
    return endpoint_parse(authority, &out->endpoint, err) && url_check_path(out->path, err) &&
           url_check_path(out->query, err);
}

void url_join_target(struct buffer *out, const struct url *url, struct bytes path, struct bytes query)
{
    buffer_add(out, url->path);
    if (path.len) {
        out->len -= out->len && out->data[out->len - 1] == '/';
        buffer_printf(out, "/%.*s", SHOW(bytes_skip(path, path.data[0] == '/')));
    }
    if (url->query.len)
        buffer_printf(out, "?%.*s", SHOW(url->query));
    if (query.len)
        buffer_printf(out, "%c%.*s", url->query.len ? '&' : '?', SHOW(query));
}
