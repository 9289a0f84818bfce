#include "vm/jit/assembler.h"

#include <assert.h>
#include <string.h>

enum { LONGEST_INSTRUCTION = 16 };

static inline uint8_t *writable(const Assembler *code, Address address) {
    return code->memory->writable + address;
}

static inline uint8_t *put_32(uint8_t *next, int32_t number) {
    memcpy(next, &number, sizeof number);
    return next + sizeof number;
}

NEVER_INLINE static void continue_elsewhere(Assembler *code) {
    Address old = here(code);
    bool has_code = code->stream->end != 0;
    stream_extend(code->memory, code->stream);
    if (has_code && old != here(code)) {
        *writable(code, old) = 0xe9;
        patch_jump(code, old + JUMP_SIZE, here(code));
    }
}

void emit_reserve(Assembler *code, size_t size) {
    if (UNLIKELY(here(code) + size + JUMP_SIZE > code->stream->end)) {
        continue_elsewhere(code);
    }
}

static inline uint8_t *begin(Assembler *code) {
    emit_reserve(code, LONGEST_INSTRUCTION);
    return writable(code, here(code));
}

static inline void end(Assembler *code, const uint8_t *next) {
    code->stream->next = (Address)(next - code->memory->writable);
}

void emit_bytes(Assembler *code, const void *bytes, size_t size) {
    emit_reserve(code, size);
    end(code, mempcpy(writable(code, here(code)), bytes, size));
}

static inline uint8_t *put_operand(uint8_t *next, unsigned field, Place place) {
    unsigned base = place.base & 7;
    field = (field & 7) << 3;
    if (place.kind == PLACE_REGISTER) {
        *next++ = (uint8_t)(0xc0 | field | base);
        return next;
    }
    bool is_short = place.offset == (int8_t)place.offset;
    unsigned mode = place.offset == 0 && base != RBP ? 0 : is_short ? 0x40 : 0x80;
    if (place.index != NO_REGISTER || base == RSP) {
        unsigned index = place.index == NO_REGISTER ? RSP : place.index & 7;
        *next++ = (uint8_t)(mode | field | RSP);
        *next++ = (uint8_t)(place.shift << 6 | index << 3 | base);
    } else {
        *next++ = (uint8_t)(mode | field | base);
    }
    if (mode == 0x40) {
        *next++ = (uint8_t)place.offset;
    }
    return mode == 0x80 ? put_32(next, place.offset) : next;
}

static void encode_fully(Assembler *code, unsigned encoding, unsigned field, Place place,
                         size_t immediate_size, int32_t immediate) {
    uint8_t *next = begin(code);
    if (encoding >> 16) {
        *next++ = (uint8_t)(encoding >> 16);
    }
    unsigned extension = (encoding & WIDE ? 8 : 0) | (field & 8) >> 1 |
                         (place.index != NO_REGISTER ? (place.index & 8) >> 2 : 0) |
                         (place.base != NO_REGISTER ? (place.base & 8) >> 3 : 0);
    // Without the prefix, the low bytes of RSP ... RDI would mean AH ... BH.
    if (extension ||
        (encoding & BYTE && (immediate_size ? place.kind == PLACE_REGISTER : field >= RSP))) {
        *next++ = (uint8_t)(0x40 | extension);
    }
    if (encoding & ESCAPE) {
        *next++ = 0x0f;
    }
    if (encoding & ESCAPE_3A) {
        *next++ = 0x3a;
    }
    *next++ = (uint8_t)encoding;
    if (place.kind == PLACE_REGION) {
        *next++ = (uint8_t)((field & 7) << 3 | RBP);
        ptrdiff_t after = next - code->memory->writable + 4 + (ptrdiff_t)immediate_size;
        next = put_32(next, (int32_t)(place.offset - after));
    } else {
        next = put_operand(next, field, place);
    }
    put_32(next, immediate);
    end(code, next + immediate_size);
}

static inline unsigned digit_of(Encoding encoding) {
    return encoding / DIGIT & 7;
}

void encode(Assembler *code, Encoding encoding, Register holder, Place place) {
    encode_fully(code, encoding, holder, place, 0, 0);
}

void emit_unary(Assembler *code, Encoding encoding, Place place) {
    encode_fully(code, encoding, digit_of(encoding), place, 0, 0);
}

void emit_immediate(Assembler *code, Encoding encoding, Place place, int32_t immediate) {
    unsigned width = encoding & (WIDE | BYTE), opcode = encoding & 0xff, is_full = !(width & BYTE);
    size_t size = is_full ? 4 : 1;
    if (opcode == (SHL & 0xff)) {
        encode_fully(code, 0xc1 | width, digit_of(encoding), place, 1, immediate);
    } else if (opcode == TEST_32) {
        encode_fully(code, (0xf6 + is_full) | width, 0, place, size, immediate);
    } else if ((opcode | 1) == STORE_32) {
        encode_fully(code, (0xc6 + is_full) | width, 0, place, size, immediate);
    } else if (is_full && immediate == (int8_t)immediate) {
        encode_fully(code, 0x83 | width, opcode >> 3, place, 1, immediate);
    } else {
        encode_fully(code, (0x80 + is_full) | width, opcode >> 3, place, size, immediate);
    }
}

