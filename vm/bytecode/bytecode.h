// Instructions, and the facts about each opcode that opcodes.def states once.
#pragma once

#include "vm/runtime/metamethod.h"

typedef enum {
#define OPCODE(name, ...) OP_##name,
#include "vm/bytecode/opcodes.def"
#undef OPCODE
    OPCODE_COUNT
} Opcode;

// Wide enough to carry its constant or its inline cache, so neither costs another load.
struct Instruction {
    uint8_t opcode;
    uint8_t a;
    uint8_t b;
    uint8_t c;
    int32_t x;
    union { // The compiler fills `constant` where c has the role CONSTANT, and else leaves zero.
        Payload constant;
        struct {
            uint32_t shape;
            uint32_t slot;
        } cache;
        uint32_t site;      // NEW_TABLE
        const void *resume; // Calls and loops: compiled code for what follows, if any.
        uint64_t heat;      // Loops: iterations so far. As a number, any `resume` is hot too.
    };
};
static_assert(sizeof(Instruction) == 16, "compiled code scales instruction indexes by 16");

typedef enum {
    ROLE_NONE,
    ROLE_NUMBER,
    ROLE_READ,
    ROLE_WRITE,
    ROLE_UPDATE,
    ROLE_UPVALUE,
    ROLE_CONSTANT,
    ROLE_KEY,
    ROLE_CHILD,
    ROLE_JUMP,
} OperandRole;

enum {
    RAISES = 1, // May raise, collect, or call its metamethod.
    ALLOCATES = 2,
    CALLS = 4, // Ends its basic block, as a jump does.
    ENDS = 8,  // Never falls through.
    LOOPS = 16,
    SPANS = 32,
};

typedef struct {
    const char *name;
    OperandRole a, b, c, x;
    unsigned effects;
    Metamethod metamethod;
} OpcodeInfo;

extern const OpcodeInfo opcode_info[OPCODE_COUNT];

static inline Value instruction_constant(const Instruction *instruction) {
    return make_value(instruction->constant, instruction->c);
}

// The first register of the open list that is pending when the instruction starts, or -1.
static inline int instruction_open_list(const Instruction *instruction) {
    switch (instruction->opcode) {
    case OP_CALL:
    case OP_TAIL_CALL:
        return instruction->b ? -1 : instruction->a + 2;
    case OP_SET_LIST:
        return instruction->b ? -1 : instruction->a + 1;
    case OP_RETURN:
        return instruction->b ? -1 : instruction->a;
    case OP_CLOSE:
        return instruction->b - 1;
    default:
        return -1;
    }
}
