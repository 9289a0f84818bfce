// Catching signals. The engine owns every handler, because the program's handlers must run
// translated and must see the program's own registers.
//
// A caught signal is noted in the Thread, and the thread is brought to the dispatcher, which
// delivers it. All further signals stay blocked in the kernel until then.
#pragma once

#include "tracer/native/thread.h"

static inline SignalSet signal_bit(int number) {
    return (SignalSet)1 << (number - 1);
}

// Takes over the signal state that the process started with.
void signals_initialize(Thread *thread);
// In a new thread, which starts with every signal blocked.
void signals_begin_thread(Thread *thread);

void signals_block_all(void);
// Gives the kernel the thread's mask, unless a caught signal is waiting.
void signals_apply_mask(Thread *thread);
// Gives the kernel what the program's action for a signal needs.
void signals_apply_action(const Thread *thread, int number);
// Leaves the kernel with the very mask and ignored signals that the program has asked for.
void signals_prepare_exec(const Thread *thread);
// Undoes that.
void signals_after_failed_exec(Thread *thread);

// Whether the engine needs the signal itself, so that the program only seems to block it.
bool signal_is_needed(int number);
bool signal_kills_by_default(int number);
// Brings a running thread to the dispatcher. False if it no longer exists.
bool signal_poke(const Thread *thread);
// Ends the process by the signal's default action.
[[noreturn]] void signal_kill_process(int number);
