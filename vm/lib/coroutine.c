// The coroutine library.
#include "vm/lib/library.h"
#include "vm/runtime/call.h"

static Thread *check_coroutine(Thread *thread) {
    if (UNLIKELY(!argument_is(thread, 1, TAG_THREAD))) {
        argument_type_error(thread, 1, "thread");
    }
    return payload_at(thread, 1).thread;
}

static int library_create(lua_State *thread) {
    check_function(thread, 1);
    Thread *coroutine = thread_push_new(thread);
    api_push(coroutine, argument(thread, 1));
    return 1;
}

static int library_resume(lua_State *thread) {
    check_coroutine(thread);
    return transfer_resume(thread);
}

static int resume_wrapped(lua_State *thread) {
    Value coroutine = upvalues_of(thread)[0];
    if (UNLIKELY(coroutine.tag != TAG_THREAD)) {
        library_error(thread, "cannot resume dead coroutine");
    }
    return transfer_resume_wrapped(thread, coroutine.as.thread);
}

static int library_wrap(lua_State *thread) {
    library_create(thread);
    lua_pushcclosure(thread, resume_wrapped, 1);
    return 1;
}

static int library_yield(lua_State *thread) {
    return transfer_yield(thread);
}

static Word status_of(const Thread *thread, const Thread *coroutine) {
    if (coroutine == thread) {
        return WORD_RUNNING;
    }
    if (coroutine->status != LUA_OK) {
        return coroutine->status == LUA_YIELD ? WORD_SUSPENDED : WORD_DEAD;
    }
    Frame frame = frame_running(coroutine);
    if (!frame_is_root(&frame)) {
        return WORD_NORMAL;
    }
    return coroutine->top > coroutine->base ? WORD_SUSPENDED : WORD_DEAD;
}

static int library_status(lua_State *thread) {
    return give(thread, word_value(thread, status_of(thread, check_coroutine(thread))));
}

static int library_running(lua_State *thread) {
    lua_pushboolean(thread, lua_pushthread(thread));
    return 2;
}

static int library_isyieldable(lua_State *thread) {
    const Thread *subject = argument_count(thread) == 0 ? thread : check_coroutine(thread);
    return give(thread, boolean_value(coroutine_can_yield(subject)));
}

static int library_close(lua_State *thread) {
    Thread *coroutine = check_coroutine(thread);
    Word status = status_of(thread, coroutine);
    if (status == WORD_RUNNING || status == WORD_NORMAL) {
        library_error(thread, "cannot close a %s coroutine",
                      word_value(thread, status).as.string->bytes);
    }
    bool closed = lua_closethread(coroutine, thread) == LUA_OK;
    lua_pushboolean(thread, closed);
    if (!closed) {
        lua_xmove(coroutine, thread, 1);
    }
    return closed ? 1 : 2;
}

int luaopen_coroutine(lua_State *thread) {
    static const LibraryFunction functions[] = {
        {"close", library_close, BUILTIN_NONE},
        {"create", library_create, BUILTIN_NONE},
        {"isyieldable", library_isyieldable, BUILTIN_NONE},
        {"resume", library_resume, BUILTIN_NONE},
        {"running", library_running, BUILTIN_NONE},
        {"status", library_status, BUILTIN_NONE},
        {"wrap", library_wrap, BUILTIN_NONE},
        {"yield", library_yield, BUILTIN_NONE},
    };
    library_push(thread, functions, COUNT_OF(functions), 0);
    return 1;
}
