// The machine code that all units share, and the C functions that it calls.
#pragma once

#include "vm/jit/unit.h"

void stubs_generate(Jit *jit);

// The type of stubs.run. It runs `code` in the running frame until only the driver can go on.
typedef Step RunCompiled(Vm *vm, const void *code);

// Compiled code for what comes next, or nullptr and the step that the driver must do.
typedef struct {
    const void *code;
    uint64_t step;
} Next;

// The native stack has been discarded; Data.saved holds RAX, RCX, RDX, BASE, CONTEXT and COUNTDOWN.
Next left_entering(Vm *vm);
Next left_returning(Vm *vm);
Next left_native(Vm *vm);
Next left_after_step(Vm *vm);

// A function that a slow path called has returned, with the same registers saved. Finishes the
// instruction as that slow path would have.
Step returned_to_slow_path(Vm *vm);

// A jump has reached the stub of its Exit, with all registers in Data.saved. Returns where to go on
// with them; that is stubs.leave_after_step, with a Step in RAX, if the interpreter takes over.
const void *exit_reached(Vm *vm, const void *return_address);
