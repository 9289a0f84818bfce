// Bytecode as text, for people.
#pragma once

#include "vm/bytecode/prototype.h"

#include <stdio.h>

// One instruction, such as `GET_FIELD r2 r0 "next"`, without a line end.
void instruction_print(FILE *output, const Prototype *prototype, const Instruction *instruction);
// The function's code, locals and upvalues, and then those of its children.
void prototype_print(FILE *output, const Prototype *prototype);
