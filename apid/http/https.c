#include "apid/http/https.h"

#include <gnutls/gnutls.h>

#include "common/file.h"

struct identity {
    gnutls_certificate_credentials_t credentials;
    struct arena arena;
    struct bytes certificate, key;
    size_t holders;
};

static struct identity *current;

static void let_go(struct identity *identity)
{
    if (!identity || --identity->holders)
        return;
    gnutls_certificate_free_credentials(identity->credentials);
    arena_release(&identity->arena);
    free(identity);
}

static gnutls_datum_t datum_of(struct bytes text)
{
    return (gnutls_datum_t){(uint8_t *)text.data, (unsigned)text.len};
}

static bool read_identity(struct identity *identity, const struct listener_settings *listener,
                          struct error *err)
{
    if (!file_read(&identity->arena, listener->cert_file, &identity->certificate, err))
        return error_prefix(err, "listeners.api.cert_file");
    if (!file_read(&identity->arena, listener->key_file, &identity->key, err))
        return error_prefix(err, "listeners.api.key_file");
    gnutls_datum_t certificate = datum_of(identity->certificate), key = datum_of(identity->key);
    int result =
        gnutls_certificate_set_x509_key_mem(identity->credentials, &certificate, &key, GNUTLS_X509_FMT_PEM);
    if (result == GNUTLS_E_CERTIFICATE_KEY_MISMATCH)
        return error_set(err, ERR_INVALID,
                         "listeners.api.key_file: %s is not the key of the certificate in %s",
                         listener->key_file, listener->cert_file);
    return result >= 0 ||
           error_set(
               err, ERR_INVALID,
               "listeners.api: cannot read a PEM certificate from %s and an unencrypted PEM key from %s: %s",
               listener->cert_file, listener->key_file, gnutls_strerror(result));
}

bool https_load(const struct listener_settings *listener, struct error *err)
{
    struct identity *identity = NEW(identity);
    identity->holders = 1;
    if (gnutls_certificate_allocate_credentials(&identity->credentials) < 0)
        log_fatal("out of memory");
    if (!read_identity(identity, listener, err)) {
        err->code = ERR_INVALID;
        let_go(identity);
        return false;
    }
    let_go(current);
    current = identity;
    return true;
}

/* The library cannot change its own certificate, so each connection is given the current one. */
static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode event)
{
    (void)context;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        let_go(*slot);
        return;
    }
    current->holders++;
    *slot = current;
    gnutls_credentials_set(
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
        GNUTLS_CRD_CERTIFICATE, current->credentials);
}

const struct MHD_OptionItem *https_options(void)
{
    static struct MHD_OptionItem options[5];
    if (current) {
        options[0] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)current->certificate.data};
        options[1] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)current->key.data};
        options[2] =
            (struct MHD_OptionItem){MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"};
        options[3] = (struct MHD_OptionItem){MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection};
    }
    return options;
}
