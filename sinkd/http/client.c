#include "sinkd/http/client.h"

#include <ctype.h>

#include "common/encode.h"
#include "common/list.h"
#include "sinkd/guard.h"
#include "sinkd/http/multi.h"

enum {
    DISCARD_LIMIT =
        MIB, /* of a reply past its limit; beyond this a new connection is cheaper than reading on */
    CA_CACHE_SECONDS = 60,
    MOST_REPLY_HEADERS = 128,
    /* libcurl allocates it for each request, and freeing 64KB or more makes malloc tidy its whole heap. */
    SEND_BUFFER = 48 * KIB,
};

struct http_client {
    struct http_client_options options;
    struct multi *multi;
    struct arena arena;
    struct bytes scheme, host, port; /* "http://", "name", ":80" */
    struct curl_slist route;         /* with a server name: leads it to the real host */
    struct list idle;
};

struct transfer {
    struct http_request request;
    struct http_client *client;
    struct probe *probe;
    CURL *easy;
    struct buffer url, reply;
    size_t discarded;
    VECTOR(struct curl_slist) header_list;
    struct guard guard;
    char failure[CURL_ERROR_SIZE];
    struct node node;
};

static size_t on_reply_data(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    struct bytes all = {data, size * count};
    size_t limit = transfer->request.reply_limit ?: transfer->client->options.reply_limit;
    struct bytes kept = bytes_head(all, limit - transfer->reply.len);
    buffer_add(&transfer->reply, kept);
    transfer->discarded += all.len - kept.len;
    return transfer->discarded > DISCARD_LIMIT ? CURL_WRITEFUNC_ERROR : all.len;
}

static void set_pem(CURL *easy, const char *path_or_pem, CURLoption as_path, CURLoption as_text)
{
    if (!path_or_pem)
        return;
    struct curl_blob text = {(void *)path_or_pem, strlen(path_or_pem), CURL_BLOB_COPY};
    if (ssl_is_pem(path_or_pem))
        curl_easy_setopt(easy, as_text, &text);
    else
        curl_easy_setopt(easy, as_path, path_or_pem);
}

static void set_tls(CURL *easy, const struct ssl_options *ssl)
{
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, ssl->verify == VERIFY_PEER ? 1L : 0L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, ssl->verify == VERIFY_PEER ? 2L : 0L);
    /* Either the given authorities or the system's bundle; a directory would keep libcurl from caching them.
     */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, ssl->cacertfile ? 0L : (long)CA_CACHE_SECONDS);
    if (ssl->cacertfile)
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    set_pem(easy, ssl->cacertfile, CURLOPT_CAINFO, CURLOPT_CAINFO_BLOB);
    set_pem(easy, ssl->certfile, CURLOPT_SSLCERT, CURLOPT_SSLCERT_BLOB);
    set_pem(easy, ssl->keyfile, CURLOPT_SSLKEY, CURLOPT_SSLKEY_BLOB);
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, ssl->password ? ssl->password : ""); /* never ask a terminal */
}

static curl_socket_t open_guarded(void *guard, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    return guard_admits(guard, &address->addr) ? socket(address->family, address->socktype, address->protocol)
                                               : CURL_SOCKET_BAD;
}

static struct transfer *transfer_new(struct http_client *client)
{
    const struct http_client_options *options = &client->options;
    struct transfer *transfer = NEW(transfer);
    transfer->client = client;
    CURL *easy = transfer->easy = multi_new_handle(client->multi);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->failure);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_reply_data);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "*"); /* or each request searches the environment */
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)SEND_BUFFER);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "weir/" WEIR_VERSION);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)options->connect_timeout.ms);
    if (options->is_guarded) {
        curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_guarded);
        curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, &transfer->guard);
    }
    if (client->route.data)
        curl_easy_setopt(easy, CURLOPT_CONNECT_TO, &client->route);
    set_tls(easy, options->ssl);
    return transfer;
}

static void transfer_free(struct transfer *transfer)
{
    curl_easy_cleanup(transfer->easy);
    buffer_release(&transfer->request.target);
    buffer_release(&transfer->request.headers);
    buffer_release(&transfer->request.storage);
    buffer_release(&transfer->url);
    buffer_release(&transfer->reply);
    free(transfer->header_list.items);
    free(transfer);
}

static enum http_fault fault_of(CURLcode result)
{
    switch (result) {
    case CURLE_OK:
        return HTTP_WHOLE;
    case CURLE_OPERATION_TIMEDOUT:
        return HTTP_TIMED_OUT;
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
        return HTTP_TLS_FAILED;
    default:
        return HTTP_BROKEN;
    }
}

struct value http_reply_headers(const struct http_reply *reply, struct arena *arena)
{
    struct builder all = builder_object(arena);
    struct curl_header *each = NULL;
    for (int left = MOST_REPLY_HEADERS;
         left && (each = curl_easy_nextheader(reply->handle, CURLH_HEADER, -1, each)); left--) {
        struct bytes name = arena_copy(arena, bytes_of(each->name));
        for (char *letter = (char *)name.data; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        struct bytes before = value_bytes(value_find(all.value, name));
        builder_put(
            &all, name,
            value_text(arena_printf(arena, "%.*s%s%s", SHOW(before), before.data ? ", " : "", each->value)));
    }
    return all.value;
}

static void on_done(CURL *easy, CURLcode result)
{
    struct transfer *transfer;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &transfer);
    struct http_reply reply = {.body = buffer_bytes(&transfer->reply),
                               .fault = fault_of(result),
                               .is_cut = transfer->discarded > 0,
                               .context = transfer->request.context,
                               .handle = easy};
    if (result != CURLE_OK)
        reply.failure = transfer->failure[0] ? transfer->failure : curl_easy_strerror(result);
    if (result != CURLE_OK && guard_refusal(&transfer->guard)) {
        reply.failure = guard_refusal(&transfer->guard);
        reply.fault = HTTP_BLOCKED;
    }
    if (transfer->probe) {
        probe_end(transfer->probe, reply.failure);
        transfer_free(transfer);
        return;
    }

