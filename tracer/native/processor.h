// CPUID. The program sees the real processor. The C library's start-up, which chooses its
// string functions, sees the one that Valgrind shows it, less what the real one lacks. Counts then
// agree with Callgrind's, and between machines.
#pragma once

#include "tracer/native/thread.h"

// `first` holds the first instruction: it is the dynamic linker, or a static program.
void processor_disguise_for(const Object *first, bool is_static);
// `pc` is just past the instruction.
void processor_identify(Thread *thread);
