#include "vm/runtime/table.h"

#include "vm/debug/errors.h"
#include "vm/runtime/growth.h"
#include "vm/runtime/number.h"

// An array with more room than this keeps a key that skips ahead. A smaller one leaves it to the
// dictionary, so that `#` answers for short lists with gaps as programs have come to expect.
enum { SMALL_ARRAY_CAPACITY = 4 };
// A key that skips more goes to the dictionary too: the holes are written now, and read again when
// `#` trims them.
enum { MAX_SKIPPED_ELEMENTS = 512 };

static inline Value normal_key(Value key) {
    int64_t integer;
    if (UNLIKELY(key.tag == TAG_FLOAT) && float_to_integer(key.as.number, &integer)) {
        return integer_value(integer);
    }
    return key;
}

// ---- Reading ----

Value table_get_sparse(const Table *table, int64_t key) {
    const Entry *entry = dictionary_find_integer(table->dictionary, key);
    return entry ? entry_value(entry) : nil_value();
}

Value table_get_field(Vm *vm, const Table *table, const String *key) {
    if (table->shape == SHAPE_DICTIONARY) {
        const Entry *entry = dictionary_find_field(table->dictionary, key);
        return entry ? entry_value(entry) : nil_value();
    }
    int slot = shape_find(&vm->shapes, table->shape, key);
    return slot == NO_SLOT ? nil_value() : vector_get(table->slots, (size_t)slot);
}

Value table_get(Vm *vm, const Table *table, Value key) {
    if (is_short_string(key)) {
        return table_get_field(vm, table, key.as.string);
    }
    key = normal_key(key);
    if (key.tag == TAG_INTEGER) {
        return table_get_integer(table, key.as.integer);
    }
    if (table->shape != SHAPE_DICTIONARY || is_nil(key)) {
        return nil_value();
    }
    const Entry *entry = dictionary_find(vm, table->dictionary, key);
    return entry ? entry_value(entry) : nil_value();
}

// Whether the eight elements from `index` on are all nil.
static inline bool are_holes(const Table *table, size_t index) {
    return memcmp(vector_tag(table->array, index + 7), &(uint64_t){}, 8) == 0;
}

uint32_t table_trim(Table *table) {
    uint32_t length = table->array_length;
    while (length >= 8 && are_holes(table, length - 8)) {
        length -= 8;
    }
    while (length && *vector_tag(table->array, length - 1) == TAG_NIL) {
        length--;
    }
    return table->array_length = length;
}

// ---- Writing ----

static inline void store_entry(Vm *vm, Table *table, Entry *entry, Value value) {
    entry->value.bits = value.as.bits;
    entry->value_tag = (uint8_t)value.tag;
    if (UNLIKELY(table->flags & OBJECT_BARRIER) && (entry->key_tag | value.tag) & TAG_OBJECT_BIT) {
        gc_remember_entry(vm, table, (size_t)(entry - table->dictionary->entries));
    }
}

// The key has no entry, and belongs neither in the array part nor in a slot.
static Table *add_entry(Thread *thread, Table *table, Value key, Value value) {
    if (is_nil(value)) {
        return table;
    }
    if (table->shape != SHAPE_DICTIONARY ||
        table->dictionary->used == table->dictionary->capacity) {
        Store store = {table_value(table), key, value};
        table_grow_dictionary(thread, &store);
        return table_set(thread, store.table.as.table, store.key, store.value);
    }
    store_entry(thread->vm, table, dictionary_append(thread->vm, table->dictionary, key, value),
                value);
    return table;
}

ALWAYS_INLINE Table *set_entry(Thread *thread, Table *table, Entry *entry, Value key, Value value) {
    if (!entry) {
        return add_entry(thread, table, key, value);
    }
    Dictionary *dictionary = table->dictionary;
    if (UNLIKELY(entry < &dictionary->entries[dictionary->first_live]) && !is_nil(value)) {
        dictionary->first_live = (uint32_t)(entry - dictionary->entries);
    }
    store_entry(thread->vm, table, entry, value);
    return table;
}

static inline bool has_sparse_keys(const Table *table) {
    return table->shape == SHAPE_DICTIONARY && table->dictionary->integer_keys;
}