    curl_off_t retry_after = 0;
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &reply.status);
    curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &retry_after);
    reply.retry_after_ms = MAX(MIN(retry_after, INT32_MAX), 0) * 1000;
    transfer->request.done(transfer->request.batch, &reply);
    http_cancel(&transfer->request);
}

struct http_client *http_client_new(const struct http_client_options *options)
{
    struct http_client *client = NEW(http_client);
    client->options = *options;
    client->multi = multi_new(options->connections + 1, on_done); /* one more, so that a probe evicts none */

    struct endpoint endpoint = options->url.endpoint;
    bool secure = bytes_is_nocase(options->url.scheme, "https");
    int port = endpoint.port ? endpoint.port : secure ? 443 : 80;
    if (secure && options->ssl->server_name_indication) {
        client->route.data = (char *)arena_printf(&client->arena, "::%.*s:", SHOW(endpoint.host));
        endpoint.host = bytes_of(options->ssl->server_name_indication);
    }
    client->scheme = secure ? BYTES("https://") : BYTES("http://");
    client->host = arena_copy(&client->arena, endpoint.host);
    client->port = bytes_of(arena_printf(&client->arena, ":%d", port));
    return client;
}

void http_client_free(struct http_client *client)
{
    LIST_EACH(transfer, &client->idle, transfer, node)
        transfer_free(transfer);
    multi_free(client->multi);
    arena_release(&client->arena);
    free(client);
}

struct http_request *http_request_new(struct http_client *client)
{
    struct transfer *transfer = LIST_ITEM(client->idle.last, transfer, node);
    if (!transfer)
        return &transfer_new(client)->request;
    list_remove(&client->idle, &transfer->node);
    return &transfer->request;
}

void http_cancel(struct http_request *request)
{
    struct transfer *transfer = CONTAINER_OF(request, transfer, request);
    buffer_clear(&request->target);
    buffer_clear(&request->headers);
    buffer_clear(&request->storage);
    *request = (struct http_request){
        .target = request->target, .headers = request->headers, .storage = request->storage};
    transfer->guard.has_admitted = false;
    transfer->guard.refusal.code = ERR_NONE;
    buffer_clear(&transfer->reply);
    transfer->discarded = 0;
    list_append(&transfer->client->idle, &transfer->node);
}

/* libcurl leaves out "Name:", and takes "Name;" for an empty value. */
void http_add_header(struct buffer *headers, const char *name, struct bytes value)
{
    value = bytes_trim(value);
    buffer_add(headers, bytes_of(name));
    buffer_add(headers, value.len ? BYTES(": ") : BYTES(";"));
    buffer_add(headers, value);
    buffer_add_char(headers, '\0');
}

/* Points into the request's headers. */
static struct curl_slist *list_headers(struct transfer *transfer)
{
    transfer->header_list.count = 0;
    for (struct bytes rest = buffer_bytes(&transfer->request.headers); rest.len;)
        VECTOR_ADD(&transfer->header_list, (struct curl_slist){(char *)bytes_cut(&rest, '\0').data});
    if (transfer->request.body.len >= MIB) /* or it waits for a 100 Continue */
        VECTOR_ADD(&transfer->header_list, (struct curl_slist){"Expect:"});
    for (uint32_t i = 1; i < transfer->header_list.count; i++)
        transfer->header_list.items[i - 1].next = &transfer->header_list.items[i];
    return transfer->header_list.count ? transfer->header_list.items : NULL;
}

static void start(struct transfer *transfer)
{
    const struct http_client *client = transfer->client;
    struct bytes target = buffer_bytes(&transfer->request.target);
    buffer_clear(&transfer->url);
    buffer_add(&transfer->url, client->scheme);
    buffer_add(&transfer->url, transfer->request.host.len ? transfer->request.host : client->host);
    buffer_add(&transfer->url, client->port);
    if (!bytes_start(target, BYTES("/")))
        buffer_add_char(&transfer->url, '/');
    buffer_add(&transfer->url, target);
    curl_easy_setopt(transfer->easy, CURLOPT_URL, buffer_text(&transfer->url));
    curl_easy_setopt(transfer->easy, CURLOPT_TIMEOUT_MS,
                     (long)(transfer->request.timeout_ms ?: client->options.request_timeout.ms));
    multi_start(client->multi, transfer->easy);
}

void http_send(struct http_request *request)
{
    struct transfer *transfer = CONTAINER_OF(request, transfer, request);
    bool is_head = bytes_is(bytes_of(request->method), "HEAD");
    curl_easy_setopt(transfer->easy, CURLOPT_NOBODY, (long)is_head);
    if (request->body.data) {
        curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.len);
        curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDS, request->body.data);
    } else if (!is_head) {
        curl_easy_setopt(transfer->easy, CURLOPT_HTTPGET, 1L);
    }
    curl_easy_setopt(transfer->easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, list_headers(transfer));
    start(transfer);
}

void http_dial(struct http_client *client, struct probe *probe)
{
    struct transfer *transfer = transfer_new(client);
    transfer->probe = probe;
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(transfer->easy, CURLOPT_FRESH_CONNECT, 1L);
    start(transfer);
}

const char *http_basic_login(struct setup *setup, struct bytes user_and_password)
{
    SCOPED(buffer) encoded = {0};
    encode_base64(&encoded, user_and_password);
    redactor_add(setup->secrets, buffer_bytes(&encoded));
    return arena_printf(setup->arena, "Basic %s", buffer_text(&encoded));
}
