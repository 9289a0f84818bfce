// Where small objects lie that do not move: in blocks of equal cells, found and swept through
// bitmaps, so that a dead object is never touched.
#pragma once

#include "vm/gc/pages.h"

enum {
    BLOCK_SIZE = 64 * KILOBYTE,
    MAX_CELL_SIZE = 8192,
    MIN_CELL_SIZE = 16,
    LOOKAHEAD = 1024, // How far ahead of allocation memory is fetched.
    BITMAP_WORDS = BLOCK_SIZE / MIN_CELL_SIZE / 64,
    EXACT_CLASS_LIMIT = 256, // Up to here, every multiple of 8 is a class.
    CLASS_COUNT = EXACT_CLASS_LIMIT / 8 + 1 + 20,
};

typedef struct Block {
    struct Block *next;
    uint32_t cell_size;
    uint32_t cell_count;
    uint32_t reciprocal; // 2^32 / cell_size, rounded up.
    uint64_t marks[BITMAP_WORDS];
    uint64_t taken[BITMAP_WORDS]; // As of the last sweep; the allocator only moves forward.
    alignas(64) char cells[];
} Block;

typedef struct {
    uint64_t vacant; // The free cells among the 64 at `group`.
    char *group;
    void *freed; // Cells given back since the last sweep, linked through their first word.
    uint32_t cell_size;
    uint32_t next_word;
    Block *current;
    Block *used; // Full blocks, and the current one.
    Block *open;
    Block *unswept;
} SizeClass;

typedef struct {
    SizeClass classes[CLASS_COUNT];
    size_t bytes;       // In cells that are taken.
    size_t swept_bytes; // All that sweeps have freed.
    size_t block_count;
    size_t unswept_bytes; // The parts of those two that a sweep has yet to reach.
    size_t unswept_count;
    LIST(Block *) spare;    // Empty, and backed by memory.
    LIST(Block *) unbacked; // Empty, and never touched or given back to the system.
    LIST(Region) chunks;
    Pages *pages;
    bool small_pages; // The first touch of a huge page can take milliseconds.
} Space;

void space_open(Space *space, Pages *pages);
void space_close(Space *space);
// Makes sure of address space for `bytes` of small objects, so that a collection cannot fail.
bool space_reserve(Space *space, size_t bytes);

static inline SizeClass *space_class(Space *space, size_t size) {
    if (LIKELY(size <= EXACT_CLASS_LIMIT)) {
        return &space->classes[(size + 7) / 8];
    }
    // Four classes for each doubling.
    unsigned order = 63 - (unsigned)__builtin_clzll(size - 1);
    return &space->classes[EXACT_CLASS_LIMIT / 8 + 1 + (order - 8) * 4 +
                           (((size - 1) >> (order - 2)) & 3)];
}

void space_refill(Space *space, SizeClass *bin);

ALWAYS_INLINE void *space_take(Space *space, size_t size) {
    SizeClass *bin = space_class(space, size);
    space->bytes += bin->cell_size;
    void *cell = bin->freed;
    if (cell) {
        bin->freed = *(void **)cell;
        return cell;
    }
    if (UNLIKELY(!bin->vacant)) {
        space_refill(space, bin);
    }
    size_t index = (size_t)__builtin_ctzll(bin->vacant);
    bin->vacant &= bin->vacant - 1;
    cell = bin->group + index * bin->cell_size;
    __builtin_prefetch((char *)cell + LOOKAHEAD, 1);
    return cell;
}

static inline void space_give_back(Space *space, void *cell, size_t size) {
    SizeClass *bin = space_class(space, size);
    if (pages_are_checked(space->pages)) {
        pages_recycle(space->pages, cell, bin->cell_size);
    }
    space->bytes -= bin->cell_size;
    *(void **)cell = bin->freed;
    bin->freed = cell;
}

// `inside` may point anywhere in a cell.
static inline Block *block_of(const void *inside) {
    return (Block *)((uintptr_t)inside & ~(uintptr_t)(BLOCK_SIZE - 1));
}
static inline size_t cell_index(const Block *block, const void *inside) {
    return ((uint64_t)((const char *)inside - block->cells) * block->reciprocal) >> 32;
}
static inline bool cell_is_marked(const void *inside) {
    const Block *block = block_of(inside);
    size_t index = cell_index(block, inside);
    return block->marks[index / 64] >> (index % 64) & 1;
}
// True if it was not marked before.
static inline bool cell_mark(const void *inside) {
    Block *block = block_of(inside);
    size_t index = cell_index(block, inside);
    uint64_t bit = (uint64_t)1 << (index % 64), word = block->marks[index / 64];
    if (word & bit) {
        return false;
    }
    block->marks[index / 64] = word | bit;
    return true;
}

// From now on the cells that are not marked are free. Allocation uses only blocks that have been
// swept, which also clears their marks.
void space_begin_sweep(Space *space);
// Sweeps one block. Returns the work that took, or 0 if none was left.
size_t space_sweep_one(Space *space);
// Gives one empty block back to the system, unless only `kept` bytes of them are left. Likewise.
size_t space_trim_one(Space *space, size_t kept);

static inline size_t space_reserved_bytes(const Space *space) {
    return (space->block_count + space->spare.count) * BLOCK_SIZE;
}
size_t space_pages_in_use(const Space *space, size_t page_size);
