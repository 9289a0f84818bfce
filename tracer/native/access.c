#include "tracer/native/access.h"

#include <string.h>

char *program_string(Address address) {
    char chunk[256];
    for (size_t length = 0;;) {
        size_t size = sizeof chunk - (address + length) % sizeof chunk; // Stays within a page.
        if (!program_read(chunk, address + length, size)) {
            return nullptr;
        }
        size_t found = strnlen(chunk, size);
        length += found;
        if (found < size) {
            char *text = allocate(length + 1);
            program_read(text, address, length);
            return text;
        }
    }
}
