/* resolve: a document's secrets, found by its option table. */
#pragma once

#include "common/secret.h"
#include "sinkd/redactor.h"

struct resolver {
    const struct secrets_settings *reach;
    struct arena *arena;
    struct redactor *secrets; /* learns each one, whether given in place or by reference */
};

/* Replaces *object with a copy in which each reference has become what it stands for. */
MUST_USE bool resolve_secrets(const struct resolver *resolver, const struct field *fields,
                              struct value *object, struct error *err);
