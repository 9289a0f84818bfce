// catch_signal() runs with the program's FS and without the lock, so it must not use libc.
#include "tracer/native/signals.h"

#include "tracer/native/cache.h"
#include "tracer/native/switch.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define BIT(number) ((SignalSet)1 << ((number) - 1))

enum { TRAP_FLAG = 0x100, HAS_RESTORER = 0x04000000, POKE_VALUE = 0x51504B45 };

static const SignalSet needed =
    BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) | BIT(SIGTRAP);
static const SignalSet harmless = BIT(SIGCHLD) | BIT(SIGCONT) | BIT(SIGURG) | BIT(SIGWINCH) |
                                  BIT(SIGSTOP) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU);

bool signal_is_needed(int number) {
    return needed & signal_bit(number);
}

bool signal_kills_by_default(int number) {
    return !(harmless & signal_bit(number));
}

static void set_kernel_mask(SignalSet mask) {
    raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof mask);
}

static void set_kernel_action(int number, SignalAction action) {
    raw_syscall(SYS_rt_sigaction, number, (long)&action, 0, sizeof(SignalSet));
}

void signal_kill_process(int number) {
    set_kernel_action(number, (SignalAction){});
    raw_syscall(SYS_tkill, raw_syscall(SYS_gettid, 0, 0, 0, 0), number, 0, 0);
    set_kernel_mask(~signal_bit(number));
    // The first process of a namespace survives its own signals.
    _exit(128 + number);
}

// ---- The handler ----

static bool lies_between(const uint8_t *code, const uint8_t *start, const uint8_t *end) {
    return (uintptr_t)code >= (uintptr_t)start && (uintptr_t)code < (uintptr_t)end;
}

static bool stop_at_mark(Thread *thread, greg_t *registers) {
    const Mark *mark = cache_mark_at((uint8_t *)registers[REG_RIP], &thread->stopped_block);
    if (!mark) {
        return false;
    }
    if (mark->state & MARK_SWAPPED) {
        thread->bank->saved[R11] = registers[REG_R11];
        registers[REG_R11] = (greg_t)thread->bank->total;
    }
    thread->stopped_mark = mark;
    thread->bank->exit = LEFT_INTERRUPTED;
    registers[REG_RIP] = (greg_t)switch_to_engine;
    return true;
}

// Within instrumentation, the thread goes one instruction at a time until it is at a mark.
static void head_for_dispatcher(Thread *thread, greg_t *registers) {
    const uint8_t *code = (uint8_t *)registers[REG_RIP];
    thread->interrupted = true;
    thread->stepping = cache_contains(code) && !stop_at_mark(thread, registers);
    registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (thread->stepping ? TRAP_FLAG : 0);
    if (lies_between(code, resume_start, resume_end)) {
        registers[REG_RIP] = (greg_t)switch_to_dispatcher;
    } else if (lies_between(code, syscall_window_start, syscall_window_end)) {
        registers[REG_RIP] = (greg_t)syscall_abandoned;
    }
}

static void catch_fault(Thread *thread, const siginfo_t *details, greg_t *registers) {
    const uint8_t *code = (uint8_t *)registers[REG_RIP];
    if (code == copy_instruction) {
        registers[REG_RIP] = (greg_t)copy_failed;
    } else if (cache_contains(code) &&
               (uintptr_t)details->si_addr - (uintptr_t)thread->shadow_area < PAGE_BYTES) {
        raw_syscall(SYS_mprotect, (long)thread->shadow_area, PAGE_BYTES, PROT_READ | PROT_WRITE, 0);
        thread->shadow_full = true;
        head_for_dispatcher(thread, registers);
    } else if (cache_contains(code) && stop_at_mark(thread, registers)) {
        thread->fault = *details;
        thread->fault_error = registers[REG_ERR];
        thread->fault_trap = registers[REG_TRAPNO];
        thread->fault_address = registers[REG_CR2];
        head_for_dispatcher(thread, registers);
    } else {
        static const char text[] =
            "quern: the recorder itself has faulted; no profile is written\n";
        raw_syscall(SYS_write, message_descriptor, (long)text, sizeof text - 1, 0);
        signal_kill_process(details->si_signo);
    }
}

