// The auxiliary library: metatables, references and modules.
#include "vm/capi/api.h"

int luaL_newmetatable(lua_State *thread, const char *type) {
    if (luaL_getmetatable(thread, type) != LUA_TNIL) {
        return false;
    }
    lua_pop(thread, 1);
    lua_createtable(thread, 0, 4);
    lua_pushstring(thread, type);
    lua_setfield(thread, -2, "__name");
    lua_pushvalue(thread, -1);
    lua_setfield(thread, LUA_REGISTRYINDEX, type);
    return true;
}

void luaL_setmetatable(lua_State *thread, const char *type) {
    luaL_getmetatable(thread, type);
    lua_setmetatable(thread, -2);
}

int luaL_getmetafield(lua_State *thread, int index, const char *name) {
    if (!lua_getmetatable(thread, index)) {
        return LUA_TNIL;
    }
    lua_pushstring(thread, name);
    lua_rawget(thread, -2);
    Value field = api_pop(thread);
    thread->top--;
    return is_nil(field) ? LUA_TNIL : api_push(thread, field);
}

int luaL_callmeta(lua_State *thread, int index, const char *name) {
    index = lua_absindex(thread, index);
    if (luaL_getmetafield(thread, index, name) == LUA_TNIL) {
        return false;
    }
    lua_pushvalue(thread, index);
    lua_call(thread, 1, 1);
    return true;
}

lua_Integer luaL_len(lua_State *thread, int index) {
    int converted;
    lua_len(thread, index);
    lua_Integer length = lua_tointegerx(thread, -1, &converted);
    if (!converted) {
        luaL_error(thread, "object length is not an integer");
    }
    thread->top--;
    return length;
}

const char *luaL_tolstring(lua_State *thread, int index, size_t *length) {
    index = lua_absindex(thread, index);
    Value value = api_value(thread, index);
    Value method = metamethod_of(thread->vm, value, META_TOSTRING);
    if (!is_nil(method)) {
        api_push(thread, method);
        api_push(thread, value);
        lua_call(thread, 1, 1);
        if (!lua_isstring(thread, -1)) {
            luaL_error(thread, "'__tostring' must return a string");
        }
    } else if (value.tag == TAG_STRING || is_number(value)) {
        api_push(thread, value);
    } else if (!tag_has_payload(value.tag)) {
        lua_pushstring(thread, is_nil(value) ? "nil" : is_truthy(value) ? "true" : "false");
    } else {
        Value name = metamethod_of(thread->vm, value, META_NAME);
        lua_pushfstring(thread, "%s: %p",
                        name.tag == TAG_STRING ? name.as.string->bytes
                                               : luaL_typename(thread, index),
                        lua_topointer(thread, index));
    }
    return lua_tolstring(thread, -1, length);
}

// ---- References ----
// Each free reference holds the number of the next one, and key 0 holds the first. No reference is
// ever nil, so the table stays a sequence.

enum { FREE_REFERENCES = 0 };

int luaL_ref(lua_State *thread, int index) {
    index = lua_absindex(thread, index);
    if (lua_isnil(thread, -1)) {
        thread->top--;
        return LUA_REFNIL;
    }
    lua_rawgeti(thread, index, FREE_REFERENCES);
    lua_Integer reference = lua_tointeger(thread, -1);
    thread->top--;
    if (reference != 0) {
        lua_rawgeti(thread, index, reference);
        lua_rawseti(thread, index, FREE_REFERENCES);
    } else {
        reference = (lua_Integer)lua_rawlen(thread, index) + 1;
    }
    lua_rawseti(thread, index, reference);
    return (int)reference;
}

void luaL_unref(lua_State *thread, int index, int reference) {
    if (reference <= 0) {
        return;
    }
    index = lua_absindex(thread, index);
    lua_rawgeti(thread, index, FREE_REFERENCES);
    thread->top[-1] = integer_value(lua_tointeger(thread, -1));
    lua_rawseti(thread, index, reference);
    lua_pushinteger(thread, reference);
    lua_rawseti(thread, index, FREE_REFERENCES);
}

// ---- Modules ----

void luaL_setfuncs(lua_State *thread, const luaL_Reg *functions, int upvalue_count) {
    luaL_checkstack(thread, upvalue_count, "too many upvalues");
    int table = lua_gettop(thread) - upvalue_count;
    for (const luaL_Reg *entry = functions; entry->name; entry++) {
        if (entry->func) {
            for (int index = 1; index <= upvalue_count; index++) {
                lua_pushvalue(thread, table + index);
            }
            lua_pushcclosure(thread, entry->func, upvalue_count);
        } else {
            lua_pushboolean(thread, false);
        }
        lua_setfield(thread, table, entry->name);
    }
    lua_settop(thread, table);
}

int luaL_getsubtable(lua_State *thread, int index, const char *name) {
    index = lua_absindex(thread, index);
    bool exists = lua_getfield(thread, index, name) == LUA_TTABLE;
    if (!exists) {
        thread->top--;
        lua_newtable(thread);
        lua_pushvalue(thread, -1);
        lua_setfield(thread, index, name);
    }
    return exists;
}

void luaL_requiref(lua_State *thread, const char *name, lua_CFunction open, int is_global) {
    luaL_getsubtable(thread, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    int loaded = lua_gettop(thread);
    lua_getfield(thread, loaded, name);
    if (!lua_toboolean(thread, -1)) {
        thread->top--;
        lua_pushcfunction(thread, open);
        lua_pushstring(thread, name);
        lua_call(thread, 1, 1);
        lua_pushvalue(thread, -1);
        lua_setfield(thread, loaded, name);
    }
    if (is_global) {
        lua_pushvalue(thread, -1);
        lua_setglobal(thread, name);
    }
    lua_replace(thread, loaded);
}
