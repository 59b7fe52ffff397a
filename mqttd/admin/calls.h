/* calls: what the answers to apid's calls have in common. */
#pragma once

#include "mqttd/session/session.h"
#include "proto/link.h"

struct bytes text_argument(struct value arguments, const char *name);
struct tenant *tenant_argument(struct value arguments);
/* The session that `clientid` names. If there is none, the call is refused. */
struct session *session_argument(struct call *call, struct value arguments);

/* The result must lie in the call's arena. */
void reply_after_commit(struct call *call, uint64_t ticket, struct value result);
