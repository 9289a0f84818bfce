// The program's address space: where code may run, and how that code can change.
#pragma once

#include "tracer/native/objects.h"

typedef enum {
    CODE_NONE,
    CODE_FIXED,     // From an ELF file. A change empties the whole code cache.
    CODE_PROTECTED, // It changes only with a system call or a client request.
    CODE_ANNOUNCED, // Aliased, but the program announces changes to code that has run, as Valgrind
                    // needs.
    CODE_ALIASED,   // It may be written through another mapping, so blocks check their bytes.
    CODE_WRITABLE,  // The same, and a store may change the very next instruction.
} CodeKind;

typedef struct {
    Address start, end;
    Address limit; // An instruction may reach up to here, into the next mapping.
    CodeKind kind;
    Object *object;
} CodeRegion;

// False if the address is not executable. The caller may depend on the region from now on.
bool memory_code_region(Address address, CodeRegion *region);
bool memory_is_mapped(Address address);

// The program's system calls, with their results. They may stop the world.
long memory_map(Address address, size_t size, int protection, int flags, int descriptor,
                uint64_t offset);
long memory_unmap(Address address, size_t size);
long memory_protect(long number, Address address, size_t size, int protection, int key);
long memory_remap(Address address, size_t size, size_t new_size, int flags, Address new_address);
long memory_attach(int id, Address address, int flags);
long memory_detach(Address address);
Address memory_break(Address wanted);

// Records memory that the kernel gave the process.
void memory_add_stack(Range range, bool executable);
// The program says that it has changed this code.
void memory_discard_code(Address address, size_t size);
