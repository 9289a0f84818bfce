// The system calls that start and end threads, processes and programs. Each returns its result,
// or SYSCALL_NOT_MADE if a signal must be delivered first.
#pragma once

#include "tracer/native/thread.h"

typedef struct {
    uint64_t flags;
    Address stack, parent_id, child_id, tls;
} CloneArguments;

typedef struct {
    int folder;
    Address path, arguments, environment;
    int flags;
} ExecArguments;

long process_clone(Thread *thread, CloneArguments clone);
long process_exec(Thread *thread, ExecArguments exec);
long process_exit(Thread *thread, int status, bool whole_process);
