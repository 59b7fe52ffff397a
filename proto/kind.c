#include "proto/kind.h"

#include "proto/kinds/cassandra.h"
#include "proto/kinds/console.h"
#include "proto/kinds/elasticsearch.h"
#include "proto/kinds/file.h"
#include "proto/kinds/http.h"
#include "proto/kinds/http_sql.h"
#include "proto/kinds/influxdb.h"
#include "proto/kinds/iotdb.h"
#include "proto/kinds/kafka.h"
#include "proto/kinds/mongodb.h"
#include "proto/kinds/mqtt.h"
#include "proto/kinds/neuron.h"
#include "proto/kinds/opentsdb.h"
#include "proto/kinds/pulsar.h"
#include "proto/kinds/rabbitmq.h"
#include "proto/kinds/redis.h"
#include "proto/kinds/rocketmq.h"
#include "proto/kinds/sql.h"

/* clang-format off */
const struct kind *const kinds[] = {
    &alloydb_kind.kind,
    &cassandra_kind,
    &clickhouse_kind,
    &cockroachdb_kind.kind,
    &confluent_kind,
    &console_kind,
    &couchbase_kind,
    &datalayers_kind,
    &doris_kind.kind,
    &elasticsearch_kind,
    &file_kind,
    &greptimedb_kind,
    &http_kind,
    &image_kind,
    &influxdb_kind,
    &iotdb_kind,
    &kafka_kind,
    &kafka_consumer_kind,
    &mongodb_kind,
    &mqtt_kind,
    &mssql_kind.kind,
    &mysql_kind.kind,
    &neuron_kind,
    &opentsdb_kind,
    &oracle_kind.kind,
    &pgsql_kind.kind,
    &pulsar_kind,
    &rabbitmq_kind,
    &redis_kind,
    &redshift_kind.kind,
    &rocketmq_kind,
    &sqlite_kind.kind,
    &tdengine_kind,
    &timestream_kind,
    NULL,
};
/* clang-format on */

const struct kind *kind_find(struct bytes name)
{
    for (const struct kind *const *kind = kinds; *kind; kind++)
        for (const char *const *known = (*kind)->names; *known; known++)
            if (bytes_is_nocase(name, *known))
                return *kind;
    return NULL;
}

const void *kind_load_connector(const struct kind *kind, struct value config, struct arena *arena,
                                struct error *err)
{
    void *loaded = arena_zalloc(arena, kind->connector_size);
    if (!fields_load(kind->connector_fields, config, arena, loaded, err))
        return NULL;
    return !kind->check_connector || kind->check_connector(loaded, err) ? loaded : NULL;
}

const void *kind_load_parameters(const struct kind *kind, struct value parameters, struct arena *arena,
                                 struct error *err)
{
    if (!kind->parameter_fields) {
        error_set(err, ERR_INVALID, "type: a %s has only sources, and no actions", kind->names[0]);
        return NULL;
    }
    void *loaded = arena_zalloc(arena, kind->parameter_size);
    if (!fields_load_at("parameters", kind->parameter_fields, parameters, arena, loaded, err))
        return NULL;
    return !kind->check_parameters || kind->check_parameters(loaded, err) ? loaded : NULL;
}

const void *kind_load_source(const struct kind *kind, struct value parameters, struct arena *arena,
                             struct error *err)
{
    void *loaded = arena_zalloc(arena, kind->source_size);
    if (!fields_load_at("parameters", kind->source_fields, parameters, arena, loaded, err))
        return NULL;
    return !kind->check_source || kind->check_source(loaded, err) ? loaded : NULL;
}
