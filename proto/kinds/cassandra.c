#include "proto/kinds/cassandra.h"

#include <ctype.h>

static bool writes(struct bytes text)
{
    static const char *const verbs[] = {"insert", "update", "delete", "begin"};
    for (size_t i = 0; i < ARRAY_LEN(verbs); i++)
        if (bytes_is_nocase(bytes_head(text, strlen(verbs[i])), verbs[i]))
            return true;
    return false;
}

bool cassandra_compile(struct arena *arena, struct bytes cql, struct sql_template *out, struct bytes *text,
                       struct error *err)
{
    static const struct sql_dialect dialect = {.name_quotes = "\"\"", .folding = FOLDS_DOWN};
    if (!sql_template_compile(arena, &dialect, cql, out, err))
        return false;
    SCOPED(buffer) marked = {0};
    buffer_add(&marked, out->statement.head);
    for (struct bytes rest = out->statement.tuple; rest.data;) {
        buffer_add(&marked, bytes_cut(&rest, '\0'));
        buffer_add(&marked, rest.data ? BYTES("?") : out->statement.tail);
    }
    *text = arena_copy(arena, buffer_bytes(&marked));
    return writes(*text) || error_set(err, ERR_INVALID, "expected INSERT, UPDATE, DELETE or BEGIN BATCH");
}

static bool check_cql(struct bytes cql, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct sql_template template;
    struct bytes text;
    return cassandra_compile(&arena, cql, &template, &text, err);
}

static bool check_keyspace(struct bytes name, struct error *err)
{
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((unsigned char)name.data[i]) && name.data[i] != '_')
            return error_set(err, ERR_INVALID, "holds only letters, digits and _");
    return true;
}

#define OPTION(...) FIELD(cassandra_config, __VA_ARGS__)

static const struct field connector_fields[] = {
    FRAMED_OPTIONS(cassandra_config, "Nodes as host or host:port, with commas between. The port is 9042."),
    OPTION(keyspace, .min = 1, .max = 222, .check = check_keyspace,
           .doc = "Of tables that name none. Its letter case counts."),
    OPTION(username, .max = 1024, .doc = "For a server that asks for a login."),
    OPTION(password, .secret = true, .max = 16 * KIB, .doc = "The user's password."),
    {0},
};

#define PARAMETER(...) FIELD(cassandra_parameters, __VA_ARGS__)

static const struct field parameter_fields[] = {
    PARAMETER(cql, .required = true, .max = TEMPLATE_MAX_LEN, .check = check_cql,
              .doc = "A statement that writes. Each placeholder is bound as its column's type."),
    PARAMETER(consistency, .preset = "local_quorum",
              .choices = CHOICES("any", "one", "two", "three", "quorum", "all", "local_quorum", "each_quorum",
                                 "local_one"),
              .doc = "How many replicas must have a row before it counts as delivered."),
    {0},
};

static bool check_connector(const void *loaded, struct error *err)
{
    const struct cassandra_config *config = loaded;
    if (bytes_of(config->password).len && !bytes_of(config->username).len)
        return error_set(err, ERR_INVALID, "username: is required with a password");
    return ssl_check(&config->framed.ssl, err);
}

const struct kind cassandra_kind = {
    .names = CHOICES("cassandra"),
    .driver = "cassandra",
    .connector_fields = connector_fields,
    .connector_size = sizeof(struct cassandra_config),
    .parameter_fields = parameter_fields,
    .parameter_size = sizeof(struct cassandra_parameters),
    .check_connector = check_connector,
    .ordered = true,
    .natural_batch = 1000,
};
