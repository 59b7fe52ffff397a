/* report: the events, by what the broker has just done. Each does nothing unless a rule wants its event. */
#pragma once

#include "mqttd/client/client.h"
#include "mqttd/events/emit.h"
#include "mqttd/session/delivery.h"

/* For what happens once per message: the arguments are not even evaluated unless the event is wanted. */
#define REPORT(kind, call) (event_is_wanted(kind) ? call : (void)0)

/* clients.c. `tenant` may be NULL, for a client that was refused before it had one. */
void report_authentication(const struct client *client, const struct mqtt_connect *connect,
                           const struct tenant *tenant, enum mqtt_reason verdict);
void report_refusal(const struct client *client, const struct mqtt_connect *connect,
                    const struct tenant *tenant, enum mqtt_reason verdict);
void report_welcome(const struct client *client, const struct mqtt_connect *connect, uint32_t expiry);
/* These two skip a client that is not connected. */
void report_departure(const struct client *client, const char *reason, struct bytes properties);
void report_expulsion(const struct client *client, enum mqtt_reason reason);
void report_authorization(const struct client *client, enum mqtt_type action, struct bytes topic,
                          bool allowed);
/* `kind` is EVENT_SUBSCRIBED or EVENT_UNSUBSCRIBED. */
void report_subscription(enum event_kind kind, const struct session *session, struct mqtt_filter filter,
                         struct bytes properties);

/* messages.c */
void report_delivery(const struct session *session, const struct parcel *parcel,
                     const struct mqtt_publish *publish);
void report_lost_delivery(const struct session *session, const struct parcel *parcel, const char *reason);
void report_lost_message(const struct message *message, const char *reason);
void report_lost_publish(const struct client *client, const struct mqtt_publish *publish, const char *reason);
/* A delivery's .unreported holds its message from when it is sent until one of the other two is called. */
void report_await_ack(struct delivery *delivery, struct parcel *parcel);
void report_ack(const struct session *session, struct delivery *delivery, const struct mqtt_answer *answer);
void report_forget_ack(struct delivery *delivery);

/* alarms.c. `alarm` is an item of alarm_list(). */
void report_alarm(const char *daemon, struct value alarm);
