#include "sinkd/redis/survey.h"

#include "common/vector.h"
#include "sinkd/redis/topology.h"

struct survey {
    struct topology *topology;
    struct probe *probe;
    struct lookup lookup;
    struct exchange ping;
    VECTOR(struct server *) pinged;
    struct error err;
};

/* Being forbidden to PING shows as well as a PONG that the server is there. */
static void on_pong(struct exchange *ping, const redisReply *reply)
{
    if (resp_error(reply) && !bytes_start(bytes_of(reply->str), BYTES("NOPERM ")))
        error_set(&CONTAINER_OF(ping, survey, ping)->err, ERR_UNAVAILABLE, "%s", reply->str);
}

static struct server *next_to_ping(const struct survey *survey)
{
    for (size_t slot = 0; slot < topology_slots(survey->topology); slot++) {
        struct server *owner = topology_owner(survey->topology, slot);
        bool is_new = slot == 0 || owner != topology_owner(survey->topology, slot - 1);
        for (size_t i = 0; is_new && i < survey->pinged.count; i++)
            is_new = survey->pinged.items[i] != owner;
        if (is_new)
            return owner;
    }
    return NULL;
}

static void ping_next(struct exchange *ping, const char *failure)
{
    struct survey *survey = CONTAINER_OF(ping, survey, ping);
    failure = survey->err.code ? survey->err.message : failure;
    struct server *server = failure ? NULL : next_to_ping(survey);
    if (!server) {
        probe_end(survey->probe, failure);
        free(survey->pinged.items);
        free(survey);
        return;
    }
    VECTOR_ADD(&survey->pinged, server);
    *ping = (struct exchange){.replies = 1, on_pong, ping_next};
    RESP_COMMAND(&ping->request, BYTES("PING"));
    server_exchange(server, ping);
}

static void start_survey(struct lookup *lookup, const char *failure)
{
    ping_next(&CONTAINER_OF(lookup, survey, lookup)->ping, failure);
}

void redis_probe(void *topology, const void *action, struct probe *probe)
{
    (void)action;
    struct survey *survey = NEW(survey);
    *survey = (struct survey){topology, probe, {start_survey, .wants_news = true}};
    topology_await(topology, &survey->lookup);
}
