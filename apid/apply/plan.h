/* plan: the steps that take the stored configuration to that of a document. */
#pragma once

#include "apid/apply/sections.h"

/* One request that apid makes of itself. */
struct step {
    const char *subject;       /* for an error; NULL if that names its item itself */
    const char *method, *path; /* unless it has a .handler */
    handler_fn *handler;
    struct value query, body;
    struct builder changes; /* what to report, if it alters anything */
    struct step *next;
};

struct plan {
    struct step *steps;
    struct builder warnings;
    uint32_t given; /* how many items the document has */
};

/* From the request's body, in its arena. With `prunes`, what a section of the body lacks is deleted. */
MUST_USE bool plan_make(struct request *request, bool prunes, struct plan *plan);
