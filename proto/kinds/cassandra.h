/* cassandra: the options of a connector and an action on Apache Cassandra. */
#pragma once

#include "proto/kinds/framed.h"
#include "proto/sql/statement.h"

struct cassandra_config {
    struct framed_config framed;
    const char *keyspace, *username, *password;
};

struct cassandra_parameters {
    const char *cql;
    enum consistency {
        CONSISTENCY_ANY,
        CONSISTENCY_ONE,
        CONSISTENCY_TWO,
        CONSISTENCY_THREE,
        CONSISTENCY_QUORUM,
        CONSISTENCY_ALL,
        CONSISTENCY_LOCAL_QUORUM,
        CONSISTENCY_EACH_QUORUM,
        CONSISTENCY_LOCAL_ONE,
    } consistency;
};

extern const struct kind cassandra_kind;

/* As sql_template_compile(). *text is the statement with a ? for each value. */
MUST_USE bool cassandra_compile(struct arena *arena, struct bytes cql, struct sql_template *out,
                                struct bytes *text, struct error *err);
