#include "proto/kinds/http_database.h"

#include "common/secret.h"

bool database_check_token(struct bytes text, struct error *err)
{
    return (!bytes_contain(text, BYTES("\r")) && !bytes_contain(text, BYTES("\n"))) ||
           error_set(err, ERR_INVALID, "cannot hold a line break");
}

bool database_url(const struct database_config *config, int usual_port, struct url *out, struct error *err)
{
    struct bytes server = bytes_of(config->server);
    if (!bytes_contain(server, BYTES("://"))) {
        *out = (struct url){.scheme = config->ssl.enable ? BYTES("https") : BYTES("http")};
        bool is_valid = endpoint_parse(server, &out->endpoint, err);
        out->endpoint.port = out->endpoint.port ?: usual_port;
        return is_valid;
    }
    if (!url_parse(server, out, err))
        return false;
    if (!bytes_is_nocase(out->scheme, "https") && !bytes_is_nocase(out->scheme, "http"))
        return error_set(err, ERR_INVALID, "a URL must start with http:// or https://");
    if (config->ssl.enable && !bytes_is_nocase(out->scheme, "https"))
        return error_set(err, ERR_INVALID, "with ssl.enable a URL must start with https://");
    out->path.len -= out->path.len && out->path.data[out->path.len - 1] == '/';
    return (!out->user.data && !out->query.data && !bytes_contain(out->path, BYTES("${"))) ||
           error_set(err, ERR_INVALID, "the URL takes no credentials, query or placeholder");
}

bool database_check_config(const void *loaded, struct error *err)
{
    const struct database_config *config = loaded;
    const struct database_access *access = &config->access;
    struct url url;
    if (!secret_is_reference(bytes_of(config->server)) && !database_url(config, 0, &url, err))
        return error_prefix(err, "server");
    if (access->token && access->username)
        return error_set(err, ERR_INVALID, "username: cannot be given with a token");
    if (bytes_of(access->password).len && !access->username)
        return error_set(err, ERR_INVALID, "username: is required with a password");
    return ssl_check(&config->ssl, err);
}
