#include "vm/bytecode/analysis.h"

#include "vm/runtime/list.h"

#include <string.h>

enum { MAX_WORDS = (MAX_REGISTERS + 1) / 64 };

static void add_range(uint64_t *registers, unsigned first, unsigned end) {
    for (unsigned index = first; index < end; index++) {
        registers[index / 64] |= (uint64_t)1 << (index % 64);
    }
}

static void remove_range(uint64_t *registers, unsigned first, unsigned end) {
    for (unsigned index = first; index < end; index++) {
        registers[index / 64] &= ~((uint64_t)1 << (index % 64));
    }
}

RegisterRange instruction_results(const Prototype *prototype, const Instruction *instruction) {
    unsigned a = instruction->a;
    switch (instruction->opcode) {
    case OP_LOAD_NIL:
        return (RegisterRange){a, a + instruction->b};
    case OP_CALL:
    case OP_TAIL_CALL:
        return (RegisterRange){a, prototype->frame_size};
    case OP_ITERATE_CALL:
        return (RegisterRange){a + 4, prototype->frame_size};
    case OP_VARARG:
        return (RegisterRange){a, instruction->c ? a + instruction->c - 1 : prototype->frame_size};
    default: {
        OperandRole role = opcode_info[instruction->opcode].a;
        return (RegisterRange){a, a + (role == ROLE_WRITE || role == ROLE_UPDATE)};
    }
    }
}

static void add_operand(uint64_t *registers, OperandRole role, unsigned index) {
    if (role == ROLE_READ || role == ROLE_UPDATE) {
        add_range(registers, index, index + 1);
    }
}

// The instruction that opened the list defines the rest of it.
static void add_open_list(uint64_t *registers, const Instruction *instruction, unsigned first) {
    do {
        instruction--;
    } while (instruction->opcode == OP_CLOSE);
    add_range(registers, first, instruction->a);
}

static void add_reads(uint64_t *registers, const Prototype *prototype,
                      const Instruction *instruction) {
    const OpcodeInfo *info = &opcode_info[instruction->opcode];
    unsigned a = instruction->a, b = instruction->b;
    add_operand(registers, info->a, a);
    add_operand(registers, info->b, b);
    add_operand(registers, info->c, instruction->c);
    if (!(info->effects & SPANS)) {
        return;
    }
    int open_list = instruction_open_list(instruction);
    if (open_list >= 0) {
        add_open_list(registers, instruction, (unsigned)open_list);
    }
    switch (instruction->opcode) {
    case OP_CLOSURE: {
        const Prototype *child = prototype->children[instruction->x];
        for (size_t i = 0; i < child->upvalue_count; i++) {
            if (child->upvalues[i].in_register) {
                add_operand(registers, ROLE_READ, child->upvalues[i].index);
            }
        }
        break;
    }
    case OP_SET_LIST:
    case OP_CONCAT:
        add_range(registers, a, a + b);
        break;
    case OP_FOR_PREPARE:
    case OP_FOR_LOOP:
        add_range(registers, a, a + 3);
        break;
    case OP_ITERATE_PREPARE:
    case OP_ITERATE_CALL:
        add_range(registers, a, a + 4);
        break;
    case OP_ITERATE_LOOP:
        add_range(registers, a, a + 5);
        break;
    case OP_CALL:
    case OP_TAIL_CALL:
        add_range(registers, a, a + 1);
        add_range(registers, a + 2, a + 1 + b);
        break;
    case OP_RETURN:
        add_range(registers, a, b ? a + b - 1 : a);
        break;
    default:
        break;
    }
}

// One backward pass. True if a set that a backward jump reads has grown.
static bool propagate(Analysis *analysis, const Prototype *prototype) {
    size_t words = analysis->words;
    bool changed = false;
    for (size_t index = prototype->code_size; index--;) {
        const Instruction *instruction = &prototype->code[index];
        const OpcodeInfo *info = &opcode_info[instruction->opcode];
        uint64_t registers[MAX_WORDS] = {}, *kept = analysis->kept + index * words;
        for (size_t word = 0; word < words; word++) {
            registers[word] =
                (info->effects & ENDS ? 0 : kept[words + word]) |
                (info->x == ROLE_JUMP ? (kept + instruction->x * (ptrdiff_t)words)[word] : 0);
        }
        RegisterRange results = instruction_results(prototype, instruction);
        remove_range(registers, results.first, results.end);
        if (instruction->opcode == OP_METHOD) {
            remove_range(registers, instruction->a + 2, instruction->a + 3);
        }
        add_reads(registers, prototype, instruction);
        for (size_t word = 0; word < words; word++) {
            changed |= registers[word] & ~kept[word] && analysis->marks[index] & IS_LOOP_HEADER;
            kept[word] |= registers[word];
        }
    }
    return changed;
}

static void mark_blocks(uint8_t *marks, const Prototype *prototype) {
    enum { REACHED = 8 };
    marks[0] = STARTS_BLOCK | REACHED;
    for (size_t index = 0; index < prototype->code_size; index++) {
        const Instruction *instruction = &prototype->code[index];
        const OpcodeInfo *info = &opcode_info[instruction->opcode];
        uint8_t *next = &marks[index + 1];
        if (info->x == ROLE_JUMP) {
            uint8_t *target = &marks[index] + instruction->x;
            *target |= STARTS_BLOCK | (*target & REACHED ? IS_MERGE : REACHED) |
                       (info->effects & LOOPS ? IS_LOOP_HEADER : 0);
        }
        if (info->x == ROLE_JUMP || info->effects & (CALLS | ENDS)) {
            *next |= STARTS_BLOCK;
        }
        if (!(info->effects & ENDS)) {
            *next |= *next & REACHED ? IS_MERGE : REACHED;
        }
    }
}

Analysis *analysis_build(const Prototype *prototype) {
    size_t words = prototype->frame_size / 64 + 1, count = (size_t)prototype->code_size + 1;
    Analysis *analysis =
        must_have(calloc(1, sizeof *analysis + count * (words * sizeof(uint64_t) + 1)));
    analysis->words = words;
    analysis->marks = (uint8_t *)(analysis->kept + count * words);
    mark_blocks(analysis->marks, prototype);
    for (size_t i = 0; i < prototype->local_count; i++) {
        const LocalInfo *local = &prototype->locals[i];
        for (size_t index = local->start; index < local->end; index++) {
            add_operand(analysis->kept + index * words, ROLE_READ, local->slot);
        }
    }
    while (propagate(analysis, prototype)) {
    }
    return analysis;
}
