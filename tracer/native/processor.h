// CPUID. The program sees the real processor. The dynamic linker, which chooses the C library's
// string functions, sees the one that Valgrind shows it, less what the real one lacks. Counts then
// agree with Callgrind's, and between machines.
#pragma once

#include "tracer/native/thread.h"

void processor_disguise_for(const Object *linker);
// `pc` is just past the instruction.
void processor_identify(Thread *thread);
