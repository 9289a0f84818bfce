// Runtime errors, worded as the reference implementation words them.
//
// If a Lua function is running, thread->pc is its instruction, there is room to push at the top,
// and the message starts with its position.
#pragma once

#include "vm/runtime/state.h"

// Where the running instruction found a value, so that the message can name it: a register number,
// or one of these.
typedef int Origin;
enum { ORIGIN_UNKNOWN = -1, ORIGIN_UPVALUE = -2 };

typedef struct {
    Value value;
    Origin origin;
} Operand;

// The format is that of printf.
[[gnu::format(printf, 2, 3), noreturn]] void raise_error(Thread *thread, const char *format, ...);
// "attempt to index a nil value (local 'x')"
[[noreturn]] void raise_type_error(Thread *thread, Operand culprit, const char *action);
// The running instruction, or a C function, tried to call `callee`.
[[noreturn]] void raise_call_error(Thread *thread, Value callee);
// No metamethod applies, and number_arithmetic() failed for any of its reasons.
[[noreturn]] void raise_arithmetic_error(Thread *thread, int operation, Operand left,
                                         Operand right);
[[noreturn]] void raise_concat_error(Thread *thread, Operand left, Operand right);
[[noreturn]] void raise_compare_error(Thread *thread, Value left, Value right);
// `what` is "initial", "limit" or "step".
[[noreturn]] void raise_for_error(Thread *thread, Value culprit, const char *what);
// "variable 'x' got a non-closable value"; `slot` is in the running frame.
[[noreturn]] void raise_close_error(Thread *thread, const Value *slot);

enum { CHUNK_ID_SIZE = LUA_IDSIZE };
// A chunk's name as messages show it. `source` is nullptr if stripped.
void chunk_id(char text[CHUNK_ID_SIZE], const String *source);
