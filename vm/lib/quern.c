// The module `quern`: Callgrind's client requests, and counters.
#include "vm/lib/library.h"
#include "vm/runtime/meter.h"
#include "vm/runtime/step.h"

// ---- Client requests ----

static int request_dump(lua_State *thread) {
    const char *label = luaL_optstring(thread, 1, nullptr);
    if (label) {
        quern_dump_at(label);
    } else {
        quern_dump();
    }
    return 0;
}

#define PLAIN_REQUESTS(X) X(zero) X(toggle_collect) X(start_instrumentation) X(stop_instrumentation)

#define DEFINE(name)                                                                               \
    static int request_##name(lua_State *) {                                                       \
        quern_##name();                                                                            \
        return 0;                                                                                  \
    }
PLAIN_REQUESTS(DEFINE)
#undef DEFINE

// ---- Counters ----

static void set_count(lua_State *thread, const char *name, uint64_t count) {
    lua_pushinteger(thread, (lua_Integer)count);
    lua_setfield(thread, -2, name);
}

static void push_costs(lua_State *thread, Costs costs) {
    static const char *const names[COST_COUNT] = {
#define NAME(name, text) text,
        COSTS(NAME)
#undef NAME
    };
    uint64_t instructions = costs.of[COST_INSTRUCTIONS];
    lua_createtable(thread, 0, COST_COUNT + 4);
    for (size_t kind = 0; kind < (instructions ? COST_COUNT : COST_INSTRUCTIONS); kind++) {
        set_count(thread, names[kind], costs.of[kind]);
    }
    set_count(thread, "collections",
              costs.of[COST_MINOR_COLLECTIONS] + costs.of[COST_MAJOR_COLLECTIONS]);
    if (instructions) {
        set_count(thread, "mutator_instructions",
                  instructions - costs.of[COST_COLLECTOR_INSTRUCTIONS]);
    }
}

// Both return through the driver, so that their caller counts from its next instruction on.
static int counters(lua_State *thread) {
    Vm *vm = thread->vm;
    meter_count_operations(vm);
    size_t heap_bytes = gc_bytes_in_use(vm);
    uint64_t last_work = gc_counters(vm).last_work;
    lua_settop(thread, 0);
    push_costs(thread, costs_now(vm));
    set_count(thread, "heap_bytes", heap_bytes);
    set_count(thread, "last_collection_work", last_work);
    return step_as_count(STEP_RETURN);
}

// The stack holds the costs at the start, and then the results.
static int finish_count(lua_State *thread, int, lua_KContext) {
    Costs costs = costs_minus(meter_read(thread), *(Costs *)lua_touserdata(thread, 1));
    luaL_checkstack(thread, 3, "too many results");
    push_costs(thread, costs);
    lua_replace(thread, 1);
    return step_as_count(STEP_RETURN);
}

static int count(lua_State *thread) {
    check_any(thread, 1);
    meter_count_operations(thread->vm);
    Costs *start = lua_newuserdatauv(thread, sizeof *start, 0);
    lua_insert(thread, 1);
    *start = meter_read(thread);
    lua_callk(thread, lua_gettop(thread) - 2, LUA_MULTRET, 0, finish_count);
    return finish_count(thread, LUA_OK, 0);
}

int luaopen_quern(lua_State *thread) {
    static const LibraryFunction functions[] = {
#define LIST(name) {#name, request_##name, BUILTIN_NONE},
        {"counters", counters, BUILTIN_NONE},
        {"count", count, BUILTIN_NONE},
        LIST(dump) PLAIN_REQUESTS(LIST)
#undef LIST
    };
    library_push(thread, functions, COUNT_OF(functions), 0);
    return 1;
}
