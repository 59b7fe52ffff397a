#include "apid/model/tenant.h"

static struct map names; /* of the objects' own ids */

void tenant_note_change(struct object *object)
{
    if (!bytes_is(object->key.kind, "tenant") || !tenant_key(object->key.id).len)
        return;
    if (!object->doc.data)
        map_remove(&names, &object->key.id);
    else if (!map_find(&names, object->key.id))
        map_add(&names, &object->key.id);
}

size_t tenant_count(void)
{
    return names.count + 1;
}

struct bytes tenant_key(struct bytes name)
{
    return bytes_trim(name).len && !bytes_is(name, "default") ? name : BYTES("");
}

struct value tenant_shown(struct bytes tenant)
{
    return value_string(tenant.len ? tenant : BYTES("default"));
}

bool tenant_check(struct bytes name, struct error *err)
{
    return !tenant_key(name).len || map_find(&names, name) ||
           error_set(err, ERR_INVALID, "there is no tenant \"%.*s\"", SHOW(bytes_head_of_text(name, 128)));
}

const struct object *tenant_search(enum object_kind kind, struct bytes id)
{
    const struct object *found = config_find(kind, id);
    size_t cursor = 0;
    for (const struct bytes *name; !found && (name = map_next(&names, &cursor));)
        found = config_find_in(*name, kind, id);
    return found;
}

const struct field tenant_fields[] = {TENANT_FIELD, {0}};

bool tenant_of_query(struct request *request, struct bytes *tenant)
{
    struct tenant_filter filter = {0};
    if (!request_load(request, tenant_fields, request->query, &filter))
        return false;
    *tenant = tenant_key(bytes_of(filter.tenant));
    return true;
}

bool tenant_filter_passes(const struct tenant_filter *filter, struct bytes tenant, struct bytes name)
{
    struct bytes part = bytes_of(filter->like);
    return bytes_equal(tenant, tenant_key(bytes_of(filter->tenant))) &&
           (!part.len || bytes_contain(name, part));
}
