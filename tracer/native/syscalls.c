#include "tracer/native/syscalls.h"

#include "tracer/native/delivery.h"
#include "tracer/native/descriptors.h"
#include "tracer/native/memory.h"
#include "tracer/native/process.h"
#include "tracer/native/recording.h"
#include "tracer/native/settings.h"
#include "tracer/native/switch.h"
#include "tracer/native/watcher.h"

#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

enum { SYSCALL_BYTES = 2, ARCH_SHADOW_STACK_ENABLE = 0x5001 };

static long pass_on(long number, const uint64_t *arguments) {
    engine_unlock();
    long result = program_syscall(number, arguments);
    engine_lock();
    return result;
}

// ---- /proc/self/exe ----

bool names_own_executable(const Thread *thread, const char *path) {
    char by_number[32];
    if (strncmp(path, "/proc/", 6) != 0) {
        return false;
    }
    snprintf(by_number, sizeof by_number, "%d/exe", thread->process_id);
    return strcmp(path + 6, "self/exe") == 0 || strcmp(path + 6, "thread-self/exe") == 0 ||
           strcmp(path + 6, by_number) == 0;
}

static bool points_to_own_executable(const Thread *thread, Address address) {
    char *path = program_string(address);
    bool own = path && names_own_executable(thread, path);
    free(path);
    return own;
}

static long use_path(const Thread *thread, long number, uint64_t *arguments, int path,
                     bool follows) {
    if (follows && points_to_own_executable(thread, arguments[path])) {
        arguments[path] = (Address)program_executable;
    }
    return pass_on(number, arguments);
}

static long read_link(const Thread *thread, long number, const uint64_t *arguments, int path) {
    int size = (int)arguments[path + 2], length = (int)strlen(program_executable);
    if (size <= 0 || !points_to_own_executable(thread, arguments[path])) {
        return pass_on(number, arguments);
    }
    length = length < size ? length : size;
    return program_write(arguments[path + 1], program_executable, length) ? length : -EFAULT;
}

// ---- Others that need care ----

// The handler of a signal that ends the wait starts from the wait's mask.
static long wait_with_mask(Thread *thread, long number, const uint64_t *arguments, Address mask) {
    SignalSet set;
    bool has_mask = mask && program_read(&set, mask, sizeof set);
    long result = pass_on(number, arguments);
    if (has_mask && result == -EINTR) {
        thread->was_waiting = true;
        thread->waiting_mask = set;
    }
    return result;
}

static long select_with_mask(Thread *thread, const uint64_t *arguments) {
    Address mask = 0;
    if (arguments[5]) {
        program_read(&mask, arguments[5], sizeof mask);
    }
    return wait_with_mask(thread, SYS_pselect6, arguments, mask);
}

static long control_architecture(Thread *thread, const uint64_t *arguments) {
    uint64_t value = (int)arguments[0] == ARCH_GET_FS ? thread->fs : 0;
    switch ((int)arguments[0]) {
    case ARCH_SET_FS:
        if (arguments[1] >> 47) {
            return -EPERM;
        }
        thread->fs = arguments[1];
        return 0;
    case ARCH_GET_FS:
    case ARCH_GET_GS:
        return program_write(arguments[1], &value, sizeof value) ? 0 : -EFAULT;
    case ARCH_SET_GS:
        recording_abort("cannot trace a program that uses the GS segment");
    case ARCH_SHADOW_STACK_ENABLE:
        return -EINVAL;
    default:
        return pass_on(SYS_arch_prctl, arguments);
    }
}

// Some calls work only in a process with one thread. And the watcher must not keep rights that
// the program gives up.
static long pass_on_alone(const Thread *thread, long number, const uint64_t *arguments) {
    if (thread->borrowed) {
        return pass_on(number, arguments);
    }
    watcher_pause();
    long result = pass_on(number, arguments);
    watcher_resume();
    return result;
}

