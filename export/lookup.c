#include "export/lookup.h"

static void place(Lookup *lookup, LookupSlot slot) {
    size_t mask = lookup->capacity - 1, position = slot.hash & mask;
    while (lookup->slots[position].id_plus_one) {
        position = (position + 1) & mask;
    }
    lookup->slots[position] = slot;
}

void lookup_insert(Lookup *lookup, uint64_t hash, Id id) {
    if (4 * ++lookup->count > 3 * lookup->capacity) {
        Lookup old = *lookup;
        lookup->capacity = old.capacity ? 2 * old.capacity : 8;
        lookup->slots = export_zeroed(lookup->capacity, sizeof *lookup->slots);
        for (size_t i = 0; i < old.capacity; i++) {
            if (old.slots[i].id_plus_one) {
                place(lookup, old.slots[i]);
            }
        }
        free(old.slots);
    }
    place(lookup, (LookupSlot){(uint32_t)hash, id + 1});
}

void lookup_clear(Lookup *lookup) {
    free(lookup->slots);
    *lookup = (Lookup){};
}

uint64_t lookup_hash_text(const char *text, size_t length) {
    uint64_t hash = length, words[2];
    for (; length >= sizeof words; text += sizeof words, length -= sizeof words) {
        memcpy(words, text, sizeof words);
        hash = lookup_mix(hash ^ words[0], words[1]);
    }
    words[0] = words[1] = 0;
    memcpy(words, text, length);
    return lookup_mix(lookup_mix(hash ^ words[0], words[1]), 0);
}
