// A C module that spends its time in known places.
#include <lauxlib.h>
#include <stdlib.h>

int luaopen_busy(lua_State *state);

[[gnu::noinline]] static void inner_loop(lua_Integer count) {
    for (volatile lua_Integer round = 0; round < count; round++) {
    }
}

static int spin(lua_State *state) {
    inner_loop(luaL_checkinteger(state, 1));
    return 0;
}

static int churn_malloc(lua_State *state) {
    for (lua_Integer round = 0; round < luaL_checkinteger(state, 1); round++) {
        void *volatile memory = malloc(2000 + round % 5000);
        free(memory);
    }
    return 0;
}

int luaopen_busy(lua_State *state) {
    static const luaL_Reg functions[] = {
        {"spin", spin}, {"churn", churn_malloc}, {nullptr, nullptr}};
    luaL_newlib(state, functions);
    return 1;
}
