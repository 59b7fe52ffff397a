#include "apid/routes.h"

#include "apid/api/handlers.h"
#include "apid/console.h"
#include "apid/flow/handlers.h"
#include "apid/stream/handlers.h"

#define V1 "/api/v1"
#define V5 "/api/v5"
#define USERS V5 "/authentication/{authenticator}/users"
#define ACLS V5 "/authorization/sources/built_in_database/rules"
#define CHANGES .changes = true
#define CONNECTORS .subject = OBJECT_CONNECTOR
#define ACTIONS .subject = OBJECT_ACTION
#define SOURCES .subject = OBJECT_SOURCE
#define CONNECTIONS .subject = OBJECT_CONNECTION
#define ENDPOINTS .subject = OBJECT_ENDPOINT
#define HOOK .raw_limit = 256 * KIB, .takes_repeats = true, .is_open = hook_is_keyless

/* The first row that fits wins, so a fixed segment goes above a placeholder. */
static const struct route routes[] = {
    {"GET", "/healthz", node_health, ANYONE, "Whether all four daemons are ready."},
    {"GET", "/status", node_status, ANYONE, "Whether the broker is running."},
    {"GET", "/metrics", overview_scrape, VIEWER, "The node's figures, for Prometheus."},
    {"GET", V5 "/overview", overview_read, VIEWER, "The node's figures.", .takes_repeats = true},

    {"GET", V1 "/nodes", node_describe, VIEWER, "This node's version and totals."},
    {"GET", V1 "/rules", rules_v1_list, VIEWER, "List the rules."},
    {"POST", V1 "/rules", rules_v1_create, ADMINISTRATOR, "Create a rule.", CHANGES},
    {"POST", V1 "/rules/test", dry_run_v1, ADMINISTRATOR, "Try SQL on one message."},
    {"GET", V1 "/rules/functions", rules_v1_functions, VIEWER, "List the SQL functions."},
    {"GET", V1 "/rules/sources", events_v1_list, VIEWER, "List the events and their columns."},
    {"GET", V1 "/rules/{id}", rules_v1_read, VIEWER, "Show a rule."},
    {"DELETE", V1 "/rules/{id}", rules_delete, ADMINISTRATOR, "Delete a rule.", CHANGES},
    {"GET", V1 "/connectors", connectors_v1_list, VIEWER, "List the v1 connectors."},
    {"POST", V1 "/connectors", connectors_v1_create, ADMINISTRATOR, "Create or replace one.", CHANGES},
    {"DELETE", V1 "/connectors/{id}", connectors_v1_delete, ADMINISTRATOR, "Delete one.", CHANGES},

    {"GET", V1 "/flows", flows_list, VIEWER, "List the flows."},
    {"POST", V1 "/flows", flows_save, ADMINISTRATOR, "Deploy a new flow.", CHANGES},
    {"POST", V1 "/flows/test", flows_test, ADMINISTRATOR, "Try a flow on one message, sending nothing."},
    {"GET", V1 "/flows/{id}", flows_read, VIEWER, "Show a flow."},
    {"PUT", V1 "/flows/{id}", flows_save, ADMINISTRATOR, "Deploy its next version.", CHANGES},
    {"DELETE", V1 "/flows/{id}", flows_delete, ADMINISTRATOR, "Delete a flow.", CHANGES},
    {"POST", V1 "/flows/{id}/enable", flows_enable, ADMINISTRATOR, "Enable a flow.", CHANGES},
    {"POST", V1 "/flows/{id}/disable", flows_disable, ADMINISTRATOR, "Disable a flow.", CHANGES},
    {"GET", V1 "/flows/{id}/metrics", flows_read_metrics, VIEWER, "Each block's counters."},
    {"GET", V1 "/flows/{id}/log", flows_read_log, VIEWER, "A flow's log of the last 24 hours."},
    {"GET", V1 "/flows/{id}/debug", flows_read_debug, VIEWER, "What its debug blocks have seen."},
    {"PUT", V1 "/flows/{id}/debug/{node}", flows_switch_debug, ADMINISTRATOR, "Switch a debug block."},
    {"GET", V1 "/flows/{id}/variables", flows_read_variables, VIEWER, "A flow's variables."},
    {"GET", V1 "/flow-blocks", flows_list_blocks, VIEWER, "The block types, with their settings and ports."},
    {"GET", V1 "/variables", flows_read_globals, VIEWER, "The global variables."},
    {"GET", V1 "/timers", flows_list_timers, VIEWER, "The running timers."},
    {"GET", V1 "/connection-types", flow_targets_types, VIEWER, "The settings of connections and endpoints."},
    {"GET", V1 "/connections", flow_targets_list, VIEWER, "List the connections of flows.", CONNECTIONS},
    {"POST", V1 "/connections", flow_targets_save, ADMINISTRATOR, "Create a connection.", CONNECTIONS,
     CHANGES},
    {"GET", V1 "/connections/{id}", flow_targets_read, VIEWER, "Show a connection.", CONNECTIONS},
    {"PUT", V1 "/connections/{id}", flow_targets_save, ADMINISTRATOR, "Replace a connection.", CONNECTIONS,
     CHANGES},
    {"DELETE", V1 "/connections/{id}", flow_targets_delete, ADMINISTRATOR, "Delete a connection.",
     CONNECTIONS, CHANGES},
    {"GET", V1 "/webhook-endpoints", flow_targets_list, VIEWER, "List the webhook endpoints.", ENDPOINTS},
    {"POST", V1 "/webhook-endpoints", flow_targets_save, ADMINISTRATOR, "Create an endpoint.", ENDPOINTS,
     CHANGES},
    {"GET", V1 "/webhook-endpoints/{id}", flow_targets_read, VIEWER, "Show an endpoint.", ENDPOINTS},
    {"PUT", V1 "/webhook-endpoints/{id}", flow_targets_save, ADMINISTRATOR, "Replace an endpoint.", ENDPOINTS,
     CHANGES},
    {"DELETE", V1 "/webhook-endpoints/{id}", flow_targets_delete, ADMINISTRATOR, "Delete an endpoint.",
     ENDPOINTS, CHANGES},
    {"GET", V1 "/webhook-endpoints/{id}/deliveries", deliveries_list, VIEWER, "List its deliveries, by page.",
     ENDPOINTS},
    {"POST", V1 "/webhook-endpoints/{id}/deliveries/{delivery}/retry", deliveries_retry, ADMINISTRATOR,
     "Send a delivery again.", ENDPOINTS},
    {"GET", "/hooks/{id}", hooks_call, PUBLISHER, "Call a flow's hook.", HOOK},
    {"POST", "/hooks/{id}", hooks_call, PUBLISHER, "Call a flow's hook.", HOOK},
    {"PUT", "/hooks/{id}", hooks_call, PUBLISHER, "Call a flow's hook.", HOOK},
    {"PATCH", "/hooks/{id}", hooks_call, PUBLISHER, "Call a flow's hook.", HOOK},
    {"DELETE", "/hooks/{id}", hooks_call, PUBLISHER, "Call a flow's hook.", HOOK},
    {"GET", V1 "/hooks/{id}", hooks_call, PUBLISHER, "Call a flow's hook.", HOOK},
    {"POST", V1 "/hooks/{id}", hooks_call, PUBLISHER, "Call a flow's hook.", HOOK},
    {"PUT", V1 "/hooks/{id}", hooks_call, PUBLISHER, "Call a flow's hook.", HOOK},
    {"PATCH", V1 "/hooks/{id}", hooks_call, PUBLISHER, "Call a flow's hook.", HOOK},
    {"DELETE", V1 "/hooks/{id}", hooks_call, PUBLISHER, "Call a flow's hook.", HOOK},

    {"GET", V5 "/rules", rules_list, VIEWER, "List the rules, by page."},
    {"POST", V5 "/rules", rules_create, ADMINISTRATOR, "Create a rule.", CHANGES},
    {"GET", V5 "/rules/{id}", rules_read, VIEWER, "Show a rule."},
    {"PUT", V5 "/rules/{id}", rules_update, ADMINISTRATOR, "Change the fields given.", CHANGES},
    {"DELETE", V5 "/rules/{id}", rules_delete, ADMINISTRATOR, "Delete a rule.", CHANGES},
    {"GET", V5 "/rules/{id}/metrics", metrics_of_rule, VIEWER, "A rule's counters and last failures."},
    {"PUT", V5 "/rules/{id}/metrics/reset", metrics_reset_rule, ADMINISTRATOR, "Zero a rule's counters."},
    {"POST", V5 "/rules/{id}/test", dry_run_stored, ADMINISTRATOR, "Try a rule on one message."},
    {"POST", V5 "/rule_test", dry_run_v5, ADMINISTRATOR, "Try SQL on one message."},
    {"GET", V5 "/rule_events", events_list, VIEWER, "List the events, with samples."},
    {"GET", V5 "/rule_engine", node_engine_read, VIEWER, "Show the rule engine's settings."},
    {"PUT", V5 "/rule_engine", node_engine_update, ADMINISTRATOR, "Confirm the rule engine's settings."},

    {"GET", "/schemas/protobuf", definitions_list, VIEWER, "List the protobuf schemas."},
    {"POST", "/schemas/protobuf", definitions_create, ADMINISTRATOR, "Register a protobuf schema.", CHANGES},
    {"GET", "/schemas/protobuf/{id}", definitions_read, VIEWER, "Show a protobuf schema."},
    {"PUT", "/schemas/protobuf/{id}", definitions_update, ADMINISTRATOR, "Replace one.", CHANGES},
    {"DELETE", "/schemas/protobuf/{id}", definitions_delete, ADMINISTRATOR, "Delete one.", CHANGES},
    {"GET", "/schemas/custom", definitions_list, VIEWER, "List the custom formats."},
    {"POST", "/schemas/custom", definitions_create, ADMINISTRATOR, "Register a custom format.", CHANGES},
    {"GET", "/schemas/custom/{id}", definitions_read, VIEWER, "Show a custom format."},
    {"PUT", "/schemas/custom/{id}", definitions_update, ADMINISTRATOR, "Replace one.", CHANGES},
    {"DELETE", "/schemas/custom/{id}", definitions_delete, ADMINISTRATOR, "Delete one.", CHANGES},
    {"GET", "/udf/lua", definitions_list, VIEWER, "List the Lua functions."},
    {"POST", "/udf/lua", definitions_create, ADMINISTRATOR, "Register a Lua function.", CHANGES},
    {"GET", "/udf/lua/{id}", definitions_read, VIEWER, "Show a Lua function."},
    {"PUT", "/udf/lua/{id}", definitions_update, ADMINISTRATOR, "Replace one.", CHANGES},
    {"DELETE", "/udf/lua/{id}", definitions_delete, ADMINISTRATOR, "Delete one.", CHANGES},
    {"GET", V5 "/schema_registry", definitions_list, VIEWER, "List the protobuf schemas."},
    {"POST", V5 "/schema_registry", definitions_create, ADMINISTRATOR, "Register a protobuf schema.",
     CHANGES},
    {"GET", V5 "/schema_registry/{id}", definitions_read, VIEWER, "Show a protobuf schema."},
    {"PUT", V5 "/schema_registry/{id}", definitions_update, ADMINISTRATOR, "Replace one.", CHANGES},
    {"DELETE", V5 "/schema_registry/{id}", definitions_delete, ADMINISTRATOR, "Delete one.", CHANGES},
    {"POST", "/udf/javascript", definitions_refuse_javascript, ADMINISTRATOR, "Refused; use /udf/lua."},

    {"GET", V5 "/connectors", targets_list, VIEWER, "List the connectors.", CONNECTORS},
    {"POST", V5 "/connectors", targets_create, ADMINISTRATOR, "Create a connector.", CONNECTORS, CHANGES},
    {"GET", V5 "/connectors/{id}", targets_read, VIEWER, "Show a connector.", CONNECTORS},
    {"PUT", V5 "/connectors/{id}", targets_update, ADMINISTRATOR, "Replace a connector.", CONNECTORS,
     CHANGES},
    {"DELETE", V5 "/connectors/{id}", targets_delete, ADMINISTRATOR, "Delete a connector.", CONNECTORS,
     CHANGES},
    {"PUT", V5 "/connectors/{id}/enable/{enable}", targets_enable, ADMINISTRATOR,
     "Enable or disable a connector.", CONNECTORS, CHANGES},
    {"POST", V5 "/connectors/{id}/start", targets_start, ADMINISTRATOR,
     "Enable a connector and check its target now.", CONNECTORS, CHANGES},
    {"POST", V5 "/connectors_probe", targets_probe, ADMINISTRATOR, "Try a connector without storing it.",
     CONNECTORS},

    {"GET", V5 "/actions", targets_list, VIEWER, "List the actions.", ACTIONS},
    {"POST", V5 "/actions", targets_create, ADMINISTRATOR, "Create an action.", ACTIONS, CHANGES},
    {"GET", V5 "/actions/{id}", targets_read, VIEWER, "Show an action.", ACTIONS},
    {"PUT", V5 "/actions/{id}", targets_update, ADMINISTRATOR, "Replace an action.", ACTIONS, CHANGES},
    {"DELETE", V5 "/actions/{id}", targets_delete, ADMINISTRATOR, "Delete an action.", ACTIONS, CHANGES},
    {"PUT", V5 "/actions/{id}/enable/{enable}", targets_enable, ADMINISTRATOR, "Enable or disable an action.",
     ACTIONS, CHANGES},
    {"POST", V5 "/actions/{id}/start", targets_start, ADMINISTRATOR,
     "Enable an action and check its target now.", ACTIONS, CHANGES},
    {"POST", V5 "/actions/{id}/stop", targets_stop, ADMINISTRATOR, "Disable an action.", ACTIONS, CHANGES},
    {"GET", V5 "/actions/{id}/metrics", metrics_of_action, VIEWER, "An action's counters."},
    {"PUT", V5 "/actions/{id}/metrics/reset", metrics_reset_action, ADMINISTRATOR,
     "Zero an action's counters."},
    {"POST", V5 "/actions_probe", targets_probe, ADMINISTRATOR, "Try an action without storing it.", ACTIONS},
    {"GET", V5 "/actions_summary", targets_summarize, VIEWER, "Each action's status and rules.", ACTIONS},
    {"GET", V5 "/action_types", targets_types, VIEWER, "List the types of connectors and actions."},
    {"GET", V5 "/kinds", kinds_list, VIEWER, "List the types, with the objects that each can have."},
    {"GET", V5 "/kinds/{id}", kinds_read, VIEWER, "The JSON Schema of each object of a type."},

    {"GET", V5 "/sources", targets_list, VIEWER, "List the sources.", SOURCES},
    {"POST", V5 "/sources", targets_create, ADMINISTRATOR, "Create a source.", SOURCES, CHANGES},
    {"GET", V5 "/sources/{id}", targets_read, VIEWER, "Show a source.", SOURCES},
    {"PUT", V5 "/sources/{id}", targets_update, ADMINISTRATOR, "Replace a source.", SOURCES, CHANGES},
    {"DELETE", V5 "/sources/{id}", targets_delete, ADMINISTRATOR, "Delete a source.", SOURCES, CHANGES},
    {"PUT", V5 "/sources/{id}/enable/{enable}", targets_enable, ADMINISTRATOR, "Enable or disable a source.",
     SOURCES, CHANGES},
    {"POST", V5 "/sources/{id}/start", targets_start, ADMINISTRATOR, "Enable a source and dial now.", SOURCES,
     CHANGES},
    {"GET", V5 "/sources/{id}/metrics", metrics_of_source, VIEWER, "A source's counters."},
    {"PUT", V5 "/sources/{id}/metrics/reset", metrics_reset_source, ADMINISTRATOR,
     "Zero a source's counters."},
    {"POST", V5 "/sources_probe", targets_probe, ADMINISTRATOR, "Check a source and try its connector.",
     SOURCES},
    {"GET", V5 "/sources_summary", targets_summarize, VIEWER, "Each source's status and rules.", SOURCES},
    {"GET", V5 "/source_types", targets_types, VIEWER, "List the types of sources.", SOURCES},

    {"GET", V1 "/auth/users", users_v1_list, VIEWER, "List the users."},
    {"POST", V1 "/auth/users", users_v1_create, ADMINISTRATOR, "Create a user.", CHANGES},
    {"DELETE", V1 "/auth/users/{id}", users_delete, ADMINISTRATOR, "Delete a user.", CHANGES},
    {"GET", V1 "/auth/acls", acls_v1_list, VIEWER, "List the access rules, in order."},
    {"POST", V1 "/auth/acls", acls_v1_create, ADMINISTRATOR, "Append an access rule.", CHANGES},
    {"DELETE", V1 "/auth/acls/{id}", acls_v1_delete, ADMINISTRATOR, "Delete one by its index.", CHANGES},
    {"GET", V5 "/authentication", authenticators_list, VIEWER, "Show the built-in user database."},
    {"POST", V5 "/authentication", authenticators_create, ADMINISTRATOR, "Confirm its settings."},
    {"GET", USERS, users_list, VIEWER, "List the users, by page."},
    {"POST", USERS, users_create, ADMINISTRATOR, "Create a user.", CHANGES},
    {"GET", USERS "/{id}", users_read, VIEWER, "Show a user."},
    {"PUT", USERS "/{id}", users_update, ADMINISTRATOR, "Change the fields given.", CHANGES},
    {"DELETE", USERS "/{id}", users_delete, ADMINISTRATOR, "Delete a user.", CHANGES},
    {"DELETE", ACLS, acls_clear, ADMINISTRATOR, "Delete every access rule.", CHANGES},
    {"GET", ACLS "/all", acls_general_read, VIEWER, "List the rules for everyone."},
    {"POST", ACLS "/all", acls_general_append, ADMINISTRATOR, "Append to them.", CHANGES},
    {"DELETE", ACLS "/all", acls_general_clear, ADMINISTRATOR, "Delete them.", CHANGES},
    {"GET", ACLS "/users", acls_lists_list, VIEWER, "List each user's rules, by page."},
    {"POST", ACLS "/users", acls_lists_create, ADMINISTRATOR, "Give users rules.", CHANGES,
     .takes_array = true},
    {"GET", ACLS "/users/{id}", acls_lists_read, VIEWER, "Show a user's rules."},
    {"PUT", ACLS "/users/{id}", acls_lists_replace, ADMINISTRATOR, "Replace them.", CHANGES},
    {"DELETE", ACLS "/users/{id}", acls_lists_delete, ADMINISTRATOR, "Delete them.", CHANGES},
    {"GET", ACLS "/clients", acls_lists_list, VIEWER, "List each client's rules, by page."},
    {"POST", ACLS "/clients", acls_lists_create, ADMINISTRATOR, "Give clients rules.", CHANGES,
     .takes_array = true},
    {"GET", ACLS "/clients/{id}", acls_lists_read, VIEWER, "Show a client's rules."},
    {"PUT", ACLS "/clients/{id}", acls_lists_replace, ADMINISTRATOR, "Replace them.", CHANGES},
    {"DELETE", ACLS "/clients/{id}", acls_lists_delete, ADMINISTRATOR, "Delete them.", CHANGES},
    {"GET", V5 "/mt/ns_list", tenants_list, VIEWER, "List the tenants."},
    {"GET", V5 "/mt/managed_ns_list", tenants_list, VIEWER, "The same."},
    {"POST", V5 "/mt/ns/{id}", tenants_create, ADMINISTRATOR, "Create a tenant.", CHANGES},
    {"DELETE", V5 "/mt/ns/{id}", tenants_delete, ADMINISTRATOR, "Delete it and all it holds.", CHANGES},
    {"GET", V5 "/mt/ns/{id}/config", tenants_read_config, VIEWER, "Show its limits."},
    {"PUT", V5 "/mt/ns/{id}/config", tenants_update_config, ADMINISTRATOR, "Set them.", CHANGES},
    {"GET", V5 "/mt/ns/{id}/client_list", tenants_list_clients, VIEWER, "List its client ids."},
    {"GET", V5 "/mt/ns/{id}/client_count", tenants_count_clients, VIEWER, "Count them."},
    {"POST", V5 "/mt/ns/{id}/kick_all_clients", tenants_kick_clients, ADMINISTRATOR, "Disconnect them."},

    {"GET", V1 "/clients", clients_v1_list, VIEWER, "List the ids of the connected clients."},
    {"GET", V5 "/clients", clients_list, VIEWER, "List the clients, by page.", .takes_repeats = true},
    {"POST", V5 "/clients/kickout/bulk", clients_kick_many, ADMINISTRATOR, "Kick several clients.",
     .takes_array = true},
    {"GET", V5 "/clients/{id}", clients_read, VIEWER, "Show a client."},
    {"DELETE", V5 "/clients/{id}", clients_kick, ADMINISTRATOR, "Disconnect a client and end its session."},
    {"GET", V5 "/clients/{id}/subscriptions", clients_subscriptions, VIEWER, "A client's subscriptions."},
    {"POST", V5 "/clients/{id}/subscribe", clients_subscribe, ADMINISTRATOR, "Subscribe a client."},
    {"POST", V5 "/clients/{id}/unsubscribe", clients_unsubscribe, ADMINISTRATOR, "Unsubscribe a client."},
    {"GET", V5 "/subscriptions", subscriptions_list, VIEWER, "List the subscriptions, by page."},
    {"POST", V5 "/publish", messages_publish, PUBLISHER, "Publish a message."},
    {"POST", V5 "/publish/bulk", messages_publish_many, PUBLISHER, "Publish several, in order.",
     .takes_array = true},
    {"GET", V5 "/mqtt/retainer/messages", retained_list, VIEWER, "List the retained messages, by page."},
    {"DELETE", V5 "/mqtt/retainer/messages", retained_clear, ADMINISTRATOR, "Delete them all."},
    {"GET", V5 "/mqtt/retainer/message/{topic}", retained_read, VIEWER, "Show a retained message."},
    {"DELETE", V5 "/mqtt/retainer/message/{topic}", retained_delete, ADMINISTRATOR, "Delete one."},

    {"GET", V5 "/alarms", alarms_list, VIEWER, "List every daemon's alarms, by page."},
    {"DELETE", V5 "/alarms", alarms_forget, ADMINISTRATOR, "Forget the alarms that have ended."},
    {"GET", V5 "/workers", node_workers, VIEWER, "List the sinkd workers and what each has done."},
    {"GET", V5 "/dead_letters", dead_letters_list, VIEWER, "List the dead letters, by page."},
    {"DELETE", V5 "/dead_letters", dead_letters_delete, ADMINISTRATOR, "Delete dead letters."},
    {"POST", V5 "/dead_letters/replay", dead_letters_replay, ADMINISTRATOR, "Send dead letters again."},
    {"DELETE", V5 "/dead_letters/{id}", dead_letters_delete, ADMINISTRATOR, "Delete one dead letter."},
    {"POST", V5 "/dead_letters/{id}/replay", dead_letters_replay, ADMINISTRATOR,
     "Send one dead letter again."},

    {"GET", V5 "/api_key", keys_list, ADMINISTRATOR, "List the API keys."},
    {"POST", V5 "/api_key", keys_create, ADMINISTRATOR, "Create one, and show its secret.", CHANGES},
    {"GET", V5 "/api_key/{id}", keys_read, ADMINISTRATOR, "Show an API key."},
    {"PUT", V5 "/api_key/{id}", keys_update, ADMINISTRATOR, "Change the fields given.", CHANGES},
    {"DELETE", V5 "/api_key/{id}", keys_delete, ADMINISTRATOR, "Delete an API key.", CHANGES},

    {"GET", "/", stream_api_describe, VIEWER, "This node's version."},
    {"GET", "/ping", stream_api_ping, VIEWER, "Whether the API answers."},

    {"GET", "/streams", streams_list, VIEWER, "List the streams."},
    {"GET", "/streamdetails", streams_details, VIEWER, "The same, with type and format."},
    {"POST", "/streams", streams_run, ADMINISTRATOR, "Run CREATE, SHOW, DESCRIBE, EXPLAIN or DROP.", CHANGES},
    {"GET", "/streams/{id}", streams_read, VIEWER, "Show a stream."},
    {"GET", "/streams/{id}/schema", streams_schema, VIEWER, "Its columns."},
    {"PUT", "/streams/{id}", streams_replace, ADMINISTRATOR, "Replace a stream, also in its rules.", CHANGES},
    {"DELETE", "/streams/{id}", streams_drop, ADMINISTRATOR, "Drop a stream.", CHANGES},
    {"GET", "/tables", streams_list, VIEWER, "List the tables."},
    {"GET", "/tabledetails", streams_details, VIEWER, "The same, with type and format."},
    {"POST", "/tables", streams_run, ADMINISTRATOR, "Run CREATE, SHOW, DESCRIBE, EXPLAIN or DROP.", CHANGES},
    {"GET", "/tables/{id}", streams_read, VIEWER, "Show a table."},
    {"GET", "/tables/{id}/schema", streams_schema, VIEWER, "Its columns."},
    {"PUT", "/tables/{id}", streams_replace, ADMINISTRATOR, "Replace a table, also in its rules.", CHANGES},
    {"DELETE", "/tables/{id}", streams_drop, ADMINISTRATOR, "Drop a table.", CHANGES},

    {"GET", "/rules", stream_rules_list, VIEWER, "List the stream rules."},
    {"POST", "/rules", stream_rules_create, ADMINISTRATOR, "Create a stream rule.", CHANGES},
    {"POST", "/rules/validate", stream_rules_validate, ADMINISTRATOR, "Check one without storing it.",
     CHANGES},
    {"GET", "/rules/status/all", stream_rules_all_statuses, VIEWER, "Each one's status and metrics."},
    {"GET", "/rules/{id}", stream_rules_read, VIEWER, "Show a stream rule."},
    {"PUT", "/rules/{id}", stream_rules_update, ADMINISTRATOR, "Create or replace one.", CHANGES},
    {"DELETE", "/rules/{id}", stream_rules_delete, ADMINISTRATOR, "Delete one.", CHANGES},
    {"POST", "/rules/{id}/start", stream_rules_start, ADMINISTRATOR, "Start one.", CHANGES},
    {"POST", "/rules/{id}/stop", stream_rules_stop, ADMINISTRATOR, "Stop one.", CHANGES},
    {"POST", "/rules/{id}/restart", stream_rules_restart, ADMINISTRATOR, "Start one afresh.", CHANGES},
    {"GET", "/rules/{id}/status", stream_rules_status, VIEWER, "Its status and metrics."},
    {"GET", "/rules/{id}/topo", stream_rules_topo, VIEWER, "Its nodes, as a graph."},
    {"GET", "/rules/{id}/explain", stream_rules_explain, VIEWER, "Its stages, as text."},
    {"POST", "/ruletest", previews_create, ADMINISTRATOR, "Create a rule test.", CHANGES},
    {"POST", "/ruletest/{id}/start", previews_start, ADMINISTRATOR, "Start one."},
    {"DELETE", "/ruletest/{id}", previews_delete, ADMINISTRATOR, "End one."},
    {"GET", "/test/{id}", previews_watch, VIEWER, "Its results, as server-sent events."},

    {"POST", "/ruleset/export", transfer_export_rules, ADMINISTRATOR, "Export streams, tables and rules."},
    {"POST", "/ruleset/import", transfer_import_rules, ADMINISTRATOR, "Import them.", CHANGES},
    {"GET", "/data/export", transfer_export_data, VIEWER, "Export them with the named settings."},
    {"POST", "/data/export", transfer_export_data, ADMINISTRATOR, "The same, for the rules listed.",
     .takes_array = true},
    {"POST", "/data/import", transfer_import_data, ADMINISTRATOR,
     "Replace them all, or with ?partial=1 import.", CHANGES},
    {"GET", "/data/import/status", transfer_import_status, VIEWER, "The last import's fault."},
    {"GET", "/metadata/sources/yaml/{type}", named_list, VIEWER, "List a type's source settings."},
    {"PUT", "/metadata/sources/{type}/confKeys/{id}", named_update, ADMINISTRATOR, "Store source settings.",
     CHANGES},
    {"DELETE", "/metadata/sources/{type}/confKeys/{id}", named_delete, ADMINISTRATOR, "Delete them.",
     CHANGES},
    {"GET", "/metadata/sinks/yaml/{type}", named_list, VIEWER, "List a type's sink settings."},
    {"PUT", "/metadata/sinks/{type}/confKeys/{id}", named_update, ADMINISTRATOR, "Store sink settings.",
     CHANGES},
    {"DELETE", "/metadata/sinks/{type}/confKeys/{id}", named_delete, ADMINISTRATOR, "Delete them.", CHANGES},
    {"GET", "/metadata/connections/yaml/{type}", named_list, VIEWER, "List a type's connection settings."},
    {"PUT", "/metadata/connections/{type}/confKeys/{id}", named_update, ADMINISTRATOR,
     "Store connection settings.", CHANGES},
    {"DELETE", "/metadata/connections/{type}/confKeys/{id}", named_delete, ADMINISTRATOR, "Delete them.",
     CHANGES},
    {"GET", "/connections", connections_list, VIEWER, "List the named connections."},
    {"POST", "/connections", connections_save, ADMINISTRATOR, "Create one.", CHANGES},
    {"GET", "/connections/{id}", connections_read, VIEWER, "Show one."},
    {"PUT", "/connections/{id}", connections_save, ADMINISTRATOR, "Replace one, also where it is used.",
     CHANGES},
    {"DELETE", "/connections/{id}", named_delete, ADMINISTRATOR, "Delete one.", CHANGES},
    {0},
};

