// The few x86-64 encodings that instrumentation is made of. A general encoder would take most of
// the time that translation takes.
#pragma once

#include "tracer/native/base.h"
#include "tracer/native/layout.h"

#include <string.h>

// Where the next byte goes.
extern uint8_t *code_cursor;
// While only one bank has been in use, code addresses it relative to RIP, where some processors
// forward a store to a load at no cost. After that this is nullptr, and code goes through GS.
extern uint8_t *sole_bank;

// The low bits of a conditional jump's opcode.
typedef enum {
    IF_BELOW = 2,
    IF_EQUAL = 4,
    IF_NOT_EQUAL = 5,
    IF_NEGATIVE = 8,
    ALWAYS = 16,
} Condition;

enum { JUMP_OPCODE = 0xE9, JUMP_BYTES = 5, SHORT_JUMP = 0xEB, SHORT_IF = 0x70, JRCXZ = 0xE3 };

static inline void emit_bytes(const void *bytes, size_t size) {
    memcpy(code_cursor, bytes, size);
    code_cursor += size;
}

#define EMIT(...) emit_bytes((const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static inline void emit32(uint32_t value) {
    emit_bytes(&value, sizeof value);
}

static inline bool fits32(int64_t value) {
    return value == (int32_t)value;
}

// The last four bytes of an instruction, as the distance to `target`.
static inline void emit_relative(const void *target) {
    emit32((const uint8_t *)target - (code_cursor + 4));
}

// An instruction on an operand in the bank. `rex` may be 0, and `reg` is a register or extends the
// opcode. The caller emits the immediate.
static inline void emit_bank_operation(uint8_t rex, uint8_t opcode, unsigned reg, uint32_t offset,
                                       unsigned immediate_size) {
    if (!sole_bank) {
        EMIT(0x65);
    }
    if (rex) {
        EMIT(rex);
    }
    if (sole_bank) {
        EMIT(opcode, (reg & 7) << 3 | 5);
        emit_relative(sole_bank + offset - immediate_size);
    } else {
        EMIT(opcode, (reg & 7) << 3 | 4, 0x25);
        emit32(offset);
    }
}

static inline void emit_on_bank(uint8_t opcode, unsigned reg, uint32_t offset) {
    emit_bank_operation(0x48 | (reg >> 3) << 2, opcode, reg, offset, 0);
}

static inline void emit_on_bank_byte(uint8_t opcode, unsigned extension, uint32_t offset,
                                     uint8_t immediate) {
    emit_bank_operation(0, opcode, extension, offset, 1);
    EMIT(immediate);
}

static inline void emit_store(uint32_t offset, Register source) {
    emit_on_bank(0x89, source, offset);
}

static inline void emit_load(Register destination, uint32_t offset) {
    emit_on_bank(0x8B, destination, offset);
}

static inline void emit_store_constant32(uint32_t offset, uint32_t value) {
    emit_bank_operation(0, 0xC7, 0, offset, 4);
    emit32(value);
}

// Changes every arithmetic flag but the carry.
static inline void emit_increment(uint32_t offset) {
    emit_on_bank(0xFF, 0, offset);
}

static inline void emit_borrow(Register reg) {
    emit_store(BANK_SAVED + 8 * reg, reg);
}

static inline void emit_give_back(Register reg) {
    emit_load(reg, BANK_SAVED + 8 * reg);
}

static inline void emit_constant(Register destination, uint64_t value) {
    EMIT(0x48 | destination >> 3, 0xB8 | (destination & 7));
    emit_bytes(&value, sizeof value);
}

// Adds one through rcx, which must be borrowed, and keeps the flags.
static inline void emit_increment_by_rcx(uint32_t offset) {
    emit_load(RCX, offset);
    EMIT(0x48, 0x8D, 0x49, 1); // lea rcx, [rcx + 1]
    emit_store(offset, RCX);
}

// Borrows rax to hold the flags.
static inline void emit_save_flags(void) {
    emit_borrow(RAX);
    EMIT(0x9F, 0x0F, 0x90, 0xC0); // lahf; seto al
}

static inline void emit_restore_flags(void) {
    EMIT(0x04, 0x7F, 0x9E); // add al, 127; sahf
    emit_give_back(RAX);
}

// Returns where the distance lies.
static inline uint8_t *emit_jump(Condition condition, const void *target) {
    if (condition == ALWAYS) {
        EMIT(JUMP_OPCODE);
    } else {
        EMIT(0x0F, 0x80 | condition);
    }
    emit_relative(target);
    return code_cursor - 4;
}

// A short jump forwards, to where emit_landing() is given the result.
static inline uint8_t *emit_skip(uint8_t opcode) {
    EMIT(opcode, 0);
    return code_cursor;
}

static inline void emit_landing(uint8_t *skip) {
    skip[-1] = code_cursor - skip;
}

// One instruction of up to seven bytes that does nothing.
static inline void emit_padding(size_t size) {
    if (size) {
        memset(code_cursor, 0x66, size - 1);
        code_cursor += size - 1;
        EMIT(0x90);
    }
}
