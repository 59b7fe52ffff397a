#include "proto/kinds/elasticsearch.h"

static const struct field login_fields[] = {
    DATABASE_LOGIN(database_access, ),
    DATABASE_ACCESS(token, "api_key", .secret = true, .min = 1, .check = database_check_token,
                    .doc = "Instead of a password: an API key, encoded."),
    {0},
};

static const struct field connector_fields[] = {
    DATABASE_SERVER("server", "url", "9200"),
    DATABASE_OPTION(access, "authentication", .fields = login_fields, .doc = "How to log in."),
    DATABASE_TRANSPORT,
    {0},
};

#define PARAMETER(...) FIELD(elasticsearch_parameters, __VA_ARGS__)

static const struct field parameter_fields[] = {
    PARAMETER(index, .required = true, .min = 1, .max = TEMPLATE_MAX_LEN,
              .doc = "The index, alias or data stream. It may hold placeholders."),
    PARAMETER(action, .choices = CHOICES("create", "update", "delete"), .preset = "create",
              .doc = "What is done with each row's document."),
    PARAMETER(id, .min = 1, .max = TEMPLATE_MAX_LEN,
              .doc =
                  "A template for the document's id. Without it a document is created under the row's key."),
    PARAMETER(doc, .min = 1, .max = TEMPLATE_MAX_LEN,
              .doc = "A template that gives a JSON object. Without it the row is the document."),
    PARAMETER(routing, .min = 1, .max = TEMPLATE_MAX_LEN, .doc = "A template for what chooses the shard."),
    PARAMETER(overwrite, .preset = "true", .doc = "For create: replaces a document that has the same id."),
    PARAMETER(doc_as_upsert, .doc = "For update: creates the document if there is none."),
    PARAMETER(require_alias, .doc = "Writes only if the index is an alias."),
    {0},
};

static bool check_parameters(const void *loaded, struct error *err)
{
    const struct elasticsearch_parameters *given = loaded;
    const char *misplaced = given->action != DOCUMENT_CREATE && !given->overwrite      ? "overwrite"
                            : given->action != DOCUMENT_UPDATE && given->doc_as_upsert ? "doc_as_upsert"
                            : given->action != DOCUMENT_DELETE                         ? NULL
                            : given->require_alias                                     ? "require_alias"
                            : given->doc                                               ? "doc"
                                                                                       : NULL;
    if (misplaced)
        return error_set(err, ERR_INVALID, "parameters.%s: has no use with this action", misplaced);
    return given->action == DOCUMENT_CREATE || given->id ||
           error_set(err, ERR_INVALID, "parameters.id: is required to update or delete");
}

const struct kind elasticsearch_kind = {
    .names = CHOICES("elasticsearch", "opensearch"),
    DATABASE_KIND("elasticsearch", connector_fields, elasticsearch_parameters, parameter_fields),
    .check_connector = database_check_config,
    .check_parameters = check_parameters,
    .natural_batch = 2000,
};
