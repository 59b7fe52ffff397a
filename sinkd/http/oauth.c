#include "sinkd/http/oauth.h"

#include "common/clock.h"
#include "common/encode.h"
#include "common/json.h"
#include "proto/kinds/http.h"
#include "sinkd/http/verdict.h"

enum { LARGEST_ANSWER = 64 * KIB, LONGEST_MARGIN_MS = 60000, LONGEST_SHOWN = 64 };

struct oauth {
    struct ssl_options tls;
    struct http_client *client;
    struct bytes target, form;
    const char *login; /* NULL if the form holds it */

    struct buffer authorization;
    uint64_t edition;
    int64_t good_until;
    struct list waiters; /* a request is under way while there are any */
};

static void add_to_form(struct buffer *form, const char *name, const char *text)
{
    if (!text)
        return;
    buffer_printf(form, "%s%s=", form->len ? "&" : "", name);
    encode_percent(form, bytes_of(text));
}

/* RFC 6749 has both parts form-encoded first. */
static const char *client_login(const struct login *auth, struct setup *setup)
{
    SCOPED(buffer) pair = {0};
    encode_percent(&pair, bytes_of(auth->client_id));
    buffer_add_char(&pair, ':');
    encode_percent(&pair, bytes_of(auth->client_secret));
    return http_basic_login(setup, buffer_bytes(&pair));
}

struct oauth *oauth_open(const struct http_connection *connection, struct setup *setup, struct error *err)
{
    const struct login *auth = &connection->auth;
    struct url url;
    if (!url_parse(bytes_of(auth->token_url), &url, err)) {
        error_prefix(err, "auth.token_url");
        return NULL;
    }
    struct oauth *oauth = ARENA_NEW(setup->arena, oauth);
    SCOPED(buffer) form = {0};
    SCOPED(buffer) target = {0};
    add_to_form(&form, "grant_type", "client_credentials");
    add_to_form(&form, "scope", auth->scope);
    add_to_form(&form, "audience", auth->audience);
    if (auth->client_auth == CLIENT_AUTH_BODY) {
        add_to_form(&form, "client_id", auth->client_id);
        add_to_form(&form, "client_secret", auth->client_secret);
    } else {
        oauth->login = client_login(auth, setup);
    }
    url_join_target(&target, &url, BYTES(""), BYTES(""));
    oauth->form = arena_copy(setup->arena, buffer_bytes(&form));
    oauth->target = arena_copy(setup->arena, buffer_bytes(&target));
    oauth->tls = connection->tls;
    oauth->tls.server_name_indication = NULL; /* it is that of the other server */
    oauth->client = http_client_new(&(struct http_client_options){
        url, &oauth->tls, .connections = 1, .reply_limit = LARGEST_ANSWER, .is_guarded = true});
    return oauth;
}

void oauth_close(struct oauth *oauth)
{
    if (!oauth)
        return;
    http_client_free(oauth->client);
    buffer_release(&oauth->authorization);
}

/* Some servers give expires_in as text. Without it a token serves until it is refused. */
static int64_t good_until(struct value seconds)
{
    if ((seconds.type == VALUE_STRING && !decode_number(value_bytes(seconds), &seconds)) ||
        seconds.type != VALUE_INT || seconds.large > INT32_MAX)
        return FOREVER;
    int64_t life = seconds.integer * 1000;
    return clock_steady() + life - MIN(life / 10, LONGEST_MARGIN_MS);
}

static bool take_token(struct oauth *oauth, const struct http_reply *reply, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct value answer;
    if (reply->failure)
        return error_set(err, ERR_UNAVAILABLE, "%s", reply->failure);
    if (!json_parse(&arena, reply->body, &answer, err))
        answer = UNDEFINED;
    struct bytes token = value_bytes(value_get(answer, "access_token"));
    struct bytes code = bytes_head_of_text(value_bytes(value_get(answer, "error")), LONGEST_SHOWN);
    if (reply->status / 100 != 2)
        return error_set(err, ERR_DENIED, "HTTP %ld%s%.*s", reply->status, code.len ? ": " : "", SHOW(code));
    if (!token.len || memchr(token.data, '\0', token.len) || !http_check_header_text(token, err))
        return error_set(err, ERR_INVALID, "its answer has no access_token that fits a header");
    buffer_clear(&oauth->authorization);
    buffer_printf(&oauth->authorization, "Bearer %.*s", SHOW(token));
    oauth->edition++;
    oauth->good_until = good_until(value_get(answer, "expires_in"));
    return true;
}

static void serve(struct oauth *oauth, struct oauth_waiter *waiter, const struct oauth_failure *failure)
{
    waiter->edition = oauth->edition;
    waiter->done(waiter, buffer_bytes(&oauth->authorization), failure);
}

static void on_answer(struct batch *none, const struct http_reply *reply)
{
    (void)none;
    struct oauth *oauth = reply->context;
    struct error err;
    bool has_token = take_token(oauth, reply, &err) || error_prefix(&err, "no token from auth.token_url");
    struct oauth_failure failure = {err.message, reply->fault == HTTP_BLOCKED, http_is_transient(reply)};
    struct list waiters = oauth->waiters;
    oauth->waiters = (struct list){0};
    LIST_EACH(waiter, &waiters, oauth_waiter, node)
        serve(oauth, waiter, has_token ? NULL : &failure);
}

static void ask(struct oauth *oauth, int64_t timeout_ms)
{
    struct http_request *request = http_request_new(oauth->client);
    request->method = "POST";
    request->body = oauth->form;
    request->timeout_ms = timeout_ms;
    request->context = oauth;
    request->done = on_answer;
    buffer_add(&request->target, oauth->target);
    http_add_header(&request->headers, "Accept", BYTES("application/json"));
    if (oauth->login)
        http_add_header(&request->headers, "Authorization", bytes_of(oauth->login));
    http_send(request); /* libcurl's default type is that of a form */
}

void oauth_await(struct oauth *oauth, struct oauth_waiter *waiter, int64_t timeout_ms)
{
    if (clock_steady() < oauth->good_until) {
        serve(oauth, waiter, NULL);
        return;
    }
    if (!oauth->waiters.first)
        ask(oauth, timeout_ms);
    list_append(&oauth->waiters, &waiter->node);
}

void oauth_doubt(struct oauth *oauth, const struct oauth_waiter *waiter)
{
    if (waiter->edition == oauth->edition)
        oauth->good_until = 0;
}
