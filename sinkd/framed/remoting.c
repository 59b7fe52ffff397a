#include "sinkd/framed/remoting.h"

#include <openssl/hmac.h>

#include "common/encode.h"
#include "common/json.h"
#include "proto/mqtt/wire.h"

enum { CLIENT_VERSION = 401 }; /* 4.9.4, to which name servers write proper JSON if they can */
enum { JSON_HEADER, BINARY_HEADER };
enum { IS_REPLY = 0x01, WRITABLE = 0x02, MOST_QUEUES = 65536 };

/* Over the fields' values, in the order of their names, and then the body. */
static struct value sign(struct arena *arena, const char *secret, struct value fields, struct bytes body)
{
    SCOPED(buffer) text = {0};
    EACH_MEMBER(field, fields)
        buffer_add(&text, value_bytes(field->value));
    buffer_add(&text, body);
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned len = 0;
    HMAC(EVP_sha1(), secret, (int)strlen(secret), (const void *)text.data, text.len, digest, &len);
    text.len = 0;
    encode_base64(&text, (struct bytes){(const char *)digest, len});
    return value_string(arena_copy(arena, buffer_bytes(&text)));
}

void remoting_add_request(struct buffer *out, const struct rocketmq_config *config,
                          const struct remoting_request *request)
{
    SCOPED(arena) arena = {0};
    struct builder fields = builder_object(&arena);
    bool signs = bytes_of(config->access_key).len;
    if (signs)
        builder_append(&fields, BYTES("AccessKey"), value_text(config->access_key));
    if (bytes_of(config->security_token).len)
        builder_append(&fields, BYTES("SecurityToken"), value_text(config->security_token));
    EACH_MEMBER(field, request->fields)
        builder_append(&fields, field->key, field->value);
    if (signs)
        builder_append(&fields, BYTES("Signature"),
                       sign(&arena, config->secret_key, fields.value, request->body));
    struct bytes header = json_text(
        &arena, OBJECT(&arena, {"code", value_int(request->code)}, {"language", value_text("OTHER")},
                       {"version", value_int(CLIENT_VERSION)}, {"opaque", value_int(request->opaque)},
                       {"flag", value_int(0)}, {"extFields", fields.value}));
    wire_add_number(out, (uint32_t)(4 + header.len + request->body.len), 4);
    wire_add_number(out, JSON_HEADER, 1);
    wire_add_number(out, (uint32_t)header.len, 3);
    buffer_add(out, header);
    buffer_add(out, request->body);
}

void remoting_add_message(struct buffer *out, struct bytes body, struct bytes properties)
{
    /* Its size; a magic number, a checksum and flags, which are the broker's to fill in; the body's size. */
    const size_t head[] = {5 * sizeof(uint32_t) + body.len + 2 + properties.len, 0, 0, 0, body.len};
    for (size_t i = 0; i < ARRAY_LEN(head); i++)
        wire_add_number(out, (uint32_t)head[i], 4);
    buffer_add(out, body);
    wire_add_string(out, properties);
}

size_t remoting_measure(struct bytes received)
{
    struct wire in = {received};
    size_t len = wire_number(&in, 4);
    return in.bad ? 0 : 4 + MIN(len, INT32_MAX);
}

static bool read_binary_header(struct bytes header, struct remoting_reply *out)
{
    struct wire in = {header};
    out->code = wire_number(&in, 2);
    wire_take(&in, 3); /* its language and version */
    out->opaque = wire_number(&in, 4);
    out->is_reply = wire_number(&in, 4) & IS_REPLY;
    out->remark = wire_take(&in, wire_number(&in, 4));
    return !in.bad;
}

static bool read_json_header(struct arena *arena, struct bytes text, struct remoting_reply *out)
{
    struct value header;
    struct error ignored;
    if (!json_parse(arena, text, &header, &ignored))
        return false;
    struct value code = value_get(header, "code"), opaque = value_get(header, "opaque"),
                 flag = value_get(header, "flag");
    if (code.type != VALUE_INT || opaque.type != VALUE_INT || flag.type != VALUE_INT)
        return false;
    *out = (struct remoting_reply){flag.integer & IS_REPLY, code.integer, opaque.integer,
                                   value_bytes(value_get(header, "remark"))};
    return true;
}

