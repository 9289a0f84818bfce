// Raw access to tables.
//
// The array part holds the keys 1 ... array_length, with nil for holes. Every other key is a named
// field in a slot (see shape.h) or, once the table has a key that is no short string or has too
// many, an entry of a dictionary. Both keep their order of insertion, and storing nil keeps the
// place, so traversal survives deletion. The dictionary never has a live key in
// 1 ... array_length + 1, so a last element that is not nil is a border.
#pragma once

#include "vm/runtime/state.h"

enum { MAX_ARRAY_LENGTH = 1 << 30, MAX_INLINE_SLOTS = 24, MAX_INLINE_ELEMENTS = 16 };

// Collects. Both sizes are hints.
Table *table_new(Thread *thread, size_t array_size, size_t field_count);
// Collects. `site` learns how many fields its tables come to have. The caller tells the tracer.
Table *table_new_at(Thread *thread, size_t array_size, uint32_t site);

// What a new table holds within itself. A larger part gets a buffer instead.
typedef struct {
    uint8_t slot_capacity;
    uint8_t array_capacity;
    uint8_t inline_words;
} TableLayout;

static inline TableLayout table_layout(size_t array_size, size_t field_count) {
    size_t slots = field_count <= MAX_INLINE_SLOTS ? field_count : 0;
    size_t elements = array_size <= MAX_INLINE_ELEMENTS ? array_size : 0;
    return (TableLayout){(uint8_t)slots, (uint8_t)elements,
                         (uint8_t)((vector_bytes(slots) + vector_bytes(elements)) / 8)};
}
static inline size_t table_layout_size(TableLayout layout) {
    return sizeof(Table) + layout.inline_words * sizeof(uint64_t);
}
static inline size_t table_size(const Table *table) {
    return sizeof(Table) + table->inline_words * sizeof(uint64_t);
}
static inline char *array_buffer(const Table *table) {
    return (char *)table->array - vector_tag_bytes(table->array_capacity);
}

Value table_get(Vm *vm, const Table *table, Value key);
Value table_get_sparse(const Table *table, int64_t key);
// The key is a short string.
Value table_get_field(Vm *vm, const Table *table, const String *key);

static inline Value table_get_integer(const Table *table, int64_t key) {
    if ((uint64_t)key - 1 < table->array_length) {
        return vector_get(table->array, (size_t)key - 1);
    }
    return table->shape == SHAPE_DICTIONARY ? table_get_sparse(table, key) : nil_value();
}

static inline Value globals_of(const Vm *vm) {
    return table_get_integer(vm->registry.as.table, LUA_RIDX_GLOBALS);
}

// These collect, and return where the table is afterwards. A nil or NaN key raises.
Table *table_set(Thread *thread, Table *table, Value key, Value value);
Table *table_set_integer(Thread *thread, Table *table, int64_t key, Value value);
// The same for a value other than nil, just past the array part.
Table *table_append(Thread *thread, Table *table, Value value);
// The key is a short string that names a field, not a key of a map.
Table *table_set_field(Thread *thread, Table *table, String *key, Value value);
// Sets the keys offset + 1 ... offset + count. `values` lie on the thread's stack.
Table *table_set_list(Thread *thread, Table *table, uint32_t offset, const Value *values,
                      size_t count);

// Overwrites an element inside the array part; `index` counts from 0.
static inline void table_store_element(Vm *vm, Table *table, size_t index, Value value) {
    vector_set(table->array, index, value);
    if (is_object(value) && UNLIKELY(table->flags & OBJECT_BARRIER)) {
        gc_remember_element(vm, table, index, value.as.object);
    }
}

uint32_t table_trim(Table *table);
static inline uint32_t table_length(Table *table) {
    uint32_t length = table->array_length;
    if (length == 0 || *vector_tag(table->array, length - 1) != TAG_NIL) {
        return length;
    }
    return table_trim(table);
}

// A traversal starts at position 0. Positions from FIELD_POSITION on are past the array part.
constexpr int64_t FIELD_POSITION = (int64_t)1 << 32;
// Stores the next key and value in pair[0] and pair[1], and returns the position after them; or
// returns 0 at the end.
int64_t table_next(Vm *vm, const Table *table, int64_t position, Value *pair);
// The position after `key`, which is 0 for nil. Raises if the table has no such key.
int64_t table_position_after(Thread *thread, const Table *table, Value key);

// Gives the table a unique shape if it can have one. Never collects.
bool table_make_unique(Vm *vm, Table *table);

uint32_t allocation_site_new(Vm *vm, uint8_t field_count);
void allocation_site_free(Vm *vm, uint32_t site);
// For the collector: a site unlearns a field count that most of its survivors have no use for.
void allocation_site_review(Vm *vm, const Table *survivor);
