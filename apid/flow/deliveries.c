/* A webhook endpoint's deliveries. ruled keeps them. */
#include "apid/daemons.h"
#include "apid/flow/connections.h"
#include "apid/flow/handlers.h"
#include "apid/http/page.h"

static const char *const status_names[] = {"any", "pending", "delivered", "failed", NULL};

struct filter {
    unsigned status;
    const char *id;
};

const struct field delivery_filter_fields[] = {
    FIELD(filter, status, .choices = status_names, .preset = "any", .doc = "Only those in this state."),
    FIELD(filter, id, .min = 1, .doc = "Only this one."),
    {0},
};

bool deliveries_list(struct request *request)
{
    struct arena *arena = &request->arena;
    struct page *page = request->state = ARENA_NEW(arena, page);
    struct filter filter = {0};
    if (!flow_target_of_path(request) || !page_open(request, page, delivery_filter_fields, &filter))
        return false;
    struct value wanted =
        OBJECT(arena, {"endpoint", value_string(request_id(request))}, {"id", value_text(filter.id)},
               {"status", value_text(filter.status ? status_names[filter.status] : NULL)});
    return ask(request, ROLE_RULED, "deliveries.list", page_arguments(arena, page, wanted),
               page_reply_result);
}

bool deliveries_retry(struct request *request)
{
    struct value delivery = OBJECT(&request->arena, {"endpoint", value_string(request_id(request))},
                                   {"id", value_get(request->placeholders, "delivery")});
    return flow_target_of_path(request) &&
           ask(request, ROLE_RULED, "deliveries.retry", delivery, reply_result);
}
