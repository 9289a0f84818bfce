// Offsets that C, the assembly in switch.S and translated code all rely on. thread.h asserts them.
#pragma once

// A bank is what GS points at: a header, each function's depth of recursion, each block's count,
// and each call's count and cost.
#define BANK_THREAD 0
#define BANK_SHADOW 8
#define BANK_TOTAL 16
#define BANK_FLAGS 24
#define BANK_EXIT 32
#define BANK_LINK 36
#define BANK_REPEAT 40
#define BANK_TARGET 40
#define BANK_RESUME 48
#define BANK_SAVED 56
#define BANK_R11 (BANK_SAVED + 8 * 11)
#define BANK_COUNTDOWN 184
#define COUNTDOWN_CELLS 16
#define RECORD_LIMIT 0x400000 // Of functions, of blocks and of calls.
#define BANK_DEPTHS 512
#define BANK_BLOCKS (RECORD_LIMIT + 0x1800)
#define BANK_CALLS (BANK_BLOCKS + 8 * RECORD_LIMIT + 0x400)
#define BANK_SIZE (BANK_CALLS + 16 * RECORD_LIMIT)

#define THREAD_REGISTERS 0
#define THREAD_FLAGS 128
#define THREAD_FS 136
#define THREAD_STACK 144
#define THREAD_VECTORS 152
#define THREAD_INTERRUPTED 160
#define THREAD_RELEASED 164

// Values of BANK_EXIT that name no Exit record.
#define LEFT_NOTHING 0
#define LEFT_INTERRUPTED 1
#define LEFT_RETURN 2
#define LEFT_INDIRECT 3
#define LEFT_FIRST_EXIT 4

// What program_syscall() gives when a signal came first. No system call returns it to a process.
#define SYSCALL_NOT_MADE (-512)
