#include "tracer/native/delivery.h"

#include "tracer/native/recording.h"
#include "tracer/native/shadow.h"
#include "tracer/native/switch.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum {
    RED_ZONE = 128,
    AUTO_DISARM = INT32_MIN,
    SMALLEST_STACK = 2048,
    DIRECTION_FLAG = 0x400,
    RESTORED_FLAGS = 0x40CD5, // Arithmetic, direction and alignment check.
    FRAME_FLAGS = 7,          // UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS.
    // Offsets in an XSAVE area.
    MXCSR = 24,
    MXCSR_MASK = 28,
    SOFTWARE_BYTES = 464,
    HEADER = 512,
    HEADER_SIZE = 64,
};

static const uint64_t user_segments = 0x002B000000000033;
static const SignalSet unblockable = 1 << (SIGKILL - 1) | 1 << (SIGSTOP - 1);

// The kernel's struct rt_sigframe.
typedef struct {
    Address return_address;
    uint64_t flags;
    Address link;
    stack_t stack;
    mcontext_t machine;
    SignalSet mask;
    siginfo_t details;
} SignalFrame;

static const int context_index[REGISTER_COUNT] = {
    REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
    REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};

void signal_raise_fault(Thread *thread, int number, int code, Address address, int trap) {
    thread->fault = (siginfo_t){.si_signo = number, .si_code = code};
    thread->fault.si_addr = (void *)address;
    thread->fault_error = 0;
    thread->fault_trap = trap;
    thread->fault_address = address;
}

void signal_die(Thread *thread, int number) {
    if (!thread->borrowed) {
        recording_finish();
    } else {
        engine_unlock();
    }
    signal_kill_process(number);
}

void reset_vectors(Thread *thread) {
    uint32_t control = 0x1F80;
    memset(thread->vectors + HEADER, 0, HEADER_SIZE);
    memcpy(thread->vectors + MXCSR, &control, sizeof control);
}

// ---- The alternate stack ----

static bool on_alternate_stack(const Thread *thread) {
    const stack_t *stack = &thread->alternate_stack;
    return !(stack->ss_flags & AUTO_DISARM) &&
           thread->registers[RSP] - 1 - (Address)stack->ss_sp < stack->ss_size;
}

static long change_stack(Thread *thread, stack_t stack) {
    int mode = stack.ss_flags & ~AUTO_DISARM;
    if (on_alternate_stack(thread)) {
        return -EPERM;
    }
    if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE) {
        return -EINVAL;
    }
    if (mode != SS_DISABLE && stack.ss_size < SMALLEST_STACK) {
        return -ENOMEM;
    }
    stack.ss_flags &= AUTO_DISARM;
    thread->alternate_stack = mode == SS_DISABLE ? (stack_t){.ss_flags = SS_DISABLE} : stack;
    return 0;
}

long signal_set_stack(Thread *thread, Address stack, Address old) {
    stack_t wanted, previous = thread->alternate_stack;
    previous.ss_flags |= on_alternate_stack(thread) ? SS_ONSTACK : 0;
    if (stack && !program_read(&wanted, stack, sizeof wanted)) {
        return -EFAULT;
    }
    long result = stack ? change_stack(thread, wanted) : 0;
    return !result && old && !program_write(old, &previous, sizeof previous) ? -EFAULT : result;
}

// ---- Actions and masks ----

long signal_set_action(Thread *thread, int number, Address action, Address old, size_t set_size) {
    if (number < 1 || number >= SIGNAL_COUNT || set_size != sizeof(SignalSet) ||
        (action && signal_bit(number) & unblockable)) {
        return -EINVAL;
    }
    SignalAction wanted, previous = thread->actions[number];
    if (action) {
        if (!program_read(&wanted, action, sizeof wanted)) {
            return -EFAULT;
        }
        wanted.mask &= ~unblockable;
        thread->actions[number] = wanted;
        signals_apply_action(thread, number);
    }
    return old && !program_write(old, &previous, sizeof previous) ? -EFAULT : 0;
}

static void set_blocked(Thread *thread, SignalSet blocked) {
    thread->blocked = blocked & ~unblockable;
    signals_apply_mask(thread);
}

