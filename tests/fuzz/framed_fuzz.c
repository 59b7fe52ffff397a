/* Reads any bytes as the answers of Cassandra and of RocketMQ, and binds them to the types that they name. */
#include <assert.h>

#include "common/json.h"
#include "sinkd/framed/cql.h"
#include "sinkd/framed/remoting.h"

static void try_value(struct arena *arena, const struct cql_type *type, struct bytes text)
{
    SCOPED(buffer) out = {0};
    struct value value;
    struct error err = {0};
    if (!json_parse(arena, text, &value, &err))
        value = value_string(text);
    err.code = ERR_NONE;
    assert(cql_add_value(&out, type, value, &err) ? out.len >= 4 : err.code != ERR_NONE);
}

static void try_cql(struct arena *arena, struct bytes input)
{
    struct cql_reply reply;
    struct cql_prepared prepared;
    struct error err;
    if (cql_measure(input) && cql_read_reply(input, &reply))
        assert(reply.rest.len < input.len);
    struct bytes text = input, types = bytes_cut(&text, '|');
    if (cql_read_prepared(arena, types, &prepared, &err))
        for (size_t i = 0; i < prepared.count; i++)
            try_value(arena, &prepared.markers[i], text);
    for (enum cql_type_id id = CQL_ASCII; id <= CQL_TINYINT; id++)
        if (id <= CQL_INT || id >= CQL_TIMESTAMP)
            try_value(arena, &(struct cql_type){id}, input);
}

static void try_remoting(struct arena *arena, struct bytes input)
{
    static struct route route;
    struct remoting_reply reply;
    struct error err;
    if (remoting_measure(input) && remoting_read_reply(arena, input, &reply))
        assert(reply.body.len < input.len);
    if (!remoting_read_route(input, &route, &err))
        return;
    size_t queues = 0;
    for (size_t i = 0; i < route.count; i++)
        queues += route.brokers[i].queues;
    assert(route.count && queues == route.queues);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(arena) arena = {0};
    struct bytes input = {(const char *)data, size};
    try_cql(&arena, input);
    try_remoting(&arena, input);
    return 0;
}
