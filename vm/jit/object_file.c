#include "vm/jit/object_file.h"

#include <dwarf.h>
#include <elf.h>
#include <string.h>
#include <unistd.h>

enum {
    SECTION_CODE = 1, // And the next.
    SECTION_SYMBOLS = 3,
    SECTION_STRINGS,
    SECTION_NAMES,
    SECTION_ABBREVIATIONS,
    SECTION_UNIT,
    SECTION_LINES,
    SECTION_COUNT,
};

enum { DWARF_VERSION = 3, FIRST_SPECIAL_OPCODE = 10 };

static void append(Bytes *bytes, const void *data, size_t size) {
    while (bytes->count + size > bytes->capacity) {
        bytes->items = list_grow(bytes->items, &bytes->capacity, 1);
    }
    memcpy(bytes->items + bytes->count, data, size);
    bytes->count += size;
}

// ---- Symbols ----

void object_add_symbol(ObjectFile *object, const char *name, Address start, Address end) {
    if (!object->symbols.count) {
        append(&object->symbols, &(Elf64_Sym){}, sizeof(Elf64_Sym));
        append(&object->strings, "", 1);
    }
    const Elf64_Sym symbol = {.st_name = (Elf64_Word)object->strings.count,
                              .st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC),
                              .st_shndx = SECTION_CODE,
                              .st_value = start,
                              .st_size = end - start};
    append(&object->strings, name, strlen(name) + 1);
    append(&object->symbols, &symbol, sizeof symbol);
}

// ---- Lines ----

// A signed LEB128. One that is not negative reads as an unsigned one too.
static void append_number(Bytes *bytes, int64_t number) {
    for (; number < -64 || number >= 64; number >>= 7) {
        LIST_PUSH(*bytes, (uint8_t)(number | 0x80));
    }
    LIST_PUSH(*bytes, number & 0x7f);
}

static void append_operation(ObjectFile *object, uint8_t opcode, int64_t operand) {
    LIST_PUSH(object->lines, opcode);
    append_number(&object->lines, operand);
}

// Valgrind puts a folder before every name, even before an absolute one.
static void add_file(ObjectFile *object, const char *path) {
    const char *slash = strrchr(path, '/');
    bool is_split = slash && slash > path && slash[1];
    const char *name = is_split ? slash + 1 : *path ? path : "?";
    append(&object->folders, is_split ? path : ".", is_split ? (size_t)(slash - path) : 1);
    LIST_PUSH(object->folders, 0);
    append(&object->files, name, strlen(name) + 1);
    append_number(&object->files, ++object->file_count);
    append(&object->files, "\0", 2); // No time and no size.
    free(object->last_file);
    object->last_file = must_have(strdup(path));
}

static const uint8_t end_of_sequence[] = {0, 1, DW_LNE_end_sequence};

void object_add_line(ObjectFile *object, const char *file, uint32_t line, Address start,
                     Address end) {
    bool continues = object->end == start;
    if (!continues) {
        uint64_t address = start;
        if (object->end) {
            append(&object->lines, end_of_sequence, sizeof end_of_sequence);
        }
        append(&object->lines, (uint8_t[]){0, 1 + sizeof address, DW_LNE_set_address}, 3);
        append(&object->lines, &address, sizeof address);
        object->line = 1;
    }
    if (!object->last_file || strcmp(object->last_file, file) != 0) {
        add_file(object, file);
        continues = false;
    }
    if (!continues) {
        append_operation(object, DW_LNS_set_file, object->file_count);
    }
    if (!continues || line != object->line) {
        append_operation(object, DW_LNS_advance_line, (int64_t)line - object->line);
        LIST_PUSH(object->lines, DW_LNS_copy);
    }
    append_operation(object, DW_LNS_advance_pc, end - start);
    object->end = end;
    object->line = line;
}

// ---- The file ----

typedef struct {
    int descriptor;
    size_t offset;
    bool failed;
    Elf64_Shdr sections[SECTION_COUNT];
} Writer;

static const char section_names[] = "\0.text\0.text.cold\0.plt\0.symtab\0.strtab\0.shstrtab"
                                    "\0.debug_abbrev\0.debug_info\0.debug_line";

static void put(Writer *writer, const void *data, size_t size) {
    for (size_t done = 0; data && done < size && !writer->failed;) {
        ssize_t written = pwrite(writer->descriptor, (const char *)data + done, size - done,
                                 (off_t)(writer->offset + done));
        writer->failed = written < 0;
        done += (size_t)written;
    }
    writer->offset += size;
}

static Elf64_Shdr *begin_section(Writer *writer, size_t index, const char *name, Elf64_Word type) {
    const char *listed = section_names;
    while (strcmp(listed, name) != 0) {
        listed += strlen(listed) + 1;
    }
    writer->sections[index] = (Elf64_Shdr){.sh_name = (Elf64_Word)(listed - section_names),
                                           .sh_type = type,
                                           .sh_offset = writer->offset,
                                           .sh_addralign = 1};
    return &writer->sections[index];
}

static Elf64_Shdr *put_section(Writer *writer, size_t index, const char *name, Elf64_Word type,
                               const void *data, size_t size) {
    Elf64_Shdr *section = begin_section(writer, index, name, type);
    section->sh_size = size;
    put(writer, data, size);
    return section;
}

