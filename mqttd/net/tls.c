#include "mqttd/net/tls.h"

#include <openssl/err.h>

enum { MAX_CLIENT_CHAIN = 32 * KIB };

const char *tls_failure(void)
{
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerrordesc_np(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return reason ? reason : "the connection was closed";
}

static bool refuse_file(const char *key, const char *path, const char *content, struct error *err)
{
    return error_set(err, ERR_INVALID, "%s: cannot read %s from %s: %s", key, content, path, tls_failure());
}

/* The key goes first: a certificate that does not match then displaces it, whatever the kinds of the two. */
static bool load_identity(SSL_CTX *context, const struct listener_settings *settings, struct error *err)
{
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* or OpenSSL would ask at the terminal */
    if (!SSL_CTX_use_PrivateKey_file(context, settings->key_file, SSL_FILETYPE_PEM))
        return refuse_file("key_file", settings->key_file, "an unencrypted PEM key", err);
    if (!SSL_CTX_use_certificate_chain_file(context, settings->cert_file))
        return refuse_file("cert_file", settings->cert_file, "a PEM certificate", err);
    return SSL_CTX_check_private_key(context) ||
           error_set(err, ERR_INVALID, "key_file: %s is not the key of the certificate in %s",
                     settings->key_file, settings->cert_file);
}

static bool load_authorities(SSL_CTX *context, const struct listener_settings *settings, struct error *err)
{
    if (!settings->ca_file)
        return true;
    if (!SSL_CTX_load_verify_file(context, settings->ca_file))
        return refuse_file("ca_file", settings->ca_file, "PEM certificates", err);
    SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(settings->ca_file));
    bool is_required = settings->client_certificates == CERTIFICATES_REQUIRED;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | (is_required ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0), NULL);
    return true;
}

SSL_CTX *tls_context_new(const struct listener_settings *settings, struct error *err)
{
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context) {
        error_set(err, ERR_SYSTEM, "enabled: cannot start OpenSSL: %s", tls_failure());
        return NULL;
    }
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_max_cert_list(context, MAX_CLIENT_CHAIN);
    /* Clients resume by tickets, which cost no memory here and are void once the context is replaced. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_session_id_context(context, (const uint8_t *)"weir", strlen("weir"));
    SSL_CTX_set_num_tickets(context, 1);
    if (!load_identity(context, settings, err) || !load_authorities(context, settings, err))
        SSL_CTX_free(TAKE(context));
    ERR_clear_error();
    return context;
}

char *tls_certificate_name(const SSL *tls)
{
    const X509 *certificate = SSL_get0_peer_certificate(tls);
    const X509_NAME *subject = certificate ? X509_get_subject_name(certificate) : NULL;
    int index = subject ? X509_NAME_get_index_by_NID(subject, NID_commonName, -1) : -1;
    if (index < 0)
        return NULL;
    uint8_t *text = NULL;
    int len = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
    bool is_text = len > 0 && !memchr(text, '\0', (size_t)len);
    char *name = is_text ? xstrdup((char *)text) : NULL;
    OPENSSL_free(text);
    return name;
}

/* All connections share one BIO, which stands for these during a call. */
static struct bytes incoming;
static struct buffer *outgoing;

static int read_incoming(BIO *bio, char *into, size_t room, size_t *len)
{
    *len = MIN(room, incoming.len);
    BIO_clear_retry_flags(bio);
    if (!*len) {
        BIO_set_retry_read(bio);
        return false;
    }
    memcpy(into, incoming.data, *len);
    incoming = bytes_skip(incoming, *len);
    return true;
}

static int write_outgoing(BIO *bio, const char *data, size_t len, size_t *written)
{
    (void)bio;
    buffer_add(outgoing, (struct bytes){data, len});
    *written = len;
    return true;
}

void tls_leave_socket(SSL *tls)
{
    static BIO *memory;
    if (!memory) {
        BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "memory");
        BIO_meth_set_read_ex(method, read_incoming);
        BIO_meth_set_write_ex(method, write_outgoing);
        BIO_meth_set_ctrl(method, BIO_meth_get_ctrl(BIO_s_null()));
        memory = BIO_new(method);
    }
    BIO_up_ref(memory);
    SSL_set_bio(tls, memory, memory);
}

/* It fails only once the connection is over, which the reading side reports. */
void tls_seal(SSL *tls, struct bytes plain, struct buffer *out)
{
    outgoing = out;
    if (plain.len && SSL_write(tls, plain.data, (int)plain.len) <= 0)
        ERR_clear_error();
}

bool tls_open(SSL *tls, struct bytes records, char *into, size_t *len, struct buffer *out)
{
    size_t room = *len, opened;
    incoming = records;
    outgoing = out;
    for (*len = 0; incoming.len; *len += opened) {
        if (!SSL_read_ex(tls, into + *len, room - *len, &opened)) {
            incoming.len = 0;
            ERR_clear_error();
            return SSL_want_read(tls);
        }
    }
    return true;
}

void tls_close(SSL *tls, struct buffer *out)
{
    outgoing = out;
    if (SSL_shutdown(tls) < 0)
        ERR_clear_error();
}
