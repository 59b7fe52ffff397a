/* admin: the calls behind the broker's REST routes. apid has checked their arguments, which all hold
 * `tenant`; docs/architecture.md lists the others. */
#pragma once

#include "proto/link.h"

typedef void admin_fn(void *context, struct call *call, struct value arguments);

admin_fn admin_list_clients, admin_list_client_ids, admin_read_client, admin_kick; /* clients.c */
admin_fn admin_list_subscriptions, admin_read_subscriptions, admin_subscribe,
    admin_unsubscribe; /* subscriptions.c */
admin_fn admin_list_retained, admin_read_retained, admin_delete_retained,
    admin_clear_retained; /* retained.c */
admin_fn admin_publish;   /* publish.c */
