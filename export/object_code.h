// The instructions of an x86-64 ELF file, by the addresses that profiles give.
#pragma once

#include "export/support.h"

typedef struct ObjectCode ObjectCode;

typedef struct {
    size_t length;
    char text[160];
} MachineInstruction;

// Takes over the descriptor. nullptr if that is negative or the file is of another kind.
ObjectCode *object_code_open(int descriptor);
void object_code_close(ObjectCode *code);

// False if the file holds no instruction there.
bool object_code_decode(const ObjectCode *code, uint64_t address, MachineInstruction *instruction);
