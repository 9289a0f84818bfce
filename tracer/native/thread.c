#include "tracer/native/thread.h"

#include "tracer/native/countdown.h"
#include "tracer/native/emit.h"
#include "tracer/native/recording.h"
#include "tracer/native/settings.h"
#include "tracer/native/shadow.h"
#include "tracer/native/signals.h"
#include "tracer/native/switch.h"

#include <asm/hwcap2.h>
#include <cpuid.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { ENGINE_STACK_BYTES = 4 << 20, LOCK_SPINS = 100 };

Thread *threads;
Account *accounts;
uint64_t engine_fs;
uint32_t vector_state_mask, vector_state_size;

static Thread *retired;
static Bank *first_bank;
static unsigned account_count;

// ---- The lock ----
// The engine's libc believes that it has one thread, so its own locks would not work.

enum { UNLOCKED, LOCKED, CONTENDED };
static _Atomic int lock;
static _Atomic int epoch; // Changes whenever a waiter may have something to see.
static unsigned running_count, stopper_count, waiter_count;

void engine_lock(void) {
    for (int spin = 0; spin < LOCK_SPINS; spin++) {
        int expected = UNLOCKED;
        if (lock == UNLOCKED && atomic_compare_exchange_weak(&lock, &expected, LOCKED)) {
            return;
        }
        __builtin_ia32_pause();
    }
    while (atomic_exchange(&lock, CONTENDED) != UNLOCKED) {
        raw_syscall(SYS_futex, (long)&lock, FUTEX_WAIT_PRIVATE, CONTENDED, 0);
    }
}

void engine_unlock(void) {
    if (atomic_exchange(&lock, UNLOCKED) == CONTENDED) {
        raw_syscall(SYS_futex, (long)&lock, FUTEX_WAKE_PRIVATE, 1, 0);
    }
}

static void await_change(void) {
    int seen = epoch;
    waiter_count++;
    engine_unlock();
    raw_syscall(SYS_futex, (long)&epoch, FUTEX_WAIT_PRIVATE, seen, 0);
    engine_lock();
    waiter_count--;
}

static void announce_change(void) {
    if (waiter_count) {
        epoch++;
        raw_syscall(SYS_futex, (long)&epoch, FUTEX_WAKE_PRIVATE, INT_MAX, 0);
    }
}

// ---- Stopping the world ----

void thread_settled(Thread *thread) {
    if (!thread->running) {
        return;
    }
    thread->running = false;
    if (--running_count == 0) {
        announce_change();
    }
    if (thread->poked) {
        // Take the signal now, or it would break off the program's next system call.
        raw_syscall(SYS_getpid, 0, 0, 0, 0);
        thread->poked = false;
    }
}

void thread_await_turn(void) {
    while (stopper_count) {
        await_change();
    }
}

void thread_running(Thread *thread) {
    thread->running = true;
    running_count++;
}

bool any_thread_runs(void) {
    return running_count > 0;
}

void stop_world(void) {
    if (!running_count) {
        return;
    }
    stopper_count++;
    for (Thread *thread = threads; thread; thread = thread->next) {
        if (thread->running && !thread->poked) {
            thread->poked = true;
            if (!signal_poke(thread)) { // A borrowed thread that was killed.
                thread_settled(thread);
            }
        }
    }
    while (running_count) {
        await_change();
    }
    stopper_count--;
    announce_change();
}

// ---- Banks ----

static Bank *bank_new(void) {
    return reserve(BANK_SIZE, PROT_READ | PROT_WRITE);
}

static void point_gs_at(const Bank *bank) {
    __asm__ volatile("wrgsbase %0" : : "r"(bank) : "memory");
}

static Bank *wanted_bank(const Thread *thread) {
    bool counted = thread->collecting && recording_instrumented && thread->account;
    return counted ? thread->account->bank : thread->idle_bank;
}

void thread_choose_bank(Thread *thread) {
    Bank *bank = wanted_bank(thread);
    if (bank != thread->bank) {
        shadow_close_all(thread);
        *bank = *thread->bank;
        thread->bank = bank;
        point_gs_at(bank);
        shadow_open_all(thread);
    }
}

static Account *open_account(Thread *thread) {
    Account **link = &accounts;
    while (*link && ((*link)->thread || settings.separate_threads)) {
        link = &(*link)->next;
    }
    if (!*link) {
        *link = allocate(sizeof(Account));
        (*link)->bank = account_count == 0 ? first_bank : bank_new();
        (*link)->number = ++account_count;
    }
    (*link)->thread = thread;
    return *link;
}

bool banks_are_several(void) {
    return threads->next || threads->bank != first_bank;
}

void account_free(Account *account) {
    flat_profile_free(account->profile);
    // The first bank lies beside the code cache, and a forked child uses it again.
    if (account->bank == first_bank) {
        wipe(account->bank, BANK_SIZE);
    } else {
        munmap(account->bank, BANK_SIZE);
    }
    free(account);
}

// ---- Life cycle ----

