// The write barrier's slow paths.
//
// Remembering an object clears its barrier, and the next minor collection visits all of it. A table
// with a large part keeps its barrier instead, and marks the cards that it stores into.
#include "vm/gc/visit.h"

static void enlist(Heap *heap, Object *holder) {
    heap->counters.barrier_hits++;
    if (!(holder->flags & OBJECT_REMEMBERED)) {
        holder->flags |= OBJECT_REMEMBERED;
        LIST_PUSH(heap->remembered, holder);
    }
}

void gc_remember(Vm *vm, Object *holder) {
    if (holder->flags & OBJECT_BARRIER) {
        holder->flags &= (uint8_t)~OBJECT_BARRIER;
        enlist(vm->heap, holder);
    }
}

static bool has_large_array(const Table *table) {
    return vector_bytes(table->array_capacity) > MAX_CELL_SIZE;
}

static bool has_large_dictionary(const Table *table) {
    return table->shape == SHAPE_DICTIONARY &&
           dictionary_bytes(table->dictionary->capacity) > MAX_CELL_SIZE;
}

void gc_remember_field(Vm *vm, Object *holder) {
    const Table *table = (Table *)holder;
    if (holder->tag == TAG_TABLE && (has_large_array(table) || has_large_dictionary(table))) {
        enlist(vm->heap, holder);
    } else {
        gc_remember(vm, holder);
    }
}

static void mark_card(Vm *vm, Table *table, const char *buffer, size_t capacity, size_t index) {
    Large *large = large_of(buffer);
    if (!large->cards) {
        large->cards = must_have(calloc(capacity / CARD_SIZE + 1, 1));
    }
    large->cards[index / CARD_SIZE] = 1;
    enlist(vm->heap, (Object *)table);
}

void gc_remember_element(Vm *vm, Table *table, size_t index, Object *stored) {
    if (!has_large_array(table)) {
        gc_remember_field(vm, (Object *)table);
    } else if (stored->flags & OBJECT_YOUNG) {
        mark_card(vm, table, array_buffer(table), table->array_capacity, index);
    }
}

static bool is_young(Value value) {
    return is_object(value) && value.as.object->flags & OBJECT_YOUNG;
}

void gc_remember_entry(Vm *vm, Table *table, size_t index) {
    const Dictionary *dictionary = table->dictionary;
    const Entry *entry = &dictionary->entries[index];
    if (!has_large_dictionary(table)) {
        gc_remember_field(vm, (Object *)table);
    } else if (is_young(entry_value(entry)) || is_young(entry_key(entry))) {
        mark_card(vm, table, dictionary_buffer(dictionary), dictionary->capacity, index);
    }
}
