/* cql: the frames of Cassandra's native protocol, version 4. What is read borrows from the frame. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "common/value.h"

enum cql_opcode {
    CQL_ERROR = 0x00,
    CQL_STARTUP = 0x01,
    CQL_READY = 0x02,
    CQL_AUTHENTICATE = 0x03,
    CQL_QUERY = 0x07,
    CQL_RESULT = 0x08,
    CQL_PREPARE = 0x09,
    CQL_EXECUTE = 0x0a,
    CQL_AUTH_RESPONSE = 0x0f,
    CQL_AUTH_SUCCESS = 0x10,
};

enum cql_error {
    CQL_SERVER_ERROR = 0x0000,
    CQL_OVERLOADED = 0x1001,
    CQL_WRITE_TIMEOUT = 0x1100,
    CQL_FUNCTION_FAILURE = 0x1400,
    CQL_WRITE_FAILURE = 0x1500,
    CQL_INVALID = 0x2200,
};

enum cql_result { CQL_VOID = 1, CQL_ROWS = 2, CQL_KEYSPACE_SET = 3, CQL_PREPARED = 4 };

enum cql_type_id {
    CQL_CUSTOM,
    CQL_ASCII,
    CQL_BIGINT,
    CQL_BLOB,
    CQL_BOOLEAN,
    CQL_COUNTER,
    CQL_DECIMAL,
    CQL_DOUBLE,
    CQL_FLOAT,
    CQL_INT,
    CQL_TIMESTAMP = 0x0b,
    CQL_UUID,
    CQL_TEXT,
    CQL_VARINT,
    CQL_TIMEUUID,
    CQL_INET,
    CQL_DATE,
    CQL_TIME,
    CQL_SMALLINT,
    CQL_TINYINT,
    CQL_LIST = 0x20,
    CQL_MAP,
    CQL_SET,
    CQL_UDT = 0x30,
    CQL_TUPLE,
};

struct cql_type {
    enum cql_type_id id;
    struct bytes name; /* of the column or field that has it */
    const struct cql_type *parts;
    size_t count;
};

struct cql_reply {
    unsigned stream;
    enum cql_opcode opcode;
    uint32_t code;         /* an enum cql_error or cql_result */
    struct bytes rest;     /* an error's message, or what follows a result's code */
    struct bytes keyspace; /* of a function that failed */
};

struct cql_prepared {
    struct bytes id;
    const struct cql_type *markers;
    size_t count;
};

size_t cql_measure(struct bytes received); /* as struct protocol has it */
MUST_USE bool cql_read_reply(struct bytes frame, struct cql_reply *out);
/* Fails also on a type that cql_add_value() cannot write. */
MUST_USE bool cql_read_prepared(struct arena *arena, struct bytes rest, struct cql_prepared *out,
                                struct error *err);

/* Both begin something that is preceded by its length. Append it, and give the result to cql_end(). */
size_t cql_begin(struct buffer *out);
size_t cql_begin_frame(struct buffer *out, unsigned stream, enum cql_opcode opcode);
void cql_end(struct buffer *out, size_t start);

void cql_add_long(struct buffer *out, uint64_t number);
void cql_add_bytes(struct buffer *out, struct bytes b);

/* Appends the value as that type, after its length. On failure some of it may have been appended. */
MUST_USE bool cql_add_value(struct buffer *out, const struct cql_type *type, struct value value,
                            struct error *err);
