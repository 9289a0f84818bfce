// The hashed part of a table: entries in order of insertion, chained from buckets.
//
// The buckets lie just below the header, so `hash | mask` is a negative index into them.
#pragma once

#include "vm/runtime/state.h"

typedef struct {
    Payload key;
    Payload value;
    uint8_t key_tag; // Nil once the key is gone; the entry stays in its chain.
    uint8_t value_tag;
    uint32_t next; // An offset from the header, or 0.
} Entry;

typedef struct Dictionary {
    int32_t mask;
    uint32_t used;
    uint32_t capacity;
    uint32_t integer_keys; // The positive ones; never too low.
    uint32_t first_live;   // No entry before it has a value.
    Entry entries[];
} Dictionary;

enum { MAX_DICTIONARY_CAPACITY = 1 << 27 };
constexpr uint64_t HASH_MULTIPLIER = 0x9e3779b97f4a7c15u;

static inline size_t dictionary_bucket_bytes(size_t capacity) {
    return 2 * capacity * sizeof(uint32_t);
}
static inline size_t dictionary_bytes(size_t capacity) {
    return dictionary_bucket_bytes(capacity) + sizeof(Dictionary) + capacity * sizeof(Entry);
}
static inline char *dictionary_buffer(const Dictionary *dictionary) {
    return (char *)dictionary - dictionary_bucket_bytes(dictionary->capacity);
}
static inline uint32_t *dictionary_bucket(const Dictionary *dictionary, uint32_t hash) {
    return (uint32_t *)dictionary + ((int32_t)hash | dictionary->mask);
}
static inline Entry *dictionary_entry(const Dictionary *dictionary, uint32_t offset) {
    return (Entry *)((char *)dictionary + offset);
}
static inline Value entry_key(const Entry *entry) {
    return make_value(entry->key, entry->key_tag);
}
static inline Value entry_value(const Entry *entry) {
    return make_value(entry->value, entry->value_tag);
}

// Neighbouring integers get neighbouring buckets, while strides of a power of two still spread.
// Only the product's top bytes depend on every bit of the key, so they are turned to the bottom.
static inline uint32_t hash_integer(uint64_t bits) {
    return (uint32_t)bits + (uint32_t)__builtin_bswap64((bits >> 6) * HASH_MULTIPLIER);
}

// For a key that its bits identify: any but a boolean or a long string.
static inline Entry *dictionary_find_bits(const Dictionary *dictionary, Value key, uint32_t hash) {
    for (uint32_t offset = *dictionary_bucket(dictionary, hash); offset;) {
        Entry *entry = dictionary_entry(dictionary, offset);
        if (entry->key.bits == key.as.bits && entry->key_tag == key.tag) {
            return entry;
        }
        offset = entry->next;
    }
    return nullptr;
}
static inline Entry *dictionary_find_integer(const Dictionary *dictionary, int64_t key) {
    return dictionary_find_bits(dictionary, integer_value(key), hash_integer((uint64_t)key));
}
static inline Entry *dictionary_find_field(const Dictionary *dictionary, const String *key) {
    return dictionary_find_bits(dictionary, string_value((String *)key), key->hash);
}

// For a key that the array part has reached. The entry stays in its chain, but nothing finds it.
static inline void dictionary_forget_index(Dictionary *dictionary, Entry *entry) {
    entry->key_tag = entry->value_tag = TAG_NIL;
    dictionary->integer_keys--;
}

// Keys here are normal: not nil, not NaN, and no float that has an integer's value.
Entry *dictionary_find(Vm *vm, const Dictionary *dictionary, Value key);
// There is room, and the key is new. The caller sees to the barrier.
Entry *dictionary_append(Vm *vm, Dictionary *dictionary, Value key, Value value);
// Lays an empty dictionary out in dictionary_bytes(capacity) bytes; `capacity` is a power of two.
Dictionary *dictionary_format(void *buffer, uint32_t capacity);
// Drops the entries that hold nil.
void dictionary_compact(Vm *vm, Dictionary *dictionary);
