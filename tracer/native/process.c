#include "tracer/native/process.h"

#include "tracer/native/countdown.h"
#include "tracer/native/delivery.h"
#include "tracer/native/image.h"
#include "tracer/native/recording.h"
#include "tracer/native/settings.h"
#include "tracer/native/switch.h"
#include "tracer/native/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// True if it is safe to go on: no signal has been caught, and none will be.
static bool hold_signals(Thread *thread) {
    signals_block_all();
    if (signal_waits(thread)) {
        signals_apply_mask(thread);
        return false;
    }
    return true;
}

// ---- clone ----

static void become_child(Thread *child, const CloneArguments *clone) {
    child->registers[RAX] = 0;
    if (clone->stack) {
        child->registers[RSP] = clone->stack;
    }
    if (clone->flags & CLONE_SETTLS) {
        child->fs = clone->tls;
    }
}

static long clone_process(Thread *thread, const CloneArguments *clone) {
    long result = raw_syscall(SYS_clone, (long)(clone->flags & ~CLONE_SETTLS), 0,
                              (long)clone->parent_id, (long)clone->child_id);
    if (result == 0) {
        become_child(thread, clone);
        threads_after_fork(thread);
        countdown_restart(thread);
        recording_after_fork();
    }
    return result;
}

static long clone_sharing_memory(Thread *thread, const CloneArguments *clone) {
    uint64_t flags = clone->flags;
    Thread *child = thread_new(thread, thread->borrowed || !(flags & CLONE_THREAD));
    become_child(child, clone);
    child->lent_by_vfork = flags & CLONE_VFORK;
    if (flags & CLONE_VFORK) {
        child->alternate_stack = thread->alternate_stack;
    }
    if (!(flags & CLONE_SIGHAND)) {
        child->actions = memcpy(child->own_actions, thread->actions, sizeof child->own_actions);
    }
    engine_unlock();
    long result = clone_thread(flags & ~CLONE_SETTLS, child, clone->parent_id, clone->child_id);
    engine_lock();
    if (syscall_failed(result) || flags & CLONE_VFORK) {
        free(child->exec_arguments);
        thread_retire(child);
        child->released = true;
    }
    return result;
}

long process_clone(Thread *thread, CloneArguments clone) {
    if (!hold_signals(thread)) {
        return SYSCALL_NOT_MADE;
    }
    long result = clone.flags & CLONE_VM ? clone_sharing_memory(thread, &clone)
                                         : clone_process(thread, &clone);
    signals_apply_mask(thread);
    return result;
}

// ---- exit ----

long process_exit(Thread *thread, int status, bool whole_process) {
    static int leader_status = -1;
    if (!hold_signals(thread)) {
        return SYSCALL_NOT_MADE;
    }
    if (!thread->borrowed && (whole_process || !thread_has_siblings(thread))) {
        status = whole_process || leader_status < 0 ? status : leader_status;
        bool written = recording_finish();
        _exit(status || written || launch.is_child ? status : EXIT_FAILURE);
    }
    if (thread->id == thread->process_id && !thread->borrowed) {
        leader_status = status & 0xFF;
    }
    if (!thread->lent_by_vfork) {
        thread_retire(thread);
    }
    engine_unlock();
    if (whole_process) {
        _exit(status);
    }
    exit_thread(thread, status);
}

// ---- exec ----

// The program's own list, if it can be read.
static char **readable_list(Address address) {
    static char *empty[] = {nullptr};
    Address item = address;
    for (Address next = address; item; next += sizeof item) {
        if (!program_read(&item, next, sizeof item)) {
            return nullptr;
        }
    }
    return address ? (char **)address : empty;
}

// A name for the file that still works after the exec. `extra` is a descriptor that it needs.
static int name_file(const Thread *thread, const ExecArguments *exec, char path[PATH_MAX],
                     int *extra) {
    char *given = program_string(exec->path);
    if (!given) {
        return EFAULT;
    }
    int length;
    if (exec->folder == AT_FDCWD || *given == '/' || (!*given && !(exec->flags & AT_EMPTY_PATH))) {
        bool own = names_own_executable(thread, given);
        length = snprintf(path, PATH_MAX, "%s", own ? program_executable : given);
    } else {
        *extra = dup(exec->folder);
        length = snprintf(path, PATH_MAX, "/proc/self/fd/%d%s%s", *extra, *given ? "/" : "", given);
    }
    free(given);
    return length < PATH_MAX ? 0 : ENAMETOOLONG;
}

// A borrowed thread must not take its parent's lock into the new program.
static long replace_program(Thread *thread, long number, const uint64_t arguments[5]) {
    if (thread->borrowed) {
        engine_unlock();
    }
    signals_prepare_exec(thread);
    long result = raw_syscall6(number, (long)arguments[0], (long)arguments[1], (long)arguments[2],
                               (long)arguments[3], (long)arguments[4], 0);
    if (thread->borrowed) {
        engine_lock();
    }
    return result;
}

static long exec_traced(Thread *thread, Launch next) {
    next.engine = launch.engine;
    next.is_child = launch.is_child || thread->borrowed;
    next.options = recording_options_for_exec(thread->borrowed);
    char **arguments = thread->exec_arguments = launch_prepare(&next);
    if (!arguments) {
        return -ENOMEM;
    }
    long result = replace_program(thread, SYS_execve,
                                  (uint64_t[5]){(Address)launch.engine, (Address)arguments});
    launch_restore_randomization(arguments);
    free(arguments);
    thread->exec_arguments = nullptr;
    return result;
}

static long exec_untraced(Thread *thread, const ExecArguments *exec, const char *path) {
    Address name = strcmp(path, program_executable) == 0 ? (Address)path : exec->path;
    return replace_program(
        thread, SYS_execveat,
        (uint64_t[5]){exec->folder, name, exec->arguments, exec->environment, exec->flags});
}

long process_exec(Thread *thread, ExecArguments exec) {
    char path[PATH_MAX];
    Image image;
    int extra = -1;
    Launch next = {.path = path,
                   .arguments = readable_list(exec.arguments),
                   .environment = readable_list(exec.environment)};
    int error =
        next.arguments && next.environment ? name_file(thread, &exec, path, &extra) : EFAULT;
    error = error ? error : image_resolve(&image, path);
    bool traced = !error && settings.trace_children && !image.obstacle;
    if (!traced && extra >= 0) {
        close(extra);
    }
    // Only the kernel knows the formats that have been registered with it.
    if (error && error != ENOEXEC) {
        return -error;
    }
    long result = SYSCALL_NOT_MADE;
    if (hold_signals(thread)) {
        if (!error && !traced && settings.trace_children) {
            message("'%s' runs untraced: %s", path, image.obstacle);
        }
        bool ends = !error && !thread->borrowed;
        if (ends) {
            recording_before_exec(traced ? nullptr : path);
        }
        result = traced ? exec_traced(thread, next) : exec_untraced(thread, &exec, path);
        signals_after_failed_exec(thread);
        if (ends) {
            recording_after_failed_exec();
        }
    }
    if (traced && extra >= 0) {
        close(extra);
    }
    return result;
}
