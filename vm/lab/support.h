// How the lab reports errors, and runs C code that may raise one.
#pragma once

#include <quern/vm.h>

// Fills in the message and returns false.
[[gnu::format(printf, 2, 3)]] bool lab_fail(QuernError *error, const char *format, ...);

// Calls `body` with `data` as its one argument, a light userdata. False if it raises an error.
bool lab_protect(lua_State *state, lua_CFunction body, void *data, QuernError *error);

// A state with the standard library and fixed seeds, in which os.exit() is an error. May be
// nullptr.
lua_State *lab_new_state(QuernVmOptions options, QuernError *error);
