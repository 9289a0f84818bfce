// Objects and buffers too large for a block. Each has an allocation of its own, and never moves.
#pragma once

#include "vm/gc/arena.h"
#include "vm/gc/gc.h"

enum { BYTES_RELEASED_FOR_ONE = 32 }; // The work of giving memory back to the system.
enum { CARD_SIZE = 1 << CARD_BITS };  // Elements or entries that one card covers.

// The object's bytes follow.
typedef struct Large {
    alignas(16) struct Large *previous;
    struct Large *next;
    size_t size;
    uint8_t *cards; // nullptr while none is dirty.
    bool marked;
    bool young;
} Large;

typedef struct {
    Arenas arenas;
    size_t bytes;
    Large young; // The heads of three rings.
    Large old;
    Large unswept;
} LargeSpace;

static inline Large *large_of(const void *bytes) {
    return (Large *)bytes - 1;
}
// Enough for a buffer of any kind.
static inline size_t large_card_count(size_t size) {
    return size / (CARD_SIZE * sizeof(Payload)) + 1;
}

void large_open(LargeSpace *space, Pages *pages);
void large_close(LargeSpace *space);

// It is young. These two return nullptr if memory is short.
void *large_new(LargeSpace *space, size_t size);
// The old bytes come to lie `shift` into the result. The cards stay.
void *large_grow(LargeSpace *space, void *bytes, size_t size, size_t shift);
void large_free(LargeSpace *space, Large *large);

void large_tenure(LargeSpace *space, Large *large);
void large_tenure_all(LargeSpace *space);
void large_free_young(LargeSpace *space);

void large_begin_sweep(LargeSpace *space);
// Frees or unmarks one object. Returns the work that took, or 0 if none was left.
size_t large_sweep_one(LargeSpace *space);
