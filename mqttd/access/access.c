#include "mqttd/access/access.h"

#include "common/topic.h"
#include "mqttd/access/directory.h"
#include "mqttd/access/placement.h"
#include "mqttd/access/rulebook.h"
#include "mqttd/access/service.h"
#include "mqttd/access/token.h"
#include "mqttd/access/web.h"
#include "mqttd/config.h"

bool access_start(struct error *err)
{
    return directory_open(err) && placement_start(err) && token_start(err) && service_start(err);
}

void access_stop(void)
{
    directory_close();
    web_stop();
}

static bool ask(const struct session *session, struct question question)
{
    question.tenant = session->tenant;
    question.identity = session->identity;
    question.clientid = session->id;
    return rulebook_allows(&question);
}

bool access_may_publish(const struct session *session, const struct mqtt_publish *publish)
{
    if (topic_is_reserved(publish->topic))
        return false;
    return (!session->identity && !session->tenant->access_rules) ||
           ask(session, (struct question){.about = MAY_PUBLISH,
                                          .topic = publish->topic,
                                          .qos = publish->qos,
                                          .retain = publish->retain});
}

bool access_may_subscribe(const struct session *session, struct bytes filter, uint8_t qos)
{
    return ask(session, (struct question){.about = MAY_SUBSCRIBE, .topic = filter, .qos = qos});
}

struct parcel *access_screen_will(const struct session *session, struct parcel *will)
{
    if (!will)
        return NULL;
    if (config->auth.enabled && !session->identity && session->tenant->users)
        will->message.origin.username = (struct bytes){0}; /* see forget_unproven_names() */
    struct mqtt_publish publish = {.topic = will->message.topic,
                                   .qos = parcel_qos(will),
                                   .retain = will->message.flags & MESSAGE_RETAIN};
    if (directory_is_whole() && access_may_publish(session, &publish))
        return will;
    log_limited(LEVEL_WARN, "client \"%.*s\" may not leave a will on \"%.*s\"", SHOW(session->id),
                SHOW(publish.topic));
    parcel_drop(will);
    return NULL;
}

/* While rules may be missing no client is connected, and what is queued is asked about again when it leaves.
 */
bool access_ask_about_delivery(const struct session *session, struct bytes topic, uint8_t least, uint8_t most)
{
    for (uint8_t qos = least; qos <= most; qos++)
        if (ask(session, (struct question){.about = MAY_RECEIVE, .topic = topic, .qos = qos}))
            return true;
    return !directory_is_whole();
}
