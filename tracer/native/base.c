#include "tracer/native/base.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int message_descriptor = STDERR_FILENO;

static void print(const char *format, va_list arguments) {
    char text[8192];
    vsnprintf(text, sizeof text, format, arguments);
    dprintf(message_descriptor, "quern: %s\n", text);
}

void message(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print(format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print(format, arguments);
    va_end(arguments);
    _exit(EXIT_CANNOT_TRACE);
}

static void *required(void *memory) {
    if (!memory) {
        fail("out of memory");
    }
    return memory;
}

void *allocate(size_t size) {
    return required(calloc(1, size ? size : 1));
}

char *format_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return required(length < 0 ? nullptr : text);
}

void *make_room(void *items, size_t count, size_t *capacity, size_t item_size) {
    if (count < *capacity) {
        return items;
    }
    *capacity = count * 2 + 8;
    return required(reallocarray(items, *capacity, item_size));
}

static void *map_anonymous(Address address, size_t size, int protection, int flags) {
    void *memory = mmap((void *)address, size, protection,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
    if (memory == MAP_FAILED) {
        fail("cannot reserve %zu MB of address space: %s", (size >> 20) + 1, strerror(errno));
    }
    return memory;
}

void *reserve(size_t size, int protection) {
    return map_anonymous(0, size, protection, 0);
}

void reserve_at(Address address, size_t size, int protection) {
    map_anonymous(address, size, protection, MAP_FIXED_NOREPLACE);
}

void wipe(void *start, size_t size) {
    // The kernel refuses if the program has locked all memory.
    if (madvise(start, page_ceiling(size), MADV_DONTNEED) != 0) {
        memset(start, 0, size);
    }
}
