// The routines and labels of switch.S.
#pragma once

#include "tracer/native/thread.h"

// Translated code jumps here with BANK_EXIT set, the total in r11 and all else the program's.
void switch_to_engine(void);
// Calls dispatch() on a fresh engine stack, then runs the code that it returns.
[[noreturn]] void switch_to_dispatcher(void);
const uint8_t *dispatch(Thread *thread);
extern const uint8_t resume_start[], resume_end[];

// Makes a system call, unless the thread is interrupted before the kernel has accepted it or the
// kernel wants it restarted. Then it gives SYSCALL_NOT_MADE.
long program_syscall(long number, const uint64_t arguments[6]);
extern const uint8_t syscall_window_start[], syscall_window_end[], syscall_abandoned[];

// The one instruction of copy_checked() that may fault, and where to go on if it does.
extern const uint8_t copy_instruction[], copy_failed[];

// The child calls thread_begin() and enters the dispatcher.
long clone_thread(uint64_t flags, Thread *child, Address parent_id, Address child_id);
void thread_begin(Thread *thread);
// Starts a thread of the engine's own, which ends when `run` returns.
long clone_helper(uint64_t flags, void *stack, void (*run)(void), volatile int *id);
// Marks the Thread as free for reuse, and ends it without touching its stack again.
[[noreturn]] void exit_thread(Thread *thread, int status);

void return_from_signal(void);

// All threads run engine code on the first thread's TLS; the lock keeps them apart.
extern uint64_t engine_fs;
// The XSAVE components that C code may change, and the size of their standard layout.
extern uint32_t vector_state_mask, vector_state_size;
