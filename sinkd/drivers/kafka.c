/* kafka: a connector to a Kafka cluster, on librdkafka. Its parts are in ../kafka/; here is the probe. */
#include "common/clock.h"
#include "sinkd/blocking.h"
#include "sinkd/kafka/consumer.h"
#include "sinkd/kafka/handle.h"
#include "sinkd/kafka/producer.h"

enum { LANES = 16, PROBING_THREADS = 8, FIRST_TRY_MS = 100 };

struct inquiry {
    struct job job;
    struct probe *probe;
    const struct kafka_config *config;
    const char *topic; /* NULL if there is not just one */
    struct error fault;
};

static bool is_beaten(rd_kafka_t *client, struct error *trouble)
{
    rd_kafka_queue_t *events = rd_kafka_queue_get_main(client);
    bool beaten = false;
    for (rd_kafka_event_t *event; !beaten && (event = rd_kafka_queue_poll(events, 0));) {
        beaten = rd_kafka_event_type(event) == RD_KAFKA_EVENT_ERROR && client_is_beaten(event, trouble);
        rd_kafka_event_destroy(event);
    }
    rd_kafka_queue_destroy(events);
    return beaten;
}

/* The library would wait out its timeout even after a refusal, so the first tries are short. */
static void ask(struct inquiry *inquiry, rd_kafka_t *client, rd_kafka_topic_t *topic)
{
    int64_t left, deadline = clock_steady() + inquiry->config->metadata_request_timeout.ms;
    for (int64_t ms = FIRST_TRY_MS; (left = deadline - clock_steady()) > 0; ms *= 2) {
        const struct rd_kafka_metadata *metadata;
        if (rd_kafka_metadata(client, false, topic, &metadata, (int)MIN(ms, left))) {
            if (is_beaten(client, &inquiry->fault))
                return;
            continue;
        }
        inquiry->fault.code = ERR_NONE;
        if (topic && metadata->topic_cnt && metadata->topics[0].err)
            error_set(&inquiry->fault, ERR_UNAVAILABLE, "%s: %s", inquiry->topic,
                      rd_kafka_err2str(metadata->topics[0].err));
        rd_kafka_metadata_destroy(metadata);
        return;
    }
    if (!inquiry->fault.code)
        error_set(&inquiry->fault, ERR_UNAVAILABLE,
                  "no broker answered in time; check ssl and authentication too");
}

static void inquire(struct job *job, void **session)
{
    (void)session;
    struct inquiry *inquiry = CONTAINER_OF(job, inquiry, job);
    SCOPED(arena) arena = {0};
    rd_kafka_t *client =
        client_new(RD_KAFKA_PRODUCER, inquiry->config,
                   OBJECT(&arena, {"allow.auto.create.topics", value_bool(false)}), &inquiry->fault);
    if (!client)
        return;
    rd_kafka_topic_t *topic = inquiry->topic ? rd_kafka_topic_new(client, inquiry->topic, NULL) : NULL;
    ask(inquiry, client, topic);
    if (topic)
        rd_kafka_topic_destroy(topic);
    rd_kafka_destroy(client);
}

static void answer(struct job *job)
{
    struct inquiry *inquiry = CONTAINER_OF(job, inquiry, job);
    probe_end(inquiry->probe, inquiry->fault.code ? inquiry->fault.message : NULL);
    free(inquiry);
}

static void kafka_probe(void *connector, const void *prepared, struct probe *probe)
{
    static struct blocking *probers;
    const struct action *action = prepared;
    struct inquiry *inquiry = NEW(inquiry);
    *inquiry = (struct inquiry){{inquire, answer},
                                probe,
                                ((struct cluster *)connector)->config,
                                action && action->has_one_topic ? action->parameters->topic : NULL};
    probers = probers ?: blocking_new(PROBING_THREADS, NULL);
    blocking_run(probers, &inquiry->job);
}

static void *kafka_open(const void *config, struct setup *setup, struct error *err)
{
    (void)err;
    struct cluster *cluster = ARENA_NEW(setup->arena, cluster);
    cluster->config = config;
    setup->lanes = LANES;
    return cluster;
}

static void kafka_write(void *connector, struct batch *batch)
{
    struct cluster *cluster = connector;
    producers_write(&cluster->producers, cluster->config, batch);
}

static void kafka_close(void *connector)
{
    producers_close(&((struct cluster *)connector)->producers);
}

const struct driver kafka_driver = {kafka_open,  action_prepare, kafka_write,
                                    kafka_probe, kafka_close,    &kafka_consumer};
