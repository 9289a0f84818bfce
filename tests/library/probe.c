// A C module that uses the corners of the API. It is built against the stock headers, and
// compared/api.lua runs the same binary under lua5.4 and under Quern.
#include <lauxlib.h>
#include <string.h>

static int shuffle(lua_State *state) {
    lua_settop(state, 6);
    lua_rotate(state, 2, 2);
    lua_rotate(state, -3, -1);
    lua_copy(state, 1, -1);
    lua_remove(state, 3);
    lua_pushinteger(state, lua_absindex(state, -2));
    lua_pushinteger(state, lua_type(state, 15));
    return lua_gettop(state);
}

static int describe(lua_State *state) {
    int is_number;
    int is_integer;
    lua_Number number = lua_tonumberx(state, 1, &is_number);
    lua_Integer integer = lua_tointegerx(state, 1, &is_integer);
    lua_pushfstring(state, "%s %d:%f %d:%I %d%d%d%d %I %c%U%%", luaL_typename(state, 1), is_number,
                    number, is_integer, integer, lua_isstring(state, 1), lua_iscfunction(state, 1),
                    lua_isuserdata(state, 1), lua_toboolean(state, 1),
                    (lua_Integer)lua_rawlen(state, 1), 'c', 0x20ACL);
    return 1;
}

static int calculate(lua_State *state) {
    lua_arith(state, (int)luaL_checkinteger(state, 1));
    return 1;
}

static int compare(lua_State *state) {
    lua_pushboolean(state, lua_compare(state, 2, 3, (int)luaL_checkinteger(state, 1)));
    return 1;
}

static int concatenate(lua_State *state) {
    lua_concat(state, lua_gettop(state));
    return 1;
}

// Keeps the addresses of a string and a userdata, and a table's identity, across a call.
static int hold(lua_State *state) {
    const char *text = lua_pushfstring(state, "kept %d", 1);
    char *bytes = memcpy(lua_newuserdatauv(state, 8, 0), "kept 2", 7);
    lua_newtable(state);
    const void *identity = lua_topointer(state, -1);
    lua_pushvalue(state, 1);
    lua_call(state, 0, 0);
    lua_pushfstring(state, "%s %s %d%d", text, bytes, identity == lua_topointer(state, -1),
                    (int)((size_t)bytes % 8));
    return 1;
}

// Joins what a function gives for 1 ... count.
static int build(lua_State *state) {
    luaL_Buffer buffer;
    lua_Integer count = luaL_checkinteger(state, 2);
    luaL_buffinit(state, &buffer);
    for (lua_Integer index = 1; index <= count; index++) {
        lua_pushvalue(state, 1);
        lua_pushinteger(state, index);
        lua_call(state, 1, 1);
        luaL_addvalue(&buffer);
        luaL_addchar(&buffer, ',');
        luaL_addgsub(&buffer, "a.b", ".", "::");
    }
    luaL_buffsub(&buffer, 1);
    luaL_pushresult(&buffer);
    return 1;
}

static int invert(lua_State *state) {
    lua_newtable(state);
    for (lua_pushnil(state); lua_next(state, 1);) {
        lua_pushvalue(state, -2);
        lua_settable(state, 2);
    }
    return 1;
}

// ---- Userdata, upvalues and references ----

static int box(lua_State *state) {
    *(lua_Integer *)lua_newuserdatauv(state, sizeof(lua_Integer), 2) = 42;
    lua_pushvalue(state, 1);
    lua_setiuservalue(state, -2, 2);
    luaL_setmetatable(state, "Box");
    return 1;
}

static int unbox(lua_State *state) {
    lua_pushinteger(state, *(lua_Integer *)luaL_checkudata(state, 1, "Box"));
    for (int index = 1; index <= 3; index++) {
        lua_pushinteger(state, lua_getiuservalue(state, 1, index));
    }
    return 7;
}

static int exchange(lua_State *state) {
    lua_pushvalue(state, lua_upvalueindex(1));
    lua_copy(state, 1, lua_upvalueindex(1));
    lua_pushboolean(state, lua_isnone(state, lua_upvalueindex(2)));
    return 2;
}

static int exchanger(lua_State *state) {
    lua_pushcclosure(state, exchange, 1);
    return 1;
}

