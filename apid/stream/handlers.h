/* handlers: what the route table points at for the stream API, by file. */
#pragma once

#include "apid/http/request.h"

/* named.c */
handler_fn named_list, named_update, named_delete, connections_list, connections_read, connections_save;

/* previews.c */
handler_fn previews_create, previews_start, previews_delete, previews_watch;

/* rules.c */
handler_fn stream_rules_create, stream_rules_read, stream_rules_update, stream_rules_delete,
    stream_rules_validate, stream_rules_start, stream_rules_stop, stream_rules_restart;

/* status.c */
handler_fn stream_api_describe, stream_api_ping, stream_rules_list, stream_rules_status,
    stream_rules_all_statuses, stream_rules_topo, stream_rules_explain;

/* streams.c: streams or tables, by the path */
handler_fn streams_list, streams_details, streams_run, streams_read, streams_schema, streams_replace,
    streams_drop;

/* transfer.c */
handler_fn transfer_export_rules, transfer_export_data, transfer_import_rules, transfer_import_data,
    transfer_import_status;

/* The tables that they load, which the routes name too. */
extern const struct field named_connection_fields[], preview_fields[], statement_fields[],
    stream_rule_fields[];
