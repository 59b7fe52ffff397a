#include "tls.h"

#include "base.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

static BIO *incoming, *outgoing; /* shared, since each call empties them */

static _Noreturn void fail_in(const char *step)
{
    fail("TLS failed in %s: %s", step, ERR_error_string(ERR_get_error(), NULL));
}

SSL *tls_connect(int fd)
{
    static SSL_CTX *context;
    if (!context) {
        context = SSL_CTX_new(TLS_client_method());
        incoming = BIO_new(BIO_s_mem());
        outgoing = BIO_new(BIO_s_mem());
    }
    SSL *tls = SSL_new(context);
    if (!tls || !SSL_set_fd(tls, fd) || SSL_connect(tls) != 1)
        fail_in("the handshake");
    BIO_up_ref(incoming);
    BIO_up_ref(outgoing);
    SSL_set_bio(tls, incoming, outgoing);
    return tls;
}

const char *tls_seal(SSL *tls, const void *plain, size_t *size)
{
    char *records;
    BIO_reset(outgoing);
    if (SSL_write(tls, plain, (int)*size) <= 0)
        fail_in("a write");
    *size = (size_t)BIO_get_mem_data(outgoing, &records);
    return records;
}

const char *tls_open(SSL *tls, const void *records, size_t *size)
{
    static char plain[(128 << 10) + SSL3_RT_MAX_PLAIN_LENGTH];
    BIO_write(incoming, records, (int)*size);
    *size = 0;
    for (size_t opened; BIO_pending(incoming); *size += opened) {
        if (SSL_read_ex(tls, plain + *size, sizeof plain - *size, &opened))
            continue;
        if (!SSL_want_read(tls))
            fail_in("a read");
        break;
    }
    return plain;
}
