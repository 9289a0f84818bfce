// The C API: moving values on a stack, reading them and pushing them.
#include "vm/capi/api.h"

#include "vm/runtime/call.h"
#include "vm/runtime/function.h"
#include "vm/runtime/operations.h"
#include "vm/runtime/table.h"

const Value api_absent = {{0}, TAG_NIL};

Value *api_pseudo_slot(Thread *thread, int index) {
    if (index == LUA_REGISTRYINDEX) {
        return &thread->vm->registry;
    }
    Native *native = (Native *)frame_header(thread->base)->function;
    int position = LUA_REGISTRYINDEX - index - 1;
    if (!native || native->tag != TAG_NATIVE || position >= native->upvalue_count) {
        return (Value *)&api_absent;
    }
    return &native->upvalues[position];
}

void api_store(Thread *thread, int index, Value value) {
    Value *slot = api_slot(thread, index);
    if (slot == &api_absent) {
        return;
    }
    *slot = value;
    if (index < LUA_REGISTRYINDEX) {
        gc_barrier(thread->vm, frame_header(thread->base)->function, value);
    } else {
        thread_touch(thread);
    }
}

// ---- Moving ----

int lua_absindex(lua_State *thread, int index) {
    return index > 0 || index <= LUA_REGISTRYINDEX ? index : lua_gettop(thread) + 1 + index;
}

int lua_gettop(lua_State *thread) {
    return (int)(thread->top - thread->base);
}

static bool has_closing_from(const Thread *thread, const Value *slot) {
    return thread->closing_count > 0 &&
           thread->stack + thread->closing[thread->closing_count - 1] >= slot;
}

void lua_settop(lua_State *thread, int index) {
    ptrdiff_t count = index >= 0 ? index : thread->top - thread->base + 1 + index;
    if (UNLIKELY(has_closing_from(thread, thread->base + count))) {
        thread_touch(thread);
        closing_run(thread, thread->base + count);
    }
    Value *top = thread->base + count;
    for (Value *slot = thread->top; slot < top; slot++) {
        slot->tag = TAG_NIL;
    }
    thread->top = top;
}

void lua_toclose(lua_State *thread, int index) {
    closing_mark(thread, api_slot(thread, index));
}

void lua_closeslot(lua_State *thread, int index) {
    index = lua_absindex(thread, index);
    if (has_closing_from(thread, api_slot(thread, index))) {
        thread_touch(thread);
        closing_run(thread, api_slot(thread, index));
    }
    api_store(thread, index, nil_value());
}

void lua_pushvalue(lua_State *thread, int index) {
    api_push(thread, api_value(thread, index));
}

static void reverse_slots(Value *first, Value *end) {
    while (end - first > 1) {
        Value held = value_load(first);
        value_copy(first++, --end);
        *end = held;
    }
}

void lua_rotate(lua_State *thread, int index, int count) {
    Value *first = api_slot(thread, index);
    Value *split = count >= 0 ? thread->top - count : first - count;
    reverse_slots(first, split);
    reverse_slots(split, thread->top);
    reverse_slots(first, thread->top);
}

void lua_copy(lua_State *thread, int from, int to) {
    api_store(thread, to, api_value(thread, from));
}

int lua_checkstack(lua_State *thread, int count) {
    if (thread->stack_limit - thread->top >= count) {
        return true;
    }
    return count <= MAX_FRAME_VALUES - lua_gettop(thread) && stack_try_grow(thread, (size_t)count);
}

void lua_xmove(lua_State *from, lua_State *to, int count) {
    if (from == to) {
        return;
    }
    thread_touch(to);
    from->top -= count;
    for (int index = 0; index < count; index++) {
        value_copy(to->top++, from->top + index);
    }
}

// ---- Reading ----

int lua_type(lua_State *thread, int index) {
    const Value *slot = api_slot(thread, index);
    return slot == &api_absent ? LUA_TNONE : tag_type(slot->tag);
}

const char *lua_typename(lua_State *thread, int type) {
    return type == LUA_TNONE ? "no value" : thread->vm->type_names[type]->bytes;
}

int lua_isnumber(lua_State *thread, int index) {
    Value number;
    return coerce_to_number(api_value(thread, index), &number);
}

int lua_isstring(lua_State *thread, int index) {
    Value value = api_value(thread, index);
    return value.tag == TAG_STRING || is_number(value);
}

int lua_iscfunction(lua_State *thread, int index) {
    return api_slot(thread, index)->tag == TAG_NATIVE;
}

int lua_isinteger(lua_State *thread, int index) {
    return api_slot(thread, index)->tag == TAG_INTEGER;
}

int lua_isuserdata(lua_State *thread, int index) {
    uint64_t tag = api_slot(thread, index)->tag;
    return tag == TAG_USERDATA || tag == TAG_POINTER;
}

lua_Number lua_tonumberx(lua_State *thread, int index, int *converted) {
    Value number;
    bool valid = coerce_to_number(api_value(thread, index), &number);
    if (converted) {
        *converted = valid;
    }
    return valid ? number_to_float(number) : 0;
}

lua_Integer lua_tointegerx(lua_State *thread, int index, int *converted) {
    Value number;
    int64_t integer = 0;
    bool valid =
        coerce_to_number(api_value(thread, index), &number) && number_to_integer(number, &integer);
    if (converted) {
        *converted = valid;
    }
    return valid ? integer : 0;
}

int lua_toboolean(lua_State *thread, int index) {
    return is_truthy(api_value(thread, index));
}

