#include "apid/openapi/components.h"

#include <ctype.h>

#include "apid/api/handlers.h"
#include "apid/flow/connections.h"
#include "apid/flow/handlers.h"
#include "apid/model/target.h"
#include "apid/openapi/shape.h"
#include "apid/stream/handlers.h"
#include "proto/access.h"
#include "proto/kinds/connection.h"

#define TIMES " created_at?:time last_modified_at?:time"
#define SAMPLE "{context?:Sample event_type? topic? payload?:any clientid? username? qos?:int}"
#define TARGET "{id type name enable:bool status status_reason? node_status:[NodeStatus] *:any" TIMES
#define LINKED " connector parameters?:object|null resource_opts?:object|null rules:[string]}"

/* What a body needs beyond its table is laid over it. An answer shows settings as they were given. */
static const struct component {
    const char *name, *shape;
    const struct field *fields;
} components[] = {
    {"Error", "{code message actions?:[string] rules?:[string] sources?:[string]}"},
    {"V1Error", "{error}"},
    {"FlowError", "{code message node? field? confirm? flows?:[string] rules?:[string] *:any}"},
    {"StreamError", "{error:int message}"},
    {"Paging", "{page:int limit:int count:int hasnext:bool}"},

    {"Status", "{node_name broker_status app_status}"},
    {"Node",
     "{node_id status version connections:int rules:int window_channel_depth:int backpressure_policy}"},
    {"Overview", "{time:int node:{id version} daemons:[{name up:bool}] alarms:[{name daemon *:any}]"
                 " stores:[{daemon disk_used:int disk_allowed?:int commit_latency?:object}]"
                 " mqttd:{*:any}|null ruled:{*:any}|null}"},
    {"Alarm", "{node name message details:{daemon} duration:int activate_at:time deactivate_at?:time}"},
    {"Worker",
     "{name remote:bool connectors:[string]|null joined_at:time inflight:int calls:int delivered:int"
     " retried:int rejected:int}"},
    {"Key",
     "{name api_key api_secret? role:'publisher viewer administrator' enable:bool expired_at expired:bool"
     " desc" TIMES "}"},

    {"NewRule", "{actions?:[RuleAction]}", rule_v5_fields},
    {"NewV1Rule", "{actions?:[RuleAction]}", rule_v1_fields},
    {"RuleAction", "string|object"},
    {"Rule", "{id name sql dialect from?:[string] topic_filter? actions?:[RuleAction] enable:bool description"
             " metadata?:any tenant warnings?:[string]" TIMES "}"},
    {"V1Rule", "{id name description metadata:any tenant topic_filter sql_query:string|null dialect tier"
               " enabled:bool actions?:[RuleAction] warnings?:[string]}"},
    {"Sample", "{event_type? topic? payload?:any *:any}", sample_fields},
    {"SqlTrial", SAMPLE, sql_trial_fields},
    {"StoredTrial", SAMPLE, stored_trial_fields},
    {"Trial", "{matched:bool projected:any output?:any error? warnings?:[string]}"},
    {"Rows", "object|[any]"},
    {"Metrics", "{id metrics:Counters node_metrics:[{node metrics:Counters}] failures?:[Failure]}"},
    {"Counters", "{*:number}"},
    {"Failure", "{time reason topic? payload?}"},
    {"Function", "{name group signature min_args:int max_args:int|null description example? result?"
                 " dialects:[string]}"},
    {"Event", "{event alias? event_type title description columns:[string] test_columns:object sql_example}"},
    {"Engine", "{ignore_sys_message:bool jq_function_default_timeout dialect}"},
    {"RegisteredSchema", "{name type description source}"},
    {"LuaFunction", "{id description script isAgg:bool}"},

    {"Connector", TARGET " actions:[string] sources:[string]}"},
    {"Action", TARGET LINKED},
    {"Source", TARGET LINKED},
    {"NodeStatus", "{node status status_reason?}"},
    {"Kind", "{type aliases:[string] objects:['connector action source']}"},
    {"KindSchemas", "{connector:object action?:object source?:object}"},
    {"DeadLetter", "{id:int time:int rule action reason key? topic? clientid? row?:any truncated?:bool}"},
    {"Tally", "{count:int left:int}"},

    {"Quotas", .fields = user_quotas_fields},
    {"User", "{user_id is_superuser:bool quotas?:Quotas password?}"},
    {"V1User", "{username is_superuser:bool quotas:Quotas password?}"},
    {"Authenticator", "{id mechanism backend user_id_type enable:bool}"},
    {"AccessRule", "{qos?:[int] retain?:bool|'all'}", access_rule_fields},
    {"V1AccessRule", "{qos?:[int] retain?:bool|'all'}", acl_v1_fields},
    {"GeneralRules", "{rules:[AccessRule]}", acl_general_fields},
    {"UserRules", "{rules:[AccessRule]}", acl_user_fields},
    {"ClientRules", "{rules:[AccessRule]}", acl_client_fields},
    {"TenantLimits", "{session:{max_sessions:int|'infinity'}}", tenant_config_fields},

    {"Client",
     "{clientid username?:string|null node connected:bool created_at?:time connected_at?:time"
     " disconnected_at?:time clean_start:bool expiry_interval:int subscriptions_cnt:int"
     " inflight_cnt:int mqueue_len:int mqueue_dropped:int ip_address? port?:int listener? proto_name?"
     " proto_ver?:int keepalive?:int is_bridge?:bool recv_msg?:int send_msg?:int}"},
    {"Subscription", "{node clientid topic qos:int nl:int rap:int rh:int durable:bool}"},
    {"Publish",
     "{payload properties?:{payload_format_indicator?:int message_expiry_interval?:int content_type?"
     " response_topic? correlation_data? user_properties?:{*:string}}}",
     publish_fields},
    {"Outcome", "{id? reason_code?:int message?}"},
    {"Retained", "{msgid topic qos:int publish_at:time from_clientid from_username:string|null payload?}"},

    {"NewFlow", "{nodes:[Block]}", flow_document_fields},
    {"Block", "{id type config?:object wires?:any *:any}"},
    {"Flow", "{id version:int enabled:bool approved?:bool nodes:[Block] root?:bool late_after_ms?:int name?"
             " description? metadata?:any risk? warnings?:[any]" TIMES "}"},
    {"FlowTrial",
     "{steps:[{flow node port?:any msg?:any}] would_send:[object] log:[LogEntry] debug:[DebugEntry]"
     " variables:{flow:object global:object} truncated?:bool}"},
    {"FlowMetrics", "{nodes:{*:{in:int out:int error:int too_old:int}} waiting:int}"},
    {"LogEntry", "{time:int node level code? text?}"},
    {"DebugEntry", "{time:int node level topic?:any value?:any text?}"},
    {"BlockType", "{type category doc risk ports:[string] config:object}"},
    {"Timer", "{name key?:string|null ms:int remaining_ms:int due_at:int}"},
    {"ConnectionTypes", "{connections:[{type config:object}] endpoint:object}"},
    {"Connection", "{id type *:any" TIMES "}"},
    {"Endpoint", "{id url events:[string] active:bool secret *:any" TIMES "}"},
    {"Delivery",
     "{id status:'pending delivered failed' attempts:int last_status?:int|null last_error?:string|null"
     " flow node created_at:time updated_at:time}"},

    {"Stream", "{Name StreamFields:[{Name FieldType:string|object DefaultClause?}]|null Options:object"
               " StreamType:int Statement}"},
    {"StreamSummary", "{name type format}"},
    {"NewStreamRule", "{actions:[object] options?:object}", stream_rule_fields},
    {"StreamRule", "{id name? version? sql triggered:bool actions:[object] options?:object tags?:[string]}"},
    {"StreamRuleSummary", "{id name status version trace:bool tags:[string]}"},
    {"StreamRuleStatus",
     "{status message lastStartTimestamp:int lastStopTimestamp:int nextStartTimestamp:int *:any}"},
    {"Topology", "{sources:[string] edges:{*:[string]}}"},
    {"Export", "{streams:{*:string} tables:{*:string} rules:{*:string} *:{*:string}}"},
    {"Import", "{content:string|object}"},
    {"NamedConnection", "{id typ props:object isNamed:bool}"},
};

