#include "tracer/native/index.h"

#include <search.h>
#include <stdlib.h>

static IndexSlot *probe(const Index *index, uint64_t first, uint64_t second) {
    for (size_t position = hash_words(first, second);; position++) {
        IndexSlot *slot = &index->slots[position & (index->capacity - 1)];
        if (!slot->value || (slot->first == first && slot->second == second)) {
            return slot;
        }
    }
}

void *index_get(const Index *index, uint64_t first, uint64_t second) {
    return index->count ? probe(index, first, second)->value : nullptr;
}

static void grow(Index *index) {
    Index old = *index;
    index->capacity = old.capacity ? old.capacity * 2 : 8;
    index->slots = allocate(index->capacity * sizeof(IndexSlot));
    for (size_t position = 0; position < old.capacity; position++) {
        const IndexSlot *slot = &old.slots[position];
        if (slot->value) {
            *probe(index, slot->first, slot->second) = *slot;
        }
    }
    free(old.slots);
}

void index_put(Index *index, uint64_t first, uint64_t second, void *value) {
    if (index->count * 4 >= index->capacity * 3) {
        grow(index);
    }
    IndexSlot *slot = probe(index, first, second);
    index->count += !slot->value;
    *slot = (IndexSlot){first, second, value};
}

void index_clear(Index *index) {
    free(index->slots);
    *index = (Index){};
}

// Ranges that overlap compare as equal.
static int compare_ranges(const void *left, const void *right) {
    const Range *one = left, *other = right;
    return (one->start >= other->end) - (one->end <= other->start);
}

Range *ranges_overlapping(const RangeSet *set, Range range) {
    Range **node = tfind(&range, &set->root, compare_ranges);
    return node ? *node : nullptr;
}

Range *ranges_find(const RangeSet *set, Address address) {
    return ranges_overlapping(set, (Range){address, address + 1});
}

void ranges_insert(RangeSet *set, Range *range) {
    for (Range *old; (old = ranges_overlapping(set, *range));) {
        ranges_remove(set, old);
        free(old);
    }
    if (!tsearch(range, &set->root, compare_ranges)) {
        fail("out of memory");
    }
}

void ranges_remove(RangeSet *set, const Range *range) {
    tdelete(range, &set->root, compare_ranges);
}
