/* triggers: how what happens outside flows starts a run. */
#pragma once

#include "ruled/flow/run.h"

/* For a block whose filter the message matches. */
void trigger_take_message(struct block *trigger, struct input *input, struct lineage lineage);
void trigger_take_hook(const struct message *message);
/* Starts a flow at its flow_input with a rule's row. False and *err if there is none to take it. */
MUST_USE bool trigger_take_row(struct bytes flow_id, const struct emission *emission, struct id key,
                               struct value row, struct error *err);

MUST_USE bool check_event_kind(struct bytes kind, struct error *err);
void trigger_start_at(void *visit, struct block *trigger); /* a block_visitor */
