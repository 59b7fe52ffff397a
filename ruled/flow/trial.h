/* trial: a test run. It has shelves and variables of its own, sends nothing, and waits for nothing. */
#pragma once

#include "proto/link.h"
#include "ruled/flow/run.h"

void flow_call_test(void *context, struct call *call, struct value arguments);

struct flow *trial_flow(const struct trial *trial);
struct variables *trial_variables(struct trial *trial, struct bytes flow_id); /* empty for the global ones */
struct shelf *trial_shelf(struct trial *trial, const struct block *block);
bool trial_take_reply(struct trial *trial); /* true the first time */

void trial_note_visit(const struct visit *visit);
void trial_note_pass(const struct visit *visit, size_t port, struct value msg);
void trial_note_entry(struct trial *trial, enum flow_shelf where, struct value entry);
