/* ruleset: the rules in force, found by topic. They change only at a marker in the feed. */
#pragma once

#include "ruled/rules/rule.h"

MUST_USE bool ruleset_open(struct error *err);
struct catalog *ruleset_catalog(void);
void ruleset_apply(struct value change, int64_t now); /* new windows start at `now` */
struct rule *ruleset_find(struct bytes tenant, struct bytes id);

/* A rule under one of its filters, with what it takes to turn a message away without reading the rule. */
struct rule_reader {
    struct rule *rule;
    struct tally *tally;
    size_t filter; /* its place in the rule's */
    struct gate gate;
};

/* Visits, once, each enabled rule of the message's tenant that reads its topic. */
typedef void rule_visitor(void *context, const struct rule_reader *reader);
void ruleset_match(const struct message *message, rule_visitor *visit, void *context);

/* An array of {kind, tenant, id}: the rules and flows that have a step whose outbox is full. */
struct value ruleset_blocked(struct arena *arena);
