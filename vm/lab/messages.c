// The store's registry has an array for each message: its name, its arguments, and `n`.
#include "vm/lab/messages.h"

#include "vm/lab/support.h"

#include <ctype.h>
#include <lauxlib.h>
#include <string.h>

enum { FIRST_INDEX = LUA_RIDX_LAST + 1, MAX_DEPTH = 100 };

static const char shape[] = "a message is one call with literal arguments, such as add(\"a\", 1)";

static void check_literal(lua_State *store, int depth) {
    if (lua_isfunction(store, -1) || depth > MAX_DEPTH) {
        luaL_error(store, "%s", depth > MAX_DEPTH ? "tables nest more than 100 deep" : shape);
    }
    if (!lua_istable(store, -1)) {
        return;
    }
    luaL_checkstack(store, 2, nullptr);
    for (lua_pushnil(store); lua_next(store, -2);) {
        check_literal(store, depth + 1);
        lua_pop(store, 1);
        check_literal(store, depth + 1);
    }
}

// The upvalue is the message's array.
static int note_arguments(lua_State *store) {
    int count = lua_gettop(store);
    if (lua_getfield(store, lua_upvalueindex(1), "n") != LUA_TNIL) {
        return luaL_error(store, "%s", shape);
    }
    lua_pushinteger(store, count);
    lua_setfield(store, lua_upvalueindex(1), "n");
    lua_pop(store, 1);
    for (; count > 0; count--) {
        check_literal(store, 0);
        lua_rawseti(store, lua_upvalueindex(1), count + 1);
    }
    lua_pushvalue(store, lua_upvalueindex(1));
    return 1;
}

// The __index of the line's environment. The first name is the function's.
static int note_name(lua_State *store) {
    if (lua_rawgeti(store, lua_upvalueindex(1), 1) != LUA_TNIL || !lua_isstring(store, 2)) {
        return luaL_error(store, "'%s' is no literal; %s", luaL_tolstring(store, 2, nullptr),
                          shape);
    }
    lua_pushvalue(store, 2);
    lua_rawseti(store, lua_upvalueindex(1), 1);
    lua_pushvalue(store, lua_upvalueindex(1));
    lua_pushcclosure(store, note_arguments, 1);
    return 1;
}

// Without a function of its own, a line can neither loop nor use a value twice, so its time and
// memory are in proportion to its length.
static void refuse_functions(lua_State *store, lua_Debug *record) {
    if (lua_getinfo(store, "S", record) && strcmp(record->what, "Lua") == 0) {
        luaL_error(store, "%s", shape);
    }
}

static int parse_last(lua_State *store) {
    const Messages *messages = lua_touserdata(store, 1);
    size_t index = messages->list.count - 1;
    lua_newtable(store);
    const char *source = lua_pushfstring(store, "return %s", messages->list.items[index].text);
    if (luaL_loadbufferx(store, source, strlen(source), "=", "t") != LUA_OK) {
        return lua_error(store);
    }
    lua_newtable(store);
    lua_newtable(store);
    lua_pushvalue(store, 2);
    lua_pushcclosure(store, note_name, 1);
    lua_setfield(store, -2, "__index");
    lua_setmetatable(store, -2);
    lua_setupvalue(store, -2, 1);
    lua_sethook(store, refuse_functions, LUA_MASKCALL, 0);
    lua_call(store, 0, LUA_MULTRET);
    if (lua_gettop(store) != 4 || !lua_rawequal(store, 2, 4)) {
        return luaL_error(store, "%s", shape);
    }
    lua_rawseti(store, LUA_REGISTRYINDEX, FIRST_INDEX + (lua_Integer)index);
    return 0;
}

bool messages_add(Messages *messages, const char *text, size_t length, size_t line,
                  QuernError *error) {
    for (; length && isspace((unsigned char)*text); length--) {
        text++;
    }
    while (length && isspace((unsigned char)text[length - 1])) {
        length--;
    }
    if (!length || *text == '#' || (length > 1 && memcmp(text, "--", 2) == 0)) {
        return true;
    }
    if (memchr(text, '\0', length)) {
        return lab_fail(error, "%s:%zu: the line has a zero byte", messages->path, line);
    }
    if (!messages->store) {
        messages->store = must_have(quern_vm_new(&(QuernVmOptions){.no_jit = true}));
    }
    LIST_PUSH(messages->list, (Message){must_have(strndup(text, length)), line});
    QuernError cause;
    if (lab_protect(messages->store, parse_last, messages, &cause)) {
        return true;
    }
    static const char position[] = ":1: ";
    bool has_position = strncmp(cause.message, position, strlen(position)) == 0;
    return lab_fail(error, "%s:%zu: %s", messages->path, line,
                    cause.message + (has_position ? strlen(position) : 0));
}

void messages_free(Messages *messages) {
    for (size_t i = 0; i < messages->list.count; i++) {
        free(messages->list.items[i].text);
    }
    free(messages->list.items);
    if (messages->store) {
        lua_close(messages->store);
    }
}

static lua_State *push_message(const Messages *messages, size_t index) {
    lua_settop(messages->store, 0);
    lua_rawgeti(messages->store, LUA_REGISTRYINDEX, FIRST_INDEX + (lua_Integer)index);
    return messages->store;
}

const char *message_name(const Messages *messages, size_t index) {
    lua_State *store = push_message(messages, index);
    lua_rawgeti(store, 1, 1);
    return lua_tostring(store, -1);
}

static void copy_value(lua_State *store, int position, lua_State *target) {
    size_t length;
    luaL_checkstack(target, 3, "too many arguments");
    if (lua_isinteger(store, position)) {
        lua_pushinteger(target, lua_tointeger(store, position));
    } else if (lua_type(store, position) == LUA_TNUMBER) {
        lua_pushnumber(target, lua_tonumber(store, position));
    } else if (lua_isstring(store, position)) {
        const char *bytes = lua_tolstring(store, position, &length);
        lua_pushlstring(target, bytes, length);
    } else if (lua_isboolean(store, position)) {
        lua_pushboolean(target, lua_toboolean(store, position));
    } else if (lua_istable(store, position) && lua_checkstack(store, 2)) {
        lua_createtable(target, (int)lua_rawlen(store, position), 0);
        for (lua_pushnil(store); lua_next(store, position); lua_pop(store, 1)) {
            copy_value(store, lua_gettop(store) - 1, target);
            copy_value(store, lua_gettop(store), target);
            lua_rawset(target, -3);
        }
    } else {
        lua_pushnil(target);
    }
}

int message_push_arguments(const Messages *messages, size_t index, lua_State *target) {
    lua_State *store = push_message(messages, index);
    lua_getfield(store, 1, "n");
    int count = (int)lua_tointeger(store, -1);
    for (int i = 0; i < count; i++) {
        lua_settop(store, 1);
        lua_rawgeti(store, 1, i + 2);
        copy_value(store, 2, target);
    }
    return count;
}
