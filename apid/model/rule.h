/* rule: from what a user gave to the document that is stored. Beside what daemons read, a document keeps the
 * actions as they were written, as `given_actions`. */
#pragma once

#include "apid/model/tenant.h"

/* Each API family has its own table over this. */
struct rule_settings {
    const char *id, *name, *description, *tenant;
    const char *sql, *topic_filter;
    enum dialect dialect;
    bool enable;
    struct value metadata, actions;
};

/* The rows that every family's table has. */
#define RULE_FIELD(...) FIELD(rule_settings, __VA_ARGS__)
#define RULE_COMMON_FIELDS                                                           \
    RULE_FIELD(description, .preset = "", .doc = "Any text."),                       \
        RULE_FIELD(metadata, .doc = "Any JSON; it is only stored."),                 \
        RULE_FIELD(tenant, .check = tenant_check, .doc = "Whose messages it sees."), \
        RULE_FIELD(dialect, .choices = topic_dialect_names,                          \
                   .doc = "Of the SQL; by default rules_engine.dialect."),           \
        RULE_FIELD(actions, .preset = "[]", .doc = "What is done with each row.")

struct bytes rule_tenant(struct value doc);

/* The body, with the configured dialect if it names none. */
struct value rule_with_dialect(struct request *request, struct value body);

/* The document of the rule that the path names; false and the request's .err if there is none. */
MUST_USE bool rule_of_path(struct request *request, struct value *doc);

typedef struct value rule_show_fn(struct arena *arena, struct bytes id, struct value doc);

/* For the request whose turn it is: has ruled check the rule, commits it, and answers with `status` and what
 * `show` makes of it. The settings lie in the request's arena. */
bool rule_save(struct request *request, const struct rule_settings *settings, unsigned status,
               rule_show_fn *show);

bool rule_uses_action(struct value doc, struct bytes action_id);

/* The document, less the action with this id. */
struct value rule_without_action(struct arena *arena, struct value doc, struct bytes action_id);
