#include "sinkd/sql/certificates.h"

#include <sys/stat.h>

bool sql_certificates_open(struct sql_certificates *files, const struct sql_login *login, struct error *err)
{
    const struct ssl_options *ssl = &login->config.ssl;
    const char *authorities = ssl->cacertfile ?: getenv("SSL_CERT_FILE") ?: "/etc/ssl/certs/ca-certificates.crt";
    if (!pem_file_add(&files->authorities, "cacertfile", login->tls >= TLS_ANY_NAME ? authorities : NULL,
                      err) ||
        !pem_file_add(&files->certificate, "certfile", ssl->certfile, err) ||
        !pem_file_add(&files->key, "keyfile", ssl->keyfile ?: ssl->certfile, err))
        return false;
    if (pem_file_path(&files->key))
        fchmod(files->key.fd, 0600); /* libpq refuses a key that others could read */
    return true;
}

void sql_certificates_release(struct sql_certificates *files)
{
    pem_file_release(&files->authorities);
    pem_file_release(&files->certificate);
    pem_file_release(&files->key);
}