void emit_multiply(Assembler *code, Register result, Place place, int32_t factor) {
    encode_fully(code, 0x69 | WIDE, result, place, 4, factor);
}

void emit_round(Assembler *code, Register result, Register source, Rounding rounding) {
    // It keeps the upper half of the result, so a copy saves waiting for the last writer of that.
    emit_move(code, result, source);
    encode_fully(code, ROUND_FLOAT, result, in(result), 1, rounding);
}

static inline uint8_t *put_short_form(uint8_t *next, uint8_t opcode, Register holder,
                                      bool is_wide) {
    if (is_wide || holder >= R8) {
        *next++ = (uint8_t)(0x40 | is_wide << 3 | holder >> 3);
    }
    *next++ = opcode | (holder & 7);
    return next;
}

void emit_constant(Assembler *code, Register holder, uint64_t bits) {
    bool is_wide = bits > UINT32_MAX;
    if (is_wide && fits_32((int64_t)bits)) {
        emit_immediate(code, STORE, in(holder), (int32_t)bits);
        return;
    }
    end(code, mempcpy(put_short_form(begin(code), 0xb8, holder, is_wide), &bits, is_wide ? 8 : 4));
}

void emit_move(Assembler *code, Register to, Register from) {
    if (to != from) {
        encode(code, is_xmm(to) ? MOVE_FLOAT : LOAD, to, in(from));
    }
}

void emit_push(Assembler *code, Register holder) {
    end(code, put_short_form(begin(code), 0x50, holder, false));
}

void emit_pop(Assembler *code, Register holder) {
    end(code, put_short_form(begin(code), 0x58, holder, false));
}

void emit_return(Assembler *code) {
    emit_bytes(code, "\xc3", 1);
}

void emit_align(Assembler *code, size_t boundary) {
    static const char *const nops[] = {
        "\x90",
        "\x66\x90",
        "\x0f\x1f\x00",
        "\x0f\x1f\x40\x00",
        "\x0f\x1f\x44\x00\x00",
        "\x66\x0f\x1f\x44\x00\x00",
        "\x0f\x1f\x80\x00\x00\x00\x00",
        "\x0f\x1f\x84\x00\x00\x00\x00\x00",
    };
    emit_reserve(code, 2 * boundary);
    for (size_t missing; (missing = -(size_t)here(code) % boundary);) {
        size_t size = missing < 8 ? missing : 8;
        emit_bytes(code, nops[size - 1], size);
    }
}

static Address finish_transfer(Assembler *code, uint8_t *next, Address target) {
    end(code, next + 4);
    put_32(next, (int32_t)(target - here(code)));
    return here(code);
}

Address emit_branch(Assembler *code, Condition condition, Address target) {
    uint8_t *next = begin(code);
    if (condition != ALWAYS) {
        *next++ = 0x0f;
    }
    *next++ = condition == ALWAYS ? 0xe9 : 0x80 | condition;
    return finish_transfer(code, next, target);
}

void emit_call(Assembler *code, Address target) {
    uint8_t *next = begin(code);
    *next++ = 0xe8;
    finish_transfer(code, next, target);
}

void emit_call_c(Assembler *code, const void *function) {
    intptr_t distance = (intptr_t)function - (intptr_t)code->memory->executable;
    if (fits_32(distance) && fits_32(distance - CODE_SIZE)) {
        emit_call(code, (Address)distance);
    } else {
        emit_constant(code, RAX, (uintptr_t)function);
        emit_unary(code, CALL, in(RAX));
    }
}

void patch_32(Assembler *code, Address end, int32_t number) {
    put_32(writable(code, end - 4), number);
    code_changed(code->memory, end - 4, 4);
}

Address jump_target(const Assembler *code, Address jump) {
    int32_t distance;
    memcpy(&distance, writable(code, jump - 4), sizeof distance);
    return jump + (Address)distance;
}

void patch_jump(Assembler *code, Address jump, Address target) {
    patch_32(code, jump, (int32_t)(target - jump));
}

Address emit_skip(Assembler *code, Condition condition) {
    if (code->stream->open_skips++ == 0) {
        emit_reserve(code, SKIP_LIMIT + 2 * LONGEST_INSTRUCTION);
    }
    emit_bytes(code, (uint8_t[]){condition == ALWAYS ? 0xeb : 0x70 | condition, 0}, 2);
    return here(code);
}

void land(Assembler *code, Address skip) {
    assert(here(code) - skip <= SKIP_LIMIT);
    code->stream->open_skips--;
    *writable(code, skip - 1) = (uint8_t)(here(code) - skip);
}
