// What every part of the engine needs: raw system calls, memory, and the way out on failure.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef uint64_t Address; // In the traced program.

// In the order of their encoding.
// clang-format off
typedef enum {
    RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15, REGISTER_COUNT
} Register;
// clang-format on

enum { PAGE_BYTES = 4096, EXIT_CANNOT_TRACE = 125 };

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline Address page_floor(Address address) {
    return address & ~(Address)(PAGE_BYTES - 1);
}

static inline Address page_ceiling(Address address) {
    return page_floor(address + PAGE_BYTES - 1);
}

// Gives -errno on failure and touches no libc state, so it needs neither the lock nor the
// engine's FS.
static inline long raw_syscall6(long number, long first, long second, long third, long fourth,
                                long fifth, long sixth) {
    register long r10 __asm__("r10") = fourth;
    register long r8 __asm__("r8") = fifth;
    register long r9 __asm__("r9") = sixth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline long raw_syscall(long number, long first, long second, long third, long fourth) {
    return raw_syscall6(number, first, second, third, fourth, 0, 0);
}

static inline bool syscall_failed(long result) {
    return (unsigned long)result > -4096UL;
}

// Where messages go: a private copy of standard error, which programs often close.
extern int message_descriptor;

[[gnu::format(printf, 1, 2)]] void message(const char *format, ...);
// Prints a message and ends the process with EXIT_CANNOT_TRACE.
[[gnu::format(printf, 1, 2), noreturn]] void fail(const char *format, ...);

// These end the process when memory runs out. New memory is zero, except from make_room().
void *allocate(size_t size);
[[gnu::format(printf, 1, 2)]] char *format_text(const char *format, ...);
void *make_room(void *items, size_t count, size_t *capacity, size_t item_size);
// Address space that costs nothing until it is touched.
void *reserve(size_t size, int protection);
void reserve_at(Address address, size_t size, int protection);
// Makes reserved memory zero again, and gives its pages back.
void wipe(void *start, size_t size);
