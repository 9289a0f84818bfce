// The C API: upvalues and hooks. The rest of the debug interface is in vm/debug.
#include "vm/capi/api.h"

#include "vm/runtime/function.h"

// nullptr if the function has no such upvalue. `index` counts from 0.
static const char *upvalue_name(Value function, int index) {
    if (index < 0) {
        return nullptr;
    }
    if (function.tag == TAG_NATIVE) {
        return index < function.as.native->upvalue_count ? "" : nullptr;
    }
    if (function.tag != TAG_CLOSURE || index >= function.as.closure->upvalue_count) {
        return nullptr;
    }
    const String *name = function.as.closure->prototype->upvalues[index].name;
    return name ? name->bytes : "(no name)";
}

const char *lua_getupvalue(lua_State *thread, int index, int position) {
    Value function = api_value(thread, index);
    const char *name = upvalue_name(function, position - 1);
    if (name) {
        api_push(thread, function.tag == TAG_NATIVE
                             ? function.as.native->upvalues[position - 1]
                             : cell_get(function.as.closure->upvalues[position - 1]));
    }
    return name;
}

const char *lua_setupvalue(lua_State *thread, int index, int position) {
    Value function = api_value(thread, index);
    const char *name = upvalue_name(function, position - 1);
    if (!name) {
        return nullptr;
    }
    Value value = api_pop(thread);
    if (function.tag == TAG_NATIVE) {
        function.as.native->upvalues[position - 1] = value;
        gc_barrier(thread->vm, function.as.native, value);
    } else {
        closure_set_upvalue(thread->vm, function.as.closure, position - 1, value);
    }
    return name;
}

void *lua_upvalueid(lua_State *thread, int index, int position) {
    Value function = api_value(thread, index);
    if (!upvalue_name(function, position - 1)) {
        return nullptr;
    }
    if (function.tag == TAG_NATIVE) {
        return &function.as.native->upvalues[position - 1];
    }
    return api_identity(thread->vm, (Object *)function.as.closure->upvalues[position - 1]);
}

void lua_upvaluejoin(lua_State *thread, int index, int position, int source, int source_position) {
    Cell *cell = api_slot(thread, source)->as.closure->upvalues[source_position - 1];
    closure_join_upvalue(thread->vm, api_slot(thread, index)->as.closure, position - 1, cell);
}

void lua_sethook(lua_State *thread, lua_Hook hook, int mask, int count) {
    thread_set_hook(thread, hook, mask, count);
}

lua_Hook lua_gethook(lua_State *thread) {
    return thread->hook;
}

int lua_gethookmask(lua_State *thread) {
    return thread->hook_mask;
}

int lua_gethookcount(lua_State *thread) {
    return thread->hook_interval;
}
