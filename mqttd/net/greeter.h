/* greeter: the thread that runs handshakes, so that connected clients never wait for a newcomer's
 * cryptography. It bounds their time, and how many hold memory at once. */
#pragma once

#include "mqttd/net/listener.h"

/* Does nothing a second time. `accept` is called on the loop, after a handshake that succeeds. */
void greeter_start(accept_fn *accept);
void greeter_stop(void); /* drops those under way; it need not have been started */

/* Takes over the socket, which counts among the listener's connections from now on. */
void greeter_add(struct listener *listener, int fd, struct remote remote);
