#include "vm/lab/support.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdarg.h>

bool lab_fail(QuernError *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

static int describe_error(lua_State *state) {
    luaL_tolstring(state, 1, nullptr);
    return 1;
}

bool lab_protect(lua_State *state, lua_CFunction body, void *data, QuernError *error) {
    int top = lua_gettop(state);
    lua_pushcfunction(state, describe_error);
    lua_pushcfunction(state, body);
    lua_pushlightuserdata(state, data);
    bool succeeded =
        lua_pcall(state, 1, 0, top + 1) == LUA_OK || lab_fail(error, "%s", lua_tostring(state, -1));
    lua_settop(state, top);
    return succeeded;
}

static int refuse_to_exit(lua_State *state) {
    return luaL_error(state, "os.exit() would end the measurement");
}

static int open_libraries(lua_State *state) {
    luaL_openlibs(state);
    lua_getglobal(state, LUA_OSLIBNAME);
    lua_pushcfunction(state, refuse_to_exit);
    lua_setfield(state, -2, "exit");
    return 0;
}

lua_State *lab_new_state(QuernVmOptions options, QuernError *error) {
    options.repeatable = true;
    lua_State *state = quern_vm_new_standard(&options);
    if (!state) {
        lab_fail(error, "not enough memory");
    } else if (!lab_protect(state, open_libraries, nullptr, error)) {
        lua_close(state);
        return nullptr;
    }
    return state;
}
