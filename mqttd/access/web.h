/* web: HTTP requests, on a thread of their own. libcurl is not even loaded until web_start(). */
#pragma once

#include "common/buffer.h"
#include "common/fields.h"
#include "common/list.h"

/* Set the first members and zero the rest. It must last, with all it points to, until .done is called. */
struct web_request {
    void (*done)(struct web_request *request); /* on the loop */
    const char *url;
    const char *body;     /* NULL for a GET */
    struct texts headers; /* whole lines */
    const char *ca_file;  /* NULL for the system's */
    int64_t deadline;     /* by the steady clock */

    long status;          /* 0 if there was no answer */
    const char *failure;  /* and then why */
    struct buffer answer; /* the caller's to release */

    struct node node;
    void *transfer;
    struct curl_slist *header_list;
};

MUST_USE bool web_start(struct error *err); /* may be called again */
void web_stop(void);
void web_send(struct web_request *request);
