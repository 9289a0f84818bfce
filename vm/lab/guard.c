#include "vm/lab/guard.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static struct {
    const Region *ranges;
    size_t count;
    size_t page_size;
    volatile char selector; // The kernel reads it at each system call.
    volatile bool is_exact;
    struct sigaction old_fault, old_call;
} guard;

static bool protect_all(int protection) {
    bool done = true;
    for (size_t i = 0; i < guard.count; i++) {
        done &= mprotect(guard.ranges[i].start, guard.ranges[i].size, protection) == 0;
    }
    return done;
}

static void give_up(void) {
    guard.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
    guard.is_exact = false;
    protect_all(PROT_READ | PROT_WRITE);
}

#ifdef __x86_64__

static bool is_guarded(const void *address) {
    for (size_t i = 0; i < guard.count; i++) {
        if (region_holds(guard.ranges[i], address)) {
            return true;
        }
    }
    return false;
}

static void on_fault(int number, siginfo_t *fault, void *) {
    int saved_errno = errno;
    char selector = guard.selector, *address = fault->si_addr;
    guard.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
    if (!guard.is_exact || !is_guarded(address)) {
        // A real fault, which happens again on return.
        sigaction(number, &guard.old_fault, nullptr);
    } else if (mprotect(address - (uintptr_t)address % guard.page_size, guard.page_size,
                        PROT_READ | PROT_WRITE) == 0) {
        guard.selector = selector;
    } else {
        give_up(); // The process has too many mappings.
    }
    errno = saved_errno;
}

static void access_bytes(const volatile char *bytes, size_t size) {
    for (size_t offset = 0; offset < size && is_guarded((const char *)bytes + offset);
         offset += guard.page_size - (uintptr_t)(bytes + offset) % guard.page_size) {
        (void)bytes[offset];
    }
}

static void access_path(const volatile char *path) {
    while (is_guarded((const char *)path) && *path) {
        path++;
    }
}

// False for a call whose use of memory is not known here.
static bool access_arguments(long number, const long *arguments) {
    switch (number) {
    case SYS_read:
    case SYS_write:
    case SYS_pread64:
    case SYS_pwrite64:
        access_bytes((char *)arguments[1], (size_t)arguments[2]);
        return true;
    case SYS_openat:
    case SYS_unlink:
    case SYS_rename:
        access_path((char *)arguments[number == SYS_openat]);
        access_path(number == SYS_rename ? (char *)arguments[1] : nullptr);
        return true;
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_brk:
    case SYS_close:
    case SYS_lseek:
    case SYS_ftruncate:
    case SYS_fallocate:
    case SYS_getpid:
        return true;
    case SYS_fstat:
    case SYS_newfstatat:
    case SYS_ioctl:
    case SYS_fcntl:
    case SYS_clock_gettime:
    case SYS_getrandom:
    case SYS_memfd_create:
        return !is_guarded((char *)arguments[0]) && !is_guarded((char *)arguments[1]) &&
               !is_guarded((char *)arguments[2]);
    default:
        return false;
    }
}

static void on_system_call(int, siginfo_t *call, void *context) {
    enum { SYSCALL_LENGTH = 2 };
    int saved_errno = errno;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const long arguments[] = {registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
                              registers[REG_R10], registers[REG_R8],  registers[REG_R9]};
    guard.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
    if (access_arguments(call->si_syscall, arguments) && guard.is_exact) {
        long result = syscall(call->si_syscall, arguments[0], arguments[1], arguments[2],
                              arguments[3], arguments[4], arguments[5]);
        registers[REG_RAX] = result == -1 ? -errno : result;
        guard.selector = SYSCALL_DISPATCH_FILTER_BLOCK;
    } else {
        give_up();
        registers[REG_RAX] = call->si_syscall;
        registers[REG_RIP] -= SYSCALL_LENGTH;
    }
    errno = saved_errno;
}

static bool intercept(void) {
    enum { RESTORER_LENGTH = 16 };
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, &guard.old_fault);
    action.sa_sigaction = on_system_call;
    sigaction(SIGSYS, &action, &guard.old_call);
    // The call that returns from a handler must pass.
    sigaction(SIGSYS, nullptr, &action);
    return action.sa_restorer && prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON,
                                       action.sa_restorer, RESTORER_LENGTH, &guard.selector) == 0;
}

#else

static bool intercept(void) {
    sigaction(SIGSEGV, nullptr, &guard.old_fault);
    sigaction(SIGSYS, nullptr, &guard.old_call);
    return false;
}

#endif

void guard_begin(const Region *ranges, size_t count) {
    guard.ranges = ranges;
    guard.count = count;
    guard.page_size = (size_t)getpagesize();
    guard.is_exact = intercept() && protect_all(PROT_NONE);
    if (guard.is_exact) {
        guard.selector = SYSCALL_DISPATCH_FILTER_BLOCK;
    } else {
        give_up();
    }
}

bool guard_stop(void) {
    guard.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
    return guard.is_exact;
}

void guard_end(void) {
    give_up();
    prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0);
    sigaction(SIGSEGV, &guard.old_fault, nullptr);
    sigaction(SIGSYS, &guard.old_call, nullptr);
}
