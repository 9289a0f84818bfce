// Look-up structures: a hash table keyed by two words, and a set of disjoint address ranges.
#pragma once

#include "tracer/native/base.h"

typedef struct {
    uint64_t first, second;
    void *value; // nullptr in an empty slot.
} IndexSlot;

// All zero is an empty index.
typedef struct {
    IndexSlot *slots;
    size_t capacity, count;
} Index;

static inline uint64_t hash_words(uint64_t first, uint64_t second) {
    return ((first + second * 0xC2B2AE3D27D4EB4FU) * 0x9E3779B97F4A7C15U) >> 32;
}

void *index_get(const Index *index, uint64_t first, uint64_t second);
void index_put(Index *index, uint64_t first, uint64_t second, void *value);
void index_clear(Index *index);

// The first member of whatever a RangeSet holds.
typedef struct {
    Address start, end;
} Range;

typedef struct {
    void *root;
} RangeSet;

Range *ranges_find(const RangeSet *set, Address address);
// Any one of those that overlap the range.
Range *ranges_overlapping(const RangeSet *set, Range range);
// Takes a range from allocate(), and frees those that it overlaps.
void ranges_insert(RangeSet *set, Range *range);
// Hands the range back to the caller.
void ranges_remove(RangeSet *set, const Range *range);