static const struct route console_route = {"GET", "", console_serve, ANYONE, "The console's files."};

static bool is_placeholder(struct bytes segment)
{
    return bytes_start(segment, BYTES("{"));
}

static bool path_fits(const struct route *route, struct bytes path)
{
    struct bytes pattern = bytes_of(route->pattern);
    while (pattern.data && path.data) {
        struct bytes wanted = bytes_cut(&pattern, '/'), segment = bytes_cut(&path, '/');
        if (is_placeholder(wanted) ? !segment.len : !bytes_equal(wanted, segment))
            return false;
    }
    return !pattern.data && !path.data;
}

static const struct route *find_route(const struct request *request)
{
    struct bytes method = bytes_is(request->method, "HEAD") ? BYTES("GET") : request->method;
    for (const struct route *route = routes; route->method; route++)
        if (bytes_is(method, route->method) && path_fits(route, request->path))
            return route;
    return NULL;
}

static bool read_placeholders(struct request *request)
{
    struct builder placeholders = builder_object(&request->arena);
    for (struct bytes pattern = bytes_of(request->route->pattern), path = request->path; pattern.data;) {
        struct bytes wanted = bytes_cut(&pattern, '/'), segment = bytes_cut(&path, '/');
        struct value decoded;
        if (!is_placeholder(wanted))
            continue;
        if (!request_decode(request, segment, &decoded))
            return false;
        builder_append(&placeholders, (struct bytes){wanted.data + 1, wanted.len - 2}, decoded);
    }
    request->placeholders = placeholders.value;
    request->takes_repeats = request->route->takes_repeats;
    request->raw_limit = request->route->raw_limit;
    return true;
}