NEVER_INLINE Table *table_append(Thread *thread, Table *table, Value value) {
    Store store = {table_value(table), integer_value((int64_t)table->array_length + 1), value};
    if (table->array_length == table->array_capacity) {
        thread->vm->activity = ACTIVITY_REALLOC;
        if (table_abandon_array(thread, &store)) {
            return table_set(thread, store.table.as.table, store.key, store.value);
        }
        table_grow_array(thread, &store, (size_t)table->array_length + 1);
        table = store.table.as.table;
        thread->vm->activity = ACTIVITY_REALLOC; // The store is the first to touch the new memory.
    }
    table_store_element(thread->vm, table, table->array_length++, store.value);
    thread->vm->activity = ACTIVITY_PROGRAM;
    if (has_sparse_keys(table)) {
        Entry *deleted = dictionary_find_integer(table->dictionary, table->array_length);
        if (deleted) {
            dictionary_forget_index(table->dictionary, deleted);
        }
        table_absorb_successors(thread, &store);
    }
    return store.table.as.table;
}

Table *table_set_integer(Thread *thread, Table *table, int64_t key, Value value) {
    uint64_t index = (uint64_t)key - 1;
    if (index < table->array_length) {
        table_store_element(thread->vm, table, index, value);
        table->array_length -= is_nil(value) && index + 1 == table->array_length;
        return table;
    }
    if (!is_nil(value)) {
        bool fits = index < table->array_capacity && !has_sparse_keys(table);
        size_t may_skip = table->array_capacity > SMALL_ARRAY_CAPACITY ? MAX_SKIPPED_ELEMENTS : 0;
        if (fits && index - table->array_length <= may_skip) {
            if (index > table->array_length) {
                table_add_holes(table, index);
            }
            table_store_element(thread->vm, table, table->array_length++, value);
            return table;
        }
        if (index == table->array_length) {
            return table_append(thread, table, value);
        }
    }
    Entry *entry = table->shape == SHAPE_DICTIONARY
                       ? dictionary_find_integer(table->dictionary, key)
                       : nullptr;
    return set_entry(thread, table, entry, integer_value(key), value);
}

static inline void store_slot(Vm *vm, Table *table, size_t slot, Value value) {
    vector_set(table->slots, slot, value);
    gc_barrier(vm, table, value);
}

static Table *add_field(Thread *thread, Table *table, String *key, Value value, bool is_literal) {
    Vm *vm = thread->vm;
    // A literal key gets its slot even for nil, so that objects built alike keep one shape.
    const Shape *shape = vm->shapes.by_id[table->shape];
    size_t slot = shape->count;
    if (is_nil(value) && (!is_literal || shape->unique || slot >= MAX_INLINE_SLOTS)) {
        return table;
    }
    if (slot == table->slot_capacity && slot < MAX_UNIQUE_FIELDS) {
        if (!shape->unique && shape_add(vm, table->shape, key, is_literal) == SHAPE_DICTIONARY) {
            return add_entry(thread, table, string_value(key), value);
        }
        Store store = {table_value(table), string_value(key), value};
        table_grow_slots(thread, &store, is_literal);
        table = store.table.as.table;
        value = store.value;
    }
    uint32_t next = shape_add(vm, table->shape, key, is_literal);
    if (next == SHAPE_DICTIONARY) {
        return add_entry(thread, table, string_value(key), value);
    }
    table->shape = next;
    store_slot(vm, table, slot, value);
    return table;
}

ALWAYS_INLINE Table *set_field(Thread *thread, Table *table, String *key, Value value,
                               bool is_literal) {
    Vm *vm = thread->vm;
    if (table->shape == SHAPE_DICTIONARY) {
        return set_entry(thread, table, dictionary_find_field(table->dictionary, key),
                         string_value(key), value);
    }
    int slot = shape_find(&vm->shapes, table->shape, key);
    if (slot == NO_SLOT) {
        return add_field(thread, table, key, value, is_literal);
    }
    Shape *shape = vm->shapes.by_id[table->shape];
    if (UNLIKELY(shape->unique)) {
        Value old = vector_get(table->slots, (size_t)slot);
        if (old.tag != value.tag || (tag_has_payload(old.tag) && old.as.bits != value.as.bits)) {
            shape_field_changes(vm, shape, slot, is_nil(old));
        }
    }
    store_slot(vm, table, (size_t)slot, value);
    return table;
}

Table *table_set_field(Thread *thread, Table *table, String *key, Value value) {
    return set_field(thread, table, key, value, true);
}

Table *table_set(Thread *thread, Table *table, Value key, Value value) {
    if (is_short_string(key)) {
        return set_field(thread, table, key.as.string, value, false);
    }
    key = normal_key(key);
    if (key.tag == TAG_INTEGER) {
        return table_set_integer(thread, table, key.as.integer, value);
    }
    if (UNLIKELY(is_nil(key) || (key.tag == TAG_FLOAT && isnan(key.as.number)))) {
        raise_error(thread, "table index is %s", is_nil(key) ? "nil" : "NaN");
    }
    Entry *entry = table->shape == SHAPE_DICTIONARY
                       ? dictionary_find(thread->vm, table->dictionary, key)
                       : nullptr;
    return set_entry(thread, table, entry, key, value);
}

