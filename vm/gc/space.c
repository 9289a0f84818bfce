#include "vm/gc/space.h"

#include <string.h>
#include <sys/mman.h>

enum { CHUNK_SIZE = 2 * 1024 * 1024, SMALL_PAGE_CHUNKS = 2 };

static void ring_insert(Large *head, Large *large) {
    large->previous = head;
    large->next = head->next;
    head->next->previous = large;
    head->next = large;
}

static void ring_remove(Large *large) {
    large->previous->next = large->next;
    large->next->previous = large->previous;
}

void space_open(Space *space) {
    for (uint32_t size = MIN_CELL_SIZE; size <= MAX_CELL_SIZE; size += 8) {
        space_class(space, size)->cell_size = size;
    }
    space->large.previous = space->large.next = &space->large;
    space->young_large.previous = space->young_large.next = &space->young_large;
}

static bool add_chunk(Space *space) {
    char *mapping = mmap(NULL, 2 * (size_t)CHUNK_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) {
        return false;
    }
    size_t before = -(uintptr_t)mapping % CHUNK_SIZE;
    char *chunk = mapping + before;
    if (before) {
        munmap(mapping, before);
    }
    munmap(chunk + CHUNK_SIZE, CHUNK_SIZE - before);
    // A short script should not pay for clearing a huge page.
    madvise(chunk, CHUNK_SIZE,
            space->chunks.count < SMALL_PAGE_CHUNKS ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    LIST_PUSH(space->chunks, chunk);
    // Blocks are taken from the end of the list, so the newest go to its start.
    size_t added = CHUNK_SIZE / BLOCK_SIZE, earlier = space->unbacked.count;
    for (size_t i = 0; i < added; i++) {
        LIST_PUSH(space->unbacked, NULL);
    }
    memmove(space->unbacked.items + added, space->unbacked.items, earlier * sizeof(Block *));
    for (size_t i = 0; i < added; i++) {
        space->unbacked.items[i] = (Block *)(chunk + (added - 1 - i) * BLOCK_SIZE);
    }
    return true;
}

bool space_reserve(Space *space, size_t bytes) {
    // Rounding up to a class wastes at most a quarter, and a block's header and tail an eighth.
    size_t blocks = (bytes + bytes / 2) / BLOCK_SIZE + CLASS_COUNT;
    while (space->spare.count + space->unbacked.count < blocks) {
        if (!add_chunk(space)) {
            return false;
        }
    }
    return true;
}

static Block *new_block(Space *space, uint32_t cell_size) {
    Block *block;
    if (space->spare.count) {
        block = space->spare.items[--space->spare.count];
    } else {
        must_have(space->unbacked.count || add_chunk(space) ? space : NULL);
        block = space->unbacked.items[--space->unbacked.count];
    }
    *block = (Block){.cell_size = cell_size,
                     .cell_count = (BLOCK_SIZE - sizeof(Block)) / cell_size,
                     .reciprocal = UINT32_MAX / cell_size + 1};
    return block;
}

// The cells of one bitmap word that exist and are not taken.
static uint64_t vacant_cells(const Block *block, uint32_t word) {
    uint32_t left = block->cell_count - word * 64;
    return ~block->taken[word] & (left >= 64 ? UINT64_MAX : ((uint64_t)1 << left) - 1);
}

void space_refill(Space *space, SizeClass *class) {
    while (!class->vacant) {
        Block *block = class->current;
        if (!block || class->next_word * 64 >= block->cell_count) {
            Block **link = block ? &block->next : &class->first;
            if (!*link) {
                *link = new_block(space, class->cell_size);
            }
            block = class->current = *link;
            class->next_word = 0;
        }
        class->vacant = vacant_cells(block, class->next_word);
        class->group = block->cells + (size_t) class->next_word * 64 * class->cell_size;
        class->next_word++;
    }
}

void *large_resize(Space *space, void *bytes, size_t size) {
    Large *old = bytes ? large_of(bytes) : NULL;
    if (size > PTRDIFF_MAX / 2) {
        return NULL;
    }
    Large *large = realloc(old, sizeof(Large) + size);
    if (!large) {
        return NULL;
    }
    if (bytes) {
        large->previous->next = large->next->previous = large;
        free(large->cards);
        large->cards = NULL;
    } else {
        *large = (Large){.young = true};
        ring_insert(&space->young_large, large);
    }
    space->bytes += size - large->size;
    large->size = size;
    return large->bytes;
}

void large_free(Space *space, Large *large) {
    ring_remove(large);
    space->bytes -= large->size;
    free(large->cards);
    free(large);
}

void large_tenure(Space *space, Large *large) {
    if (large->young) {
        large->young = false;
        ring_remove(large);
        ring_insert(&space->large, large);
    }
}

static void sweep_ring(Space *space, Large *head) {
    for (Large *large = head->next, *next; large != head; large = next) {
        next = large->next;
        if (large->marked) {
            large->marked = false;
        } else {
            large_free(space, large);
        }
    }
}

void space_free_young_large(Space *space) {
    sweep_ring(space, &space->young_large);
}

static void poison_vacant_cells(Block *block) {
    for (uint32_t word = 0; word * 64 < block->cell_count; word++) {
        for (uint64_t cells = vacant_cells(block, word); cells; cells &= cells - 1) {
            size_t index = word * 64 + (size_t)__builtin_ctzll(cells);
            memset(block->cells + index * block->cell_size, 0xdb, block->cell_size);
        }
    }
}

static void sweep_class(Space *space, SizeClass *class, bool poison) {
    for (Block **link = &class->first; *link;) {
        Block *block = *link;
        size_t live = 0;
        for (uint32_t word = 0; word * 64 < block->cell_count; word++) {
            live += (size_t)__builtin_popcountll(block->marks[word]);
            block->taken[word] = block->marks[word];
            block->marks[word] = 0;
        }
        if (poison) {
            poison_vacant_cells(block);
        }
        space->bytes += live * block->cell_size;
        if (live) {
            link = &block->next;
        } else {
            *link = block->next;
            LIST_PUSH(space->spare, block);
        }
    }
    *class = (SizeClass){.cell_size = class->cell_size, .first = class->first};
}

void space_sweep(Space *space, bool poison) {
    sweep_ring(space, &space->large);
    space->bytes = 0;
    for (Large *large = space->large.next; large != &space->large; large = large->next) {
        space->bytes += large->size;
    }
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        sweep_class(space, &space->classes[i], poison);
    }
}

void space_trim(Space *space, size_t kept) {
    while (space->spare.count > kept / BLOCK_SIZE) {
        Block *block = space->spare.items[--space->spare.count];
        madvise(block, BLOCK_SIZE, MADV_DONTNEED);
        LIST_PUSH(space->unbacked, block);
    }
}

void space_close(Space *space) {
    sweep_ring(space, &space->large);
    sweep_ring(space, &space->young_large);
    for (size_t i = 0; i < space->chunks.count; i++) {
        munmap(space->chunks.items[i], CHUNK_SIZE);
    }
    free(space->chunks.items);
    free(space->spare.items);
    free(space->unbacked.items);
}
