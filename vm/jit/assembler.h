// Encodes the x86-64 instructions that the JIT uses. A general encoder would take longer than all
// the rest of compilation.
#pragma once

#include "vm/jit/memory.h"

// clang-format off
typedef enum {
    RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15,
    XMM0, XMM1, XMM2, REGISTER_COUNT = 32, NO_REGISTER = 0xff,
} Register;

// Negating a condition flips its lowest bit.
typedef enum {
    IF_OVERFLOW, IF_NO_OVERFLOW, IF_BELOW, IF_ABOVE_EQUAL, IF_EQUAL, IF_NOT_EQUAL, IF_BELOW_EQUAL,
    IF_ABOVE, IF_NEGATIVE, IF_NOT_NEGATIVE, IF_UNORDERED, IF_ORDERED, IF_LESS, IF_GREATER_EQUAL,
    IF_LESS_EQUAL, IF_GREATER, ALWAYS,
} Condition;
// clang-format on

// The low byte is the opcode. Those with a DIGIT take it in place of a register.
typedef enum {
    ESCAPE = 1 << 8,
    ESCAPE_3A = 1 << 9,
    WIDE = 1 << 10,
    BYTE = 1 << 11,
    DIGIT = 1 << 12,
    PREFIX_66 = 0x66 << 16,
    PREFIX_F2 = 0xf2 << 16,

    ADD_32 = 0x03,
    OR_32 = 0x0b,
    ADD_CARRY_32 = 0x13,
    AND_32 = 0x23,
    SUB_32 = 0x2b,
    XOR_32 = 0x33,
    CMP_32 = 0x3b,
    TEST_32 = 0x85,
    ADD = ADD_32 | WIDE,
    OR = OR_32 | WIDE,
    AND = AND_32 | WIDE,
    SUB = SUB_32 | WIDE,
    XOR = XOR_32 | WIDE,
    CMP = CMP_32 | WIDE,
    TEST = TEST_32 | WIDE,
    OR_8 = OR_32 | BYTE, // These three only with an immediate.
    CMP_8 = CMP_32 | BYTE,
    TEST_8 = TEST_32 | BYTE,
    IMUL = 0xaf | ESCAPE | WIDE,
    LEA = 0x8d | WIDE,
    LEA_32 = 0x8d,
    LOAD = 0x8b | WIDE,
    LOAD_32 = 0x8b,
    LOAD_8 = 0xb6 | ESCAPE,
    LOAD_SIGNED_32 = 0x63 | WIDE,
    STORE = 0x89 | WIDE,
    STORE_32 = 0x89,
    STORE_8 = 0x88 | BYTE,
    MOVE_IF = 0x40 | ESCAPE | WIDE, // Plus a Condition.

    NOT = 0xf7 | WIDE | 2 * DIGIT,
    NEG = 0xf7 | WIDE | 3 * DIGIT,
    MUL = 0xf7 | WIDE | 4 * DIGIT,
    DIV = 0xf7 | WIDE | 6 * DIGIT,
    SHL = 0xd3 | WIDE | 4 * DIGIT, // By CL, or by an immediate.
    SHR = 0xd3 | WIDE | 5 * DIGIT,
    SAR = 0xd3 | WIDE | 7 * DIGIT,
    CALL = 0xff | 2 * DIGIT,
    JUMP = 0xff | 4 * DIGIT,

    LOAD_FLOAT = 0x10 | ESCAPE | PREFIX_F2,
    STORE_FLOAT = 0x11 | ESCAPE | PREFIX_F2,
    MOVE_FLOAT = 0x28 | ESCAPE,
    LOAD_PAIR = 0x10 | ESCAPE,
    STORE_PAIR = 0x11 | ESCAPE,
    SQRT_FLOAT = 0x51 | ESCAPE | PREFIX_F2,
    AND_FLOAT = 0x54 | ESCAPE,
    XOR_FLOAT = 0x57 | ESCAPE,
    ADD_FLOAT = 0x58 | ESCAPE | PREFIX_F2,
    MUL_FLOAT = 0x59 | ESCAPE | PREFIX_F2,
    SUB_FLOAT = 0x5c | ESCAPE | PREFIX_F2,
    MIN_FLOAT = 0x5d | ESCAPE | PREFIX_F2,
    DIV_FLOAT = 0x5e | ESCAPE | PREFIX_F2,
    MAX_FLOAT = 0x5f | ESCAPE | PREFIX_F2,
    CMP_FLOAT = 0x2e | ESCAPE | PREFIX_66,
    ROUND_FLOAT = 0x0b | ESCAPE | ESCAPE_3A | PREFIX_66,
    INTEGER_TO_FLOAT = 0x2a | ESCAPE | WIDE | PREFIX_F2,
    FLOAT_TO_INTEGER = 0x2c | ESCAPE | WIDE | PREFIX_F2,
    BITS_TO_FLOAT = 0x6e | ESCAPE | WIDE | PREFIX_66,
    FLOAT_TO_BITS = 0x7e | ESCAPE | WIDE | PREFIX_66,
} Encoding;

