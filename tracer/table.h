// A chained hash table of objects that start with a TracerLink. The caller walks a chain and
// compares its own keys, so a look-up is a few inline instructions. A zeroed table is empty.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct TracerLink {
    struct TracerLink *next;
    uint64_t hash;
} TracerLink;

typedef struct {
    TracerLink **buckets;
    size_t bucket_count; // A power of two.
    size_t count;
    unsigned shift; // The top bits of a hash pick its bucket.
} TracerTable;

static inline uint64_t tracer_hash(uint64_t hash, uint64_t value) {
    return (((hash << 29) | (hash >> 35)) ^ value) * 0x9e3779b97f4a7c15u;
}

uint64_t tracer_hash_text(uint64_t hash, const char *text, size_t length);

static inline TracerLink *tracer_table_chain(const TracerTable *table, uint64_t hash) {
    return table->buckets ? table->buckets[hash >> table->shift] : nullptr;
}

void tracer_table_insert(TracerTable *table, TracerLink *link, uint64_t hash);
// Leaves the table empty and usable.
void tracer_table_free(TracerTable *table);
