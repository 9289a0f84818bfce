// Zydis decodes each distinct run of prefixes, opcode, ModRM and SIB once. Programs have a few
// thousand of those among millions of instructions.
#include "tracer/native/decode.h"

#include "tracer/native/index.h"
#include "tracer/native/memory.h"

#include <Zydis/Zydis.h>
#include <string.h>

enum { LOOKAHEAD_INSTRUCTIONS = 24, LOOKAHEAD_CALLS = 2 };

static Index shapes;

static Register general_register(ZydisRegister name) {
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    bool general = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
    return general ? (Register)(whole - ZYDIS_REGISTER_RAX) : REGISTER_COUNT;
}

static Flow transfer_flow(const ZydisDecodedInstruction *decoded, Flow direct, Flow indirect) {
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR) {
        return FLOW_UNSUPPORTED;
    }
    return decoded->raw.imm[0].is_relative ? direct : indirect;
}

static Flow flow_of(const ZydisDecodedInstruction *decoded) {
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return transfer_flow(decoded, FLOW_JUMP, FLOW_INDIRECT_JUMP);
    case ZYDIS_MNEMONIC_CALL:
        return transfer_flow(decoded, FLOW_CALL, FLOW_INDIRECT_CALL);
    case ZYDIS_MNEMONIC_RET:
        return transfer_flow(decoded, FLOW_RETURN, FLOW_RETURN);
    case ZYDIS_MNEMONIC_JRCXZ:
    case ZYDIS_MNEMONIC_JECXZ:
    case ZYDIS_MNEMONIC_LOOP:
    case ZYDIS_MNEMONIC_LOOPE:
    case ZYDIS_MNEMONIC_LOOPNE:
        return FLOW_LOOP;
    case ZYDIS_MNEMONIC_XBEGIN:
        return FLOW_TRANSACTION;
    case ZYDIS_MNEMONIC_SYSCALL:
        return FLOW_SYSCALL;
    case ZYDIS_MNEMONIC_CPUID:
        return FLOW_CPUID;
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_INT1:
        return FLOW_BREAKPOINT;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return FLOW_FAULT;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_RDGSBASE:
    case ZYDIS_MNEMONIC_WRGSBASE:
        return FLOW_UNSUPPORTED;
    default:
        break;
    }
    if (decoded->meta.category == ZYDIS_CATEGORY_COND_BR && decoded->raw.imm[0].is_relative) {
        return FLOW_BRANCH;
    }
    if (decoded->meta.category == ZYDIS_CATEGORY_STRINGOP &&
        decoded->attributes &
            (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)) {
        if (!(decoded->cpu_flags->modified & ZYDIS_CPUFLAG_ZF)) {
            return FLOW_REPEAT;
        }
        return decoded->attributes & ZYDIS_ATTRIB_HAS_REPNE ? FLOW_REPEAT_DIFFERENT
                                                            : FLOW_REPEAT_SAME;
    }
    return FLOW_NEXT;
}

static void describe_flags(Shape *shape, const ZydisDecodedInstruction *decoded) {
    const ZydisAccessedFlags *flags = decoded->cpu_flags;
    if (!flags) {
        return;
    }
    shape->flags_read = flags->tested & FLAGS_ARITHMETIC;
    // A shift by zero, and a repetition of none, write no flag.
    if (shape->flow == FLOW_NEXT && decoded->meta.category != ZYDIS_CATEGORY_SHIFT &&
        decoded->meta.category != ZYDIS_CATEGORY_ROTATE) {
        unsigned written = flags->modified | flags->set_0 | flags->set_1;
        shape->flags_written = (written | (flags->undefined & ZYDIS_CPUFLAG_AF)) & FLAGS_ARITHMETIC;
    }
}

