// The write barrier's slow paths.
//
// Remembering an object clears its barrier, and the next minor collection visits all of it. A table
// with a large part keeps its barrier instead, and marks the cards that it stores into.
// While the incremental collector marks, that visit also finds what was stored behind its back.
#include "vm/gc/visit.h"

static void enlist(Heap *heap, Object *holder) {
    heap->counters.barrier_hits++;
    if (!(holder->flags & OBJECT_REMEMBERED)) {
        holder->flags |= OBJECT_REMEMBERED;
        objects_add(&heap->remembered, holder);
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

static void mark_card(Vm *vm, Table *table, const char *buffer, size_t index) {
    Large *large = large_of(buffer);
    if (UNLIKELY(!large->cards)) {
        large->cards = must_have(calloc(large_card_count(large->size), 1));
    }
    large->cards[index / CARD_SIZE] = 1;
    enlist(vm->heap, (Object *)table);
}

void gc_remember_element(Vm *vm, Table *table, size_t index, Object *stored) {
    if (!gc_must_hear_of(vm, stored)) {
        return;
    }
    if (has_large_array(table)) {
        mark_card(vm, table, array_buffer(table), index);
        vm->last_card.table = table;
        vm->last_card.card = index / CARD_SIZE;
    } else {
        gc_remember_field(vm, (Object *)table);
    }
}

static bool is_news(const Vm *vm, Value value) {
    return is_object(value) && gc_must_hear_of(vm, value.as.object);
}

void gc_remember_entry(Vm *vm, Table *table, size_t index) {
    const Dictionary *dictionary = table->dictionary;
    const Entry *entry = &dictionary->entries[index];
    if (!is_news(vm, entry_value(entry)) && !is_news(vm, entry_key(entry))) {
        return;
    }
    if (has_large_dictionary(table)) {
        mark_card(vm, table, dictionary_buffer(dictionary), index);
    } else {
        gc_remember_field(vm, (Object *)table);
    }
}
