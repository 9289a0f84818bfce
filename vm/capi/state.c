// The C API: making and closing states, warnings, and control of the collector.
#include "vm/capi/api.h"

#include <stdlib.h>

const char lua_ident[] = "$LuaVersion: " LUA_VERSION " (Quern " QUERN_VERSION ") $";

// For modules that borrow the allocator. The heap has its own memory.
static void *allocate_plainly(void *, void *block, size_t, size_t new_size) {
    if (new_size == 0) {
        free(block);
        return nullptr;
    }
    return realloc(block, new_size);
}

lua_State *lua_newstate(lua_Alloc allocator, void *data) {
    lua_State *thread = quern_vm_new(&(QuernVmOptions){});
    if (thread) {
        lua_setallocf(thread, allocator, data);
    }
    return thread;
}

void lua_close(lua_State *thread) {
    vm_close(thread->vm);
}

lua_Alloc lua_getallocf(lua_State *thread, void **data) {
    const Vm *vm = thread->vm;
    if (data) {
        *data = vm->allocator_data;
    }
    return vm->allocator ? vm->allocator : allocate_plainly;
}

void lua_setallocf(lua_State *thread, lua_Alloc allocator, void *data) {
    thread->vm->allocator = allocator;
    thread->vm->allocator_data = data;
}

lua_CFunction lua_atpanic(lua_State *thread, lua_CFunction panic) {
    lua_CFunction previous = thread->vm->panic;
    thread->vm->panic = panic;
    return previous;
}

lua_Number lua_version(lua_State *) {
    return LUA_VERSION_NUM;
}

int lua_setcstacklimit(lua_State *, unsigned) {
    return MAX_C_DEPTH;
}

// ---- Warnings and panics ----

void lua_setwarnf(lua_State *thread, lua_WarnFunction warn, void *data) {
    thread->vm->warn = warn;
    thread->vm->warn_data = data;
}

void lua_warning(lua_State *thread, const char *message, int continues) {
    const Vm *vm = thread->vm;
    if (vm->warn) {
        vm->warn(vm->warn_data, message, continues);
    }
}

static void print_warning(void *data, const char *message, int continues) {
    ApiSettings *settings = data;
    bool starts = !settings->warning_continues;
    settings->warning_continues = continues;
    if (starts && !continues && message[0] == '@') {
        if (strcmp(message, "@on") == 0 || strcmp(message, "@off") == 0) {
            settings->warnings_on = strcmp(message, "@on") == 0;
        }
    } else if (settings->warnings_on) {
        fprintf(stderr, "%s%s%s", starts ? "Lua warning: " : "", message, continues ? "" : "\n");
        fflush(stderr);
    }
}

static int print_panic(lua_State *thread) {
    bool is_text = lua_type(thread, -1) == LUA_TSTRING;
    fprintf(stderr, "PANIC: unprotected error in call to Lua API (%s)\n",
            is_text ? lua_tostring(thread, -1) : "error object is not a string");
    return 0;
}

lua_State *quern_vm_new_standard(const QuernVmOptions *options) {
    lua_State *thread = quern_vm_new(options);
    if (thread) {
        lua_atpanic(thread, print_panic);
        lua_setwarnf(thread, print_warning, &thread->vm->settings);
    }
    return thread;
}

lua_State *luaL_newstate(void) {
    return quern_vm_new_standard(&(QuernVmOptions){});
}

// ---- The collector ----
// There is one collector, whichever mode is asked for. The pause sets how far the old space grows;
// the other parameters are only remembered.

enum { DEFAULT_PAUSE = 200, DEFAULT_STEP_MULTIPLIER = 100 };

static int set_pause(Vm *vm, int pause) {
    int previous = DEFAULT_PAUSE + vm->settings.pause_change;
    vm->settings.pause_change = (int64_t)pause - DEFAULT_PAUSE;
    gc_set_growth(vm, pause);
    return previous;
}

static int set_step_multiplier(Vm *vm, int multiplier) {
    int previous = DEFAULT_STEP_MULTIPLIER + vm->settings.step_multiplier_change;
    vm->settings.step_multiplier_change = (int64_t)multiplier - DEFAULT_STEP_MULTIPLIER;
    return previous;
}

static int set_mode(Vm *vm, int mode) {
    int previous = vm->settings.generational ? LUA_GCGEN : LUA_GCINC;
    vm->settings.generational = mode == LUA_GCGEN;
    vm->settings.whole_cycles = mode == LUA_GCINC;
    return previous;
}

static int control_collector(Thread *thread, int request, va_list parameters) {
    Vm *vm = thread->vm;
    switch (request) {
    case LUA_GCSTOP:
    case LUA_GCRESTART:
        gc_set_stopped(vm, request == LUA_GCSTOP);
        return 0;
    case LUA_GCCOLLECT:
        gc_collect_fully(thread);
        return 0;
    case LUA_GCCOUNT:
        return (int)(gc_bytes_in_use(vm) / 1024);
    case LUA_GCCOUNTB:
        return (int)(gc_bytes_in_use(vm) % 1024);
    case LUA_GCSTEP: {
        int kilobytes = va_arg(parameters, int);
        return gc_step(thread, kilobytes > 0 ? (size_t)kilobytes : 0);
    }
    case LUA_GCSETPAUSE:
        return set_pause(vm, va_arg(parameters, int));
    case LUA_GCSETSTEPMUL:
        return set_step_multiplier(vm, va_arg(parameters, int));
    case LUA_GCISRUNNING:
        return !gc_is_stopped(vm);
    case LUA_GCGEN:
        return set_mode(vm, request);
    case LUA_GCINC: {
        int pause = va_arg(parameters, int);
        int multiplier = va_arg(parameters, int);
        if (pause != 0) {
            set_pause(vm, pause);
        }
        if (multiplier != 0) {
            set_step_multiplier(vm, multiplier);
        }
        return set_mode(vm, request);
    }
    default:
        return -1;
    }
}

int lua_gc(lua_State *thread, int request, ...) {
    if (gc_is_finalizing(thread->vm)) {
        return -1;
    }
    thread_touch(thread);
    va_list parameters;
    va_start(parameters, request);
    int result = control_collector(thread, request, parameters);
    va_end(parameters);
    return result;
}
