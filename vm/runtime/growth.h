// How a table's parts are allocated and grown. Every function that takes a Store collects.
#pragma once

#include "vm/runtime/dictionary.h"
#include "vm/runtime/table.h"

// A store in progress. The collector keeps all three up to date.
typedef struct {
    Value table;
    Value key;
    Value value;
} Store;

// Makes room for `length` elements.
void table_grow_array(Thread *thread, Store *store, size_t length);
// Makes room for one more in a full array, if that is sure to need no collection. The caller sets
// vm->activity, as the way here and back is much of the cost.
bool table_grow_array_quietly(Vm *vm, Table *table);
// For a full array whose elements are mostly nil, as a queue's come to be: moves them to the
// dictionary. False if the array is better kept.
bool table_abandon_array(Thread *thread, Store *store);
// Makes room for one more field.
void table_grow_slots(Thread *thread, Store *store, bool key_is_literal);
// Makes the table a dictionary with a free entry. That may lengthen the array part instead, so
// look the key up again.
void table_grow_dictionary(Thread *thread, Store *store);
// Moves the keys that follow the array part out of the dictionary.
void table_absorb_successors(Thread *thread, Store *store);
// Lengthens the array part with holes, within its capacity.
static inline void table_add_holes(Table *table, size_t length) {
    memset(vector_tag(table->array, length - 1), TAG_NIL, length - table->array_length);
    table->array_length = (uint32_t)length;
}
