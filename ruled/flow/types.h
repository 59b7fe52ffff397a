/* types: every block type. */
#pragma once

#include "ruled/flow/block.h"

extern const struct block_type catch_block;
extern const struct block_type change_block;
extern const struct block_type debug_block;
extern const struct block_type delay_block;
extern const struct block_type emit_event_block;
extern const struct block_type event_block;
extern const struct block_type flow_enable_block;
extern const struct block_type flow_input_block;
extern const struct block_type function_block;
extern const struct block_type hook_block;
extern const struct block_type http_request_block;
extern const struct block_type http_response_block;
extern const struct block_type join_block;
extern const struct block_type link_call_block;
extern const struct block_type link_in_block;
extern const struct block_type link_out_block;
extern const struct block_type log_block;
extern const struct block_type mqtt_in_block;
extern const struct block_type mqtt_out_block;
extern const struct block_type named_timer_block;
extern const struct block_type on_change_block;
extern const struct block_type rate_limit_block;
extern const struct block_type run_flow_block;
extern const struct block_type schedule_block;
extern const struct block_type set_variable_block;
extern const struct block_type split_block;
extern const struct block_type switch_block;
extern const struct block_type timer_block;
extern const struct block_type tsdb_write_block;
extern const struct block_type webhook_block;
