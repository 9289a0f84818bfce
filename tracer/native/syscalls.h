// The program's system calls. Most go straight to the kernel, with the lock released.
#pragma once

#include "tracer/native/thread.h"

// `pc` is just past the instruction. If a signal comes first, `pc` goes back to it.
void syscall_make(Thread *thread);
// Whether the path is /proc/self/exe, which the kernel takes for the engine.
bool names_own_executable(const Thread *thread, const char *path);
