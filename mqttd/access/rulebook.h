/* rulebook: a tenant's access rules, filed by whom they are for, so that a question meets nobody else's. */
#pragma once

#include "mqttd/access/identity.h"

struct rule_set;

/* Files an acl document. The tenant owns the result until it is removed. */
struct rule_set *rulebook_add(struct tenant *tenant, struct value doc);
void rulebook_remove(struct tenant *tenant, struct rule_set *set); /* accepts NULL */

struct question {
    const struct tenant *tenant;
    const struct identity *identity; /* NULL for an anonymous client */
    struct bytes clientid;
    enum { MAY_PUBLISH, MAY_SUBSCRIBE, MAY_RECEIVE } about;
    struct bytes topic; /* a filter, for a subscription */
    uint8_t qos;        /* the subscription's, for a delivery */
    bool retain;
};

/* The first rule that covers the topic decides. If there are rules and none does, the answer is no. */
bool rulebook_allows(const struct question *question);

bool pattern_matches(struct bytes pattern, struct bytes text); /* in which * stands for any text */
