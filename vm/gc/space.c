#include "vm/gc/space.h"

#include <string.h>

// A short script should not pay for clearing a huge page.
enum { CHUNK_SIZE = HUGE_PAGE, SMALL_PAGE_CHUNKS = 1 };
enum { WORK_TO_SWEEP = 2 * KILOBYTE, WORK_TO_RELEASE = 32 * KILOBYTE, MAX_SWEPT_ON_DEMAND = 8 };

void space_open(Space *space, Pages *pages) {
    space->pages = pages;
    for (uint32_t size = MIN_CELL_SIZE; size <= MAX_CELL_SIZE; size += 8) {
        space_class(space, size)->cell_size = size;
    }
}

static bool add_chunk(Space *space) {
    bool small_pages = space->small_pages || space->chunks.count < SMALL_PAGE_CHUNKS;
    Region chunk = pages_map(space->pages, CHUNK_SIZE, small_pages ? CHUNK_SIZE : 0);
    if (!chunk.start) {
        return false;
    }
    LIST_PUSH(space->chunks, chunk);
    // Blocks are taken from the end of the list, so the newest go to its start.
    size_t added = CHUNK_SIZE / BLOCK_SIZE, earlier = space->unbacked.count;
    for (size_t i = 0; i < added; i++) {
        LIST_PUSH(space->unbacked, nullptr);
    }
    memmove(space->unbacked.items + added, space->unbacked.items, earlier * sizeof(Block *));
    for (size_t i = 0; i < added; i++) {
        space->unbacked.items[i] = (Block *)(chunk.start + (added - 1 - i) * BLOCK_SIZE);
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
        must_have(space->unbacked.count || add_chunk(space) ? space : nullptr);
        block = space->unbacked.items[--space->unbacked.count];
    }
    *block = (Block){.cell_size = cell_size,
                     .cell_count = (BLOCK_SIZE - sizeof(Block)) / cell_size,
                     .reciprocal = UINT32_MAX / cell_size + 1};
    space->block_count++;
    return block;
}

static void push_block(Block **list, Block *block) {
    block->next = *list;
    *list = block;
}

static Block *pop_block(Block **list) {
    Block *block = *list;
    *list = block->next;
    return block;
}

// The cells of one bitmap word that exist and are not taken.
static uint64_t vacant_cells(const Block *block, uint32_t word) {
    uint32_t left = block->cell_count - word * 64;
    return ~block->taken[word] & (left >= 64 ? UINT64_MAX : ((uint64_t)1 << left) - 1);
}

static void for_vacant_cells(const Space *space, Block *block, uint32_t word,
                             void (*action)(const Pages *, void *, size_t)) {
    for (uint64_t cells = vacant_cells(block, word); cells; cells &= cells - 1) {
        size_t index = word * 64 + (size_t)__builtin_ctzll(cells);
        action(space->pages, block->cells + index * block->cell_size, block->cell_size);
    }
}

// ---- Sweeping ----

static void sweep_block(Space *space, SizeClass *bin) {
    Block *block = pop_block(&bin->unswept);
    size_t live = 0;
    for (uint32_t word = 0; word * 64 < block->cell_count; word++) {
        uint64_t marks = block->taken[word] = block->marks[word];
        live += marks == UINT64_MAX ? 64 : marks ? (size_t)__builtin_popcountll(marks) : 0;
        block->marks[word] = 0;
        if (pages_are_checked(space->pages)) {
            for_vacant_cells(space, block, word, pages_forbid);
        }
    }
    // What one block held before is not known, but the shares add up by the end of the sweep.
    size_t share = space->unswept_bytes / space->unswept_count--;
    space->unswept_bytes -= share;
    space->bytes += live * block->cell_size - share;
    space->swept_bytes += share - live * block->cell_size;
    if (live) {
        push_block(live == block->cell_count ? &bin->used : &bin->open, block);
    } else {
        LIST_PUSH(space->spare, block);
        space->block_count--;
    }
}

