#include "tracer/native/processor.h"

#include <cpuid.h>
#include <string.h>

enum { ANY_SUBLEAF = -1, LAST_LEAF = 13 };

// Registers are in the order eax, ebx, ecx, edx.
typedef struct {
    uint32_t leaf;
    int subleaf;
    uint32_t set[4];
    uint32_t kept[4]; // Of the real answer.
} Answer;

// A Haswell with 8 MB of cache. The sizes of the vector state, in leaf 13, must stay the real ones.
static const Answer answers[] = {
    {0,
     ANY_SUBLEAF,
     {LAST_LEAF, signature_INTEL_ebx, signature_INTEL_ecx, signature_INTEL_edx},
     {0}},
    {1, ANY_SUBLEAF, {0x306C3, 0x2100800}, {0, 0, 0x7FFAFBFF, 0xBFEBFBFF}},
    {2, ANY_SUBLEAF, {0x76036301, 0xF0B6FF, 0, 0xC10000}, {0}},
    {4, 0, {0x1C004121, 0x1C0003F, 0x3F}, {0}},
    {4, 1, {0x1C004122, 0x1C0003F, 0x3F}, {0}},
    {4, 2, {0x1C004143, 0x1C0003F, 0x1FF}, {0}},
    {4, 3, {0x1C03C163, 0x3C0003F, 0x1FFF, 6}, {0}},
    {4, ANY_SUBLEAF, {0}, {0}},
    // Any processor can do `rep movsb`, whether or not it says that it is quick.
    {7, 0, {0, 1 << 9}, {0, bit_BMI | bit_AVX2 | bit_BMI2 | bit_RDSEED}},
    {7, ANY_SUBLEAF, {0}, {0}},
    {11, 0, {1, 2, 0x100, 2}, {0}},
    {11, 1, {4, 8, 0x201, 2}, {0}},
    {11, ANY_SUBLEAF, {0}, {0}},
    {13, 1, {0}, {0}},
    {0x80000001, ANY_SUBLEAF, {0}, {0, 0, 0x21, 0x2C100800}},
};

static const Object *disguised_for;

static bool starts_with_glibc(const Object *program) {
    for (Elf_Scn *section = nullptr; program && (section = elf_nextscn(program->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = header ? elf_section_name(program->elf, header) : nullptr;
        if (name && strcmp(name, ".note.ABI-tag") == 0) {
            return true;
        }
    }
    return false;
}

void processor_disguise_for(const Object *first, bool is_static) {
    if (__get_cpuid_max(0, nullptr) >= LAST_LEAF && (!is_static || starts_with_glibc(first))) {
        disguised_for = first;
    }
}

static const Answer *find_answer(uint32_t leaf, uint32_t subleaf) {
    for (const Answer *answer = answers; answer < answers + COUNT_OF(answers); answer++) {
        if (answer->leaf == leaf &&
            (answer->subleaf == ANY_SUBLEAF || answer->subleaf == (int)subleaf)) {
            return answer;
        }
    }
    return nullptr;
}

void processor_identify(Thread *thread) {
    static const Register order[] = {RAX, RBX, RCX, RDX};
    uint32_t leaf = thread->registers[RAX], subleaf = thread->registers[RCX], real[4] = {};
    // Start-up asks before it sets the thread pointer.
    bool disguised = disguised_for && !thread->fs && place_at(thread->pc).object == disguised_for;
    const Answer *answer = disguised ? find_answer(leaf, subleaf) : nullptr;
    // In a virtual machine the instruction is slow, and the linker asks hundreds of times.
    if (!answer || answer->kept[1] || answer->kept[2]) {
        __cpuid_count(leaf, subleaf, real[0], real[1], real[2], real[3]);
    }
    for (int index = 0; index < 4; index++) {
        thread->registers[order[index]] =
            answer ? answer->set[index] | (real[index] & answer->kept[index]) : real[index];
    }
}
