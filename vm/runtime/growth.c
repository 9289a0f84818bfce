#include "vm/runtime/growth.h"

#include "vm/debug/errors.h"
#include "vm/gc/allocate.h"
#include "vm/jit/jit.h"
#include "vm/runtime/list.h"
#include "vm/trace/hooks.h"

enum {
    FIRST_CAPACITY = 4,
    MIN_ABANDONED_CAPACITY = 1024,
    MAX_LEARNED_COMPUTED_FIELDS = 8,
    INTEGER_ORDERS = 31,
};

// ---- Buffers ----

// Collects. All that happens up to growth_ends() is charged to gc_realloc, and cannot collect.
static Table *growth_begins(Thread *thread, Store *store, size_t size, size_t copied) {
    Vm *vm = thread->vm;
    vm->activity = ACTIVITY_REALLOC;
    if (UNLIKELY(vm->tracing)) {
        trace_reallocation(vm, copied);
    }
    gc_make_room(thread, size, &store->table, sizeof *store / sizeof(Value));
    return store->table.as.table;
}

static void growth_ends(Vm *vm) {
    vm->activity = ACTIVITY_PROGRAM;
}

static Payload *resize_vector(Vm *vm, Table *table, Payload *vector, size_t old, size_t capacity) {
    size_t old_tags = vector_tag_bytes(old), tags = vector_tag_bytes(capacity);
    char *buffer = gc_realloc(vm, table, vector ? (char *)vector - old_tags : nullptr,
                              vector_bytes(old), vector_bytes(capacity), tags - old_tags);
    return (Payload *)(buffer + tags);
}

static void resize_array(Vm *vm, Table *table, size_t capacity) {
    table->array = resize_vector(vm, table, table->array, table->array_capacity, capacity);
    table->array_capacity = (uint32_t)capacity;
}

static void resize_slots(Vm *vm, Table *table, size_t capacity) {
    size_t old = table->slot_capacity;
    table->slots = resize_vector(vm, table, table->slots, old, capacity);
    memset(vector_tag(table->slots, capacity - 1), TAG_NIL, capacity - old);
    table->slot_capacity = (uint8_t)capacity;
}

static size_t power_of_two_from(size_t count) {
    return count <= FIRST_CAPACITY ? FIRST_CAPACITY
                                   : (size_t)2 << (63 - __builtin_clzll(count - 1));
}

static size_t dictionary_capacity_for(Thread *thread, size_t count) {
    if (count > MAX_DICTIONARY_CAPACITY) {
        raise_error(thread, "table overflow");
    }
    return power_of_two_from(count);
}

// Moves the fields or entries that hold a value to a new dictionary.
static void rebuild_dictionary(Vm *vm, Table *table, size_t capacity) {
    Dictionary *dictionary = dictionary_format(
        gc_realloc(vm, table, nullptr, 0, dictionary_bytes(capacity), 0), (uint32_t)capacity);
    Shape *shape = vm->shapes.by_id[table->shape];
    if (table->shape == SHAPE_DICTIONARY) {
        const Dictionary *old = table->dictionary;
        for (const Entry *entry = old->entries; entry < old->entries + old->used; entry++) {
            if (entry->value_tag != TAG_NIL) {
                dictionary_append(vm, dictionary, entry_key(entry), entry_value(entry));
            }
        }
        gc_free_buffer(vm, table, dictionary_buffer(old), dictionary_bytes(old->capacity));
    } else if (table->slots) {
        for (size_t slot = 0; slot < shape->count; slot++) {
            Value value = vector_get(table->slots, slot);
            if (!is_nil(value)) {
                dictionary_append(vm, dictionary, string_value(shape->keys[slot]), value);
            }
        }
        gc_free_buffer(vm, table, (char *)table->slots - vector_tag_bytes(table->slot_capacity),
                       vector_bytes(table->slot_capacity));
    }
    if (shape->unique) {
        shape_retires(vm, shape);
    }
    table->shape = SHAPE_DICTIONARY;
    table->slot_capacity = 0;
    table->dictionary = dictionary;
}

// ---- New tables ----

