/* config: the stored documents, and the one queue through which they change. */
#pragma once

#include "apid/http/request.h"
#include "proto/catalog.h"
#include "proto/link.h"

enum object_kind {
    OBJECT_RULE,
    OBJECT_CONNECTOR,
    OBJECT_ACTION,
    OBJECT_COUNTER,
    OBJECT_KEY,
    OBJECT_TENANT,
    OBJECT_USER,
    OBJECT_ACL,
    OBJECT_STREAM,
    OBJECT_SETTINGS,
    OBJECT_DEFINITION,
    OBJECT_SOURCE,
    OBJECT_FLOW,
    OBJECT_CONNECTION,
    OBJECT_ENDPOINT,
};
const char *object_kind_name(enum object_kind kind);

MUST_USE bool config_open(const char *dir, struct error *err);
void config_close(void);
struct store *config_store(void);
void config_link_changed(enum role role);
bool config_is_in_step(enum role role);
/* Whether its holder has committed every change to that kind; wait_recheck() is called when it has. */
bool config_is_settled(enum object_kind kind);
uint64_t config_digest(enum object_kind kind); /* of the catalog that holds that kind */

/* Above the `order` of every stored acl object, and every one given out before. */
int64_t config_next_order(void);

/* For an id that a user chooses. */
bool config_check_id(struct bytes id, struct error *err);

/* An object is lent until the request next waits for anything. NULL if there is none. */
const struct object *config_find(enum object_kind kind, struct bytes id);
const struct object *config_find_in(struct bytes tenant, enum object_kind kind, struct bytes id);
/* Of all tenants, oldest first; start with NULL. */
const struct object *config_next(enum object_kind kind, const struct object *previous);
#define CONFIG_EACH(each, kind) for (const struct object *each = NULL; (each = config_next(kind, each));)

/* Runs the handler in its turn: nothing else changes until it has answered or its commit is done. */
bool config_take_turn(struct request *request, handler_fn *handler);

/* These three are for the request whose turn it is. An undefined document removes the object. */
void config_stage(enum object_kind kind, struct bytes id, struct value doc);
void config_stage_in(struct bytes tenant, enum object_kind kind, struct bytes id, struct value doc);
/* Commits all that was staged, and goes on once the daemons have it too. If one of them stays away, the
 * request is refused and nothing changes. */
bool config_commit(struct request *request, handler_fn *then);

/* A trial lets the request whose turn it is run other handlers, whose commits reach apid's memory alone.
 * Its end takes them back and leaves them staged, so that one config_commit() makes all of them real. */
bool config_begin_trial(handler_fn *then);
void config_end_trial(void);
bool config_is_on_trial(void);
size_t config_trial_changes(void); /* how many objects its commits have altered so far */
/* The definitions that it has altered and that `text` mentions, as the arguments of definition.check. */
struct value config_trial_definitions(struct arena *arena, const char *text);

bool config_is_imposed(enum object_kind kind, const struct object *object);
/* Whether what is staged leaves those objects alone. config_commit() refuses it otherwise. */
MUST_USE bool config_spares_imposed(struct error *err);
/* For start-up, before the links: stores an object that the configuration file defines, or with an undefined
 * document removes it. Either way no request may change it. */
void config_impose(enum object_kind kind, struct bytes id, struct value doc);

/* The document, with the time of this change and of the creation of `old`, which may be undefined. */
struct value config_stamp(struct arena *arena, struct value doc, struct value old);
/* What the API shows of an object, with those two times. */
struct value config_show_times(struct arena *arena, struct value view, struct value doc);