long signal_set_mask(Thread *thread, int how, Address set, Address old, size_t set_size) {
    SignalSet wanted, previous = thread->blocked;
    if (set_size != sizeof wanted || (set && (how < SIG_BLOCK || how > SIG_SETMASK))) {
        return -EINVAL;
    }
    if (set) {
        if (!program_read(&wanted, set, sizeof wanted)) {
            return -EFAULT;
        }
        set_blocked(thread, how == SIG_BLOCK     ? previous | wanted
                            : how == SIG_UNBLOCK ? previous & ~wanted
                                                 : wanted);
    }
    return old && !program_write(old, &previous, sizeof previous) ? -EFAULT : 0;
}

long signal_list_pending(const Thread *thread, Address set, size_t set_size) {
    SignalSet pending = 0;
    long result = raw_syscall(SYS_rt_sigpending, (long)&pending, (long)set_size, 0, 0);
    pending = (pending | thread->pending) & thread->blocked;
    return result || program_write(set, &pending, set_size) ? result : -EFAULT;
}

// ---- Frames ----

static bool write_vectors(Thread *thread, Address address) {
    uint32_t end_magic = FP_XSTATE_MAGIC2;
    struct _fpx_sw_bytes software = {.magic1 = FP_XSTATE_MAGIC1,
                                     .extended_size = vector_state_size + sizeof end_magic,
                                     .xstate_bv = vector_state_mask,
                                     .xstate_size = vector_state_size};
    memcpy(thread->vectors + SOFTWARE_BYTES, &software, sizeof software);
    return program_write(address, thread->vectors, vector_state_size) &&
           program_write(address + vector_state_size, &end_magic, sizeof end_magic);
}

// Whatever the program left there, XRSTOR must accept the result.
static bool read_vectors(Thread *thread, Address address) {
    uint8_t *vectors = thread->vectors;
    uint32_t control, control_mask, magic;
    uint64_t components = 3;
    memcpy(&control_mask, vectors + MXCSR_MASK, sizeof control_mask);
    if (!address) {
        reset_vectors(thread);
        return true;
    }
    if (!program_read(vectors, address, HEADER)) {
        return false;
    }
    memcpy(&magic, vectors + SOFTWARE_BYTES, sizeof magic);
    if (magic == FP_XSTATE_MAGIC1) {
        if (!program_read(vectors, address, vector_state_size)) {
            return false;
        }
        memcpy(&components, vectors + HEADER, sizeof components);
    }
    components &= vector_state_mask;
    memset(vectors + HEADER, 0, HEADER_SIZE);
    memcpy(vectors + HEADER, &components, sizeof components);
    memcpy(&control, vectors + MXCSR, sizeof control);
    control &= control_mask;
    memcpy(vectors + MXCSR, &control, sizeof control);
    return true;
}

static SignalFrame frame_for(const Thread *thread, const siginfo_t *details, Address restorer) {
    SignalFrame frame = {.return_address = restorer,
                         .flags = FRAME_FLAGS,
                         .stack = thread->alternate_stack,
                         .mask = thread->blocked,
                         .details = *details};
    greg_t *registers = frame.machine.gregs;
    for (int reg = 0; reg < REGISTER_COUNT; reg++) {
        registers[context_index[reg]] = (greg_t)thread->registers[reg];
    }
    registers[REG_RIP] = (greg_t)thread->pc;
    registers[REG_EFL] = (greg_t)thread->flags;
    registers[REG_CSGSFS] = (greg_t)user_segments;
    registers[REG_ERR] = (greg_t)thread->fault_error;
    registers[REG_TRAPNO] = (greg_t)thread->fault_trap;
    registers[REG_OLDMASK] = (greg_t)thread->blocked;
    registers[REG_CR2] = (greg_t)thread->fault_address;
    return frame;
}