ALWAYS_INLINE Table *new_table(Thread *thread, TableLayout layout, uint32_t site) {
    Table *table = allocate_movable(thread, table_layout_size(layout));
    char *storage = (char *)table->storage;
    char *array = storage + vector_bytes(layout.slot_capacity);
    *table = (Table){
        .tag = TAG_TABLE,
        .flags = OBJECT_YOUNG,
        .slot_capacity = layout.slot_capacity,
        .inline_words = layout.inline_words,
        .shape = SHAPE_EMPTY,
        .slots = layout.slot_capacity
                     ? (Payload *)(storage + vector_tag_bytes(layout.slot_capacity))
                     : nullptr,
        .array = layout.array_capacity
                     ? (Payload *)(array + vector_tag_bytes(layout.array_capacity))
                     : nullptr,
        .array_capacity = layout.array_capacity,
        .site = site,
    };
    for (size_t word = 0; word * 8 < layout.slot_capacity; word++) {
        table->storage[word] = 0;
        __asm__(""); // Too few for a call to memset.
    }
    allocation_done(thread->vm);
    return table;
}

NEVER_INLINE static Table *add_buffers(Thread *thread, Table *table, size_t array_size,
                                       size_t field_count) {
    Vm *vm = thread->vm;
    array_size = array_size > MAX_INLINE_ELEMENTS ? array_size : 0;
    field_count = field_count > MAX_INLINE_SLOTS ? field_count : 0;
    if (array_size > MAX_ARRAY_LENGTH) {
        raise_error(thread, "table overflow");
    }
    bool is_dictionary = field_count > MAX_SHARED_FIELDS;
    size_t capacity = is_dictionary ? dictionary_capacity_for(thread, field_count) : field_count;
    size_t size = vector_bytes(array_size) +
                  (is_dictionary ? dictionary_bytes(capacity) : vector_bytes(capacity));
    Value kept = table_value(table);
    vm->activity = ACTIVITY_ALLOC;
    if (vm->tracing) {
        trace_buffer(vm, size);
    }
    gc_make_room(thread, size, &kept, 1);
    table = kept.as.table;
    if (array_size) {
        resize_array(vm, table, array_size);
    }
    if (field_count) {
        (is_dictionary ? rebuild_dictionary : resize_slots)(vm, table, capacity);
    }
    allocation_done(vm);
    return table;
}

ALWAYS_INLINE Table *new_sized_table(Thread *thread, size_t array_size, size_t field_count,
                                     uint32_t site) {
    Table *table = new_table(thread, table_layout(array_size, field_count), site);
    if (UNLIKELY(array_size > MAX_INLINE_ELEMENTS || field_count > MAX_INLINE_SLOTS)) {
        return add_buffers(thread, table, array_size, field_count);
    }
    return table;
}

Table *table_new(Thread *thread, size_t array_size, size_t field_count) {
    if (UNLIKELY(thread->vm->tracing)) {
        trace_allocation(thread->vm, table_layout_size(table_layout(array_size, field_count)));
    }
    return new_sized_table(thread, array_size, field_count, 0);
}

Table *table_new_at(Thread *thread, size_t array_size, uint32_t site) {
    return new_sized_table(thread, array_size, thread->vm->sites[site].field_count, site);
}

// ---- Allocation sites ----

uint32_t allocation_site_new(Vm *vm, uint8_t field_count) {
    if (!vm->free_site) {
        size_t old = vm->site_capacity, capacity = old;
        vm->sites = list_grow(vm->sites, &capacity, sizeof *vm->sites);
        vm->site_capacity = (uint32_t)capacity;
        // Site 0 stands for none.
        for (size_t site = capacity - 1; site > 0 && site >= old; site--) {
            allocation_site_free(vm, (uint32_t)site);
        }
    }
    uint32_t site = vm->free_site;
    vm->free_site = vm->sites[site].next_free;
    vm->sites[site] = (AllocationSite){.field_count = field_count, .written_count = field_count};
    return site;
}

void allocation_site_free(Vm *vm, uint32_t site) {
    vm->sites[site] = (AllocationSite){.next_free = vm->free_site};
    vm->free_site = site;
}

// A site with this many oversized survivors serves several classes, and learns no more.
enum { MIXED_SITE = UINT8_MAX };

static void set_field_count(Vm *vm, uint32_t index, size_t count) {
    AllocationSite *site = &vm->sites[index];
    site->field_count = (uint8_t)count;
    if (site->compiled) {
        site->compiled = false;
        jit_invalidate(vm, (Dependency){ON_SITE, index, ANY_FIELD});
    }
}

static void learn_field_count(Vm *vm, uint32_t index, size_t count, bool key_is_literal) {
    const AllocationSite *site = &vm->sites[index];
    if (count > site->field_count && site->oversized != MIXED_SITE &&
        count <= (key_is_literal ? MAX_INLINE_SLOTS : MAX_LEARNED_COMPUTED_FIELDS)) {
        set_field_count(vm, index, count);
    }
}

