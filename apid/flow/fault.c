#include "apid/flow/fault.h"

#include <stdarg.h>
#include <stdio.h>

enum { LONGEST_ID = 64 };

struct value fault_at(struct arena *arena, const char *code, struct value at, const char *format, ...)
{
    char message[sizeof(struct error)];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    struct bytes node = value_bytes(value_get(at, "node"));
    const char *text = node.data ? arena_printf(arena, "node \"%.*s\": %s", SHOW(node), message)
                                 : arena_copy(arena, bytes_of(message)).data;
    return OBJECT(arena, {"code", value_text(code)}, {"message", value_text(text)},
                  {"node", value_get(at, "node")}, {"field", value_get(at, "field")});
}

bool refuse_field(struct request *request)
{
    struct arena *arena = &request->arena;
    const char *message = request->err.message, *end = strstr(message, ": ");
    struct value field = end ? value_string((struct bytes){message, (size_t)(end - message)}) : UNDEFINED;
    return reply(request, 400, fault_at(arena, "invalid", OBJECT(arena, {"field", field}), "%s", message));
}

bool refuse_taken_id(struct request *request, const char *kind, const char *id)
{
    struct arena *arena = &request->arena;
    return reply(request, 409,
                 fault_at(arena, "conflict", OBJECT(arena, {"field", value_text("id")}),
                          "the %s \"%s\" exists; PUT replaces it", kind, id));
}

bool refuse_in_use(struct request *request, struct value flows, struct value rules)
{
    struct arena *arena = &request->arena;
    struct value fault =
        fault_at(arena, "in_use", UNDEFINED, "the %s \"%.*s\" names \"%s\"; change that first",
                 flows.len ? "flow" : "rule", SHOW(value_bytes((flows.len ? flows : rules).items[0])),
                 request_id(request).data);
    return reply(request, 409, with_members(arena, fault, OBJECT(arena, {"flows", flows}, {"rules", rules})));
}

bool check_plain_id(struct bytes id, struct error *err)
{
    bool is_plain = id.len && id.len <= LONGEST_ID;
    for (size_t i = 0; is_plain && i < id.len; i++)
        is_plain = id.data[i] && strchr("abcdefghijklmnopqrstuvwxyz0123456789_-", id.data[i]);
    return is_plain || error_set(err, ERR_INVALID, "must be 1 to %d of a-z, 0-9, _ and -", LONGEST_ID);
}

bool body_to_save(struct request *request, struct value *body)
{
    *body = without_members(&request->arena, request->body, CHOICES("created_at", "last_modified_at"));
    struct value named = value_get(request->placeholders, "id"), given = value_get(*body, "id");
    if (!value_is_set(named))
        return true;
    *body = value_with(&request->arena, *body, "id", named);
    return !value_is_set(given) || bytes_equal(value_bytes(given), value_bytes(named)) ||
           error_set(&request->err, ERR_INVALID, "id: cannot be changed");
}
