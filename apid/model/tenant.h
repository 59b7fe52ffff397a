/* tenant: which tenants exist. In keys, and wherever these give or take a tenant, the default one is empty.
 */
#pragma once

#include "apid/model/config.h"

enum { MAX_TENANTS = 1024 };

void tenant_note_change(struct object *object); /* of any object of the access catalog */
size_t tenant_count(void);

struct bytes tenant_key(struct bytes name); /* of a name as users write it, or leave it out */
struct value tenant_shown(struct bytes tenant);
bool tenant_check(struct bytes name, struct error *err); /* that it exists; for a field's .check */

/* The object with this id in whichever tenant has one, or NULL. */
const struct object *tenant_search(enum object_kind kind, struct bytes id);

/* A list's query. */
struct tenant_filter {
    const char *tenant, *like;
    unsigned is_superuser;
};

#define TENANT_FIELD \
    FIELD(tenant_filter, tenant, .alias = "ns", .check = tenant_check, .doc = "Not the default tenant.")

extern const struct field tenant_fields[]; /* only that row */

bool tenant_filter_passes(const struct tenant_filter *filter, struct bytes tenant, struct bytes name);

/* The tenant that the query names. Anything else in the query is refused. */
MUST_USE bool tenant_of_query(struct request *request, struct bytes *tenant);
