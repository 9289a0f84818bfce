// The heap's dealings with the system's memory, and with the tools that watch it.
#pragma once

#include "vm/runtime/list.h"

enum { KILOBYTE = 1024, MEGABYTE = 1024 * KILOBYTE, HUGE_PAGE = 2 * MEGABYTE };

typedef struct {
    char *start;
    size_t size;
} Region;

typedef struct {
    // For counting the pages touched: mappings are told from all others by their flags, have no
    // huge pages, and lose no page before pages_flush().
    bool counted;
    bool poisons;  // Memory that is given up is overwritten.
    bool memcheck; // Valgrind's Memcheck is running.
    LIST(Region) unmapped;
} Pages;

static inline bool region_holds(Region region, const void *address) {
    return (uintptr_t)address - (uintptr_t)region.start < region.size;
}

void pages_open(Pages *pages, bool counted);
void pages_flush(Pages *pages);
void pages_close(Pages *pages);

// Starts at a multiple of HUGE_PAGE, and uses huge pages from the offset `huge_from` on. These two
// return an empty region if the system refuses.
Region pages_map(const Pages *pages, size_t size, size_t huge_from);
// Like realloc().
Region pages_remap(Region old, size_t size);
void pages_unmap(Pages *pages, Region region);
// Gives the whole pages of a range back to the system, but keeps their addresses.
void pages_release(const Pages *pages, char *start, size_t size);

static inline bool pages_are_checked(const Pages *pages) {
    return UNLIKELY(pages->poisons | pages->memcheck);
}
// The range is free, and may be allocated without notice.
void pages_recycle(const Pages *pages, void *start, size_t size);
// The range is free, and nothing may touch it before pages_permit().
void pages_forbid(const Pages *pages, void *start, size_t size);
void pages_permit(const Pages *pages, void *start, size_t size);
