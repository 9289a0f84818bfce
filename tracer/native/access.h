// Reading and writing the program's memory, which may fault.
#pragma once

#include "tracer/native/base.h"

// Copies to or from the program's memory; false if that faults.
bool copy_checked(void *to, const void *from, size_t size);

static inline bool program_read(void *to, Address from, size_t size) {
    return copy_checked(to, (const void *)from, size);
}

static inline bool program_write(Address to, const void *from, size_t size) {
    return copy_checked((void *)to, from, size);
}

// A copy to free, or nullptr if the string is unreadable.
char *program_string(Address address);
