// Signals as the program sees them: what the kernel would do with its stack and its registers.
#pragma once

#include "tracer/native/signals.h"

// Notes a fault that the engine found on the processor's behalf.
void signal_raise_fault(Thread *thread, int number, int code, Address address, int trap);
// Whether signal_deliver() has something to do.
bool signal_waits(const Thread *thread);
// Starts the handler of one signal, or acts as the default says. False if none was waiting.
bool signal_deliver(Thread *thread);
// Writes the profile, and ends the process by a signal.
[[noreturn]] void signal_die(Thread *thread, int number);
// Gives the vector registers the state that a process and a handler start with.
void reset_vectors(Thread *thread);

// The program's system calls, with their results.
long signal_set_action(Thread *thread, int number, Address action, Address old, size_t set_size);
long signal_set_mask(Thread *thread, int how, Address set, Address old, size_t set_size);
long signal_list_pending(const Thread *thread, Address set, size_t set_size);
long signal_set_stack(Thread *thread, Address stack, Address old);
void signal_return(Thread *thread);
