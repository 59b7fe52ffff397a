/* directory: mqttd's copy of the access catalog, from which it knows its tenants, users and access rules. */
#pragma once

#include "proto/catalog.h"

MUST_USE bool directory_open(struct error *err);
void directory_close(void);
const struct catalog *directory_catalog(void);

/* Whether nothing can be missing from it. A new or damaged copy is not whole until apid has been heard. */
bool directory_is_whole(void);

/* A change acts on clients and sessions at once, and is stored by the commit directory_ticket(). */
MUST_USE bool directory_apply(struct value change, struct error *err);
uint64_t directory_ticket(void);