static Thread *thread_memory(void) {
    for (Thread **link = &retired; *link; link = &(*link)->next) {
        Thread *thread = *link;
        if (thread->released) {
            *link = thread->next;
            return thread;
        }
    }
    size_t size = PAGE_BYTES + ENGINE_STACK_BYTES + SIGNAL_STACK_BYTES + vector_state_size;
    uint8_t *memory = reserve(size, PROT_READ | PROT_WRITE);
    mprotect(memory, PAGE_BYTES, PROT_NONE);
    Thread *thread = allocate(sizeof *thread);
    thread->stack = thread->signal_stack = memory + PAGE_BYTES + ENGINE_STACK_BYTES;
    thread->vectors = thread->signal_stack + SIGNAL_STACK_BYTES;
    thread->idle_bank = bank_new();
    return thread;
}

static Thread *thread_blank(bool borrowed) {
    Thread *thread = thread_memory();
    *thread = (Thread){
        .stack = thread->stack,
        .signal_stack = thread->signal_stack,
        .vectors = thread->vectors,
        .idle_bank = thread->idle_bank,
        .shadow_area = thread->shadow_area,
        .shadow_size = thread->shadow_size,
        .boundaries = thread->boundaries,
        .boundary_capacity = thread->boundary_capacity,
        .borrowed = borrowed,
        .collecting = settings.collect_at_start,
        .alternate_stack = {.ss_flags = SS_DISABLE},
        .next = threads,
    };
    threads = thread;
    thread->account = borrowed ? nullptr : open_account(thread);
    thread->bank = wanted_bank(thread);
    *thread->bank = (Bank){.thread = thread};
    shadow_create(thread);
    return thread;
}

void thread_begin(Thread *thread) {
    point_gs_at(thread->bank);
    thread->id = raw_syscall(SYS_gettid, 0, 0, 0, 0);
    thread->process_id = raw_syscall(SYS_getpid, 0, 0, 0, 0);
    signals_begin_thread(thread);
}

static void measure_vector_state(void) {
    enum { X87_SSE_AVX_AVX512 = 0xE7, LEGACY_AND_HEADER = 576 };
    unsigned size, offset, features, unused;
    __cpuid(1, size, offset, features, unused);
    if (!(features & bit_OSXSAVE) || !(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE)) {
        fail("recording needs a processor with XSAVE and FSGSBASE, and Linux 5.9 or later");
    }
    __asm__("xgetbv" : "=a"(vector_state_mask), "=d"(unused) : "c"(0));
    vector_state_mask &= X87_SSE_AVX_AVX512;
    // Components lie in order, so the last one ends the area.
    int last = 31 - __builtin_clz(vector_state_mask);
    __cpuid_count(13, last, size, offset, features, unused);
    vector_state_size = last > 1 ? offset + size : LEGACY_AND_HEADER;
}

Thread *thread_first(void) {
    measure_vector_state();
    first_bank = (Bank *)sole_bank;
    __asm__("rdfsbase %0" : "=r"(engine_fs));
    Thread *thread = thread_blank(false);
    signals_initialize(thread);
    thread_begin(thread);
    return thread;
}

Thread *thread_new(const Thread *parent, bool borrowed) {
    Thread *thread = thread_blank(borrowed);
    memcpy(thread->registers, parent->registers, sizeof thread->registers);
    memcpy(thread->vectors, parent->vectors, vector_state_size);
    thread->flags = parent->flags;
    thread->fs = parent->fs;
    thread->pc = parent->pc;
    thread->actions = parent->actions;
    thread->blocked = parent->blocked;
    return thread;
}

void thread_retire(Thread *thread) {
    thread_settled(thread);
    countdown_collect(thread);
    shadow_close_all(thread);
    index_clear(&thread->depths);
    if (thread->account) {
        thread->account->thread = nullptr;
    }
    Thread **link = &threads;
    while (*link != thread) {
        link = &(*link)->next;
    }
    *link = thread->next;
    thread->next = retired;
    retired = thread;
}

bool thread_has_siblings(const Thread *thread) {
    for (const Thread *other = threads; other; other = other->next) {
        if (other != thread && !other->borrowed) {
            return true;
        }
    }
    return false;
}

static bool any_thread_is_borrowed(void) {
    for (const Thread *thread = threads; thread; thread = thread->next) {
        if (thread->lent_by_vfork) {
            return true;
        }
    }
    return false;
}

void threads_await_borrowers(void) {
    enum { STEP_NS = 1000000, STEPS = 2000 };
    for (int step = 0; step < STEPS && any_thread_is_borrowed(); step++) {
        engine_unlock();
        raw_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = STEP_NS}, 0, 0, 0);
        engine_lock();
    }
}

void threads_after_fork(Thread *survivor) {
    threads = survivor;
    survivor->next = nullptr;
    survivor->id = survivor->process_id = raw_syscall(SYS_getpid, 0, 0, 0, 0);
    survivor->borrowed = false;
    survivor->pending = 0;
    running_count = stopper_count = waiter_count = account_count = 0;

    // Counting starts again in a bank of its own.
    shadow_close_all(survivor);
    *survivor->idle_bank = *survivor->bank;
    survivor->bank = survivor->idle_bank;
    point_gs_at(survivor->bank);
    shadow_open_all(survivor);
    while (accounts) {
        Account *account = accounts;
        accounts = account->next;

        account_free(account);
    }
    survivor->account = open_account(survivor);
}