static void put_code(Writer *writer, const ObjectLayout *layout, Elf64_Phdr segments[2]) {
    for (size_t i = 0; i < 2; i++) {
        Address start = layout->sections[i].start, size = layout->sections[i].end - start;
        writer->offset += (start - writer->offset) % OBJECT_PAGE;
        segments[i] = (Elf64_Phdr){PT_LOAD, PF_R | PF_X, writer->offset, start,
                                   start,   size,        size,           OBJECT_PAGE};
        Elf64_Shdr *section =
            put_section(writer, SECTION_CODE + i, layout->sections[i].name, SHT_PROGBITS,
                        layout->image ? layout->image + start : nullptr, size);
        section->sh_flags = SHF_ALLOC | SHF_EXECINSTR;
        section->sh_addr = start;
    }
    writer->offset += -writer->offset % OBJECT_PAGE;
}

static void put_symbols(Writer *writer, const ObjectFile *object, const ObjectLayout *layout) {
    Elf64_Shdr *section = begin_section(writer, SECTION_SYMBOLS, ".symtab", SHT_SYMTAB);
    Elf64_Sym batch[128];
    for (size_t done = 0, size; done < object->symbols.count; done += size) {
        size = object->symbols.count - done < sizeof batch ? object->symbols.count - done
                                                           : sizeof batch;
        memcpy(batch, object->symbols.items + done, size);
        for (size_t i = 0; i < size / sizeof *batch; i++) {
            batch[i].st_shndx += batch[i].st_size && batch[i].st_value >= layout->sections[0].end;
        }
        put(writer, batch, size);
    }
    section->sh_size = writer->offset - section->sh_offset;
    section->sh_link = SECTION_STRINGS;
    section->sh_info = (Elf64_Word)(section->sh_size / sizeof(Elf64_Sym));
    section->sh_entsize = sizeof(Elf64_Sym);
    put_section(writer, SECTION_STRINGS, ".strtab", SHT_STRTAB, object->strings.items,
                object->strings.count);
}

// Readers find a line table only through a compilation unit.
static void put_unit(Writer *writer, const ObjectLayout *layout) {
    static const uint8_t abbreviations[] = {1,
                                            DW_TAG_compile_unit,
                                            DW_CHILDREN_no,
                                            DW_AT_stmt_list,
                                            DW_FORM_data4,
                                            DW_AT_low_pc,
                                            DW_FORM_addr,
                                            DW_AT_high_pc,
                                            DW_FORM_addr,
                                            0,
                                            0,
                                            0};
    const struct [[gnu::packed]] {
        uint32_t length;
        uint16_t version;
        uint32_t abbreviations;
        uint8_t address_size;
        uint8_t abbreviation;
        uint32_t lines;
        uint64_t start, end;
    } unit = {.length = sizeof unit - sizeof unit.length,
              .version = DWARF_VERSION,
              .address_size = sizeof unit.start,
              .abbreviation = 1,
              .start = layout->sections[0].start,
              .end = layout->sections[1].end};
    put_section(writer, SECTION_ABBREVIATIONS, ".debug_abbrev", SHT_PROGBITS, abbreviations,
                sizeof abbreviations);
    put_section(writer, SECTION_UNIT, ".debug_info", SHT_PROGBITS, &unit, sizeof unit);
}

static void put_lines(Writer *writer, const ObjectFile *object) {
    struct [[gnu::packed]] {
        uint32_t length;
        uint16_t version;
        uint32_t header_length;
        uint8_t instruction_size, is_statement, line_base, line_range, first_special_opcode;
        uint8_t operand_counts[FIRST_SPECIAL_OPCODE - 1];
    } header = {.version = DWARF_VERSION,
                .instruction_size = 1,
                .is_statement = 1,
                .line_range = 1,
                .first_special_opcode = FIRST_SPECIAL_OPCODE,
                .operand_counts = {0, 1, 1, 1, 1, 0, 0, 0, 1}};
    size_t program = sizeof header + object->folders.count + 1 + object->files.count + 1;
    size_t size = program + object->lines.count + sizeof end_of_sequence;
    header.length = (uint32_t)(size - sizeof header.length);
    header.header_length = (uint32_t)(program - offsetof(typeof(header), instruction_size));
    begin_section(writer, SECTION_LINES, ".debug_line", SHT_PROGBITS)->sh_size = size;
    put(writer, &header, sizeof header);
    put(writer, object->folders.items, object->folders.count);
    put(writer, "", 1);
    put(writer, object->files.items, object->files.count);
    put(writer, "", 1);
    put(writer, object->lines.items, object->lines.count);
    put(writer, end_of_sequence, sizeof end_of_sequence);
}

bool object_write(const ObjectFile *object, const ObjectLayout *layout, int descriptor) {
    Writer writer = {.descriptor = descriptor, .offset = OBJECT_PAGE};
    // Valgrind reads no object that lacks a writable segment.
    Elf64_Phdr segments[3] = {[2] = {PT_LOAD, PF_R | PF_W, 0, CODE_SIZE, CODE_SIZE, OBJECT_PAGE,
                                     OBJECT_PAGE, OBJECT_PAGE}};
    put_code(&writer, layout, segments);
    put_symbols(&writer, object, layout);
    put_section(&writer, SECTION_NAMES, ".shstrtab", SHT_STRTAB, section_names,
                sizeof section_names);
    put_unit(&writer, layout);
    put_lines(&writer, object);
    const Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof header,
        .e_shoff = sizeof header + sizeof segments,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof *segments,
        .e_phnum = sizeof segments / sizeof *segments,
        .e_shentsize = sizeof *writer.sections,
        .e_shnum = SECTION_COUNT,
        .e_shstrndx = SECTION_NAMES};
    writer.offset = 0;
    put(&writer, &header, sizeof header);
    put(&writer, segments, sizeof segments);
    put(&writer, writer.sections, sizeof writer.sections);
    return !writer.failed;
}

void object_free(ObjectFile *object) {
    free(object->symbols.items);
    free(object->strings.items);
    free(object->folders.items);
    free(object->files.items);
    free(object->last_file);
    free(object->lines.items);
}
