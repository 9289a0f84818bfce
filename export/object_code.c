#include "export/object_code.h"

#include <Zydis/Zydis.h>
#include <gelf.h>
#include <unistd.h>

typedef struct {
    uint64_t address, size;
    const char *bytes;
} CodeSegment;

struct ObjectCode {
    int descriptor;
    Elf *elf;
    VECTOR(CodeSegment) segments;
    ZydisDecoder decoder;
    ZydisFormatter formatter;
};

ObjectCode *object_code_open(int descriptor) {
    if (descriptor < 0) {
        return nullptr;
    }
    ObjectCode *code = export_zeroed(1, sizeof *code);
    elf_version(EV_CURRENT);
    code->descriptor = descriptor;
    code->elf = elf_begin(descriptor, ELF_C_READ_MMAP, nullptr);
    GElf_Ehdr header;
    size_t count, size;
    const char *image = elf_rawfile(code->elf, &size);
    if (!image || !gelf_getehdr(code->elf, &header) || header.e_machine != EM_X86_64 ||
        elf_getphdrnum(code->elf, &count) != 0) {
        object_code_close(code);
        return nullptr;
    }
    GElf_Phdr segment;
    for (size_t i = 0; i < count && gelf_getphdr(code->elf, (int)i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && segment.p_offset <= size &&
            segment.p_filesz <= size - segment.p_offset) {
            VECTOR_PUSH(code->segments,
                        (CodeSegment){segment.p_vaddr, segment.p_filesz, image + segment.p_offset});
        }
    }
    ZydisDecoderInit(&code->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&code->formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    static const ZydisFormatterProperty unpadded[] = {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                                      ZYDIS_FORMATTER_PROP_DISP_PADDING,
                                                      ZYDIS_FORMATTER_PROP_IMM_PADDING};
    for (size_t i = 0; i < COUNT_OF(unpadded); i++) {
        ZydisFormatterSetProperty(&code->formatter, unpadded[i], ZYDIS_PADDING_DISABLED);
    }
    ZydisFormatterSetProperty(&code->formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    return code;
}

void object_code_close(ObjectCode *code) {
    if (code) {
        elf_end(code->elf);
        close(code->descriptor);
        free(code->segments.items);
        free(code);
    }
}

bool object_code_decode(const ObjectCode *code, uint64_t address, MachineInstruction *instruction) {
    for (size_t i = 0; code && i < code->segments.count; i++) {
        const CodeSegment *segment = &code->segments.items[i];
        uint64_t offset = address - segment->address;
        ZydisDecodedInstruction decoded;
        ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
        if (offset < segment->size &&
            ZYAN_SUCCESS(ZydisDecoderDecodeFull(&code->decoder, segment->bytes + offset,
                                                segment->size - offset, &decoded, operands))) {
            instruction->length = decoded.length;
            return ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
                &code->formatter, &decoded, operands, decoded.operand_count_visible,
                instruction->text, sizeof instruction->text, address, nullptr));
        }
    }
    return false;
}
