/* hasher: slow password checks, one at a time and off the loop. Source addresses take turns. */
#pragma once

#include "mqttd/client/connect.h"

/* Takes over the admission. It is judged again if the password is right, and otherwise refused. */
void hasher_check(struct admission *admission);
