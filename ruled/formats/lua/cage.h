/* cage: the one place where Lua runs, and the limits on a run.
 *
 * A Lua state lies wholly in the cage's memory, which is always at the same address. So a copy of that
 * memory is a copy of the state, and a state that passes a limit is simply left, by a jump that no pcall
 * sees. That needs no help from Lua, so it also ends a C function, such as a pattern match. */
#pragma once

#include <lua.h>

#include "common/bytes.h"
#include "common/error.h"

/* Both end the state that was in the cage before. An image is good for as long as the process lasts. */
lua_State *cage_new_state(void);
lua_State *cage_restore(struct bytes image);
struct bytes cage_image(void); /* lent */

/* Calls `work` in protected mode, with `context` as a light userdata, and leaves one result. It may be cut
 * off anywhere, so it must not lock or allocate anything outside Lua. After a failure the state is gone. */
MUST_USE bool cage_run(lua_State *lua, lua_CFunction work, void *context, int64_t *microseconds,
                       struct error *err);