static long perform(Thread *thread, long number, uint64_t *argument) {
    switch (number) {
    case SYS_mmap:
        return memory_map(argument[0], argument[1], (int)argument[2], (int)argument[3],
                          (int)argument[4], argument[5]);
    case SYS_munmap:
        return memory_unmap(argument[0], argument[1]);
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        return memory_protect(number, argument[0], argument[1], (int)argument[2], (int)argument[3]);
    case SYS_mremap:
        return memory_remap(argument[0], argument[1], argument[2], (int)argument[3], argument[4]);
    case SYS_shmat:
        return memory_attach((int)argument[0], argument[1], (int)argument[2]);
    case SYS_shmdt:
        return memory_detach(argument[0]);
    case SYS_brk:
        return (long)memory_break(argument[0]);

    case SYS_rt_sigaction:
        return signal_set_action(thread, (int)argument[0], argument[1], argument[2], argument[3]);
    case SYS_rt_sigprocmask:
        return signal_set_mask(thread, (int)argument[0], argument[1], argument[2], argument[3]);
    case SYS_rt_sigpending:
        return signal_list_pending(thread, argument[0], argument[1]);
    case SYS_sigaltstack:
        return signal_set_stack(thread, argument[0], argument[1]);
    case SYS_rt_sigsuspend:
        return wait_with_mask(thread, number, argument, argument[0]);
    case SYS_ppoll:
        return wait_with_mask(thread, number, argument, argument[3]);
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return wait_with_mask(thread, number, argument, argument[4]);
    case SYS_pselect6:
        return select_with_mask(thread, argument);

    case SYS_clone:
        return process_clone(thread, (CloneArguments){argument[0], argument[1], argument[2],
                                                      argument[3], argument[4]});
    case SYS_fork:
        return process_clone(thread, (CloneArguments){.flags = SIGCHLD});
    case SYS_vfork:
        return process_clone(thread, (CloneArguments){.flags = CLONE_VM | CLONE_VFORK | SIGCHLD});
    case SYS_execve:
        return process_exec(thread,
                            (ExecArguments){AT_FDCWD, argument[0], argument[1], argument[2], 0});
    case SYS_execveat:
        return process_exec(thread, (ExecArguments){(int)argument[0], argument[1], argument[2],
                                                    argument[3], (int)argument[4]});
    case SYS_exit:
    case SYS_exit_group:
        return process_exit(thread, (int)argument[0], number == SYS_exit_group);
    // C libraries do without these. A restartable sequence would name untranslated addresses.
    case SYS_clone3:
    case SYS_rseq:
        return -ENOSYS;
    case SYS_arch_prctl:
        return control_architecture(thread, argument);
    case SYS_unshare:
    case SYS_setns:
    case SYS_setuid:
    case SYS_setgid:
    case SYS_setreuid:
    case SYS_setregid:
    case SYS_setresuid:
    case SYS_setresgid:
    case SYS_setgroups:
    case SYS_capset:
        return pass_on_alone(thread, number, argument);

    case SYS_readlink:
    case SYS_readlinkat:
        return read_link(thread, number, argument, number == SYS_readlinkat);
    case SYS_open:
    case SYS_stat:
        return use_path(thread, number, argument, 0, true);
    case SYS_openat:
        return use_path(thread, number, argument, 1, !(argument[2] & O_NOFOLLOW));
    case SYS_newfstatat:
        return use_path(thread, number, argument, 1, !(argument[3] & AT_SYMLINK_NOFOLLOW));
    case SYS_statx:
        return use_path(thread, number, argument, 1, !(argument[2] & AT_SYMLINK_NOFOLLOW));

    case SYS_close:
    case SYS_fcntl:
        return !thread->borrowed && descriptor_is_hidden((int)argument[0])
                   ? -EBADF
                   : pass_on(number, argument);
    case SYS_close_range:
        return thread->borrowed
                   ? pass_on(number, argument)
                   : descriptors_close_range(argument[0], argument[1], (int)argument[2]);
    case SYS_dup2:
    case SYS_dup3:
        if (!thread->borrowed) {
            descriptor_vacate((int)argument[1]);
        }
        return pass_on(number, argument);
    default:
        return pass_on(number, argument);
    }
}

void syscall_make(Thread *thread) {
    uint64_t *registers = thread->registers;
    uint64_t arguments[] = {registers[RDI], registers[RSI], registers[RDX],
                            registers[R10], registers[R8],  registers[R9]};
    long number = (int)registers[RAX];
    if (number == SYS_rt_sigreturn) {
        signal_return(thread);
        return;
    }
    registers[RCX] = thread->pc;
    registers[R11] = thread->flags;
    long result = SYSCALL_NOT_MADE;
    while (result == SYSCALL_NOT_MADE) {
        thread->interrupted = false;
        if (signal_waits(thread)) {
            thread->pc -= SYSCALL_BYTES;
            return;
        }
        result = perform(thread, number, arguments);
    }
    registers[RAX] = result;
}
