// Closures, cells and C functions.
#pragma once

#include "vm/bytecode/prototype.h"
#include "vm/runtime/state.h"

// Library functions that the interpreter or the JIT handles itself in the common cases. In all
// others the C function is called, so it stays the definition.
typedef enum {
    BUILTIN_NONE,
    BUILTIN_ASSERT,
    BUILTIN_GETMETATABLE,
    BUILTIN_IPAIRS,
    BUILTIN_IPAIRS_STEP, // The iterator that ipairs returns.
    BUILTIN_NEXT,
    BUILTIN_PAIRS,
    BUILTIN_PCALL,
    BUILTIN_RAWEQUAL,
    BUILTIN_RAWGET,
    BUILTIN_RAWLEN,
    BUILTIN_RAWSET,
    BUILTIN_SELECT,
    BUILTIN_SETMETATABLE,
    BUILTIN_TONUMBER,
    BUILTIN_TYPE,
    BUILTIN_XPCALL,
    BUILTIN_MATH_ABS,
    BUILTIN_MATH_CEIL,
    BUILTIN_MATH_COS,
    BUILTIN_MATH_EXP,
    BUILTIN_MATH_FLOOR,
    BUILTIN_MATH_LOG,
    BUILTIN_MATH_MAX,
    BUILTIN_MATH_MIN,
    BUILTIN_MATH_RANDOM,
    BUILTIN_MATH_SIN,
    BUILTIN_MATH_SQRT,
    BUILTIN_MATH_TYPE,
    BUILTIN_STRING_BYTE,
    BUILTIN_STRING_CHAR,
    BUILTIN_STRING_LEN,
    BUILTIN_STRING_SUB,
    BUILTIN_TABLE_INSERT,
    BUILTIN_TABLE_REMOVE,
    BUILTIN_TABLE_UNPACK,
    BUILTIN_COUNT,
} Builtin;

// The one permanent Native for a C function. Never collects.
Native *native_for(Thread *thread, lua_CFunction function);
// Collects. The upvalues are nil.
Native *native_new(Thread *thread, lua_CFunction function, int upvalue_count);
// Libraries declare their builtins when they are opened.
void native_declare_builtin(Thread *thread, lua_CFunction function, Builtin builtin);
void natives_close(Vm *vm);

// Collects. Pushes a closure whose upvalues are new cells holding nil. Call it after gc_unpause().
void closure_push_main(Thread *thread, Prototype *prototype);
// These two leave it to the caller to tell the tracer.
// Collects. Instantiates a child of the running function.
Closure *closure_new(Thread *thread, Prototype *prototype);
// Collects. The cell holds the value in a stack slot.
Cell *cell_new(Thread *thread, const Value *slot);

static inline void cell_set(Vm *vm, Cell *cell, Value value) {
    cell->value.bits = value.as.bits;
    cell->value_tag = (uint8_t)value.tag;
    gc_barrier(vm, cell, value);
}

// For the debug interface, which may change what the source never does: compiled code that relied
// on the variable is invalidated.
void closure_set_upvalue(Vm *vm, Closure *closure, int index, Value value);
void closure_join_upvalue(Vm *vm, Closure *closure, int index, Cell *cell);
// `slot` is a register or a vararg of some frame, and may hold a cell.
void frame_set_variable(Vm *vm, Value *slot, Value value);