/* Bodies that are told apart by their `type`. */
struct choice {
    struct builder *all;
    const char *noun;
    struct builder variants, mapping;
};

static struct choice choice_begin(struct builder *all, const char *noun)
{
    return (struct choice){all, noun, builder_array(all->arena), builder_object(all->arena)};
}

static void choice_add(struct choice *choice, const char *type, struct value schema)
{
    struct arena *arena = choice->all->arena;
    const char *name = arena_printf(arena, "%c%s%s", toupper(*type), type + 1, choice->noun);
    struct value reference = shape_schema(arena, name, UNDEFINED);
    builder_append(choice->all, bytes_of(name), schema);
    builder_add(&choice->variants, reference);
    EACH_ITEM(spelling, value_get(value_get(value_get(schema, "properties"), "type"), "enum"))
        builder_put(&choice->mapping, value_bytes(*spelling), value_get(reference, "$ref"));
}

static void choice_end(struct choice *choice)
{
    struct arena *arena = choice->all->arena;
    struct value discriminator =
        OBJECT(arena, {"propertyName", value_text("type")}, {"mapping", choice->mapping.value});
    builder_append(choice->all, bytes_of(arena_printf(arena, "New%s", choice->noun)),
                   OBJECT(arena, {"oneOf", choice->variants.value}, {"discriminator", discriminator}));
}

static void add_targets(struct builder *all, enum object_kind object, const char *noun)
{
    struct choice choice = choice_begin(all, noun);
    for (const struct kind *const *kind = kinds; *kind; kind++)
        if (object == OBJECT_CONNECTOR ||
            (object == OBJECT_ACTION ? (*kind)->parameter_fields : (*kind)->source_fields))
            choice_add(&choice, (*kind)->names[0], target_schema(all->arena, object, *kind));
    choice_end(&choice);
}

static void add_flow_targets(struct builder *all)
{
    struct arena *arena = all->arena;
    struct choice choice = choice_begin(all, "Connection");
    for (const char *const *type = connection_type_names; *type; type++)
        choice_add(
            &choice, *type,
            outline_schema(arena, (struct outline){connection_kind_named(arena, *type)->connector_fields,
                                                   arena_printf(arena, "{id type:'%s'}", *type)}));
    choice_end(&choice);
    builder_append(
        all, BYTES("NewEndpoint"),
        outline_schema(arena, (struct outline){flow_webhook_kind.connector_fields, "{id secret? events?}"}));
}

struct value components_schemas(struct arena *arena)
{
    struct builder all = builder_object(arena);
    for (const struct component *each = components; each < components + ARRAY_LEN(components); each++)
        builder_append(&all, bytes_of(each->name),
                       outline_schema(arena, (struct outline){each->fields, each->shape}));
    add_targets(&all, OBJECT_CONNECTOR, "Connector");
    add_targets(&all, OBJECT_ACTION, "Action");
    add_targets(&all, OBJECT_SOURCE, "Source");
    add_flow_targets(&all);
    return all.value;
}
