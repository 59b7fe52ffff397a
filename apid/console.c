#include "apid/console.h"

static const char content_policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'";

bool console_claims(const struct request *request, struct bytes authorization)
{
    return (bytes_is(request->method, "GET") || bytes_is(request->method, "HEAD")) &&
           (bytes_start(request->path, BYTES("/console/")) ||
            (bytes_is(request->path, "/") && !authorization.data));
}

bool console_serve(struct request *request)
{
    const struct console_file *file = console_files;
    while (file->path && !bytes_is(request->path, file->path))
        file++;
    if (!file->path)
        return error_set(&request->err, ERR_NOT_FOUND, "the console has no such file; load it again from /");
    const char *caching = bytes_is(request->path, "/") ? "no-store" : "max-age=31536000, immutable";
    request->answer.headers = OBJECT(&request->arena, {"Cache-Control", value_text(caching)},
                                     {"Content-Security-Policy", value_text(content_policy)},
                                     {"Cross-Origin-Resource-Policy", value_text("same-origin")},
                                     {"Referrer-Policy", value_text("no-referrer")});
    buffer_add(&request->answer.body, file->content);
    return reply_as(request, 200, file->content_type);
}