// False if the frame does not fit.
static bool start_handler(Thread *thread, const siginfo_t *details, SignalSet blocked) {
    int number = details->si_signo;
    SignalAction action = thread->actions[number];
    stack_t *alternate = &thread->alternate_stack;
    Address interrupted = thread->registers[RSP], resumes_at = thread->pc;
    bool was_on_alternate = on_alternate_stack(thread);
    bool switches = action.flags & SA_ONSTACK && alternate->ss_size && !was_on_alternate;
    Address top =
        switches ? (Address)alternate->ss_sp + alternate->ss_size : interrupted - RED_ZONE;
    Address vectors = (top - vector_state_size - 4) & ~(Address)63;
    Address sp = ((vectors - sizeof(SignalFrame)) & ~(Address)15) - 8;
    SignalFrame frame = frame_for(thread, details, action.restorer);
    frame.machine.fpregs = (void *)vectors;
    if (((switches || was_on_alternate) && sp <= (Address)alternate->ss_sp) ||
        !write_vectors(thread, vectors) || !program_write(sp, &frame, sizeof frame)) {
        return false;
    }
    if (alternate->ss_flags & AUTO_DISARM) {
        *alternate = (stack_t){.ss_flags = SS_DISABLE};
    }
    if (action.flags & SA_RESETHAND) {
        thread->actions[number].handler = (Address)SIG_DFL;
        signals_apply_action(thread, number);
    }
    thread->registers[RSP] = sp;
    thread->registers[RAX] = 0;
    thread->registers[RDI] = number;
    thread->registers[RSI] = sp + offsetof(SignalFrame, details);
    thread->registers[RDX] = sp + offsetof(SignalFrame, flags);
    thread->flags &= ~DIRECTION_FLAG;
    thread->pc = action.handler;
    reset_vectors(thread);
    set_blocked(thread,
                blocked | action.mask | (action.flags & SA_NODEFER ? 0 : signal_bit(number)));
    shadow_enter_signal(thread, interrupted, resumes_at);
    return true;
}

void signal_return(Thread *thread) {
    SignalFrame frame;
    if (!program_read(&frame, thread->registers[RSP] - 8, offsetof(SignalFrame, details)) ||
        !read_vectors(thread, (Address)frame.machine.fpregs)) {
        signal_die(thread, SIGSEGV);
    }
    const greg_t *registers = frame.machine.gregs;
    for (int reg = 0; reg < REGISTER_COUNT; reg++) {
        thread->registers[reg] = registers[context_index[reg]];
    }
    thread->pc = registers[REG_RIP];
    thread->flags = (thread->flags & ~RESTORED_FLAGS) | (registers[REG_EFL] & RESTORED_FLAGS);
    change_stack(thread, frame.stack);
    set_blocked(thread, frame.mask);
    shadow_leave_signal(thread);
}

// ---- Delivery ----

static bool is_handled(const Thread *thread, int number) {
    return thread->actions[number].handler > (Address)SIG_IGN;
}

static void run_handler(Thread *thread, const siginfo_t *details, SignalSet blocked) {
    if (start_handler(thread, details, blocked)) {
        return;
    }
    if (details->si_signo == SIGSEGV) {
        signal_die(thread, SIGSEGV);
    }
    signal_raise_fault(thread, SIGSEGV, SI_KERNEL, 0, 0);
}

static void deliver_fault(Thread *thread) {
    siginfo_t details = thread->fault;
    int number = details.si_signo;
    thread->fault.si_signo = 0;
    if (number == SIGILL || number == SIGFPE) {
        details.si_addr = (void *)thread->pc;
    }
    if (!is_handled(thread, number) || thread->blocked & signal_bit(number)) {
        signal_die(thread, number);
    }
    run_handler(thread, &details, thread->blocked);
}

static SignalSet mask_in_force(const Thread *thread) {
    return thread->was_waiting ? thread->waiting_mask : thread->blocked;
}

// A signal that the engine needs cannot wait in the kernel, so it waits here while it is blocked.
static int next_signal(const Thread *thread) {
    for (SignalSet rest = thread->pending; rest; rest &= rest - 1) {
        int number = __builtin_ctzll(rest) + 1;
        if (!signal_is_needed(number) || !(mask_in_force(thread) & signal_bit(number))) {
            return number;
        }
    }
    return 0;
}

bool signal_waits(const Thread *thread) {
    return next_signal(thread) != 0;
}

bool signal_deliver(Thread *thread) {
    if (thread->fault.si_signo) {
        deliver_fault(thread);
        return true;
    }
    int number = next_signal(thread);
    SignalSet blocked = mask_in_force(thread);
    thread->was_waiting = false;
    if (!number) {
        return false;
    }
    siginfo_t details = thread->pending_details[number];
    thread->pending &= ~signal_bit(number);
    bool is_default = thread->actions[number].handler == (Address)SIG_DFL;
    if (blocked & signal_bit(number) || (is_default && !signal_kills_by_default(number))) {
        // The program changed its mind after the signal was caught: the kernel gets it back.
        raw_syscall(SYS_rt_tgsigqueueinfo, thread->process_id, thread->id, number, (long)&details);
    } else if (is_default) {
        signal_die(thread, number);
    } else if (is_handled(thread, number)) {
        run_handler(thread, &details, blocked);
        return true;
    }
    signals_apply_mask(thread);
    return true;
}
