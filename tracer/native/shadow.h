// A thread's calls in progress. Translated code pushes and pops the ordinary ones; all that is
// irregular comes here: longjmp, exceptions, coroutines, signal handlers and watched functions.
//
// The thread must be settled. Functions that enter or leave a call may write a part.
#pragma once

#include "tracer/native/thread.h"

void shadow_create(Thread *thread);
// Makes the function at the thread's `pc` its outermost.
void shadow_begin(Thread *thread);
// After translated code has reached the guard page.
void shadow_make_room(Thread *thread);

static inline Context *shadow_context(const Thread *thread) {
    return calls[thread->bank->shadow->call].callee;
}

static inline const uint8_t *shadow_depths(const Thread *thread) {
    return (const uint8_t *)thread->bank;
}

// In the next three, `pc` and rsp are as they are after the transfer.
void shadow_call(Thread *thread, const Call *call);
// A `ret` that no pad accepted.
void shadow_return(Thread *thread);
// A jump to a place that may lie in another frame, or on another stack.
void shadow_land(Thread *thread, const Site *site);

// The thread is now at the handler's start. Before, rsp and `pc` were the two addresses.
void shadow_enter_signal(Thread *thread, Address interrupted, Address resumes_at);
// The thread is now where the handler has sent it.
void shadow_leave_signal(Thread *thread);

// Ends all calls as far as the bank is concerned, and starts them again, without counting them.
void shadow_close_all(Thread *thread);
void shadow_open_all(Thread *thread);
