// What the JIT tells others about its code: the log, the tracer, and native profilers.
#pragma once

#include "vm/jit/compiler.h"

// One piece of compilation.
typedef struct {
    size_t first_mark;
    uint32_t line;
} Report;

// Sets jit->reports if anyone wants to hear of each piece.
void reports_open(Vm *vm);
void reports_close(Vm *vm);
void report_birth(const Jit *jit, Unit *unit);
Report report_begins(Compiler *self);
void report_ends(Compiler *self, const Report *report);
void report_invalidation(Vm *vm, const Unit *unit, const char *reason);
// The running line has broken an assumption of a unit.
void report_broken(Vm *vm);
// Keeps the reason for report_exit().
void report_leaving(Jit *jit, const Unit *unit, const Exit *exit);
// The interpreter takes over from compiled code.
void report_exit(Thread *thread);