void allocation_site_review(Vm *vm, const Table *survivor) {
    AllocationSite *site = &vm->sites[survivor->site];
    size_t used = vm->shapes.by_id[survivor->shape]->count;
    if (site->field_count <= site->written_count || site->oversized == MIXED_SITE) {
        return;
    }
    if (2 * used >= site->field_count) {
        site->oversized -= site->oversized > 0;
    } else if (++site->oversized == MIXED_SITE) {
        set_field_count(vm, survivor->site,
                        used > site->written_count ? used : site->written_count);
    }
}

// ---- Growth ----

void table_grow_slots(Thread *thread, Store *store, bool key_is_literal) {
    Vm *vm = thread->vm;
    size_t old = store->table.as.table->slot_capacity;
    size_t capacity = old * 2 > MAX_UNIQUE_FIELDS ? MAX_UNIQUE_FIELDS : old * 2;
    capacity = capacity < FIRST_CAPACITY ? FIRST_CAPACITY : capacity;
    Table *table = growth_begins(thread, store, vector_bytes(capacity), vector_bytes(old));
    resize_slots(vm, table, capacity);
    if (table->site) {
        learn_field_count(vm, table->site, old + 1, key_is_literal);
    }
    growth_ends(vm);
}

void table_grow_array(Thread *thread, Store *store, size_t length) {
    if (length > MAX_ARRAY_LENGTH) {
        raise_error(thread, "table overflow");
    }
    size_t old = store->table.as.table->array_capacity, capacity = power_of_two_from(length);
    Table *table = growth_begins(thread, store, vector_bytes(capacity), vector_bytes(old));
    resize_array(thread->vm, table, capacity);
    growth_ends(thread->vm);
}

bool table_grow_array_quietly(Vm *vm, Table *table) {
    size_t old = table->array_capacity, capacity = power_of_two_from(old + 1);
    if (capacity >= MIN_ABANDONED_CAPACITY || !nursery_has_room(vm, vector_bytes(capacity))) {
        return false;
    }
    if (UNLIKELY(vm->tracing)) {
        trace_reallocation(vm, vector_bytes(old));
    }
    resize_array(vm, table, capacity);
    return true;
}

static size_t count_elements(const Table *table) {
    size_t count = 0;
    for (size_t index = 0; index < table->array_length; index++) {
        count += *vector_tag(table->array, index) != TAG_NIL;
    }
    return count;
}

// Those outside the array part.
static size_t count_entries(Vm *vm, const Table *table) {
    size_t count = 0;
    if (table->shape == SHAPE_DICTIONARY) {
        for (size_t index = 0; index < table->dictionary->used; index++) {
            count += table->dictionary->entries[index].value_tag != TAG_NIL;
        }
        return count;
    }
    for (size_t slot = 0; slot < vm->shapes.by_id[table->shape]->count; slot++) {
        count += *vector_tag(table->slots, slot) != TAG_NIL;
    }
    return count;
}

bool table_abandon_array(Thread *thread, Store *store) {
    Vm *vm = thread->vm;
    Table *table = store->table.as.table;
    // Only holes at the front tell of a queue, which saves most arrays the count.
    if (table->array_capacity < MIN_ABANDONED_CAPACITY || *vector_tag(table->array, 1) != TAG_NIL) {
        return false;
    }
    size_t count = count_elements(table);
    if (count > table->array_capacity / 16) {
        return false;
    }
    size_t capacity = dictionary_capacity_for(thread, 2 * (count + count_entries(vm, table)) + 1);
    table = growth_begins(thread, store, dictionary_bytes(capacity), count * sizeof(Entry));
    rebuild_dictionary(vm, table, capacity);
    // The first element would break the dictionary's invariant there, so it stays.
    for (size_t index = 2; index < table->array_length; index++) {
        Value value = vector_get(table->array, index);
        if (!is_nil(value)) {
            dictionary_append(vm, table->dictionary, integer_value((int64_t)index + 1), value);
        }
    }
    Value first = vector_get(table->array, 0);
    Payload *array = resize_vector(vm, table, nullptr, 0, FIRST_CAPACITY);
    gc_free_buffer(vm, table, array_buffer(table), vector_bytes(table->array_capacity));
    vector_set(array, 0, first);
    table->array = array;
    table->array_capacity = FIRST_CAPACITY;
    table->array_length = !is_nil(first);
    growth_ends(vm);
    return true;
}

