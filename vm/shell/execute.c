#include "vm/shell/execute.h"

#include "vm/runtime/state.h"

#include <lauxlib.h>

static lua_State *interruptible;

static void raise_interruption(lua_State *state, lua_Debug *) {
    lua_sethook(state, nullptr, 0, 0);
    luaL_error(state, "interrupted!");
}

static struct sigaction outer_action;

// The first Ctrl-C is an error. A second one meets the outer handler, which ends the process.
static void on_interrupt(int number, siginfo_t *, void *context) {
    enum { EVERY_EVENT = LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT };
    sigaction(number, &outer_action, nullptr);
    quern_interrupt_system_call(context);
    lua_sethook(interruptible, raise_interruption, EVERY_EVENT, 1);
    lua_sethook(interruptible->vm->running, raise_interruption, EVERY_EVENT, 1);
}

static int add_traceback(lua_State *state) {
    const char *message = lua_tostring(state, 1);
    if (!message) {
        if (luaL_callmeta(state, 1, "__tostring") && lua_type(state, -1) == LUA_TSTRING) {
            return 1;
        }
        message = lua_pushfstring(state, "(error object is a %s value)", luaL_typename(state, 1));
    }
    luaL_traceback(state, state, message, 1);
    return 1;
}

int execute_call(lua_State *state, int argument_count, int wanted) {
    int handler = lua_gettop(state) - argument_count;
    lua_pushcfunction(state, add_traceback);
    lua_insert(state, handler);
    interruptible = state;
    sigaction(SIGINT, &(struct sigaction){.sa_sigaction = on_interrupt, .sa_flags = SA_SIGINFO},
              &outer_action);
    int status = lua_pcall(state, argument_count, wanted, handler);
    sigaction(SIGINT, &outer_action, nullptr);
    lua_remove(state, handler);
    return status;
}

bool execute_report(lua_State *state, int status, const char *program) {
    if (status == LUA_OK) {
        return true;
    }
    const char *message = lua_tostring(state, -1);
    fprintf(stderr, "%s%s%s\n", program ? program : "", program ? ": " : "",
            message ? message : "(error message not a string)");
    lua_pop(state, 1);
    return false;
}