typedef enum { ROUND_DOWN = 9, ROUND_UP = 10 } Rounding;

typedef enum : uint8_t { PLACE_REGISTER, PLACE_MEMORY, PLACE_REGION } PlaceKind;

typedef struct {
    PlaceKind kind;
    uint8_t base;
    uint8_t index;
    uint8_t shift;
    int32_t offset;
} Place;

static inline Place in(Register holder) {
    return (Place){PLACE_REGISTER, holder, NO_REGISTER, 0, 0};
}
static inline Place at(Register base, ptrdiff_t offset) {
    return (Place){PLACE_MEMORY, base, NO_REGISTER, 0, (int32_t)offset};
}
static inline Place at_index(Register base, Register index, unsigned shift, ptrdiff_t offset) {
    return (Place){PLACE_MEMORY, base, index, (uint8_t)shift, (int32_t)offset};
}
static inline Place at_address(Address address) {
    return (Place){PLACE_REGION, NO_REGISTER, NO_REGISTER, 0, (int32_t)address};
}
#define FIELD(base, Type, member) at(base, offsetof(Type, member))

static inline bool is_xmm(Register holder) {
    return holder >= XMM0 && holder != NO_REGISTER;
}
static inline Condition negated(Condition condition) {
    return condition ^ 1;
}
static inline bool fits_32(int64_t number) {
    return number == (int32_t)number;
}

typedef struct {
    CodeMemory *memory;
    Stream *stream;
} Assembler;

static inline Address here(const Assembler *code) {
    return code->stream->next;
}

// Keeps the next `size` bytes together; they are well under PAGE_OF_CODE.
void emit_reserve(Assembler *code, size_t size);
void emit_bytes(Assembler *code, const void *bytes, size_t size);
void encode(Assembler *code, Encoding encoding, Register holder, Place place);
void emit_unary(Assembler *code, Encoding encoding, Place place);
// For arithmetic, comparisons, tests, shifts and stores.
void emit_immediate(Assembler *code, Encoding encoding, Place place, int32_t immediate);
void emit_multiply(Assembler *code, Register result, Place place, int32_t factor);
void emit_round(Assembler *code, Register result, Register source, Rounding rounding);
// These two leave the flags alone.
void emit_constant(Assembler *code, Register holder, uint64_t bits);
void emit_move(Assembler *code, Register to, Register from);
void emit_push(Assembler *code, Register holder);
void emit_pop(Assembler *code, Register holder);
void emit_return(Assembler *code);
void emit_align(Assembler *code, size_t boundary);

enum { JUMP_SIZE = 5 };
// A jump is known by the address just after it.
Address emit_branch(Assembler *code, Condition condition, Address target);
void emit_call(Assembler *code, Address target);
// Uses RAX.
void emit_call_c(Assembler *code, const void *function);
// Overwrites the four bytes before `end`.
void patch_32(Assembler *code, Address end, int32_t number);
Address jump_target(const Assembler *code, Address jump);
void patch_jump(Assembler *code, Address jump, Address target);
// Jumps forwards over at most SKIP_LIMIT bytes, to where land() is called.
enum { SKIP_LIMIT = 96 };
Address emit_skip(Assembler *code, Condition condition);
void land(Assembler *code, Address skip);