static void describe_operand(Shape *shape, const ZydisDecodedOperand *operand) {
    bool written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        shape->registers |= 1U << general_register(operand->reg.value);
        shape->writes_r11 |= written && general_register(operand->reg.value) == R11;
        if (operand->reg.value == ZYDIS_REGISTER_GS && written) {
            shape->flow = FLOW_UNSUPPORTED;
        }
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        Register base = general_register(operand->mem.base);
        shape->registers |= 1U << base | 1U << general_register(operand->mem.index);
        shape->rip_relative |=
            operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP;
        shape->through_fs |= operand->mem.segment == ZYDIS_REGISTER_FS;
        shape->may_modify_code |= written && base != RSP && base != RBP;
        if (operand->mem.segment == ZYDIS_REGISTER_GS) {
            shape->flow = FLOW_UNSUPPORTED;
        }
    }
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name) {
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

// Restoring rsp from the frame pointer is an ordinary epilogue.
static bool loads_stack_pointer(const ZydisDecodedInstruction *decoded,
                                const ZydisDecodedOperand *operands) {
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        return is_register(&operands[0], ZYDIS_REGISTER_RSP) &&
               !is_register(&operands[1], ZYDIS_REGISTER_RBP);
    case ZYDIS_MNEMONIC_LEA:
        return is_register(&operands[0], ZYDIS_REGISTER_RSP) &&
               operands[1].mem.base != ZYDIS_REGISTER_RBP &&
               operands[1].mem.base != ZYDIS_REGISTER_RSP;
    case ZYDIS_MNEMONIC_POP:
        return is_register(&operands[0], ZYDIS_REGISTER_RSP);
    case ZYDIS_MNEMONIC_XCHG:
        return is_register(&operands[0], ZYDIS_REGISTER_RSP) ||
               is_register(&operands[1], ZYDIS_REGISTER_RSP);
    default:
        return false;
    }
}

static void describe_extensions(Shape *shape, const ZydisDecodedInstruction *decoded) {
    switch (decoded->encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
        shape->extends_base = decoded->raw.vex.size == 3 && !decoded->raw.vex.B;
        shape->extends_index = decoded->raw.vex.size == 3 && !decoded->raw.vex.X;
        break;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
        shape->extends_base = !decoded->raw.evex.B;
        shape->extends_index = !decoded->raw.evex.X;
        break;
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
        shape->extends_base = !decoded->raw.xop.B;
        shape->extends_index = !decoded->raw.xop.X;
        break;
    default:
        shape->extends_base = decoded->raw.rex.B;
        shape->extends_index = decoded->raw.rex.X;
    }
}

// The first `length` bytes as an index key; the last byte of the key holds the length.
static IndexSlot shape_key(const uint8_t *bytes, unsigned length) {
    unsigned __int128 key;
    memcpy(&key, bytes, sizeof key);
    key &= ((unsigned __int128)1 << 8 * length) - 1;
    return (IndexSlot){.first = (uint64_t)key, .second = key >> 64 | (uint64_t)length << 56};
}

static const Shape unmapped = {.flow = FLOW_UNMAPPED, .length = 1};

static const Shape *learn_shape(const uint8_t *bytes, size_t available) {
    static const Shape invalid = {.flow = FLOW_INVALID, .length = 1};
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZyanStatus status = ZydisDecoderDecodeFull(&decoder, bytes, available, &decoded, operands);
    if (!ZYAN_SUCCESS(status)) {
        return status == ZYDIS_STATUS_NO_MORE_DATA ? &unmapped : &invalid;
    }
    Shape *shape = allocate(sizeof *shape);
    *shape = (Shape){
        .flow = flow_of(&decoded),
        .length = decoded.length,
        .modrm_offset = decoded.raw.modrm.offset,
        .immediate_offset = decoded.raw.imm[0].offset,
        .immediate_size = decoded.raw.imm[0].size / 8,
        .condition = decoded.opcode & 15,
        .short_addresses = decoded.address_width == 32,
        .loads_stack_pointer = loads_stack_pointer(&decoded, operands),
    };
    describe_flags(shape, &decoded);
    describe_extensions(shape, &decoded);
    for (unsigned index = 0; index < decoded.operand_count; index++) {
        if (decoded.mnemonic != ZYDIS_MNEMONIC_NOP) {
            describe_operand(shape, &operands[index]);
        }
    }
    unsigned fixed = decoded.raw.disp.size   ? decoded.raw.disp.offset
                     : shape->immediate_size ? shape->immediate_offset
                                             : decoded.length;
    IndexSlot key = shape_key(bytes, fixed);
    index_put(&shapes, key.first, key.second, shape);
    return shape;
}

