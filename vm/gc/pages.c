#include "vm/gc/pages.h"

#include "vm/gc/gc.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <valgrind/memcheck.h>

enum { POISON = 0xdb };

void pages_open(Pages *pages, bool counted) {
    // Other tools leave the request unanswered.
    char probe = 0;
    *pages = (Pages){.counted = counted, .memcheck = VALGRIND_MAKE_MEM_DEFINED(&probe, 1) != 0};
}

void pages_flush(Pages *pages) {
    while (pages->unmapped.count) {
        Region region = pages->unmapped.items[--pages->unmapped.count];
        munmap(region.start, region.size);
    }
}

void pages_close(Pages *pages) {
    pages_flush(pages);
    free(pages->unmapped.items);
}

static Region map(const Pages *pages, size_t size) {
    char *start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return (Region){};
    }
    if (pages->counted) {
        madvise(start, size, MADV_NOHUGEPAGE);
        // These two do no harm, and show in /proc/self/smaps.
        madvise(start, size, MADV_RANDOM);
        madvise(start, size, MADV_DONTDUMP);
    }
    return (Region){start, size};
}

Region pages_map(const Pages *pages, size_t size, size_t huge_from) {
    size += -size % (size_t)getpagesize();
    char *mapping = map(pages, size + HUGE_PAGE).start;
    if (!mapping) {
        return (Region){};
    }
    size_t before = -(uintptr_t)mapping % HUGE_PAGE;
    char *start = mapping + before;
    if (before) {
        munmap(mapping, before);
    }
    munmap(start + size, HUGE_PAGE - before);
    if (!pages->counted && huge_from) {
        madvise(start, huge_from, MADV_NOHUGEPAGE);
    }
    if (!pages->counted && huge_from < size) {
        madvise(start + huge_from, size - huge_from, MADV_HUGEPAGE);
    }
    return (Region){start, size};
}

void gc_prefer_huge_pages(void *memory, size_t size) {
    size_t before = -(uintptr_t)memory % HUGE_PAGE;
    if (size >= before + HUGE_PAGE) {
        madvise((char *)memory + before, (size - before) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    }
}

Region pages_remap(Region old, size_t size) {
    char *start = mremap(old.start, old.size, size, MREMAP_MAYMOVE);
    return start == MAP_FAILED ? (Region){} : (Region){start, size};
}

void pages_unmap(Pages *pages, Region region) {
    if (region.start && pages->counted) {
        LIST_PUSH(pages->unmapped, region);
    } else if (region.start) {
        munmap(region.start, region.size);
    }
}

void pages_release(const Pages *pages, char *start, size_t size) {
    size_t page = (size_t)getpagesize(), before = -(uintptr_t)start % page;
    if (!pages->counted && size >= before + page) {
        madvise(start + before, (size - before) / page * page, MADV_DONTNEED);
    }
}

void pages_permit(const Pages *pages, void *start, size_t size) {
    if (pages->memcheck) {
        VALGRIND_MAKE_MEM_UNDEFINED(start, size);
    }
}

void pages_recycle(const Pages *pages, void *start, size_t size) {
    if (pages->poisons) {
        pages_permit(pages, start, size);
        memset(start, POISON, size);
    }
    pages_permit(pages, start, size);
}

void pages_forbid(const Pages *pages, void *start, size_t size) {
    pages_recycle(pages, start, size);
    if (pages->memcheck) {
        VALGRIND_MAKE_MEM_NOACCESS(start, size);
    }
}
