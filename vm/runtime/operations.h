// Lua's operators with their metamethods, for C code. All of these collect, and may move the stack.
#pragma once

#include "vm/runtime/state.h"

bool values_raw_equal(Value left, Value right);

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
