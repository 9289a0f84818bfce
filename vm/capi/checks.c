// The auxiliary library: checking arguments and reporting failures.
#include "vm/capi/api.h"

#include <errno.h>
#include <sys/wait.h>

void luaL_where(lua_State *thread, int level) {
    lua_Debug frame;
    if (lua_getstack(thread, level, &frame) && lua_getinfo(thread, "Sl", &frame) &&
        frame.currentline > 0) {
        lua_pushfstring(thread, "%s:%d: ", frame.short_src, frame.currentline);
    } else {
        lua_pushliteral(thread, "");
    }
}

int luaL_error(lua_State *thread, const char *format, ...) {
    luaL_where(thread, 1);
    va_list arguments;
    va_start(arguments, format);
    lua_pushvfstring(thread, format, arguments);
    va_end(arguments);
    lua_concat(thread, 2);
    return lua_error(thread);
}

int luaL_argerror(lua_State *thread, int position, const char *reason) {
    lua_Debug frame;
    if (!lua_getstack(thread, 0, &frame)) {
        return luaL_error(thread, "bad argument #%d (%s)", position, reason);
    }
    lua_getinfo(thread, "nf", &frame);
    const char *name = frame.name;
    if (!name) {
        name = api_push_library_name(thread, -1) ? lua_tostring(thread, -1) : "?";
    }
    // The source does not show the receiver of a method among the arguments.
    if (strcmp(frame.namewhat, "method") == 0 && --position == 0) {
        return luaL_error(thread, "calling '%s' on bad self (%s)", name, reason);
    }
    return luaL_error(thread, "bad argument #%d to '%s' (%s)", position, name, reason);
}

int luaL_typeerror(lua_State *thread, int position, const char *expected) {
    int type = lua_type(thread, position);
    Value name = metamethod_of(thread->vm, api_value(thread, position), META_NAME);
    const char *found = name.tag == TAG_STRING       ? name.as.string->bytes
                        : type == LUA_TLIGHTUSERDATA ? "light userdata"
                                                     : lua_typename(thread, type);
    return luaL_argerror(thread, position,
                         lua_pushfstring(thread, "%s expected, got %s", expected, found));
}

void luaL_checkany(lua_State *thread, int position) {
    luaL_argcheck(thread, !lua_isnone(thread, position), position, "value expected");
}

void luaL_checktype(lua_State *thread, int position, int type) {
    luaL_argexpected(thread, lua_type(thread, position) == type, position,
                     lua_typename(thread, type));
}

lua_Number luaL_checknumber(lua_State *thread, int position) {
    int converted;
    lua_Number number = lua_tonumberx(thread, position, &converted);
    luaL_argexpected(thread, converted, position, "number");
    return number;
}

lua_Integer luaL_checkinteger(lua_State *thread, int position) {
    int converted;
    lua_Integer integer = lua_tointegerx(thread, position, &converted);
    if (!converted) {
        luaL_checknumber(thread, position);
        luaL_argerror(thread, position, "number has no integer representation");
    }
    return integer;
}

const char *luaL_checklstring(lua_State *thread, int position, size_t *length) {
    const char *bytes = lua_tolstring(thread, position, length);
    luaL_argexpected(thread, bytes != nullptr, position, "string");
    return bytes;
}

lua_Number luaL_optnumber(lua_State *thread, int position, lua_Number fallback) {
    return is_nil(api_value(thread, position)) ? fallback : luaL_checknumber(thread, position);
}

lua_Integer luaL_optinteger(lua_State *thread, int position, lua_Integer fallback) {
    return is_nil(api_value(thread, position)) ? fallback : luaL_checkinteger(thread, position);
}

const char *luaL_optlstring(lua_State *thread, int position, const char *fallback, size_t *length) {
    if (!is_nil(api_value(thread, position))) {
        return luaL_checklstring(thread, position, length);
    }
    if (length) {
        *length = fallback ? strlen(fallback) : 0;
    }
    return fallback;
}

int luaL_checkoption(lua_State *thread, int position, const char *fallback,
                     const char *const options[]) {
    const char *name =
        fallback ? luaL_optstring(thread, position, fallback) : luaL_checkstring(thread, position);
    for (int index = 0; options[index]; index++) {
        if (strcmp(options[index], name) == 0) {
            return index;
        }
    }
    return luaL_argerror(thread, position, lua_pushfstring(thread, "invalid option '%s'", name));
}

void *luaL_testudata(lua_State *thread, int position, const char *type) {
    position = lua_absindex(thread, position);
    if (!lua_isuserdata(thread, position)) {
        return nullptr;
    }
    luaL_getmetatable(thread, type);
    Value expected = api_pop(thread);
    bool matches = expected.tag == TAG_TABLE &&
                   metatable_of(thread->vm, api_value(thread, position)) == expected.as.table;
    return matches ? lua_touserdata(thread, position) : nullptr;
}

void *luaL_checkudata(lua_State *thread, int position, const char *type) {
    void *bytes = luaL_testudata(thread, position, type);
    luaL_argexpected(thread, bytes != nullptr, position, type);
    return bytes;
}

void luaL_checkstack(lua_State *thread, int count, const char *reason) {
    if (!lua_checkstack(thread, count)) {
        luaL_error(thread, reason ? "stack overflow (%s)" : "stack overflow", reason);
    }
}

void luaL_checkversion_(lua_State *thread, lua_Number version, size_t number_sizes) {
    if (number_sizes != LUAL_NUMSIZES) {
        luaL_error(thread, "core and library have incompatible numeric types");
    }
    if (version != LUA_VERSION_NUM) {
        luaL_error(thread, "version mismatch: app. needs Lua %f, library provides %f", version,
                   lua_version(thread));
    }
}

// ---- Results of calls to the system ----

int luaL_fileresult(lua_State *thread, int succeeded, const char *path) {
    int code = errno;
    if (succeeded) {
        lua_pushboolean(thread, true);
        return 1;
    }
    const char *reason = code != 0 ? strerror(code) : "(no extra info)";
    luaL_pushfail(thread);
    lua_pushfstring(thread, "%s%s%s", path ? path : "", path ? ": " : "", reason);
    lua_pushinteger(thread, code);
    return 3;
}

int luaL_execresult(lua_State *thread, int status) {
    if (status == -1) {
        return luaL_fileresult(thread, false, nullptr);
    }
    if (status == 0) {
        lua_pushboolean(thread, true);
    } else {
        luaL_pushfail(thread);
    }
    bool killed = WIFSIGNALED(status);
    lua_pushstring(thread, killed ? "signal" : "exit");
    lua_pushinteger(thread, killed ? WTERMSIG(status) : WEXITSTATUS(status));
    return 3;
}