static int keep(lua_State *state) {
    lua_pushinteger(state, luaL_ref(state, LUA_REGISTRYINDEX));
    return 1;
}

static int release(lua_State *state) {
    int reference = (int)luaL_checkinteger(state, 1);
    lua_rawgeti(state, LUA_REGISTRYINDEX, reference);
    luaL_unref(state, LUA_REGISTRYINDEX, reference);
    return 1;
}

static int close_three_ways(lua_State *state) {
    for (int index = 1; index <= 3; index++) {
        lua_pushvalue(state, index);
        lua_toclose(state, -1);
    }
    lua_pop(state, 1);
    lua_closeslot(state, -1);
    lua_pushliteral(state, "result");
    return 1;
}

// ---- Continuations and threads ----

static int carry_on(lua_State *state, int status, lua_KContext context) {
    lua_pushinteger(state, status);
    lua_pushinteger(state, context);
    return lua_gettop(state);
}

static int yield(lua_State *state) {
    return lua_yieldk(state, 1, 7, carry_on);
}

static int call(lua_State *state) {
    lua_callk(state, lua_gettop(state) - 1, LUA_MULTRET, 8, carry_on);
    return carry_on(state, LUA_OK, 0);
}

// The arguments are a message handler, a function and its arguments.
static int protect(lua_State *state) {
    return carry_on(state, lua_pcallk(state, lua_gettop(state) - 2, 2, 1, 9, carry_on), 0);
}

static void yield_from_hook(lua_State *state, lua_Debug *) {
    lua_yield(state, 0);
}

// Resumes a function until it ends; with a second argument, also at each line.
static int drive(lua_State *state) {
    int stepping = lua_toboolean(state, 2);
    lua_State *thread = lua_newthread(state);
    lua_pushvalue(state, 1);
    lua_xmove(state, thread, 1);
    lua_sethook(thread, yield_from_hook, stepping ? LUA_MASKLINE : 0, 0);
    int first = lua_gettop(state);
    for (int status = LUA_YIELD, count; status == LUA_YIELD;) {
        status = lua_resume(thread, state, 0, &count);
        luaL_checkstack(state, LUA_MINSTACK, nullptr);
        lua_pushinteger(state, status);
        lua_xmove(thread, state, status <= LUA_YIELD ? count : 1);
        lua_gc(state, LUA_GCSTEP, 0);
    }
    return lua_gettop(state) - first;
}

// Uses a thread that is not running as a plain stack.
static int call_elsewhere(lua_State *state) {
    lua_State *thread = lua_newthread(state);
    lua_gc(state, LUA_GCCOLLECT);
    lua_pushvalue(state, 1);
    lua_xmove(state, thread, 1);
    lua_newtable(thread);
    lua_gc(state, LUA_GCSTEP, 0);
    lua_pushinteger(state, lua_pcall(thread, 1, 1, 0));
    lua_xmove(thread, state, 1);
    return 2;
}

static int extra_space(lua_State *state) {
    *(void **)lua_getextraspace(state) = state;
    lua_pushboolean(state, *(void **)lua_getextraspace(lua_newthread(state)) == state);
    return 1;
}

// Runs source text in a state of its own, which gets no library.
static int isolate(lua_State *state) {
    lua_State *other = luaL_newstate();
    lua_pushboolean(state, luaL_dostring(other, luaL_checkstring(state, 1)));
    lua_pushstring(state, lua_tostring(other, -1));
    lua_close(other);
    return 2;
}

int luaopen_probe(lua_State *state);
int luaopen_probe(lua_State *state) {
    static const luaL_Reg functions[] = {
#define ENTRY(name) {#name, name}
        ENTRY(shuffle),        ENTRY(describe),         ENTRY(calculate),
        ENTRY(compare),        ENTRY(concatenate),      ENTRY(hold),
        ENTRY(build),          ENTRY(invert),           ENTRY(box),
        ENTRY(unbox),          ENTRY(exchanger),        ENTRY(keep),
        ENTRY(release),        ENTRY(close_three_ways), ENTRY(yield),
        ENTRY(call),           ENTRY(protect),          ENTRY(drive),
        ENTRY(call_elsewhere), ENTRY(extra_space),      ENTRY(isolate),
        {nullptr, nullptr},
#undef ENTRY
    };
    luaL_newmetatable(state, "Box");
    luaL_newlib(state, functions);
    return 1;
}
