// What the files of the standard library share.
//
// Library functions always run on the running thread, so they read their arguments and push their
// results in place. The inline checks handle the usual types, and leave conversions and errors to
// the auxiliary library.
#pragma once

#include "vm/capi/api.h"
#include "vm/runtime/function.h"
#include "vm/runtime/table.h"

#include <lualib.h>

typedef struct {
    char *bytes;
    size_t capacity;
} ScratchBlock;

// The strings that library functions give or look up often.
// clang-format off
#define LIBRARY_WORDS(X)                                                                           \
    X(TRUE, "true") X(FALSE, "false") X(INTEGER, "integer") X(FLOAT, "float") X(COUNT, "n")        \
    X(FILE, LUA_FILEHANDLE) X(INPUT, "_IO_input") X(OUTPUT, "_IO_output")                          \
    X(SUSPENDED, "suspended") X(RUNNING, "running") X(NORMAL, "normal") X(DEAD, "dead")        \
    X(HOOKS, "_HOOKKEY") X(CALL, "call") X(RETURN, "return") X(LINE, "line")                       \
    X(INSTRUCTIONS, "count") X(TAIL_CALL, "tail call")
// clang-format on

typedef enum {
#define DECLARE(name, text) WORD_##name,
    LIBRARY_WORDS(DECLARE)
#undef DECLARE
        WORD_END
} Word;

typedef struct LibraryState {
    String *words[WORD_END];
    uint64_t random[4];
    ScratchBlock *scratch; // One for each depth of calls from C; see buffer.h.
    size_t scratch_count;
    struct PatternCache *patterns;
} LibraryState;

typedef struct {
    const char *name;
    lua_CFunction function;
    Builtin builtin;
} LibraryFunction;

// Each luaopen_ function starts with one of these, which also make vm->library.
// Sets the functions in the table on top.
void library_fill(Thread *thread, const LibraryFunction *functions, size_t count);
// Pushes a table of the functions, with room for `extra` more fields.
void library_push(Thread *thread, const LibraryFunction *functions, size_t count, size_t extra);
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

int luaopen_quern(lua_State *thread);

// As luaL_error(), luaL_argerror() and luaL_typeerror().
#define library_error(thread, ...) (luaL_error(thread, __VA_ARGS__), unreachable())
[[gnu::cold, noreturn]] void argument_error(Thread *thread, int position, const char *reason);
[[gnu::cold, noreturn]] void argument_type_error(Thread *thread, int position,
                                                 const char *expected);

// Collects. As luaL_tolstring(), but replaces the value in its slot.
String *convert_for_display(Thread *thread, int position);

// ---- Arguments, counted from 1 ----

ALWAYS_INLINE int argument_count(const Thread *thread) {
    return (int)(thread->top - thread->base);
}
ALWAYS_INLINE bool argument_is(const Thread *thread, int position, Tag tag) {
    const Value *slot = thread->base + position - 1;
    return slot < thread->top && slot->tag == tag;
}
ALWAYS_INLINE Value argument(const Thread *thread, int position) {
    const Value *slot = thread->base + position - 1;
    return slot < thread->top ? value_load(slot) : nil_value();
}
// Of an argument whose type is known.
ALWAYS_INLINE Payload payload_at(const Thread *thread, int position) {
    return thread->base[position - 1].as;
}

ALWAYS_INLINE void check_argument(Thread *thread, bool valid, int position, const char *reason) {
    if (UNLIKELY(!valid)) {
        argument_error(thread, position, reason);
    }
}
ALWAYS_INLINE Value check_any(Thread *thread, int position) {
    check_argument(thread, position <= argument_count(thread), position, "value expected");
    return value_load(thread->base + position - 1);
}
ALWAYS_INLINE Table *check_table(Thread *thread, int position) {
    if (UNLIKELY(!argument_is(thread, position, TAG_TABLE))) {
        argument_type_error(thread, position, "table");
    }
    return payload_at(thread, position).table;
}
ALWAYS_INLINE void check_function(Thread *thread, int position) {
    if (UNLIKELY(!is_function(argument(thread, position)))) {
        argument_type_error(thread, position, "function");
    }
}
ALWAYS_INLINE int64_t check_integer(Thread *thread, int position) {
    return LIKELY(argument_is(thread, position, TAG_INTEGER)) ? payload_at(thread, position).integer
                                                              : luaL_checkinteger(thread, position);
}
ALWAYS_INLINE int64_t optional_integer(Thread *thread, int position, int64_t fallback) {
    return is_nil(argument(thread, position)) ? fallback : check_integer(thread, position);
}
ALWAYS_INLINE double check_number(Thread *thread, int position) {
    Value value = argument(thread, position);
    return LIKELY(is_number(value)) ? number_to_float(value) : luaL_checknumber(thread, position);
}
// Collects, if it converts a number.
ALWAYS_INLINE String *check_string(Thread *thread, int position) {
    if (UNLIKELY(!argument_is(thread, position, TAG_STRING))) {
        luaL_checkstring(thread, position);
    }
    return payload_at(thread, position).string;
}
ALWAYS_INLINE String *optional_string(Thread *thread, int position) {
    return is_nil(argument(thread, position)) ? thread->vm->empty_string
                                              : check_string(thread, position);
}

// Of the running C function.
ALWAYS_INLINE Value *upvalues_of(const Thread *thread) {
    return ((Native *)frame_header(thread->base)->function)->upvalues;
}

// Where a slice of `length` bytes starts and ends, as offsets from 0. The start may lie past it.
ALWAYS_INLINE size_t slice_start(int64_t position, size_t length) {
    if (position > 0) {
        return (size_t)position - 1;
    }
    return position == 0 || position < -(int64_t)length ? 0 : length + (size_t)position;
}
ALWAYS_INLINE size_t slice_end(int64_t position, size_t length) {
    if (position >= 0) {
        return (size_t)position < length ? (size_t)position : length;
    }
    return position < -(int64_t)length ? 0 : length + (size_t)position + 1;
}

// ---- Results ----

ALWAYS_INLINE int give(Thread *thread, Value value) {
    stack_push(thread, value);
    return 1;
}
// Collects.
ALWAYS_INLINE Value bytes_value(Thread *thread, const char *bytes, size_t length) {
    if (length <= 1) {
        const Vm *vm = thread->vm;
        return string_value(length == 1 ? vm->characters[(uint8_t)bytes[0]] : vm->empty_string);
    }
    return string_value(string_new(thread, bytes, length));
}
ALWAYS_INLINE Value word_value(const Thread *thread, Word word) {
    return string_value(thread->vm->library->words[word]);
}
ALWAYS_INLINE void reserve_results(Thread *thread, size_t count, const char *reason) {
    if (UNLIKELY(thread->stack_limit - thread->top < (ptrdiff_t)count)) {
        luaL_checkstack(thread, count < INT_MAX ? (int)count : INT_MAX, reason);
    }
}