bool remoting_read_reply(struct arena *arena, struct bytes frame, struct remoting_reply *out)
{
    struct wire in = {bytes_skip(frame, 4)};
    uint32_t form = wire_number(&in, 1);
    struct bytes header = wire_take(&in, wire_number(&in, 3));
    if (in.bad || form > BINARY_HEADER ||
        !(form == JSON_HEADER ? read_json_header(arena, header, out) : read_binary_header(header, out)))
        return false;
    out->body = in.rest;
    return true;
}

/* Name servers write the ids of brokers as keys without quotes: {0:"host:10911"}. */
static void quote_keys(struct buffer *out, struct bytes text)
{
    bool in_string = false;
    for (size_t at = 0, len; at < text.len; at += len) {
        struct bytes rest = bytes_skip(text, at);
        for (len = 0; !in_string && len < rest.len && rest.data[len] >= '0' && rest.data[len] <= '9';)
            len++;
        if (len && bytes_start(bytes_skip(rest, len), BYTES(":"))) {
            buffer_printf(out, "\"%.*s\"", (int)len, rest.data);
            continue;
        }
        len = len ?: 1 + (size_t)(in_string && *rest.data == '\\');
        in_string ^= *rest.data == '"';
        buffer_add(out, bytes_head(rest, len));
    }
}

static bool copy_text(char *out, size_t size, struct bytes text)
{
    if (!text.len || text.len >= size || memchr(text.data, 0, text.len))
        return false;
    *wire_put(out, text) = '\0';
    return true;
}

static bool read_master(struct value data, struct broker *out)
{
    struct bytes address = value_bytes(value_get(value_get(data, "brokerAddrs"), "0"));
    return copy_text(out->name, sizeof(out->name), value_bytes(value_get(data, "brokerName"))) &&
           copy_text(out->address, sizeof(out->address), address);
}

static size_t count_queues(struct value all, const char *broker)
{
    EACH_ITEM(data, all) {
        struct value rights = value_get(*data, "perm"), count = value_get(*data, "writeQueueNums");
        if (bytes_is(value_bytes(value_get(*data, "brokerName")), broker) && rights.type == VALUE_INT &&
            rights.integer & WRITABLE && count.type == VALUE_INT && count.integer > 0)
            return (size_t)MIN(count.integer, MOST_QUEUES);
    }
    return 0;
}

static int compare_brokers(const void *left, const void *right)
{
    return strcmp(((const struct broker *)left)->name, ((const struct broker *)right)->name);
}

bool remoting_read_route(struct bytes body, struct route *out, struct error *err)
{
    SCOPED(arena) arena = {0};
    SCOPED(buffer) quoted = {0};
    struct value all;
    quote_keys(&quoted, body);
    if (!json_parse(&arena, buffer_bytes(&quoted), &all, err))
        return error_prefix(err, "the name server's answer cannot be read");
    out->count = out->queues = 0;
    EACH_MEMBER(each, value_get(all, "brokerAddrTable"))
        if (out->count < ROUTE_MOST_BROKERS && read_master(each->value, &out->brokers[out->count]))
            out->brokers[out->count++].queues = 0;
    size_t masters = out->count;
    EACH_ITEM(data, masters ? UNDEFINED : value_get(all, "brokerDatas")) {
        struct broker *broker = &out->brokers[out->count];
        if (!read_master(*data, broker))
            continue;
        broker->queues = count_queues(value_get(all, "queueDatas"), broker->name);
        out->queues += broker->queues;
        out->count += broker->queues > 0;
        if (++masters == ROUTE_MOST_BROKERS)
            break;
    }
    qsort(out->brokers, out->count, sizeof(*out->brokers), compare_brokers);
    return out->count ||
           error_set(err, ERR_UNAVAILABLE, "the name server knows no master that takes messages");
}