Table *table_set_list(Thread *thread, Table *table, uint32_t offset, const Value *values,
                      size_t count) {
    if (UNLIKELY(table->array_length != offset || has_sparse_keys(table))) {
        for (size_t i = 0; i < count; i++) {
            table = table_set_integer(thread, table, (int64_t)(offset + i + 1), values[i]);
        }
        return table;
    }
    if (offset + count > table->array_capacity) {
        Store store = {.table = table_value(table)};
        table_grow_array(thread, &store, offset + count);
        table = store.table.as.table;
    }
    Payload *array = table->array;
    // A long list goes to memory that is not in the cache, where single bytes are slow to store.
    enum { BATCH = 8, FETCHED_AHEAD = 96 };
    size_t done = 0;
    for (; done + FETCHED_AHEAD < count; done += BATCH) {
        __builtin_prefetch(&array[offset + done + FETCHED_AHEAD], 1);
        __builtin_prefetch(vector_tag(array, offset + done + FETCHED_AHEAD), 1);
        uint64_t tags = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < BATCH; i++) {
            array[offset + done + i].bits = values[done + i].as.bits;
            tags = tags << 8 | values[done + i].tag;
        }
        memcpy(vector_tag(array, offset + done + BATCH - 1), &tags, sizeof tags);
    }
    for (; done < count; done++) {
        vector_set(array, offset + done, value_load(&values[done]));
    }
    for (size_t i = 0; UNLIKELY(table->flags & OBJECT_BARRIER) && i < count; i++) {
        table_store_element(thread->vm, table, offset + i, values[i]);
    }
    table->array_length = (uint32_t)(offset + count);
    return table;
}

// ---- Traversal ----

// The first entry from `index` on that has a value, or `used`. A program that takes entries off the
// front, or asks whether any is left, must not pass the same deleted ones each time.
static inline size_t next_entry(Dictionary *dictionary, size_t index) {
    bool is_first = index <= dictionary->first_live;
    index = is_first ? dictionary->first_live : index;
    while (index < dictionary->used && dictionary->entries[index].value_tag == TAG_NIL) {
        index++;
    }
    if (is_first) {
        dictionary->first_live = (uint32_t)index;
    }
    return index;
}

int64_t table_next(Vm *vm, const Table *table, int64_t position, Value *pair) {
    for (; (uint64_t)position < table->array_length; position++) {
        Value value = vector_get(table->array, (size_t)position);
        if (!is_nil(value)) {
            pair[0] = integer_value(position + 1);
            pair[1] = value;
            return position + 1;
        }
        while (position + 8 < table->array_length && are_holes(table, (size_t)position + 1)) {
            position += 8;
        }
    }
    size_t index = position < FIELD_POSITION ? 0 : (size_t)(position - FIELD_POSITION);
    if (table->shape == SHAPE_DICTIONARY) {
        Dictionary *dictionary = table->dictionary;
        index = next_entry(dictionary, index);
        if (index >= dictionary->used) {
            return 0;
        }
        pair[0] = entry_key(&dictionary->entries[index]);
        pair[1] = entry_value(&dictionary->entries[index]);
        return FIELD_POSITION + (int64_t)index + 1;
    }
    for (const Shape *shape = vm->shapes.by_id[table->shape]; index < shape->count; index++) {
        Value value = vector_get(table->slots, index);
        if (!is_nil(value)) {
            pair[0] = string_value(shape->keys[index]);
            pair[1] = value;
            return FIELD_POSITION + (int64_t)index + 1;
        }
    }
    return 0;
}

int64_t table_position_after(Thread *thread, const Table *table, Value key) {
    Vm *vm = thread->vm;
    if (is_nil(key)) {
        return 0;
    }
    key = normal_key(key);
    bool is_integer = key.tag == TAG_INTEGER;
    if (is_integer && key.as.bits - 1 < table->array_length) {
        return key.as.integer;
    }
    const Entry *entry =
        table->shape == SHAPE_DICTIONARY ? dictionary_find(vm, table->dictionary, key) : nullptr;
    // The array part shrinks when its last elements are cleared.
    if (is_integer && key.as.bits - 1 < table->array_capacity && !entry) {
        return key.as.integer;
    }
    if (entry) {
        return FIELD_POSITION + (entry - table->dictionary->entries) + 1;
    }
    int slot = table->shape != SHAPE_DICTIONARY && is_short_string(key)
                   ? shape_find(&vm->shapes, table->shape, key.as.string)
                   : NO_SLOT;
    if (slot == NO_SLOT) {
        raise_error(thread, "invalid key to 'next'");
    }
    return FIELD_POSITION + slot + 1;
}
