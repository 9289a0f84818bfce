#include "vm/lab/replay.h"

#include "vm/lab/support.h"

#include <lauxlib.h>
#include <unistd.h>

typedef struct {
    const Replay *replay;
    lua_State *state;
    int functions; // A reference to the program's table.
    size_t index;  // Of the message in hand.
    uint64_t collector_time;
    PageWatch watch;
} Session;

static int load_program(lua_State *state) {
    Session *session = lua_touserdata(state, 1);
    const char *program = session->replay->program;
    if (luaL_loadfile(state, program) != LUA_OK) {
        return lua_error(state);
    }
    lua_call(state, 0, 1);
    if (!lua_istable(state, -1)) {
        return luaL_error(state, "%s must return a table of functions, but returns %s", program,
                          luaL_typename(state, -1));
    }
    session->functions = luaL_ref(state, LUA_REGISTRYINDEX);
    return 0;
}

static int push_function(lua_State *state) {
    const Session *session = lua_touserdata(state, 1);
    const char *name = message_name(&session->replay->messages, session->index);
    lua_rawgeti(state, LUA_REGISTRYINDEX, session->functions);
    if (lua_getfield(state, -1, name) != LUA_TFUNCTION &&
        luaL_getmetafield(state, -1, "__call") == LUA_TNIL) {
        return luaL_error(state, "%s has no function '%s'", session->replay->program, name);
    }
    lua_settop(state, 3);
    return 0;
}

static int send(lua_State *state) {
    const Session *session = lua_touserdata(state, 1);
    push_function(state);
    lua_call(state, message_push_arguments(&session->replay->messages, session->index, state), 0);
    if (session->replay->force_gc) {
        lua_gc(state, LUA_GCCOLLECT);
    }
    return 0;
}

// So that the first message does not pay for the garbage of loading.
static int settle(lua_State *state) {
    lua_gc(state, LUA_GCCOLLECT);
    return 0;
}

static bool for_message(Session *session, lua_CFunction body, QuernError *error) {
    QuernError cause;
    const Messages *messages = &session->replay->messages;
    return lab_protect(session->state, body, session, &cause) ||
           lab_fail(error, "%s:%zu: %s", messages->path, messages->list.items[session->index].line,
                    cause.message);
}

static void add_pause(void *session, const GcPause *pause) {
    ((Session *)session)->collector_time += pause->duration;
}

static bool time_message(Session *session, MessageCost *cost, QuernError *error) {
    session->collector_time = 0;
    uint64_t start = gc_clock();
    bool sent = for_message(session, send, error);
    cost->time = gc_clock() - start;
    cost->collector_time = session->collector_time;
    return sent;
}

static bool count_message(Session *session, MessageCost *cost, QuernError *error) {
    Vm *vm = session->state->vm;
    Costs before = costs_now(vm);
    if (!page_watch_begin(&session->watch, error)) {
        return false;
    }
    bool sent = for_message(session, send, error);
    bool counted = page_watch_end(&session->watch, &cost->touched, error);
    cost->costs = costs_minus(costs_now(vm), before);
    cost->pages_in_use = gc_pages_in_use(vm, (size_t)getpagesize());
    cost->heap_bytes = gc_bytes_in_use(vm);
    return sent && counted;
}

static bool count_instructions(Session *session, MessageCost *cost, QuernError *error) {
    Vm *vm = session->state->vm;
    Costs before = costs_now(vm);
    bool sent = for_message(session, send, error);
    Costs costs = costs_minus(costs_now(vm), before);
    cost->instructions = costs.of[COST_INSTRUCTIONS];
    cost->collector_instructions = costs.of[COST_COLLECTOR_INSTRUCTIONS];
    return sent;
}

bool replay_run(const Replay *replay, ReplayPass pass, MessageCost *costs, QuernError *error) {
    static bool (*const measure[])(Session *, MessageCost *, QuernError *) = {
        [REPLAY_TIME] = time_message,
        [REPLAY_COUNTS] = count_message,
        [REPLAY_INSTRUCTIONS] = count_instructions,
    };
    QuernVmOptions options = replay->options;
    options.count_pages = pass == REPLAY_COUNTS;
    Session session = {replay, .state = lab_new_state(options, error)};
    if (!session.state) {
        return false;
    }
    Vm *vm = session.state->vm;
    if (pass == REPLAY_COUNTS) {
        meter_count_operations(vm);
    } else if (pass == REPLAY_TIME) {
        gc_set_listener(vm, (GcListener){add_pause, nullptr, &session});
    }
    size_t count = replay->messages.list.count;
    bool works = lab_protect(session.state, load_program, &session, error);
    for (session.index = 0; works && session.index < count; session.index++) {
        works = for_message(&session, push_function, error);
    }
    works = works && lab_protect(session.state, settle, nullptr, error);
    for (session.index = 0; works && session.index < count; session.index++) {
        works = measure[pass](&session, &costs[session.index], error);
        if (replay->progress && pass == REPLAY_COUNTS) {
            replay->progress(session.index + 1, count);
        }
    }
    page_watch_free(&session.watch);
    lua_close(session.state);
    return works;
}
