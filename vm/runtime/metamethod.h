// Metatables and the look-up of metamethods.
#pragma once

#include "vm/runtime/value.h"

// ADD ... BNOT are in the order of LUA_OPADD ... LUA_OPBNOT.
// clang-format off
#define METAMETHODS(X)                                                                             \
    X(ADD, add) X(SUB, sub) X(MUL, mul) X(MOD, mod) X(POW, pow) X(DIV, div) X(IDIV, idiv)          \
    X(BAND, band) X(BOR, bor) X(BXOR, bxor) X(SHL, shl) X(SHR, shr) X(UNM, unm) X(BNOT, bnot)      \
    X(INDEX, index) X(NEWINDEX, newindex) X(LEN, len) X(EQ, eq) X(LT, lt) X(LE, le)                \
    X(CONCAT, concat) X(CALL, call) X(CLOSE, close) X(GC, gc) X(MODE, mode) X(NAME, name)          \
    X(METATABLE, metatable) X(PAIRS, pairs) X(TOSTRING, tostring)
// clang-format on

typedef enum {
#define DECLARE(upper, lower) META_##upper,
    METAMETHODS(DECLARE)
#undef DECLARE
        META_NONE
} Metamethod;

Table *metatable_of(Vm *vm, Value value);
// For any type. Registers the object for finalization if the metatable has __gc.
void metatable_set(Thread *thread, Value value, Table *metatable);
// Nil if `metatable` is nullptr or lacks it.
Value metatable_lookup(Vm *vm, const Table *metatable, Metamethod metamethod);

static inline Value metamethod_of(Vm *vm, Value value, Metamethod metamethod) {
    return metatable_lookup(vm, metatable_of(vm, value), metamethod);
}

// The type's name for messages, which __name overrides.
const char *value_type_name(Vm *vm, Value value);
