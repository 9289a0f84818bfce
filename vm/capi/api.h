// What the files of the C API share: stack indices, pushes and conversions.
//
// A host may hand the API any thread, running or not, so an object reaches a stack only through
// api_push() or api_store(), which tell the collector.
#pragma once

#include "vm/runtime/frame.h"
#include "vm/runtime/number.h"

#include <lauxlib.h>

// Added in Lua 5.4.6; older headers lack it.
// NOLINTNEXTLINE(readability-redundant-declaration)
LUA_API int lua_closethread(lua_State *thread, lua_State *from);

// What an acceptable index with no value leads to. It is nil, and never written.
[[gnu::visibility("hidden")]] extern const Value api_absent;

Value *api_pseudo_slot(Thread *thread, int index);

static inline Value *api_slot(Thread *thread, int index) {
    if (index > 0) {
        Value *slot = thread->base + index - 1;
        return slot < thread->top ? slot : (Value *)&api_absent;
    }
    return index > LUA_REGISTRYINDEX ? thread->top + index : api_pseudo_slot(thread, index);
}
static inline Value api_value(Thread *thread, int index) {
    return value_load(api_slot(thread, index));
}
void api_store(Thread *thread, int index, Value value);

// Returns the value's type.
static inline int api_push(Thread *thread, Value value) {
    thread_touch(thread);
    stack_push(thread, value);
    return tag_type(value.tag);
}
static inline Value api_pop(Thread *thread) {
    return value_load(--thread->top);
}

// Gives a number as it is, and reads a numeral in a string.
static inline bool coerce_to_number(Value value, Value *number) {
    if (is_number(value)) {
        *number = value;
        return true;
    }
    return value.tag == TAG_STRING &&
           number_from_text(value.as.string->bytes, value.as.string->length, number);
}

// Collects. Converts a number in its slot; nullptr for all else that is no string.
String *api_string(Thread *thread, int index);

// Writes a code point of up to 31 bits, and returns the number of bytes.
enum { UTF8_MAX_BYTES = 6 };
size_t utf8_encode(uint32_t code, char bytes[UTF8_MAX_BYTES]);

// Pushes "string.rep" or "print" if a loaded module holds the function at the index.
bool api_push_library_name(lua_State *thread, int index);

// Stands for the address of an object that may move. It is odd, so it equals no real object's.
static inline void *api_identity(Vm *vm, Object *object) {
    return (void *)(((uintptr_t)1 << 44) + ((uintptr_t)object_identity(vm, object) << 4) + 1);
}
