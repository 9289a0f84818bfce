// The ELF files that the program has mapped, and their symbols. Addresses are the program's.
#pragma once

#include "tracer/native/index.h"

#include <libelf.h>

typedef struct {
    Address start;
    uint32_t size;
    uint32_t rank; // Of several names for one address, the lowest is used.
    const char *name;
} Symbol;

typedef struct {
    Range range;
    bool is_plt;
} Section;

// One file at one address. It is never freed.
typedef struct Object {
    char *path;
    Address bias; // The program's address less the file's.
    Elf *elf;
    Elf *debug; // A separate debug file, or `elf` again.
    bool loaded;
    Symbol *symbols;
    size_t symbol_count;
    const Symbol *last_symbol; // That was found.
    Section *sections;         // Those that hold code.
    size_t section_count;
    struct LineIndex *lines;
} Object;

// The object whose code at `offset` is mapped at `address`; nullptr if the file is not ELF.
Object *object_open(int descriptor, uint64_t offset, Address address);
// Reads the sections and symbols and finds the debug file, unless that has been done.
void object_load(Object *object);

const Symbol *object_symbol(Object *object, Address address);
const Section *object_section(Object *object, Address address);
// The name as users write it, to free.
char *symbol_display_name(const char *name);

// nullptr for a section without a name.
const char *elf_section_name(Elf *elf, const Elf64_Shdr *header);
