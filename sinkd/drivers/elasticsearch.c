/* elasticsearch: documents, through the bulk API of Elasticsearch and OpenSearch. */
#include "proto/kinds/elasticsearch.h"

#include "common/json.h"
#include "sinkd/http/database.h"

struct documents {
    const struct elasticsearch_parameters *parameters;
    const char *operation;
    const struct template *index, *id, *doc, *routing;
};

static const char *operation_of(const struct elasticsearch_parameters *parameters)
{
    if (parameters->action != DOCUMENT_CREATE)
        return parameters->action == DOCUMENT_UPDATE ? "update" : "delete";
    return parameters->id && parameters->overwrite ? "index" : "create";
}

static bool prepare(const struct database_access *access, const void *loaded, struct arena *arena,
                    struct form *form, struct error *err)
{
    (void)access, (void)err;
    const struct elasticsearch_parameters *parameters = loaded;
    form->target = "/_bulk?filter_path=error,items.*.status,items.*.error.type,items.*.error.reason";
    form->around[0] = "";
    if (!parameters)
        return true;
    struct documents *documents = ARENA_NEW(arena, documents);
    *documents = (struct documents){
        parameters,
        operation_of(parameters),
        database_template(arena, parameters->index, PLACE_TEXT),
        database_template(arena, parameters->id, PLACE_TEXT),
        database_template(arena, parameters->doc, PLACE_BODY),
        database_template(arena, parameters->routing, PLACE_TEXT),
    };
    form->own = documents;
    form->rows_replace = parameters->id != NULL;
    return true;
}

/* Appends `before`, then the template's text as a JSON string. A constant one leaves the row unparsed. */
static bool add_name(const struct encoding *encoding, const char *before, const struct template *template,
                     struct bytes *name, struct error *err)
{
    if (!template_text(template, template_is_constant(template) ? NULL : encoding_scope(encoding), name, err))
        return false;
    buffer_add(encoding->lists, bytes_of(before));
    return (name->len && json_write(encoding->lists, value_string(*name), JSON_PLAIN)) ||
           error_set(err, ERR_INVALID, "an index, id or routing is empty, or is not UTF-8 text");
}

static bool add_operation(const struct encoding *encoding, struct error *err)
{
    const struct documents *documents = encoding->own;
    struct buffer *out = encoding->lists;
    struct bytes name;
    buffer_printf(out, "{\"%s\":", documents->operation);
    if (!add_name(encoding, "{\"_index\":", documents->index, &name, err))
        return false;
    if (name.data[0] != documents->parameters->index[0] && (name.data[0] == '.' || name.data[0] == '<'))
        return error_set(err, ERR_INVALID, "index: a value cannot make it start with . or <");
    if (!documents->id)
        buffer_printf(out, ",\"_id\":\"%s\"", id_text(encoding_row(encoding)->message.id).text);
    if ((documents->id && !add_name(encoding, ",\"_id\":", documents->id, &name, err)) ||
        (documents->routing && !add_name(encoding, ",\"routing\":", documents->routing, &name, err)))
        return false;
    buffer_add(out,
               documents->parameters->require_alias ? BYTES(",\"require_alias\":true}}\n") : BYTES("}}\n"));
    return true;
}

static bool encode(const struct encoding *encoding, struct error *err)
{
    const struct documents *documents = encoding->own;
    const struct elasticsearch_parameters *parameters = documents->parameters;
    struct buffer *out = encoding->lists;
    bool updates = parameters->action == DOCUMENT_UPDATE;
    if (!add_operation(encoding, err))
        return false;
    if (parameters->action == DOCUMENT_DELETE)
        return true;
    if (updates)
        buffer_add(out, parameters->doc_as_upsert ? BYTES("{\"doc_as_upsert\":true,\"doc\":")
                                                  : BYTES("{\"doc\":"));
    if (!encoding_add_object(encoding, documents->doc, out, err))
        return error_prefix(err, "doc");
    buffer_add(out, updates ? BYTES("}\n") : BYTES("\n"));
    return true;
}

static enum verdict judge(const struct answer *answer)
{
    if (answer->status == 200 && answer->json.type == VALUE_OBJECT)
        return VERDICT_DELIVERED;
    bool is_invalid = answer->status == 400 && value_get(answer->json, "error").type == VALUE_OBJECT;
    return is_invalid ? VERDICT_REJECTED : answer_is_foreign(answer);
}

/* These come with status 400, as a bad document does. */
static bool blames_the_index(struct value error)
{
    static const char *const reasons[] = {"no write index", "op_type of create", "pipeline with id",
                                          "routing is required", "shards open"};
    for (size_t i = 0; i < ARRAY_LEN(reasons); i++)
        if (bytes_contain(value_bytes(value_get(error, "reason")), bytes_of(reasons[i])))
            return true;
    return false;
}

static enum verdict judge_row(const void *own, struct value item)
{
    const struct documents *documents = own;
    struct value result = value_get(item, documents->operation), code = value_get(result, "status");
    struct bytes type = value_bytes(value_get(value_get(result, "error"), "type"));
    int64_t status = code.type == VALUE_INT ? code.integer : 0;
    bool was_gone = status == 404 && documents->parameters->action == DOCUMENT_DELETE;
    if (!type.data)
        return status / 100 == 2 || was_gone ? VERDICT_DELIVERED : VERDICT_UNAVAILABLE;
    if (status == 409 && !documents->id) /* an earlier try of this very row */
        return VERDICT_DELIVERED;
    if (status == 409)
        return documents->parameters->action == DOCUMENT_CREATE ? VERDICT_REJECTED : VERDICT_RETRY;
    bool row_chose = !template_is_constant(documents->index),
         is_misnamed = bytes_start(type, BYTES("invalid_index"));
    if (status == 403 || is_misnamed || bytes_start(type, BYTES("index_")))
        return !row_chose ? VERDICT_UNAVAILABLE : is_misnamed ? VERDICT_REJECTED : VERDICT_RETRY;
    /* A reason may quote the document, so it cannot make rows wait for good. */
    if (!bytes_contain(type, BYTES("parsing")) && blames_the_index(value_get(result, "error")))
        return VERDICT_RETRY;
    return status == 404 ? VERDICT_REJECTED : http_verdict(&(struct http_reply){MAX(status, 300)});
}

static const struct database_api api = {
    9200, "application/x-ndjson", "ApiKey", prepare, encode, judge, "items", judge_row,
};

DATABASE_DRIVER(elasticsearch, api);