void space_begin_sweep(Space *space) {
    for (SizeClass *bin = space->classes; bin < space->classes + CLASS_COUNT; bin++) {
        while (bin->open) {
            push_block(&bin->used, pop_block(&bin->open));
        }
        *bin = (SizeClass){.cell_size = bin->cell_size, .unswept = bin->used};
    }
    space->unswept_bytes = space->bytes;
    space->unswept_count = space->block_count;
}

size_t space_sweep_one(Space *space) {
    if (!space->unswept_count) {
        return 0;
    }
    SizeClass *bin = space->classes;
    while (!bin->unswept) {
        bin++;
    }
    sweep_block(space, bin);
    return WORK_TO_SWEEP;
}

size_t space_trim_one(Space *space, size_t kept) {
    if (space->spare.count <= kept / BLOCK_SIZE) {
        return 0;
    }
    Block *block = space->spare.items[--space->spare.count];
    pages_release(space->pages, (char *)block, BLOCK_SIZE);
    LIST_PUSH(space->unbacked, block);
    return WORK_TO_RELEASE;
}

// ---- Allocation ----

static void take_next_block(Space *space, SizeClass *bin) {
    for (int i = 0; i < MAX_SWEPT_ON_DEMAND && bin->unswept && !bin->open; i++) {
        sweep_block(space, bin);
    }
    bin->current = bin->open ? pop_block(&bin->open) : new_block(space, bin->cell_size);
    bin->next_word = 0;
    push_block(&bin->used, bin->current);
}

void space_refill(Space *space, SizeClass *bin) {
    while (!bin->vacant) {
        if (!bin->current || bin->next_word * 64 >= bin->current->cell_count) {
            take_next_block(space, bin);
        }
        bin->vacant = vacant_cells(bin->current, bin->next_word);
        bin->group = bin->current->cells + (size_t)bin->next_word * 64 * bin->cell_size;
        if (UNLIKELY(space->pages->memcheck)) {
            for_vacant_cells(space, bin->current, bin->next_word, pages_permit);
        }
        bin->next_word++;
    }
}

// ---- Measuring ----

// The cells before `cursor` are taken, whatever the bitmap says.
static size_t pages_of_block(const Block *block, const uint64_t *bitmap, size_t cursor,
                             size_t page_size) {
    size_t count = 1, next_page = 1; // The first has the header.
    for (size_t index = 0; index < block->cell_count; index++) {
        if (index < cursor || bitmap[index / 64] >> (index % 64) & 1) {
            size_t offset = sizeof *block + index * block->cell_size;
            size_t first = offset / page_size,
                   end = (offset + block->cell_size - 1) / page_size + 1;
            count += end - (first > next_page ? first : next_page);
            next_page = end;
        }
    }
    return count;
}

size_t space_pages_in_use(const Space *space, size_t page_size) {
    size_t count = 0;
    for (const SizeClass *bin = space->classes; bin < space->classes + CLASS_COUNT; bin++) {
        for (const Block *block = bin->used; block; block = block->next) {
            if (block != bin->current) {
                count += (sizeof *block + block->cell_count * block->cell_size - 1) / page_size + 1;
                continue;
            }
            size_t cursor = bin->next_word * 64;
            cursor -= bin->vacant ? 64 - (size_t)__builtin_ctzll(bin->vacant) : 0;
            count += pages_of_block(block, block->taken, cursor, page_size);
        }
        for (const Block *block = bin->open; block; block = block->next) {
            count += pages_of_block(block, block->taken, 0, page_size);
        }
        for (const Block *block = bin->unswept; block; block = block->next) {
            count += pages_of_block(block, block->marks, 0, page_size);
        }
    }
    return count;
}

void space_close(Space *space) {
    for (size_t i = 0; i < space->chunks.count; i++) {
        pages_unmap(space->pages, space->chunks.items[i]);
    }
    free(space->chunks.items);
    free(space->spare.items);
    free(space->unbacked.items);
}
