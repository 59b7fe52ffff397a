/* certificates: the files that a database's client reads while it connects. */
#pragma once

#include "proto/sql/login.h"
#include "sinkd/pem_file.h"

struct sql_certificates {
    struct pem_file
        authorities; /* only if the server is to be verified; the system's unless others are given */
    struct pem_file certificate, key;
};

MUST_USE bool sql_certificates_open(struct sql_certificates *files, const struct sql_login *login,
                                    struct error *err);
void sql_certificates_release(struct sql_certificates *files); /* also after a failure */
