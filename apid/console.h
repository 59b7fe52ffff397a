/* console: the web console's files, which are part of the program. */
#pragma once

#include "apid/http/request.h"

struct console_file {
    const char *path; /* "/", or under /console/ and a digest of all the files */
    const char *content_type;
    struct bytes content;
};

extern const struct console_file console_files[]; /* made by scripts/embed-console; ends with {0} */

/* With credentials, GET / is the stream API's. A browser that opens it has none. */
bool console_claims(const struct request *request, struct bytes authorization);
bool console_serve(struct request *request);
