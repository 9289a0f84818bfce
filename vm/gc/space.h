// The old space. Small objects lie in blocks of equal cells, found and swept through bitmaps, so a
// dead object is never touched. Each large one has an allocation of its own.
#pragma once

#include "vm/runtime/list.h"

enum {
    BLOCK_SIZE = 64 * 1024,
    MAX_CELL_SIZE = 8192,
    MIN_CELL_SIZE = 16,
    BITMAP_WORDS = BLOCK_SIZE / MIN_CELL_SIZE / 64,
    EXACT_CLASS_LIMIT = 256, // Up to here, every multiple of 8 is a class.
    CLASS_COUNT = EXACT_CLASS_LIMIT / 8 + 1 + 20,
    CARD_SIZE = 64, // Elements or entries that one card covers.
};

typedef struct Block {
    struct Block *next;
    uint32_t cell_size;
    uint32_t cell_count;
    uint32_t reciprocal; // 2^32 / cell_size, rounded up.
    uint64_t marks[BITMAP_WORDS];
    uint64_t taken[BITMAP_WORDS]; // As of the last sweep; the allocator only moves forward.
    _Alignas(64) char cells[];
} Block;

typedef struct {
    uint64_t vacant; // The free cells among the 64 at `group`.
    char *group;
    void *freed; // Cells given back since the last sweep, linked through their first word.
    uint32_t cell_size;
    uint32_t next_word;
    Block *current; // The blocks before it are used up.
    Block *first;
} SizeClass;

typedef struct Large {
    struct Large *previous;
    struct Large *next;
    size_t size;
    uint8_t *cards; // NULL while none is dirty.
    bool marked;
    bool young;
    _Alignas(16) char bytes[];
} Large;

typedef struct {
    SizeClass classes[CLASS_COUNT];
    size_t bytes;           // In cells that are taken, and in large objects.
    LIST(Block *) spare;    // Empty, and backed by memory.
    LIST(Block *) unbacked; // Empty, and never touched or given back to the system.
    LIST(char *) chunks;
    Large large; // The heads of two rings.
    Large young_large;
} Space;

void space_open(Space *space);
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

void space_refill(Space *space, SizeClass *class);

ALWAYS_INLINE void *space_take(Space *space, size_t size) {
    SizeClass *class = space_class(space, size);
    space->bytes += class->cell_size;
    void *cell = class->freed;
    if (cell) {
        class->freed = *(void **)cell;
        return cell;
    }
    if (UNLIKELY(!class->vacant)) {
        space_refill(space, class);
    }
    size_t index = (size_t)__builtin_ctzll(class->vacant);
    class->vacant &= class->vacant - 1;
    return class->group + index * class->cell_size;
}

static inline void space_give_back(Space *space, void *cell, size_t size) {
    SizeClass *class = space_class(space, size);
    space->bytes -= class->cell_size;
    *(void **)cell = class->freed;
    class->freed = cell;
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
    block->marks[index / 64] = word | bit;
    return !(word & bit);
}

static inline Large *large_of(const void *bytes) {
    return (Large *)bytes - 1;
}
// Like realloc(). A new object is young.
void *large_resize(Space *space, void *bytes, size_t size);
void large_free(Space *space, Large *large);
void large_tenure(Space *space, Large *large);
void space_free_young_large(Space *space);

// Frees what is not marked, and clears the marks. `poison` overwrites the free cells.
void space_sweep(Space *space, bool poison);
// Gives empty blocks back to the system, all but `kept` bytes of them.
void space_trim(Space *space, size_t kept);