static void catch_signal(int number, siginfo_t *details, void *data) {
    ucontext_t *context = data;
    greg_t *registers = context->uc_mcontext.gregs;
    Thread *thread = current_thread();
    bool is_step = number == SIGTRAP && details->si_code == TRAP_TRACE && thread->stepping;
    bool is_poke = number == SIGTRAP && details->si_code == SI_QUEUE &&
                   details->si_value.sival_int == POKE_VALUE;
    if (!is_step && signal_is_needed(number) && details->si_code > 0) {
        catch_fault(thread, details, registers);
        return;
    }
    if (!is_step && !is_poke) {
        thread->pending_details[number] = *details;
        thread->pending |= signal_bit(number);
        if (!signal_is_needed(number)) {
            *(SignalSet *)&context->uc_sigmask = ~needed;
        }
    }
    head_for_dispatcher(thread, registers);
}

bool signal_poke(const Thread *thread) {
    siginfo_t details = {.si_signo = SIGTRAP, .si_code = SI_QUEUE};
    details.si_value.sival_int = POKE_VALUE;
    return raw_syscall(SYS_rt_tgsigqueueinfo, thread->process_id, thread->id, SIGTRAP,
                       (long)&details) == 0;
}

// ---- The kernel's state ----

void signals_block_all(void) {
    set_kernel_mask(~(SignalSet)0);
}

void signals_apply_mask(Thread *thread) {
    set_kernel_mask(~needed);
    if (!(thread->pending & ~needed)) {
        set_kernel_mask(thread->blocked & ~needed);
    }
}

void signals_apply_action(const Thread *thread, int number) {
    SignalAction action = thread->actions[number];
    bool is_default = action.handler == (Address)SIG_DFL;
    bool is_handled = !is_default && action.handler != (Address)SIG_IGN;
    if (is_handled || signal_is_needed(number) || (is_default && signal_kills_by_default(number))) {
        uint64_t kept =
            is_handled ? action.flags & (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT) : SA_RESTART;
        action =
            (SignalAction){(Address)catch_signal, kept | SA_SIGINFO | SA_ONSTACK | HAS_RESTORER,
                           (Address)return_from_signal, ~(SignalSet)0};
    }
    set_kernel_action(number, action);
}

void signals_initialize(Thread *thread) {
    SignalSet all = ~(SignalSet)0;
    raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)&thread->blocked, sizeof all);
    static SignalAction actions[SIGNAL_COUNT];
    thread->actions = actions;
    for (int number = 1; number < SIGNAL_COUNT; number++) {
        raw_syscall(SYS_rt_sigaction, number, 0, (long)&thread->actions[number], sizeof all);
        signals_apply_action(thread, number);
    }
}

void signals_begin_thread(Thread *thread) {
    stack_t stack = {.ss_sp = thread->signal_stack, .ss_size = SIGNAL_STACK_BYTES};
    raw_syscall(SYS_sigaltstack, (long)&stack, 0, 0, 0);
    signals_apply_mask(thread);
}

void signals_prepare_exec(const Thread *thread) {
    for (int number = 1; number < SIGNAL_COUNT; number++) {
        // Setting the default would discard such a signal if it is pending.
        if (!signal_kills_by_default(number)) {
            continue;
        }
        bool ignored = thread->actions[number].handler == (Address)SIG_IGN;
        set_kernel_action(number,
                          (SignalAction){.handler = (Address)(ignored ? SIG_IGN : SIG_DFL)});
    }
    set_kernel_mask(thread->blocked);
}

void signals_after_failed_exec(Thread *thread) {
    for (int number = 1; number < SIGNAL_COUNT; number++) {
        signals_apply_action(thread, number);
    }
    signals_apply_mask(thread);
}
