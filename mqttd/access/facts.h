/* facts: what is known of a client that is connecting, for the templates in the configuration file. */
#pragma once

#include "common/template.h"
#include "mqttd/client/connect.h"

#define ALL_FACTS CHOICES("username", "clientid", "password", "tenant", "peerhost", "cert_common_name")

/* NULL and *err if the text has a placeholder that is not among `names`. */
const struct template *facts_compile(struct arena *arena, const char *text, enum template_place place,
                                     const char *const *names, struct error *err);
bool facts_are_used(const char *text, const char *name);

/* One that the client has not given is empty. */
struct scope facts_of(struct arena *arena, const struct admission *admission, const struct tenant *tenant);
/* In the scope's arena, followed by a NUL. .data is NULL if a value cannot stand in its place. */
struct bytes facts_render(const struct template *template, const struct scope *scope);
