// The code cache, which all threads share: blocks, and the exits that lead to the engine.
//
// Code is only ever added, and changed only by single stores within a cache line, so threads run
// on while another translates. Emptying the cache needs the world stopped.
#pragma once

#include "tracer/native/contexts.h"
#include "tracer/native/emit.h"
#include "tracer/native/memory.h"

enum {
    MARK_COUNTED = 1,  // The block's counter has been raised.
    MARK_ADDED = 2,    // The total includes the whole block.
    MARK_SWAPPED = 4,  // r11 is the program's, and the total is in the bank.
    MARK_BORROWED = 8, // The register in the high four bits is in the bank.
};

// A point in translated code where the program's state can be rebuilt: the start of each block,
// and everything that can fault.
typedef struct Mark {
    uint16_t offset;
    uint8_t done; // The block's instructions that have run.
    uint8_t state;
} Mark;

typedef enum {
    BLOCK_PLAIN,
    BLOCK_BRANCH, // It ends with a conditional jump to `target`.
    BLOCK_REPEAT, // One `rep` instruction, counted once for each iteration.
    BLOCK_PREFIX, // No code: it counts runs of a block that a signal cut short.
    BLOCK_JUMP,   // No instructions: it counts jumps from its place to `target`.
    BLOCK_TAKEN,  // The same for a conditional jump.
} BlockKind;

typedef struct Block {
    Place place;
    Context *context;
    uint8_t *code;
    const Mark *marks;
    const uint8_t *lengths;    // Of its instructions.
    struct Original *original; // nullptr if the code is fixed.
    Address target;
    uint16_t size; // In the program.
    uint8_t kind;
    uint8_t count;
    uint8_t folded; // Instructions of a PLT entry that its last instruction stands for too.
    uint8_t mark_count;
} Block;

// For a block of code that can change. All jumps go to the first block that was made for an
// address, the anchor. Its first five bytes do nothing, or jump to a later version, or leave.
typedef struct Original {
    CodeKind kind;
    const uint8_t *stale; // An exit that looks the address up again.
    Block *current;       // Only in an anchor, like the next two.
    Block *next_on_page;
    bool active;
    uint8_t bytes[];
} Original;

typedef enum {
    EXIT_CONTINUE, // To `target`, in the same context.
    EXIT_JUMP,     // A direct jump, which may be a call.
    EXIT_CALL,     // From `site`; a return address has been pushed.
    EXIT_LANDING,  // An indirect jump that comes with a new stack pointer.
    EXIT_COUNTDOWN,
    EXIT_SYSCALL,
    EXIT_REQUEST,
    EXIT_CPUID,
    EXIT_BREAKPOINT,
    EXIT_INVALID,
    EXIT_UNMAPPED,
    EXIT_UNSUPPORTED,
} ExitKind;

typedef struct {
    ExitKind kind;
    uint8_t *patch; // The distance in the jump that leads here, if that may be redirected.
    Address target;
    union {
        const Block *block;
        const Site *site;
    };
} Exit;

extern Block *blocks; // In the order of their code.
extern uint32_t block_count;

static inline uint32_t block_counter(const Block *block) {
    return BANK_BLOCKS + 8 * (block - blocks);
}

static inline Place block_last_place(const Block *block) {
    Place place = block->place;
    place.address += block->size - block->lengths[block->count - 1];
    return place;
}

void cache_initialize(void);
bool cache_overlaps(Range range);
bool cache_is_full(void);
// All block counters must have been read.
void cache_empty(void);

// Memory that lasts until the cache is emptied.
void *cache_keep(const void *bytes, size_t size);
// The same within reach of RIP-relative operands.
const uint64_t *cache_literal(uint64_t value);
// Sends emitted code to the area for what seldom runs, or back. Returns the new cursor.
uint8_t *cache_switch_area(void);

// Its code starts at the cursor.
Block *block_new(Block block);
Block *block_find(Address address, const Context *context);
// Makes the block the one that is found. It may become a version of an anchor, which is returned.
Block *block_publish(Block *block);
// Lets an anchor's current version run again, if the program's code is still the same.
bool block_revive(Block *anchor, const CodeRegion *region);
// Makes the blocks in a range leave when they are next entered.
void cache_suspend(Range range);
// The block that counts runs of the first `count` instructions of another.
const Block *block_prefix(const Block *block, unsigned count);

// These two are safe in a signal handler.
bool cache_contains(const uint8_t *code);
const Mark *cache_mark_at(const uint8_t *code, const Block **block);

// Code that goes to the engine, with BANK_EXIT set to `reason`.
void emit_leave(uint32_t reason);
// The code of a new exit, in the area for what seldom runs.
const uint8_t *exit_stub(Exit exit);
// A jump to a new exit, which exit_redirect() can change.
void emit_exit(Condition condition, Exit exit);
Exit exit_by_number(uint32_t number);
bool exit_is_open(const Exit *exit);
// If nothing has been emitted since the exit's jump, removes it: the next code takes its place.
void exit_try_to_erase(Exit *exit);
void exit_redirect(const Exit *exit, const uint8_t *code);
