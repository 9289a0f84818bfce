// The module `quern`: Callgrind's client requests.
#include "vm/lib/library.h"

static int request_dump(lua_State *thread) {
    const char *label = luaL_optstring(thread, 1, NULL);
    if (label) {
        quern_dump_at(label);
    } else {
        quern_dump();
    }
    return 0;
}

#define PLAIN_REQUESTS(X) X(zero) X(toggle_collect) X(start_instrumentation) X(stop_instrumentation)

#define DEFINE(name)                                                                               \
    static int request_##name(lua_State *thread) {                                                 \
        (void)thread;                                                                              \
        quern_##name();                                                                            \
        return 0;                                                                                  \
    }
PLAIN_REQUESTS(DEFINE)
#undef DEFINE

int luaopen_quern(lua_State *thread) {
    static const LibraryFunction functions[] = {
#define LIST(name) {#name, request_##name, BUILTIN_NONE},
        LIST(dump) PLAIN_REQUESTS(LIST)
#undef LIST
    };
    library_push(thread, functions, COUNT_OF(functions), 0);
    return 1;
}