static const Shape *shape_of(const uint8_t *bytes, size_t available) {
    // The length of the key that last matched after the same first bytes.
    static uint8_t hints[1 << 14];
    uint8_t *hint = &hints[hash_words(shape_key(bytes, 3).first, 0) % sizeof hints];
    for (unsigned attempt = 0; attempt <= ZYDIS_MAX_INSTRUCTION_LENGTH; attempt++) {
        unsigned length = attempt ? attempt : *hint;
        IndexSlot key = shape_key(bytes, length);
        const Shape *shape = index_get(&shapes, key.first, key.second);
        if (shape) {
            *hint = length;
            return shape->length <= available ? shape : &unmapped;
        }
    }
    return learn_shape(bytes, available);
}

void decode(Instruction *instruction, Address address, Address limit) {
    // rol $3, $13, $61 and $51 on rdi, then xchg rbx, rbx.
    static const uint8_t request_bytes[LONGEST_INSTRUCTION] = {
        0x48, 0xC1, 0xC7, 3,    0x48, 0xC1, 0xC7, 13,   0x48, 0xC1,
        0xC7, 61,   0x48, 0xC1, 0xC7, 51,   0x48, 0x87, 0xDB};
    static const Shape request = {.flow = FLOW_REQUEST, .length = LONGEST_INSTRUCTION};
    size_t available = limit - address;
    if (available >= sizeof instruction->bytes) {
        memcpy(instruction->bytes, (const void *)address, sizeof instruction->bytes);
    } else {
        memset(instruction->bytes, 0, sizeof instruction->bytes);
        memcpy(instruction->bytes, (const void *)address, available);
    }
    instruction->address = address;
    instruction->shape = memcmp(instruction->bytes, request_bytes, sizeof request_bytes) == 0
                             ? &request
                             : shape_of(instruction->bytes, available);
}

int64_t instruction_immediate(const Instruction *instruction) {
    const Shape *shape = instruction->shape;
    if (!shape->immediate_size) {
        return 0;
    }
    uint64_t value;
    memcpy(&value, instruction->bytes + shape->immediate_offset, sizeof value);
    unsigned excess = 64 - 8 * shape->immediate_size;
    return (int64_t)(value << excess) >> excess;
}

Address branch_target(const Instruction *instruction) {
    return instruction_end(instruction) + instruction_immediate(instruction);
}

Address rip_relative_target(const Instruction *instruction) {
    int32_t displacement;
    memcpy(&displacement, instruction->bytes + instruction->shape->modrm_offset + 1, 4);
    Address target = instruction_end(instruction) + displacement;
    return instruction->shape->short_addresses ? (uint32_t)target : target;
}

bool flags_live_at(Address address, unsigned flags) {
    Address returns[LOOKAHEAD_CALLS];
    unsigned depth = 0;
    CodeRegion region = {};
    for (int seen = 0; seen < LOOKAHEAD_INSTRUCTIONS; seen++) {
        if ((address < region.start || address >= region.end) &&
            (!memory_code_region(address, &region) || region.kind != CODE_FIXED)) {
            return true;
        }
        Instruction instruction;
        decode(&instruction, address, region.limit);
        const Shape *shape = instruction.shape;
        if (shape->flags_read & flags) {
            return true;
        }
        flags &= ~shape->flags_written;
        if (!flags) {
            return false;
        }
        address = instruction_end(&instruction);
        switch (shape->flow) {
        case FLOW_NEXT:
        case FLOW_REPEAT:
            break;
        case FLOW_CALL:
            if (depth == LOOKAHEAD_CALLS) {
                return true;
            }
            returns[depth++] = address;
            address = branch_target(&instruction);
            break;
        case FLOW_JUMP:
            address = branch_target(&instruction);
            break;
        case FLOW_RETURN:
            if (!depth) {
                return true;
            }
            address = returns[--depth];
            break;
        case FLOW_INDIRECT_JUMP: {
            // No flags pass through the PLT: the dynamic linker would change them.
            const Section *section = object_section(region.object, instruction.address);
            return !section || !section->is_plt;
        }
        default:
            return true;
        }
    }
    return true;
}
