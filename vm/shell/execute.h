// Running a chunk for the user: with a traceback on errors, and open to Ctrl-C.
#pragma once

#include <lua.h>

// As lua_pcall().
int execute_call(lua_State *state, int argument_count, int wanted);
// Unless the status is LUA_OK, prints the message on top and pops it. `program` may be nullptr.
bool execute_report(lua_State *state, int status, const char *program);
