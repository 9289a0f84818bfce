// Lua's operators with their metamethods, for C code. All of these collect, and may move the stack.
#pragma once

#include "vm/debug/errors.h"

bool values_raw_equal(Value left, Value right);

// ---- The part of each operator that calls nothing ----
// Each returns nil once it has done the job, or else the metamethod that must do it. `origin` says
// where the running instruction found the first operand.

// Follows __index tables, leaving `object` at the last one.
Value resolve_index(Thread *thread, Value *object, Value key, Origin origin, Value *result);
// `store` is the object, the key and the value; the object is left likewise.
Value resolve_assignment(Thread *thread, Value store[3], bool key_is_literal, Origin origin);
Value resolve_arithmetic(Thread *thread, int operation, Operand left, Operand right, Value *result);
Value resolve_comparison(Thread *thread, int comparison, Value left, Value right, bool *result);
Value resolve_length(Thread *thread, Operand operand, Value *result);
// Joins the `*count` values from `first` on, from the right, and lowers the count. The metamethod
// is for the last two of those left. `origin` is that of the first.
Value resolve_concatenation(Thread *thread, Value *first, size_t *count, Origin origin);

// ---- Whole operators ----

Value operate_index(Thread *thread, Value object, Value key);
// `key_is_literal` says that the key names a field, as in lua_setfield().
void operate_assign(Thread *thread, Value object, Value key, Value value, bool key_is_literal);
// `operation` is one of LUA_OPADD ... LUA_OPBNOT; a unary one takes its operand twice.
Value operate_arithmetic(Thread *thread, int operation, Value left, Value right);
// `comparison` is LUA_OPEQ, LUA_OPLT or LUA_OPLE.
bool operate_compare(Thread *thread, int comparison, Value left, Value right);
Value operate_length(Thread *thread, Value value);
// Replaces the `count` values on top, at least two, with their concatenation.
void operate_concat(Thread *thread, int count);
