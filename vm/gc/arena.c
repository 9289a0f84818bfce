#include "vm/gc/arena.h"

enum { ARENA_SIZE = 4 * MAX_RUN_SIZE, RUN_UNIT = 1024, FIRST_ORDER = 10, HEADER_SIZE = 16 };

// Runs fill an arena. It ends in an empty one that is never free, on a small page of its own.
typedef struct Run {
    uint32_t size;
    uint32_t size_before; // 0 for the first.
    uint32_t backed;      // Of a free run: at most this much of it is backed by memory.
    bool is_free;
    struct Run *next; // These two lie where the allocation would.
    struct Run **link;
} Run;
static_assert(offsetof(Run, next) == HEADER_SIZE, "allocations are aligned");

static Run *run_of(void *memory) {
    return (Run *)((char *)memory - HEADER_SIZE);
}

static Run *run_after(Run *run) {
    return (Run *)((char *)run + run->size);
}

static size_t run_size_for(size_t size) {
    return (size + HEADER_SIZE + RUN_UNIT - 1) / RUN_UNIT * RUN_UNIT;
}

static Region mapping_of(void *memory, size_t size) {
    return (Region){memory, size + -size % HUGE_PAGE};
}

// Four bins for each doubling.
static unsigned bin_of(size_t size) {
    unsigned order = 63 - (unsigned)__builtin_clzll(size);
    return (order - FIRST_ORDER) * 4 + (size >> (order - 2) & 3);
}

static void set_size(Run *run, size_t size) {
    run->size = (uint32_t)size;
    run_after(run)->size_before = run->size;
}

static void add_free(Arenas *arenas, Run *run, size_t size, size_t backed) {
    unsigned bin = bin_of(size);
    set_size(run, size);
    run->backed = (uint32_t)backed;
    run->is_free = true;
    run->link = &arenas->bins[bin];
    run->next = *run->link;
    if (run->next) {
        run->next->link = &run->next;
    }
    *run->link = run;
    arenas->filled_bins |= (uint64_t)1 << bin;
    arenas->backed_bytes += backed;
}

static void remove_free(Arenas *arenas, Run *run) {
    unsigned bin = bin_of(run->size);
    run->is_free = false;
    *run->link = run->next;
    if (run->next) {
        run->next->link = run->link;
    }
    arenas->filled_bins &= ~((uint64_t)!arenas->bins[bin] << bin);
    arenas->backed_bytes -= run->backed;
}

static bool add_arena(Arenas *arenas) {
    // A short script should not pay for clearing a huge page.
    Region region =
        pages_map(arenas->pages, ARENA_SIZE + RUN_UNIT, arenas->regions.count ? 0 : HUGE_PAGE);
    if (region.start) {
        LIST_PUSH(arenas->regions, region);
        add_free(arenas, (Run *)region.start, ARENA_SIZE, 0);
    }
    return region.start;
}

// Takes `size` bytes from the start of a free run, where the backed part is likely to be.
static void take(Arenas *arenas, Run *run, size_t size) {
    remove_free(arenas, run);
    size_t rest = run->size - size;
    pages_permit(arenas->pages, &run->next, size - HEADER_SIZE + (rest ? sizeof *run : 0));
    if (rest) {
        add_free(arenas, (Run *)((char *)run + size), rest,
                 run->backed > size ? run->backed - size : 0);
        set_size(run, size);
    }
}

void *arena_allocate(Arenas *arenas, size_t size) {
    if (size > MAX_RUN_SIZE) {
        return pages_map(arenas->pages, mapping_of(nullptr, size).size, 0).start;
    }
    size = run_size_for(size);
    unsigned bin = bin_of(size);
    bool first_fits = arenas->bins[bin] && arenas->bins[bin]->size >= size;
    uint64_t large_enough = UINT64_MAX << (bin + !first_fits);
    if (!(arenas->filled_bins & large_enough) && !add_arena(arenas)) {
        return nullptr;
    }
    Run *run = arenas->bins[__builtin_ctzll(arenas->filled_bins & large_enough)];
    take(arenas, run, size);
    return &run->next;
}

void arena_free(Arenas *arenas, void *memory, size_t size) {
    if (size > MAX_RUN_SIZE) {
        pages_unmap(arenas->pages, mapping_of(memory, size));
        return;
    }
    Run *run = run_of(memory), *after = run_after(run);
    Run *before = (Run *)((char *)run - run->size_before);
    size_t total = run->size, backed = total;
    if (pages_are_checked(arenas->pages)) {
        pages_forbid(arenas->pages, run + 1, total - sizeof *run);
    }
    if (after->is_free) {
        remove_free(arenas, after);
        total += after->size;
        backed += after->backed;
    }
    if (before->is_free) {
        remove_free(arenas, before);
        total += before->size;
        backed += before->backed;
        run = before;
    }
    add_free(arenas, run, total, backed);
}

void *arena_extend(Arenas *arenas, void *memory, size_t old_size, size_t size) {
    if (size > MAX_RUN_SIZE) {
        // A mapping whose pages are being counted must stay where it is.
        return old_size > MAX_RUN_SIZE && !arenas->pages->counted
                   ? pages_remap(mapping_of(memory, old_size), mapping_of(nullptr, size).size).start
                   : nullptr;
    }
    Run *run = run_of(memory), *after = run_after(run);
    size_t missing = run_size_for(size) - run->size;
    if (missing && (!after->is_free || after->size < missing)) {
        return nullptr;
    }
    if (missing) {
        take(arenas, after, missing);
        set_size(run, run->size + missing);
    }
    return memory;
}

size_t arena_trim_one(Arenas *arenas, size_t kept) {
    enum { LEAST_WORTH_RELEASING = 256 * KILOBYTE };
    for (unsigned bin = RUN_BINS; arenas->backed_bytes > kept && bin > bin_of(HUGE_PAGE / 2);) {
        for (Run *run = arenas->bins[--bin]; run; run = run->next) {
            if (run->backed >= LEAST_WORTH_RELEASING) {
                pages_release(arenas->pages, (char *)(run + 1), run->size - sizeof *run);
                arenas->backed_bytes -= run->backed;
                run->backed = 0;
                return run->size;
            }
        }
    }
    return 0;
}

void arenas_close(Arenas *arenas) {
    for (size_t i = 0; i < arenas->regions.count; i++) {
        pages_unmap(arenas->pages, arenas->regions.items[i]);
    }
    free(arenas->regions.items);
}
