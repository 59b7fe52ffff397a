#include "tls.h"

#include "base.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>

/* All connections share one BIO, which stands for these. A memory BIO would copy and wipe every byte. */
static const char *incoming;
static size_t incoming_size, outgoing_size;
static char outgoing[1 << 20];

static int read_incoming(BIO *bio, char *into, size_t room, size_t *size)
{
    BIO_set_retry_read(bio);
    *size = room < incoming_size ? room : incoming_size;
    memcpy(into, incoming, *size);
    incoming += *size;
    incoming_size -= *size;
    return *size > 0;
}

static int write_outgoing(BIO *bio, const char *data, size_t size, size_t *written)
{
    (void)bio;
    if (size > sizeof outgoing - outgoing_size)
        fail("a write is too large for TLS");
    memcpy(outgoing + outgoing_size, data, size);
    outgoing_size += *written = size;
    return 1;
}

static _Noreturn void fail_in(const char *step)
{
    fail("TLS failed in %s: %s", step, ERR_error_string(ERR_get_error(), NULL));
}

SSL *tls_connect(int fd)
{
    static SSL_CTX *context;
    static BIO *memory;
    if (!context) {
        context = SSL_CTX_new(TLS_client_method());
        BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "memory");
        BIO_meth_set_read_ex(method, read_incoming);
        BIO_meth_set_write_ex(method, write_outgoing);
        BIO_meth_set_ctrl(method, BIO_meth_get_ctrl(BIO_s_null()));
        memory = BIO_new(method);
    }
    SSL *tls = SSL_new(context);
    if (!tls || !SSL_set_fd(tls, fd) || SSL_connect(tls) != 1)
        fail_in("the handshake");
    BIO_up_ref(memory);
    SSL_set_bio(tls, memory, memory);
    return tls;
}

const char *tls_seal(SSL *tls, const void *plain, size_t *size)
{
    outgoing_size = 0;
    if (SSL_write(tls, plain, (int)*size) <= 0)
        fail_in("a write");
    *size = outgoing_size;
    return outgoing;
}

const char *tls_open(SSL *tls, const void *records, size_t *size)
{
    static char plain[(128 << 10) + SSL3_RT_MAX_PLAIN_LENGTH];
    incoming = records;
    incoming_size = *size;
    *size = 0;
    for (size_t opened; incoming_size; *size += opened) {
        if (SSL_read_ex(tls, plain + *size, sizeof plain - *size, &opened))
            continue;
        if (!SSL_want_read(tls))
            fail_in("a read");
        break;
    }
    return plain;
}
