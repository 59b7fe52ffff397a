/* pem_file: certificates and keys for a library that reads them only from a file. It lies in memory, so a key
 * that was given as text never touches the disk. Any thread may use one. {0} is no file. */
#pragma once

#include "common/error.h"

struct pem_file {
    int fd;
    char path[32];
};

/* Appends a setting of the `ssl` table, a path or PEM text, if it is not NULL. `name` is for the error. */
MUST_USE bool pem_file_add(struct pem_file *file, const char *name, const char *path_or_pem,
                           struct error *err);
const char *pem_file_path(const struct pem_file *file); /* NULL if nothing was added */
void pem_file_release(struct pem_file *file);