static bool refuse_stranger(struct request *request)
{
    request->answer.header = "WWW-Authenticate";
    request->answer.header_text = "Bearer";
    return reply_error(request, 401, "UNAUTHORIZED",
                       "send a valid API key, as \"Authorization: Bearer KEY\"");
}

static bool refuse_unrouted(struct request *request)
{
    struct arena *arena = &request->arena;
    const char *allowed = "";
    for (const struct route *route = routes; route->method; route++)
        if (path_fits(route, request->path) && !strstr(allowed, route->method))
            allowed = arena_printf(arena, "%s%s%s", allowed, *allowed ? ", " : "", route->method);
    if (!*allowed)
        return error_set(&request->err, ERR_NOT_FOUND, "there is no route %s", request->path.data);
    return reply_wrong_method(request, allowed);
}

bool routes_admit(struct request *request, struct bytes authorization)
{
    enum access role = auth_check(authorization);
    const struct route *route = console_claims(request, authorization) ? &console_route : find_route(request);
    request->route = route;
    if (route && auth_permits(role, route->access))
        return read_placeholders(request);
    request->is_keyless =
        route && route->is_open && read_placeholders(request) && route->is_open(request_id(request));
    if (request->is_keyless)
        return true;
    if (role == ANYONE)
        return refuse_stranger(request);
    if (route)
        return error_set(&request->err, ERR_DENIED, "a key with the role %s may not do that",
                         access_names[role]);
    return refuse_unrouted(request);
}

bool routes_run(struct request *request)
{
    const struct route *route = request->route;
    struct value body = route->raw_limit ? UNDEFINED : request->body;
    if (route->takes_array ? body.type != VALUE_ARRAY
                           : body.type != VALUE_OBJECT && body.type != VALUE_UNDEFINED)
        return error_set(&request->err, ERR_INVALID, "the body must be a JSON %s, not %s",
                         route->takes_array ? "array" : "object", value_type_name(body));
    return route->changes ? config_take_turn(request, route->handler) : route->handler(request);
}
