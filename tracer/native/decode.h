// What the translator needs to know about an instruction.
#pragma once

#include "tracer/native/base.h"

typedef enum {
    FLOW_NEXT,
    FLOW_FAULT,       // ud2 and hlt: copied, but nothing follows them.
    FLOW_REPEAT,      // rep movs, stos or lods.
    FLOW_REPEAT_SAME, // repe cmps or scas.
    FLOW_REPEAT_DIFFERENT,
    FLOW_JUMP,
    FLOW_BRANCH,
    FLOW_LOOP, // jrcxz and the loop family, which have only a short form.
    FLOW_TRANSACTION,
    FLOW_CALL,
    FLOW_INDIRECT_JUMP,
    FLOW_INDIRECT_CALL,
    FLOW_RETURN,
    FLOW_SYSCALL,
    FLOW_CPUID,
    FLOW_BREAKPOINT,
    FLOW_REQUEST, // Valgrind's whole client-request sequence.
    FLOW_UNSUPPORTED,
    FLOW_INVALID,
    FLOW_UNMAPPED, // It runs past the end of executable memory.
} Flow;

// All that does not depend on the displacement and the immediate.
typedef struct {
    Flow flow;
    uint8_t length;
    uint8_t modrm_offset, immediate_offset, immediate_size;
    uint8_t condition;
    bool rip_relative, short_addresses, through_fs;
    bool extends_base, extends_index; // The B and X bits of its REX, VEX or EVEX prefix.
    bool may_modify_code;             // It stores somewhere other than the stack frame.
    bool loads_stack_pointer;         // As longjmp() and coroutine switches do.
    uint16_t registers;               // A bit for each Register that it uses in any way.
    bool writes_r11;
    uint16_t flags_read, flags_written;
} Shape;

enum { LONGEST_INSTRUCTION = 19 };

typedef struct {
    const Shape *shape;
    Address address;
    uint8_t bytes[LONGEST_INSTRUCTION + 5]; // A copy: another thread may be changing the code.
} Instruction;

// Reads nothing at or past `limit`.
void decode(Instruction *instruction, Address address, Address limit);

static inline Address instruction_end(const Instruction *instruction) {
    return instruction->address + instruction->shape->length;
}

int64_t instruction_immediate(const Instruction *instruction);
Address branch_target(const Instruction *instruction);
Address rip_relative_target(const Instruction *instruction);

// Bits of RFLAGS. `inc` leaves the carry alone.
enum { FLAGS_ARITHMETIC = 0x8D5, FLAGS_OF_INCREMENT = 0x8D4 };

// Whether the code at an address may read any of `flags` before it writes them. It looks only at
// code that cannot change, and answers true when in doubt.
bool flags_live_at(Address address, unsigned flags);
