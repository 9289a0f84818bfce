// Calls, errors and coroutines, for C code. All of these collect, and may move the stack.
#pragma once

#include "vm/runtime/state.h"

// All of lua_callk() and lua_pcallk(); `handler` is a stack slot or nullptr.
void call_function(Thread *thread, int argument_count, int wanted, lua_KContext context,
                   lua_KFunction continuation);
int call_protected(Thread *thread, int argument_count, int wanted, const Value *handler,
                   lua_KContext context, lua_KFunction continuation);
// The same for the runtime's own calls, which no yield may cross; `flags` mark the frame.
int call_protected_flagged(Thread *thread, int argument_count, int wanted, unsigned flags);

// The quickest call, for one result: callback_begin(), push the arguments, call_back(). No yield
// may cross it. It pops all that was pushed.
static inline Value *callback_begin(Thread *thread, Value function) {
    stack_push(thread, function);
    stack_push(thread, nil_value());
    return thread->top - 2;
}
Value call_back(Thread *thread, Value *slot);

// Runs `body` in the current C frame, and catches what it raises without calling a message
// handler. After an error the top is where it was, plus the error value. `body` calls no Lua code.
int run_protected(Thread *thread, void (*body)(Thread *thread, void *data), void *data);

// Raises the value on top, as lua_error() does: the message handler runs first.
[[noreturn]] void raise_value(Thread *thread);
// Raises the value on top with a status other than LUA_ERRRUN, with no message handler.
[[noreturn]] void raise_status(Thread *thread, int status);
[[noreturn]] void raise_memory_error(Thread *thread);

// All of lua_resume(), lua_yieldk(), lua_isyieldable() and lua_closethread().
int coroutine_resume(Thread *thread, Thread *from, int argument_count, int *result_count);
int coroutine_yield(Thread *thread, int count, lua_KContext context, lua_KFunction continuation);
bool coroutine_can_yield(const Thread *thread);
int coroutine_close(Thread *thread, Thread *from);

// All of lua_toclose(). When a C function returns, the runtime closes what it marked.
void closing_mark(Thread *thread, Value *slot);
// Closes the marked variables at `slot` and above, latest first, for lua_settop() and
// lua_closeslot(). Test thread->closing_count first.
void closing_run(Thread *thread, Value *slot);

// ---- Transfers of control without C recursion ----
// A library function checks its arguments and ends with `return transfer_...(thread)`.

// The stack is: function, arguments. The results are those of pcall.
int transfer_pcall(Thread *thread);
// The stack is: function, message handler, arguments.
int transfer_xpcall(Thread *thread);
// The stack is: coroutine, arguments. The results are those of coroutine.resume.
int transfer_resume(Thread *thread);
// The whole stack is arguments. Results and errors are those of a coroutine.wrap function.
int transfer_resume_wrapped(Thread *thread, Thread *coroutine);
// Yields the whole stack.
int transfer_yield(Thread *thread);
