// An ELF shared object that describes compiled code: its symbols, and its lines as DWARF.
// Addresses in it are those of the JIT's region. It only grows, so writing it again is cheap.
#pragma once

#include "vm/jit/memory.h"

typedef LIST(uint8_t) Bytes;

// All zero is an empty one.
typedef struct {
    Bytes symbols;
    Bytes strings;
    Bytes folders; // One for each file.
    Bytes files;
    Bytes lines;
    uint32_t file_count;
    char *last_file;
    Address end; // Of the last line's code, or 0 if no sequence of lines is open.
    uint32_t line;
} ObjectFile;

// Two sections of code, in ascending order. Each holds the bytes that it has in `image`.
typedef struct {
    const uint8_t *image; // nullptr leaves the code out of the file.
    struct {
        const char *name; // ".text", ".text.cold" or ".plt".
        Address start;
        Address end;
    } sections[2];
} ObjectLayout;

// The first page of the file is its one writable segment. The first section starts in the second,
// and sections that follow each other in memory do so in the file.
enum { OBJECT_PAGE = 4096 };

void object_add_symbol(ObjectFile *object, const char *name, Address start, Address end);
void object_add_line(ObjectFile *object, const char *file, uint32_t line, Address start,
                     Address end);
// Safe in a signal handler. False, with errno set, on failure.
bool object_write(const ObjectFile *object, const ObjectLayout *layout, int descriptor);
void object_free(ObjectFile *object);
