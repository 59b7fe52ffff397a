/* The http_response block. */
#include <ctype.h>

#include "ruled/flow/replies.h"
#include "ruled/flow/trial.h"
#include "ruled/flow/types.h"

enum { LOWEST_STATUS = 200, HIGHEST_STATUS = 599 }; /* HTTP has no final answer with a 1xx */

struct header {
    const char *name, *given;
    const struct template *value;
};

struct response {
    int64_t status;
    struct tables headers;
    enum { BODY_PAYLOAD, BODY_TEMPLATE, BODY_NONE } body;
    const char *given_template;
    struct size max_bytes;
    const struct template *template;
    bool template_is_json;
};

static bool check_header(struct bytes name, struct error *err)
{
    bool is_own =
        bytes_is_nocase(bytes_head(name, 2), "x-") && !bytes_is_nocase(bytes_head(name, 12), "x-forwarded-");
    for (size_t i = 0; i < name.len; i++)
        is_own &= isalnum((unsigned char)name.data[i]) || name.data[i] == '-' || name.data[i] == '_';
    return is_own || bytes_is_nocase(name, "content-type") || bytes_is_nocase(name, "cache-control") ||
           bytes_is_nocase(name, "location") ||
           error_set(err, ERR_INVALID,
                     "expected content-type, cache-control, location, or x-* other than x-forwarded-*");
}

static const struct field header_fields[] = {
    FIELD(header, name, .required = true, .max = 128, .check = check_header,
          .doc = "content-type, cache-control, location or x-*."),
    FIELD_AS(header, given, "value", .required = true, .max = 1024, .in_characters = true,
             .doc = "A template."),
    {0},
};

static const struct field fields[] = {
    FIELD(response, status, .preset = "200", .min = LOWEST_STATUS, .max = HIGHEST_STATUS,
          .doc = "Unless msg.statusCode gives one."),
    FIELD(response, headers, .max = 16, .fields = header_fields, .item_size = sizeof(struct header),
          .doc = "location is sent only with a 3xx."),
    FIELD(response, body, .choices = CHOICES("payload", "template", "none"), .preset = "payload",
          .doc = "What is sent."),
    FIELD_AS(response, given_template, "template", .max = 4096, .in_characters = true,
             .doc = "The body. In one that is JSON, each value stays one JSON value."),
    FIELD(response, max_bytes, .preset = "256KB", .min = 1, .max = 256 * KIB, .doc = "The largest body."),
    {0},
};

static bool prepare(struct setup *setup, void *config)
{
    struct response *own = config;
    for (size_t i = 0; i < own->headers.count; i++) {
        struct header *header = (struct header *)own->headers.items + i;
        char *name = (char *)header->name;
        for (; *name; name++)
            *name = (char)tolower((unsigned char)*name);
        if (!setup_template(setup, arena_printf(setup->arena, "headers[%zu].value", i), header->given,
                            PLACE_HEADER, &header->value))
            return false;
    }
    if (own->given_template && *own->given_template && own->body != BODY_TEMPLATE)
        setup_warn(setup, "template", "it is not sent unless body is template");
    if (!setup_template(setup, "template", own->given_template, PLACE_TEXT, &own->template))
        return false;
    own->template_is_json = template_looks_like_json(own->template);
    return !own->template_is_json ||
           setup_template(setup, "template", own->given_template, PLACE_JSON, &own->template);
}

static bool make_body(struct visit *visit, const struct response *own, struct bytes *body, bool *is_json)
{
    *body = own->body == BODY_PAYLOAD ? block_payload(visit) : BYTES("");
    *is_json = own->body == BODY_PAYLOAD ? value_get(visit->msg, "payload").type != VALUE_STRING
                                         : own->template_is_json;
    if (own->body == BODY_TEMPLATE && !block_render(visit, own->template, body))
        return false;
    bool fits = body->len <= (size_t)own->max_bytes.bytes;
    if (!fits)
        block_fail(visit, "limit", "the body has %zu bytes, which is more than max_bytes", body->len);
    return fits;
}

static bool make_answer(struct visit *visit, const struct response *own, int64_t status, struct value *answer)
{
    struct bytes body, text;
    bool is_json;
    if (!make_body(visit, own, &body, &is_json))
        return false;
    struct builder headers = builder_object(visit->arena);
    if (body.len)
        builder_put(&headers, BYTES("content-type"),
                    value_text(is_json                ? "application/json"
                               : bytes_are_utf8(body) ? "text/plain; charset=utf-8"
                                                      : "application/octet-stream"));
    for (size_t i = 0; i < own->headers.count; i++) {
        const struct header *header = (const struct header *)own->headers.items + i;
        if (!block_render(visit, header->value, &text))
            return false;
        if (text.len && (status / 100 == 3 || strcmp(header->name, "location") != 0))
            builder_put(&headers, bytes_of(header->name), value_string(text));
    }
    *answer = OBJECT(visit->arena, {"status", value_int(status)}, {"headers", headers.value},
                     {"body", value_string(body)});
    return true;
}

static void run(struct visit *visit)
{
    const struct response *own = visit->block->config;
    struct trial *trial = visit->run->trial;
    enum reply_state state = !trial                    ? reply_state(visit->trail.reply)
                             : trial_take_reply(trial) ? REPLY_PENDING
                                                       : REPLY_SENT;
    struct value status = value_get(visit->msg, "statusCode"), answer;
    if (!value_is_set(status))
        status = value_int(own->status);
    if (state == REPLY_LOST || visit->trail.is_replayed) {
        /* Its caller may have had a yes, so what follows must still be done. */
        block_pass(visit, PORT_OUT, visit->msg);
    } else if (state == REPLY_UNKNOWN) {
        block_fail(visit, "no_reply_pending", "no caller of a hook with reply: response waits for this run");
    } else if (state == REPLY_SENT) {
        block_fail(visit, "reply_sent", "the caller has had its answer");
    } else if (status.type != VALUE_INT || status.integer < LOWEST_STATUS ||
               status.integer > HIGHEST_STATUS) {
        block_fail(visit, "invalid_value", "msg.statusCode: expected %d to %d", LOWEST_STATUS,
                   HIGHEST_STATUS);
    } else if (make_answer(visit, own, status.integer, &answer)) {
        if (trial)
            block_would_send(visit, answer);
        else
            reply_send(visit->trail.reply, answer);
        block_pass(visit, PORT_OUT, visit->msg);
    }
}

const struct block_type http_response_block = {
    .name = "http_response",
    .doc = "Answers the caller of a hook. A run's first response wins.",
    .category = ACTION,
    .fields = fields,
    .config_size = sizeof(struct response),
    .prepare = prepare,
    .run = run,
};
