// Making and closing a VM.
#include "vm/jit/jit.h"
#include "vm/runtime/call.h"
#include "vm/runtime/function.h"
#include "vm/runtime/level.h"
#include "vm/runtime/table.h"
#include "vm/trace/hooks.h"

#include <stdlib.h>

typedef struct Permanent {
    struct Permanent *next;
    size_t used;
    alignas(16) char bytes[];
} Permanent;

enum { PERMANENT_SIZE = 16 * 1024 };

void *vm_permanent_memory(Vm *vm, size_t size) {
    size = (size + 15) & ~(size_t)15;
    Permanent *block = vm->permanents;
    if (!block || block->used + size > PERMANENT_SIZE) {
        block = calloc(1, sizeof *block + (size > PERMANENT_SIZE ? size : PERMANENT_SIZE));
        if (!block) {
            raise_memory_error(vm->running);
        }
        block->next = vm->permanents;
        vm->permanents = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

static void make_words(Vm *vm) {
    static const char *const metamethods[] = {
#define NAME(upper, lower) "__" #lower,
        METAMETHODS(NAME)
#undef NAME
    };
    static const char *const types[LUA_NUMTYPES] = {
        "nil", "boolean", nullptr, "number", "string", "table", "function", "userdata", "thread"};
    strings_open(vm);
    vm->memory_message = string_new_permanent(vm, "not enough memory");
    vm->handler_message = string_new_permanent(vm, "error in error handling");
    for (size_t i = 0; i < META_NONE; i++) {
        vm->metamethod_names[i] = string_new_permanent(vm, metamethods[i]);
    }
    for (size_t i = 0; i < LUA_NUMTYPES; i++) {
        vm->type_names[i] = types[i] ? string_new_permanent(vm, types[i]) : nullptr;
    }
    vm->type_names[LUA_TLIGHTUSERDATA] = vm->type_names[LUA_TUSERDATA];
}

static int protector(lua_State *thread) {
    return lua_gettop(thread);
}

static void populate(Thread *thread, void *) {
    Vm *vm = thread->vm;
    make_words(vm);
    shapes_open(vm);
    vm->protector = native_for(thread, protector);
    vm->registry = table_value(table_new(thread, LUA_RIDX_LAST, 0));
    table_set_integer(thread, vm->registry.as.table, LUA_RIDX_MAINTHREAD,
                      object_value(thread, TAG_THREAD));
    // Unique from the start, the globals keep their slots far longer than other tables do.
    Table *globals = table_new(thread, 0, MAX_SHARED_FIELDS);
    table_make_unique(vm, globals);
    table_set_integer(thread, vm->registry.as.table, LUA_RIDX_GLOBALS, table_value(globals));
}

static void release(Vm *vm) {
    jit_close(vm);
    gc_close(vm);
    shapes_close(vm);
    natives_close(vm);
    free(vm->strings.entries);
    free(vm->sites);
    for (Permanent *block = vm->permanents, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    free(vm);
}

lua_State *quern_vm_new(const QuernVmOptions *options) {
    Vm *vm = calloc(1, sizeof *vm);
    if (!vm) {
        return nullptr;
    }
    vm->options = *options;
    vm->options.max_heap = 0;
    if (gc_open(vm)) {
        // The first allocation finds the nursery empty, so it needs nothing else of a thread.
        Thread *thread = gc_alloc_fixed(&(Thread){.vm = vm}, TAG_THREAD, sizeof *thread);
        *thread = (Thread){.tag = TAG_THREAD, .flags = thread->flags, .unyieldable = 1};
        memset(lua_getextraspace(thread), 0, LUA_EXTRASPACE);
        vm->main_thread = vm->running = thread;
        jit_open(vm);
        if (thread_open(vm, thread) && run_protected(thread, populate, nullptr) == LUA_OK) {
            vm->options = *options;
            gc_apply_options(vm);
            return thread;
        }
    }
    release(vm);
    return nullptr;
}

void vm_close(Vm *vm) {
    // It may be called from a function that is running, as os.exit does.
    Thread *thread = vm->main_thread;
    thread_touch(thread);
    if (vm->tracing) {
        trace_abandon_frames(vm);
    }
    vm->level = nullptr;
    vm->c_depth = 0;
    vm_switch_to(vm, thread);
    thread->status = LUA_OK;
    coroutine_close(thread, nullptr);
    thread->top = thread->base;
    gc_finalize_everything(thread);
    if (vm->tracing) {
        trace_close(vm);
    }
    if (vm->release_library) {
        vm->release_library(vm);
    }
    free(vm->library);
    release(vm);
}
