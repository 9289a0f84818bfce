// A C program that embeds the VM and profiles the Lua code that it runs:
//
//     cmake -S samples/host -B host && cmake --build host
//     host/host --callgrind-out-file=host.out && quern report host.out
//
// Beyond the Lua 5.4 API, it needs two calls: quern_vm_trace() and quern_vm_finish_trace().
#include <lauxlib.h>
#include <lualib.h>
#include <math.h>
#include <quern/vm.h>
#include <stdlib.h>

enum { FRAME_COUNT = 200 };

static const char game[] = "local world = require 'world'\n"
                           "local function spawn(frame, index)\n"
                           "  return {x = frame + index, y = frame - index}\n"
                           "end\n"
                           "function update(frame)\n"
                           "  local total = 0\n"
                           "  for index = 1, 1000 do\n"
                           "    local particle = spawn(frame, index)\n"
                           "    total = total + world.distance(particle.x, particle.y)\n"
                           "  end\n"
                           "  return total\n"
                           "end\n";

// The profile names it after its place in a module: world.distance.
static int distance(lua_State *state) {
    lua_pushnumber(state, hypot(luaL_checknumber(state, 1), luaL_checknumber(state, 2)));
    return 1;
}

static int open_world(lua_State *state) {
    static const luaL_Reg functions[] = {{"distance", distance}, {nullptr, nullptr}};
    luaL_newlib(state, functions);
    return 1;
}

static int play(lua_State *state) {
    if (luaL_loadbuffer(state, game, sizeof game - 1, "=game") != LUA_OK) {
        return lua_error(state);
    }
    lua_call(state, 0, 0);
    double total = 0;
    for (int frame = 1; frame <= FRAME_COUNT; frame++) {
        lua_getglobal(state, "update");
        lua_pushinteger(state, frame);
        lua_call(state, 1, 1);
        total += lua_tonumber(state, -1);
        lua_pop(state, 1);
    }
    printf("%d frames, total distance %.0f\n", FRAME_COUNT, total);
    return 0;
}

[[noreturn]] static void fail(const char *message) {
    fprintf(stderr, "host: %s\n", message);
    exit(EXIT_FAILURE);
}

int main(int count, char **arguments) {
    QuernError error;
    QuernOptions *options = quern_options_new();
    for (int index = 1; index < count; index++) {
        QuernOptionResult result = quern_options_parse(options, arguments[index], &error);
        if (result != QUERN_OPTION_TAKEN) {
            fail(result == QUERN_OPTION_INVALID ? error.message : "takes only tracing options");
        }
    }
    lua_State *state = luaL_newstate();
    if (!state) {
        fail("not enough memory");
    }
    luaL_openlibs(state);
    luaL_requiref(state, "world", open_world, false);
    lua_pop(state, 1);

    if (!quern_vm_trace(state, options, arguments[0], &error)) {
        fail(error.message);
    }
    lua_pushcfunction(state, play);
    if (lua_pcall(state, 0, 0, 0) != LUA_OK) {
        fail(lua_tostring(state, -1));
    }
    QuernSummary summary;
    if (!quern_vm_finish_trace(state, &summary, &error)) {
        fail(error.message);
    }
    printf("profile written to %s\n", summary.path);
    lua_close(state);
    quern_options_free(options);
    return EXIT_SUCCESS;
}
