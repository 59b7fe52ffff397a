/* elasticsearch: the options of an action on Elasticsearch or OpenSearch. */
#pragma once

#include "proto/kinds/http_database.h"

enum document_action { DOCUMENT_CREATE, DOCUMENT_UPDATE, DOCUMENT_DELETE };

struct elasticsearch_parameters {
    enum document_action action;
    const char *index, *id, *doc, *routing;
    bool overwrite, doc_as_upsert, require_alias;
};

extern const struct kind elasticsearch_kind;
