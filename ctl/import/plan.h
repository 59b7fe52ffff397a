/* plan: all that an import would do. Nothing is done until the whole input has been understood.
 * `at` is always a place in the input, "file:line" or the name of a setting. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "common/value.h"
#include "common/vector.h"

struct posting {
    const char *at;
    struct value body; /* for the REST route */
};

typedef VECTOR(struct posting) postings;

/* In the order of sending: a source comes last, so that its first message finds its rules. */
enum part { PART_CONNECTORS, PART_ACTIONS, PART_RULES, PART_SOURCES, PARTS };

struct plan {
    struct arena arena;
    struct value settings;
    struct value dormant;  /* settings that are written as comments */
    postings users, rules; /* of access */
    postings parts[PARTS];
    VECTOR(const char *) notes;
    struct error err;
};

void plan_release(struct plan *plan);

/* Sets a key such as "listeners.tcp.bind"; undefined removes it. */
void plan_set(struct plan *plan, const char *key, struct value value);
/* Whether Weir takes this value for the key. If not, plan->err says why. */
MUST_USE bool plan_check(struct plan *plan, const char *at, const char *key, struct value value);

void plan_note(struct plan *plan, const char *at, const char *format, ...) PRINTF(3);
void plan_skip(struct plan *plan, const char *at, const char *name, const char *why);
/* Sets plan->err, and returns false. */
#define plan_fail(plan, at, ...) \
    (error_set(&(plan)->err, ERR_INVALID, __VA_ARGS__), error_prefix(&(plan)->err, "%s", at), false)
