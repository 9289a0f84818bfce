#include "tracer/native/cache.h"

#include "tracer/native/links.h"
#include "tracer/native/switch.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    HOT_BYTES = 384 << 20,
    COLD_BYTES = 128 << 20,
    LITERAL_BYTES = 32 << 20,
    CACHE_BYTES = HOT_BYTES + COLD_BYTES + LITERAL_BYTES,
    // Every thread may translate once more between a check and the emptying.
    SPARE_BYTES = 16 << 20,
    SPARE_BLOCKS = 1 << 18,
    SMALL_PROGRAM_BYTES = 1 << 20,
    CACHE_LINE = 64,
};

uint8_t *code_cursor, *sole_bank;
Block *blocks;
uint32_t block_count;

static uint8_t *hot, *cold, *other_cursor;
static uint64_t *literals, *next_literal;
static Exit *exits;
static size_t exit_count, exit_capacity;
static TracerArena arena;
static Index by_page, prefixes;

static void start_afresh(void) {
    code_cursor = hot;
    other_cursor = cold;
    next_literal = literals;
    cache_literal((uintptr_t)switch_to_engine);
    links_reset();
}

void cache_initialize(void) {
    // The kernel puts the program's libraries right below it, in reach of RIP-relative operands.
    long area =
        raw_syscall6(SYS_mmap, 0, CACHE_BYTES + BANK_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (syscall_failed(area)) {
        fail("cannot reserve the code cache: %s", strerror((int)-area));
    }
    hot = (uint8_t *)area;
    cold = hot + HOT_BYTES;
    literals = (uint64_t *)(cold + COLD_BYTES);
    sole_bank = hot + CACHE_BYTES;
    blocks = reserve(RECORD_LIMIT * sizeof *blocks, PROT_READ | PROT_WRITE);
    // A large program runs faster on huge pages, and a small one does not pay for them.
    madvise(hot + SMALL_PROGRAM_BYTES, HOT_BYTES - SMALL_PROGRAM_BYTES, MADV_HUGEPAGE);
    madvise((uint8_t *)blocks + SMALL_PROGRAM_BYTES,
            RECORD_LIMIT * sizeof *blocks - SMALL_PROGRAM_BYTES, MADV_HUGEPAGE);
    links_initialize();
    start_afresh();
}

bool cache_overlaps(Range range) {
    return (range.start < (Address)hot + CACHE_BYTES + BANK_SIZE && range.end > (Address)hot) ||
           (range.start < LINKS_END && range.end > LINKS_START);
}

bool cache_contains(const uint8_t *code) {
    return (uintptr_t)code - (uintptr_t)hot < CACHE_BYTES;
}

bool cache_is_full(void) {
    return code_cursor > cold - SPARE_BYTES || other_cursor > cold + COLD_BYTES - SPARE_BYTES ||
           (uint8_t *)next_literal > hot + CACHE_BYTES - SPARE_BYTES ||
           block_count > RECORD_LIMIT - SPARE_BLOCKS;
}

void cache_empty(void) {
    for (uint32_t index = 0; index < block_count; index++) {
        index_clear(&blocks[index].context->blocks);
    }
    block_count = exit_count = 0;
    tracer_arena_free(&arena);

    index_clear(&by_page);
    index_clear(&prefixes);
    start_afresh();
}

void *cache_keep(const void *bytes, size_t size) {
    return bytes ? tracer_arena_copy(&arena, bytes, size) : tracer_arena_allocate(&arena, size);
}

const uint64_t *cache_literal(uint64_t value) {
    *next_literal = value;
    return next_literal++;
}

uint8_t *cache_switch_area(void) {
    uint8_t *cursor = other_cursor;
    other_cursor = code_cursor;
    return code_cursor = cursor;
}

// ---- Blocks ----

Block *block_new(Block block) {
    block.code = code_cursor;
    blocks[block_count] = block;
    __atomic_store_n(&block_count, block_count + 1, __ATOMIC_RELEASE);
    return &blocks[block_count - 1];
}

Block *block_find(Address address, const Context *context) {
    return index_get(&context->blocks, address, 0);
}

// The five bytes lie within one aligned word. nullptr makes them do nothing again.
static void redirect_anchor(const Block *anchor, const uint8_t *code) {
    uint64_t *word = (uint64_t *)((uintptr_t)anchor->code & ~(uintptr_t)7), value = *word;
    uint8_t jump[JUMP_BYTES] = {0x0F, 0x1F, 0x44, 0, 0};
    if (code) {
        int32_t distance = code - (anchor->code + JUMP_BYTES);
        jump[0] = JUMP_OPCODE;
        memcpy(jump + 1, &distance, sizeof distance);
    }
    memcpy((uint8_t *)&value + (anchor->code - (uint8_t *)word), jump, sizeof jump);
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

// A page's list starts at a placeholder, as the index holds no nullptr.
static Block **page_list(Address page, bool create) {
    Block **list = index_get(&by_page, page, 0);
    if (!list && create) {
        list = cache_keep(nullptr, sizeof *list);
        index_put(&by_page, page, 0, list);
    }
    return list;
}

static void activate(Block *anchor) {
    Original *original = anchor->original;
    redirect_anchor(anchor, original->current == anchor ? nullptr : original->current->code);
    if (!original->active) {
        Block **list = page_list(page_floor(anchor->place.address), true);
        original->active = true;
        original->next_on_page = *list;
        *list = anchor;
    }
}

Block *block_publish(Block *block) {
    Block *anchor = block_find(block->place.address, block->context);
    if (!anchor) {
        anchor = block;
        index_put(&block->context->blocks, block->place.address, 0, block);
    }
    if (anchor->original) {
        anchor->original->current = block;
        activate(anchor);
    }
    return anchor;
}

bool block_revive(Block *anchor, const CodeRegion *region) {
    const Block *block = anchor->original->current;
    Address address = block->place.address;
    if (!block->original) {
        return true;
    }
    if (!block->count || block->original->kind != region->kind ||
        block->place.object != region->object || block->size > region->limit - address ||
        memcmp(block->original->bytes, (const void *)address, block->size) != 0) {
        return false;
    }
    if (!anchor->original->active) {
        activate(anchor);
    }
    return true;
}

void cache_suspend(Range range) {
    // A block is shorter than a page.
    for (Address page = page_floor(range.start) - PAGE_BYTES;
         by_page.count && page != page_ceiling(range.end); page += PAGE_BYTES) {
        for (Block **link = page_list(page, false); link && *link;) {
            Original *original = (*link)->original;
            Address address = (*link)->place.address;
            if (address < range.end && address + original->current->size >= range.start) {
                redirect_anchor(*link, original->stale);
                original->active = false;
                *link = original->next_on_page;
            } else {
                link = &original->next_on_page;
            }
        }
    }
}

const Block *block_prefix(const Block *block, unsigned count) {
    Block *prefix = index_get(&prefixes, (uintptr_t)block, count);
    if (!prefix) {
        prefix = block_new((Block){.place = block->place,
                                   .context = block->context,
                                   .lengths = block->lengths,
                                   .kind = BLOCK_PREFIX,
                                   .count = count});
        index_put(&prefixes, (uintptr_t)block, count, prefix);
    }
    return prefix;
}

const Mark *cache_mark_at(const uint8_t *code, const Block **block) {
    size_t low = 0, high = __atomic_load_n(&block_count, __ATOMIC_ACQUIRE);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (blocks[middle].code <= code) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    *block = low ? &blocks[low - 1] : nullptr;
    for (unsigned index = 0; *block && index < (*block)->mark_count; index++) {
        if ((*block)->code + (*block)->marks[index].offset == code) {
            return &(*block)->marks[index];
        }
    }
    return nullptr;
}

// ---- Exits ----

void emit_leave(uint32_t reason) {
    emit_store_constant32(BANK_EXIT, reason);
    EMIT(0xFF, 0x25); // jmp [rip + distance]
    emit_relative(literals);
}

const uint8_t *exit_stub(Exit exit) {
    exits = make_room(exits, exit_count, &exit_capacity, sizeof exit);
    exits[exit_count] = exit;
    const uint8_t *stub = cache_switch_area();
    emit_leave(LEFT_FIRST_EXIT + exit_count++);
    cache_switch_area();
    return stub;
}

void emit_exit(Condition condition, Exit exit) {
    size_t opcode_size = condition == ALWAYS ? 1 : 2;
    size_t room = -(uintptr_t)(code_cursor + opcode_size) % CACHE_LINE;
    emit_padding(room < sizeof(int32_t) ? room : 0);
    exit.patch = code_cursor + opcode_size;
    emit_jump(condition, exit_stub(exit));
}

Exit exit_by_number(uint32_t number) {
    return exits[number - LEFT_FIRST_EXIT];
}

bool exit_is_open(const Exit *exit) {
    int32_t distance;
    if (!exit->patch) {
        return false;
    }
    memcpy(&distance, exit->patch, sizeof distance);
    return exit->patch + sizeof distance + distance >= cold;
}

void exit_try_to_erase(Exit *exit) {
    // Another thread could be at the jump, or on its way here with the same exit.
    if (exit_is_open(exit) && exit->patch + sizeof(int32_t) == code_cursor &&
        exit->patch[-1] == JUMP_OPCODE && blocks[block_count - 1].code < exit->patch &&
        !any_thread_runs()) {
        code_cursor -= JUMP_BYTES;
        exit->patch = nullptr;
    }
}

void exit_redirect(const Exit *exit, const uint8_t *code) {
    if (exit->patch) {
        int32_t distance = code - (exit->patch + sizeof distance);
        __asm__ volatile("movl %1, (%0)" : : "r"(exit->patch), "r"(distance) : "memory");
    }
}
