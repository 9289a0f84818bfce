// The interactive prompt.
#pragma once

#include <lua.h>

// Reads, runs and prints until standard input ends.
void prompt_run(lua_State *state);
