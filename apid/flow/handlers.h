/* handlers: the routes of flows, by file. */
#pragma once

#include "apid/http/request.h"

/* activity.c */
handler_fn flows_list_blocks, flows_read_metrics, flows_read_log, flows_read_debug, flows_switch_debug,
    flows_read_variables, flows_read_globals, flows_list_timers;

/* connections.c: connections and webhook endpoints, by the route's subject */
handler_fn flow_targets_list, flow_targets_read, flow_targets_save, flow_targets_delete, flow_targets_types;

/* deliveries.c */
handler_fn deliveries_list, deliveries_retry;

/* deploy.c */
handler_fn flows_list, flows_read, flows_save, flows_delete, flows_enable, flows_disable, flows_test;

/* hooks.c */
handler_fn hooks_call;
bool hook_is_keyless(struct bytes name);

/* The tables that they load, which the routes name too. */
extern const struct field debug_switch_fields[], delivery_filter_fields[], deploy_fields[],
    flow_document_fields[], flow_enable_fields[], flow_trial_fields[];
