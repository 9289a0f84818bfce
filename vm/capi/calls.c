// The C API: calls, errors, coroutines and chunks.
#include "vm/capi/api.h"

#include "vm/compiler/chunk.h"
#include "vm/runtime/call.h"

#include <stdlib.h>

void lua_callk(lua_State *thread, int argument_count, int wanted, lua_KContext context,
               lua_KFunction continuation) {
    thread_touch(thread);
    call_function(thread, argument_count, wanted, context, continuation);
}

int lua_pcallk(lua_State *thread, int argument_count, int wanted, int handler, lua_KContext context,
               lua_KFunction continuation) {
    thread_touch(thread);
    return call_protected(thread, argument_count, wanted,
                          handler != 0 ? api_slot(thread, handler) : nullptr, context,
                          continuation);
}

int lua_error(lua_State *thread) {
    Value error = value_load(thread->top - 1);
    thread_touch(thread);
    // Passing a memory error on keeps it one.
    if (error.tag == TAG_STRING && error.as.string == thread->vm->memory_message) {
        raise_status(thread, LUA_ERRMEM);
    }
    raise_value(thread);
}

// ---- Coroutines ----

lua_State *lua_newthread(lua_State *thread) {
    thread_touch(thread);
    return thread_push_new(thread);
}

int lua_resume(lua_State *thread, lua_State *from, int argument_count, int *result_count) {
    thread_touch(thread);
    return coroutine_resume(thread, from, argument_count, result_count);
}

int lua_yieldk(lua_State *thread, int count, lua_KContext context, lua_KFunction continuation) {
    return coroutine_yield(thread, count, context, continuation);
}

int lua_status(lua_State *thread) {
    return thread->status;
}

int lua_isyieldable(lua_State *thread) {
    return coroutine_can_yield(thread);
}

int lua_closethread(lua_State *thread, lua_State *from) {
    thread_touch(thread);
    return coroutine_close(thread, from);
}

int lua_resetthread(lua_State *thread) {
    return lua_closethread(thread, nullptr);
}

// ---- Chunks ----

// The pieces that a reader has given. The reader owns the stack, so they are kept in C memory.
typedef struct {
    lua_Reader reader;
    void *data;
    char *bytes;
    size_t size;
    size_t capacity;
} Pieces;

static void drain_reader(Thread *thread, void *data) {
    Pieces *pieces = data;
    for (;;) {
        size_t size = 0;
        const char *piece = pieces->reader(thread, pieces->data, &size);
        if (!piece || size == 0) {
            return;
        }
        if (size >= pieces->capacity - pieces->size) {
            size_t capacity = pieces->capacity + pieces->size + size + 1;
            char *bytes =
                gc_may_take(thread->vm, capacity) ? realloc(pieces->bytes, capacity) : nullptr;
            if (!bytes) {
                raise_memory_error(thread);
            }
            pieces->bytes = bytes;
            pieces->capacity = capacity;
        }
        memcpy(pieces->bytes + pieces->size, piece, size);
        pieces->size += size;
        pieces->bytes[pieces->size] = '\0';
    }
}

int lua_load(lua_State *thread, lua_Reader reader, void *data, const char *name, const char *mode) {
    Pieces pieces = {.reader = reader, .data = data};
    thread_touch(thread);
    int status = run_protected(thread, drain_reader, &pieces);
    if (status == LUA_OK) {
        thread_touch(thread);
        status = chunk_load(thread, pieces.bytes ? pieces.bytes : "", pieces.size,
                            name ? name : "?", mode);
    }
    free(pieces.bytes);
    return status;
}

int luaL_loadbufferx(lua_State *thread, const char *bytes, size_t size, const char *name,
                     const char *mode) {
    thread_touch(thread);
    return chunk_load(thread, size > 0 ? bytes : "", size, name ? name : "?", mode);
}

int luaL_loadstring(lua_State *thread, const char *text) {
    return luaL_loadbufferx(thread, text, strlen(text), text, nullptr);
}

int lua_dump(lua_State *thread, lua_Writer writer, void *data, int strip) {
    Value function = value_load(thread->top - 1);
    if (function.tag != TAG_CLOSURE) {
        return 1;
    }
    return chunk_dump(thread, function.as.closure->prototype, writer, data, strip != 0);
}