String *api_string(Thread *thread, int index) {
    Value value = api_value(thread, index);
    if (value.tag == TAG_STRING) {
        return value.as.string;
    }
    if (!is_number(value)) {
        return nullptr;
    }
    char text[NUMBER_TEXT_SIZE];
    String *string = string_new(thread, text, number_to_text(value, text));
    api_store(thread, index, string_value(string));
    return string;
}

const char *lua_tolstring(lua_State *thread, int index, size_t *length) {
    const String *string = api_string(thread, index);
    if (length) {
        *length = string ? string->length : 0;
    }
    return string ? string->bytes : nullptr;
}

lua_Unsigned lua_rawlen(lua_State *thread, int index) {
    Value value = api_value(thread, index);
    switch (value.tag) {
    case TAG_STRING:
        return value.as.string->length;
    case TAG_TABLE:
        return table_length(value.as.table);
    case TAG_USERDATA:
        return value.as.userdata->size;
    default:
        return 0;
    }
}

lua_CFunction lua_tocfunction(lua_State *thread, int index) {
    Value value = api_value(thread, index);
    return value.tag == TAG_NATIVE ? value.as.native->function : nullptr;
}

void *lua_touserdata(lua_State *thread, int index) {
    Value value = api_value(thread, index);
    if (value.tag == TAG_USERDATA) {
        return userdata_bytes(value.as.userdata);
    }
    return value.tag == TAG_POINTER ? value.as.pointer : nullptr;
}

lua_State *lua_tothread(lua_State *thread, int index) {
    Value value = api_value(thread, index);
    return value.tag == TAG_THREAD ? value.as.thread : nullptr;
}

const void *lua_topointer(lua_State *thread, int index) {
    Value value = api_value(thread, index);
    switch (value.tag) {
    case TAG_POINTER:
    case TAG_USERDATA:
        return lua_touserdata(thread, index);
    case TAG_STRING:
    case TAG_THREAD:
        return value.as.pointer;
    default:
        return is_object(value) ? api_identity(thread->vm, value.as.object) : nullptr;
    }
}

// ---- Operators ----

void lua_arith(lua_State *thread, int operation) {
    int count = operation == LUA_OPUNM || operation == LUA_OPBNOT ? 1 : 2;
    thread_touch(thread);
    Value result = operate_arithmetic(thread, operation, thread->top[-count], thread->top[-1]);
    thread->top -= count;
    api_push(thread, result);
}

int lua_rawequal(lua_State *thread, int first, int second) {
    const Value *left = api_slot(thread, first);
    const Value *right = api_slot(thread, second);
    return left != &api_absent && right != &api_absent && values_raw_equal(*left, *right);
}

int lua_compare(lua_State *thread, int first, int second, int comparison) {
    const Value *left = api_slot(thread, first);
    const Value *right = api_slot(thread, second);
    thread_touch(thread);
    return left != &api_absent && right != &api_absent &&
           operate_compare(thread, comparison, *left, *right);
}

void lua_concat(lua_State *thread, int count) {
    thread_touch(thread);
    if (count == 0) {
        stack_push(thread, string_value(thread->vm->empty_string));
    } else if (count > 1) {
        operate_concat(thread, count);
    }
}

void lua_len(lua_State *thread, int index) {
    thread_touch(thread);
    api_push(thread, operate_length(thread, api_value(thread, index)));
}

// ---- Pushing ----

void lua_pushnil(lua_State *thread) {
    stack_push(thread, nil_value());
}

void lua_pushboolean(lua_State *thread, int truth) {
    stack_push(thread, boolean_value(truth != 0));
}

void lua_pushinteger(lua_State *thread, lua_Integer integer) {
    stack_push(thread, integer_value(integer));
}

void lua_pushnumber(lua_State *thread, lua_Number number) {
    stack_push(thread, float_value(number));
}

void lua_pushlightuserdata(lua_State *thread, void *pointer) {
    stack_push(thread, pointer_value(pointer));
}

int lua_pushthread(lua_State *thread) {
    api_push(thread, object_value(thread, TAG_THREAD));
    return thread == thread->vm->main_thread;
}

const char *lua_pushlstring(lua_State *thread, const char *bytes, size_t length) {
    String *string = length > 0 ? string_new(thread, bytes, length) : thread->vm->empty_string;
    api_push(thread, string_value(string));
    return string->bytes;
}

const char *lua_pushstring(lua_State *thread, const char *text) {
    if (!text) {
        lua_pushnil(thread);
        return nullptr;
    }
    return lua_pushlstring(thread, text, strlen(text));
}

size_t lua_stringtonumber(lua_State *thread, const char *text) {
    size_t length = strlen(text);
    Value number;
    if (!number_from_text(text, length, &number)) {
        return 0;
    }
    stack_push(thread, number);
    return length + 1;
}

void lua_pushcclosure(lua_State *thread, lua_CFunction function, int upvalue_count) {
    if (upvalue_count == 0) {
        api_push(thread, object_value(native_for(thread, function), TAG_NATIVE));
        return;
    }
    Native *native = native_new(thread, function, upvalue_count);
    thread->top -= upvalue_count;
    for (int index = 0; index < upvalue_count; index++) {
        value_copy(&native->upvalues[index], thread->top + index);
        gc_barrier(thread->vm, native, native->upvalues[index]);
    }
    api_push(thread, object_value(native, TAG_NATIVE));
}

void *lua_newuserdatauv(lua_State *thread, size_t size, int value_count) {
    if (size > PTRDIFF_MAX / 2) {
        raise_memory_error(thread);
    }
    Userdata *userdata = userdata_new(thread, size, value_count);
    api_push(thread, object_value(userdata, TAG_USERDATA));
    return userdata_bytes(userdata);
}
