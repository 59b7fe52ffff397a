/* feed: ruled's link to mqttd. It reads batches in order, hands their messages to the rules,
 * and confirms them once a checkpoint holds what came of them. */
#pragma once

#include "common/loop.h"
#include "proto/link.h"

MUST_USE bool feed_open(const struct settings *settings, struct error *err);
void feed_stop_reading(void);
void feed_close(void);

/* As peer_call() to mqttd; but if that is away, `done` is called at once. */
void feed_call(const char *method, struct value arguments, reply_fn *done, void *context);

bool feed_is_linked(void);
bool feed_is_open(void);        /* whether the rules may be given anything now */
struct task *feed_reader(void); /* defer it when what held the feed up may have passed */
void feed_report_blocked(void); /* tells mqttd which rules have a full outbox */
/* Tells mqttd which topics rule tests read, and then answers the call, which may be NULL. */
void feed_listen(struct call *call);
