// Works out from bytecode what the source called a value or a function.
#pragma once

#include "vm/runtime/frame.h"

typedef struct {
    const char
        *kind; // "local", "global", "field", "method" and so on; nullptr if there is no name.
    const char *text;
} Name;

// The nth local in scope at `pc`, counting from 1, or nullptr.
const LocalInfo *local_by_number(const Prototype *prototype, const Instruction *pc, int number);
// nullptr if no local in scope has the register, or if names were stripped.
const char *local_name(const Prototype *prototype, const Instruction *pc, int slot);

Name upvalue_name(const Prototype *prototype, int index);
// What the register holds when the instruction at `pc` starts.
Name register_name(const Prototype *prototype, const Instruction *pc, int slot);
// The function or metamethod that the instruction at `pc` calls.
Name callee_name(const Vm *vm, const Prototype *prototype, const Instruction *pc);
