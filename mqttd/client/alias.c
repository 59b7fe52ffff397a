#include "mqttd/client/alias.h"

enum { LONGEST_ALIASED = 1 * KIB };

struct alias {
    struct bytes topic;
    uint16_t number;
};

struct aliases {
    VECTOR(struct bytes) incoming; /* by number, less one */
    struct map outgoing;           /* the first topics to be sent keep theirs */
    uint32_t allowed;
};

static struct aliases *aliases_of(struct client *client)
{
    if (!client->aliases)
        client->aliases = NEW(aliases);
    return client->aliases;
}

enum mqtt_reason alias_resolve(struct client *client, struct mqtt_publish *publish)
{
    uint32_t number = property_number(publish->properties, PROPERTY_ALIAS, 0);
    if (number == 0 || number > MOST_ALIASES)
        return number ? MQTT_BAD_ALIAS : MQTT_OK;

    struct aliases *aliases = aliases_of(client);
    while (aliases->incoming.count < number)
        VECTOR_ADD(&aliases->incoming, (struct bytes){0});
    struct bytes *topic = &aliases->incoming.items[number - 1];
    if (publish->topic.len && !bytes_equal(*topic, publish->topic)) {
        bytes_free(*topic);
        *topic = bytes_copy(publish->topic);
    }

    static struct buffer others;
    buffer_clear(&others);
    property_add_all_but(&others, publish->properties, PROPERTY_ALIAS);
    publish->properties = buffer_bytes(&others);
    publish->topic = *topic;
    return topic->len ? MQTT_OK : MQTT_PROTOCOL_ERROR;
}

void aliases_allow(struct client *client, uint32_t count)
{
    if (count)
        aliases_of(client)->allowed = MIN(count, MOST_ALIASES);
}

uint16_t alias_choose(struct aliases *aliases, struct bytes topic, bool *known)
{
    struct alias *alias = MAP_GET(&aliases->outgoing, topic, alias, topic);
    *known = alias != NULL;
    if (!alias && aliases->outgoing.count < aliases->allowed && topic.len <= LONGEST_ALIASED) {
        alias = NEW(alias);
        *alias = (struct alias){bytes_copy(topic), (uint16_t)(aliases->outgoing.count + 1)};
        map_add(&aliases->outgoing, &alias->topic);
    }
    return alias ? alias->number : 0;
}

void aliases_free(struct aliases *aliases)
{
    if (!aliases)
        return;
    VECTOR_EACH(topic, &aliases->incoming)
        bytes_free(*topic);
    MAP_EACH(alias, &aliases->outgoing, alias, topic) {
        bytes_free(alias->topic);
        free(alias);
    }
    free(aliases->incoming.items);
    map_release(&aliases->outgoing);
    free(aliases);
}