static void move_to_array(Vm *vm, Table *table, Entry *entry) {
    table_store_element(vm, table, (size_t)entry->key.integer - 1, entry_value(entry));
    dictionary_forget_index(table->dictionary, entry);
}

void table_absorb_successors(Thread *thread, Store *store) {
    for (Table *table = store->table.as.table; table->dictionary->integer_keys;) {
        size_t length = table->array_length;
        Entry *entry = dictionary_find_integer(table->dictionary, (int64_t)length + 1);
        if (!entry || entry->value_tag == TAG_NIL) {
            return;
        }
        if (length < table->array_capacity) {
            table->array_length++;
            move_to_array(thread->vm, table, entry);
        } else {
            table_grow_array(thread, store, length + 1);
            table = store->table.as.table;
        }
    }
}

static bool is_index(Value key, size_t limit) {
    return key.tag == TAG_INTEGER && (uint64_t)key.as.integer - 1 < limit;
}

// The longest array part that the dictionary's keys, and the new one, would fill by more than half.
static size_t dense_length(const Store *store) {
    const Table *table = store->table.as.table;
    const Dictionary *dictionary = table->dictionary;
    if (dictionary->integer_keys < table->array_length / 8 + 1) {
        return 0; // Too few to pay for counting the array.
    }
    size_t limit = 2 * ((size_t)table->array_length + dictionary->integer_keys + 1);
    limit = limit < MAX_ARRAY_LENGTH ? limit : MAX_ARRAY_LENGTH;
    uint32_t counts[INTEGER_ORDERS] = {}, largest[INTEGER_ORDERS] = {}, orders = 0;
    for (size_t index = 0; index <= dictionary->used; index++) {
        const Entry *entry = &dictionary->entries[index];
        bool is_new = index == dictionary->used;
        Value key = is_new ? store->key : entry_key(entry);
        if (is_index(key, limit) && (is_new || entry->value_tag != TAG_NIL)) {
            int order = 63 - __builtin_clzll(2 * key.as.bits - 1);
            orders |= 1u << order;
            counts[order]++;
            largest[order] = key.as.bits > largest[order] ? (uint32_t)key.as.bits : largest[order];
        }
    }
    size_t length = 0, count = orders ? count_elements(table) : 0;
    for (; orders; orders &= orders - 1) {
        int order = __builtin_ctz(orders);
        count += counts[order];
        if (count > largest[order] / 2) {
            length = largest[order];
        }
    }
    return length;
}

static void migrate_dense_keys(Thread *thread, Store *store, size_t length) {
    if (length > store->table.as.table->array_capacity) {
        table_grow_array(thread, store, length);
    }
    Table *table = store->table.as.table;
    table_add_holes(table, length);
    Dictionary *dictionary = table->dictionary;
    for (Entry *entry = dictionary->entries; entry < dictionary->entries + dictionary->used;
         entry++) {
        if (is_index(entry_key(entry), length)) {
            move_to_array(thread->vm, table, entry);
        }
    }
    table_absorb_successors(thread, store);
}

void table_grow_dictionary(Thread *thread, Store *store) {
    Vm *vm = thread->vm;
    Table *table = store->table.as.table;
    bool has_dictionary = table->shape == SHAPE_DICTIONARY;
    size_t length = has_dictionary ? dense_length(store) : 0;
    if (length > table->array_length) {
        migrate_dense_keys(thread, store, length);
        table = store->table.as.table;
    }
    // A quarter stays free, so that deleting and inserting in turn costs constant time.
    size_t count = count_entries(vm, table);
    // A first key gets no more room than it needs: most nodes of a trie never have a second.
    size_t capacity =
        count || has_dictionary ? dictionary_capacity_for(thread, count + count / 3 + 1) : 1;
    if (has_dictionary && capacity <= table->dictionary->capacity &&
        capacity > table->dictionary->capacity / 4) {
        gc_remember(vm, (Object *)table);
        dictionary_compact(vm, table->dictionary);
        return;
    }
    table = growth_begins(thread, store, dictionary_bytes(capacity), count * sizeof(Entry));
    rebuild_dictionary(vm, table, capacity);
    growth_ends(vm);
}

bool table_make_unique(Vm *vm, Table *table) {
    const Shape *shape = vm->shapes.by_id[table->shape];
    if (table->shape != SHAPE_DICTIONARY && !shape->unique) {
        table->shape = shape_new_unique(vm, shape->keys, shape->count);
    }
    return table->shape != SHAPE_DICTIONARY;
}
