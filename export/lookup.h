// A hash index over rows that live elsewhere. It stores only hashes and ids:
//
//     for (Probe probe = lookup_probe(lookup, hash); lookup_next(&probe);)
//         if (rows[probe.id] is the wanted one) return probe.id;
//     lookup_insert(lookup, hash, new_id);
#pragma once

#include "export/support.h"

typedef struct {
    uint32_t hash;
    Id id_plus_one; // 0 marks a free slot
} LookupSlot;

typedef struct {
    LookupSlot *slots;
    size_t count, capacity;
} Lookup;

typedef struct {
    const Lookup *lookup;
    size_t position;
    uint32_t hash;
    Id id;
} Probe;

static inline Probe lookup_probe(const Lookup *lookup, uint64_t hash) {
    return (Probe){.lookup = lookup, .position = (uint32_t)hash, .hash = (uint32_t)hash};
}

static inline bool lookup_next(Probe *probe) {
    const Lookup *lookup = probe->lookup;
    while (lookup->capacity) {
        LookupSlot slot = lookup->slots[probe->position++ & (lookup->capacity - 1)];
        if (!slot.id_plus_one) {
            break;
        }
        if (slot.hash == probe->hash) {
            probe->id = slot.id_plus_one - 1;
            return true;
        }
    }
    return false;
}

void lookup_insert(Lookup *lookup, uint64_t hash, Id id);
void lookup_clear(Lookup *lookup);

static inline uint64_t lookup_mix(uint64_t left, uint64_t right) {
    unsigned __int128 product =
        (unsigned __int128)(left ^ 0x9e3779b97f4a7c15U) * (right ^ 0xd6e8feb86659fd93U);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t lookup_hash_text(const char *text, size_t length);
