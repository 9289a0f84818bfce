// A shape lists a table's named fields in order of insertion. Tables built alike share one, so a
// cache can guard on its id and then read a known slot.
//
// A table that compiled code treats as a constant (a class, a module, the globals) gets a UNIQUE
// shape, which changes in place. Its id then proves the table's identity, and code may assume that
// a field keeps its value or stays absent; breaking the assumption invalidates that code.
#pragma once

#include "vm/runtime/object.h"

enum {
    SHAPE_NONE,       // No table has it: the value of an empty cache.
    SHAPE_DICTIONARY, // The table has a dictionary instead of slots.
    SHAPE_EMPTY,
};
enum { MAX_SHARED_FIELDS = 64, MAX_UNIQUE_FIELDS = 248, NO_SLOT = -1 };

typedef enum { FIELD_UNCHANGED, FIELD_ASSUMED, FIELD_MUTABLE } FieldState;

typedef struct {
    uint8_t states[MAX_UNIQUE_FIELDS]; // A FieldState for each slot.
    String **absent_keys;              // Assumed to be absent.
    uint32_t absent_count;
    bool metatable_assumed;
    uint8_t broken_count; // How often an absence or the metatable was assumed in vain.
} Assumptions;

typedef struct Shape {
    uint32_t id;
    uint32_t count;
    uint32_t metamethods; // A bit for each Metamethod that may be among the keys.
    uint32_t child_count;
    uint32_t computed_child_count;
    bool computed; // Its last key was not spelled out in the source.
    bool marked;
    String **keys;
    struct Shape *parent;
    struct Shape *first_child;
    struct Shape *next_sibling;
    Assumptions *unique; // nullptr for a shared shape.
} Shape;

// Remembers the slot, or NO_SLOT, of a key in a shape; and the shape that adding the key leads to.
typedef struct {
    const String *key;
    uint32_t shape;
    int32_t result;
} ShapeCacheEntry;

enum { SLOT_CACHE_SIZE = 4096, TRANSITION_CACHE_SIZE = 1024 };

typedef struct {
    Shape **by_id; // nullptr where an id is free.
    uint32_t capacity;
    uint32_t first_free;
    uint32_t computed_count;
    ShapeCacheEntry slots[SLOT_CACHE_SIZE];
    ShapeCacheEntry transitions[TRANSITION_CACHE_SIZE];
} Shapes;

static inline uint32_t shape_cache_hash(uint32_t shape, const String *key) {
    return key->hash + shape * 9;
}

// The key's slot, or NO_SLOT, without the cache.
static inline int shape_scan(const Shape *shape, const String *key) {
    int slot = (int)shape->count - 1;
    while (slot >= 0 && shape->keys[slot] != key) {
        slot--;
    }
    return slot;
}

int shape_search(Shapes *shapes, uint32_t id, const String *key);

// The key's slot, or NO_SLOT.
static inline int shape_find(Shapes *shapes, uint32_t shape, const String *key) {
    const ShapeCacheEntry *entry = &shapes->slots[shape_cache_hash(shape, key) % SLOT_CACHE_SIZE];
    if (LIKELY(entry->key == key && entry->shape == shape)) {
        return entry->result;
    }
    return shape_search(shapes, shape, key);
}

// The shared shape that adding the key is known to lead to, or SHAPE_NONE.
static inline uint32_t shape_known_transition(Shapes *shapes, uint32_t shape, const String *key) {
    const ShapeCacheEntry *entry =
        &shapes->transitions[shape_cache_hash(shape, key) % TRANSITION_CACHE_SIZE];
    return entry->key == key && entry->shape == shape ? (uint32_t)entry->result : SHAPE_NONE;
}

// The shape with one more key, or SHAPE_DICTIONARY if the table is better off as one. A key that
// the source spells out is a field; a computed one may be a map's key, and is given less room.
uint32_t shape_add(Vm *vm, uint32_t id, String *key, bool key_is_literal);
uint32_t shape_new_unique(Vm *vm, String *const *keys, uint32_t count);

// Call before a unique table's slot is written, and before its metatable or shape is replaced.
void shape_field_changes(Vm *vm, Shape *shape, int slot, bool was_nil);
void shape_metatable_changes(Vm *vm, Shape *shape);
void shape_retires(Vm *vm, Shape *shape);
void shape_assume_absent(Shape *shape, String *key);

void shapes_open(Vm *vm);
// Frees the unmarked shapes and unmarks the rest.
void shapes_sweep(Vm *vm);
void shapes_close(Vm *vm);
