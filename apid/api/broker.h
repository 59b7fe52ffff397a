/* broker: what the routes that ask mqttd have in common. Each takes `tenant` in its query. */
#pragma once

#include "apid/daemons.h"
#include "apid/http/page.h"

/* Calls the method with the query's tenant among the arguments. The query may hold nothing else. */
bool broker_ask(struct request *request, const char *method, struct value arguments, result_fn *then);
/* The same, about the client that the path names, which must exist. */
bool broker_ask_client(struct request *request, const char *method, struct value arguments, result_fn *then);

/* Checks the query, which is a tenant, paging and the table's filters, and gives it as a call's arguments. */
MUST_USE bool broker_open_page(struct request *request, const struct field *fields, void *filter,
                               struct value *arguments);
bool broker_ask_page(struct request *request, const char *method, struct value arguments);
