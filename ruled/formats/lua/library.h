/* library: what a script finds defined. */
#pragma once

#include <lua.h>

void library_open(lua_State *lua); /* in protected mode */
