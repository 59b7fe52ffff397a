/* plan: the command line, which says what traffic to make. */
#pragma once

#include <stdint.h>

struct plan {
    uint32_t port; /* of the broker, on 127.0.0.1 */
    uint32_t tls;  /* 1 if that port speaks TLS */
    uint32_t publishers, subscribers;
    uint32_t qos;
    uint32_t burst;     /* messages in one write */
    uint32_t window;    /* messages that one publisher may have outstanding; a multiple of burst */
    uint32_t pace;      /* messages a second in all; 0 for as many as the system takes */
    uint32_t filtered;  /* 1 if a rule is to pass only the hot readings, cut down to four fields */
    uint32_t http_fd;   /* an inherited listening socket on which messages arrive; 0 for none */
    const char *filter; /* what all subscribers take; NULL pairs subscriber N with publisher N */
    uint32_t warmup_ms, measure_ms;
    uint32_t patience_ms; /* how long to wait for the system before giving up */
};

/* Ends the program on a bad command line. Borrows from argv. */
struct plan plan_parse(int argc, char **argv);
