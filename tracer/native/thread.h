// The program's threads, and the lock that lets one at a time into the engine.
//
// A thread is either running translated code or settled. A settled thread is wholly described by
// its registers, `pc` and shadow stack, and holds no pointer into the code cache. Only
// settled threads' counters may be read.
#pragma once

#include "tracer/native/access.h"
#include "tracer/native/contexts.h"
#include "tracer/native/index.h"
#include "tracer/native/layout.h"
#include "tracer/profile.h"

#include <signal.h>

typedef struct Thread Thread;

// One call in progress. The shadow stack grows downwards. The code that runs always belongs to the
// context that the top frame called.
typedef struct {
    uint64_t call; // Its id.
    Address sp;    // Where the program's return address lies; for a jump, the stack pointer.
} Frame;

typedef struct {
    Thread *thread;
    Frame *shadow;
    uint64_t total; // Instructions so far, while r11 does not hold them.
    uint64_t flags; // As `lahf; seto al` leaves them.
    uint32_t exit;  // Why translated code was left.
    uint32_t link;  // The site of the last indirect branch.
    union {
        uint64_t repeat; // rcx before a `rep` instruction.
        Address target;  // Of the last indirect branch.
    };
    const uint8_t *resume;
    uint64_t saved[REGISTER_COUNT]; // The program's registers, while they are borrowed.
    // Blocks that may run before the next look at --dump-every-bb. With one cell, every block
    // would wait for the store of the one before.
    int64_t countdown[COUNTDOWN_CELLS];
} Bank;

typedef uint64_t SignalSet;

// The kernel's struct sigaction.
typedef struct {
    Address handler;
    uint64_t flags;
    Address restorer;
    SignalSet mask;
} SignalAction;

enum { SIGNAL_COUNT = 65, SIGNAL_STACK_BYTES = 64 << 10 };

// The counts of one thread, or of several in turn. It outlives them until it has been read.
typedef struct Account {
    struct Account *next;
    Bank *bank;
    Thread *thread;       // nullptr once the thread has ended.
    unsigned number;      // From 1, in order of creation.
    FlatProfile *profile; // What has been read and not yet written.
} Account;

struct Thread {
    uint64_t registers[REGISTER_COUNT];
    uint64_t flags, fs;
    uint8_t *stack;
    uint8_t *vectors;
    volatile uint32_t interrupted; // It must pass through the dispatcher before it goes on.
    volatile uint32_t released;

    Address pc;
    bool running;
    volatile bool poked;
    int id, process_id;
    bool borrowed;      // A child process that shares this one's memory, as after vfork().
    bool lent_by_vfork; // Its parent waits for it, and retires it.
    Thread *next;

    // Counts go to the account's bank while they are collected, and else to one that nobody reads.
    Bank *bank, *idle_bank;
    Account *account;
    bool collecting;
    uint64_t set_aside; // Instructions of finished signal handlers, taken out of the total.
    Index depths;       // Of each watched function.

    int64_t granted; // The sum of the countdown cells when they were filled.

    uint8_t *shadow_area; // A guard page, then room for frames.
    size_t shadow_size;
    volatile bool shadow_full;
    struct Boundary *boundaries;
    size_t boundary_count, boundary_capacity;

    SignalAction *actions, own_actions[SIGNAL_COUNT];
    SignalSet blocked;
    SignalSet waiting_mask; // What sigsuspend() or its kin blocked when a signal ended the wait.
    bool was_waiting;
    stack_t alternate_stack;
    uint8_t *signal_stack;
    _Atomic SignalSet pending; // Caught but not delivered.
    siginfo_t pending_details[SIGNAL_COUNT];
    siginfo_t fault; // Raised by the instruction at `pc`, if its number is not 0.
    uint64_t fault_error, fault_trap, fault_address;
    volatile bool stepping;
    const struct Block *stopped_block; // Where a signal took the thread out of translated code.
    const struct Mark *stopped_mark;

    char **exec_arguments; // A borrowed thread cannot free them once its exec has worked.
};

#define ASSERT_OFFSET(type, member, offset)                                                        \
    static_assert(offsetof(type, member) == (offset), #member)
ASSERT_OFFSET(Bank, thread, BANK_THREAD);
ASSERT_OFFSET(Bank, shadow, BANK_SHADOW);
ASSERT_OFFSET(Bank, saved, BANK_SAVED);
ASSERT_OFFSET(Bank, link, BANK_LINK);
ASSERT_OFFSET(Bank, total, BANK_TOTAL);
ASSERT_OFFSET(Bank, flags, BANK_FLAGS);
ASSERT_OFFSET(Bank, exit, BANK_EXIT);
ASSERT_OFFSET(Bank, countdown, BANK_COUNTDOWN);
ASSERT_OFFSET(Bank, repeat, BANK_REPEAT);
ASSERT_OFFSET(Bank, resume, BANK_RESUME);
static_assert(sizeof(Bank) <= BANK_DEPTHS, "header");
ASSERT_OFFSET(Thread, registers, THREAD_REGISTERS);
ASSERT_OFFSET(Thread, flags, THREAD_FLAGS);
ASSERT_OFFSET(Thread, fs, THREAD_FS);
ASSERT_OFFSET(Thread, stack, THREAD_STACK);
ASSERT_OFFSET(Thread, vectors, THREAD_VECTORS);
ASSERT_OFFSET(Thread, interrupted, THREAD_INTERRUPTED);
ASSERT_OFFSET(Thread, released, THREAD_RELEASED);

static inline uint64_t *bank_counter(Bank *bank, uint32_t offset) {
    return (uint64_t *)((uint8_t *)bank + offset);
}

static inline Thread *current_thread(void) {
    Thread *thread;
    __asm__ volatile("mov %%gs:%c1, %0" : "=r"(thread) : "i"(BANK_THREAD));
    return thread;
}

extern Thread *threads;
extern Account *accounts;

void engine_lock(void);
void engine_unlock(void);

void thread_settled(Thread *thread);
// Waits while another thread is stopping the world; the lock is released meanwhile.
void thread_await_turn(void);
void thread_running(Thread *thread);
bool any_thread_runs(void);
// Returns when every thread is settled. They stay so until the caller, which must be settled
// itself, releases the lock.
void stop_world(void);

// Checks the processor and the kernel, and makes the caller the program's first thread.
Thread *thread_first(void);
// A copy of the parent's registers and signal state, with an empty shadow stack.
Thread *thread_new(const Thread *parent, bool borrowed);
// Takes the thread out of the list. Its memory is used again once `released` is set.
void thread_retire(Thread *thread);
// A process ends with the lock held, so its vfork() children get some time to leave its memory.
void threads_await_borrowers(void);
// In the child of a fork: forgets all other threads.
void threads_after_fork(Thread *survivor);
// Whether the program has a thread besides this one.
bool thread_has_siblings(const Thread *thread);
// It must be out of the list, and no thread's.
void account_free(Account *account);
// Whether code may run with another bank than the first.
bool banks_are_several(void);
// Moves the calling thread to the bank that its state asks for.
void thread_choose_bank(Thread *thread);
