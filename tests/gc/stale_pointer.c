// Reads a string of the given length after it has been collected, for Memcheck to find.
#include <lauxlib.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    size_t length = count > 1 ? strtoul(arguments[1], nullptr, 10) : 100;
    char *zeros = calloc(length, 1);
    lua_State *state = luaL_newstate();
    const char *bytes = lua_pushlstring(state, zeros, length);
    lua_gc(state, LUA_GCCOLLECT);
    lua_pop(state, 1);
    lua_gc(state, LUA_GCCOLLECT);
    printf("%d\n", bytes[length / 2]);
    lua_close(state);
    free(zeros);
    return 0;
}
