// The elements of a list that is an argument: a table, or a value whose metamethods act as one.
// Those in a table's array part are reached directly. All of these collect.
#pragma once

#include "vm/lib/library.h"
#include "vm/runtime/operations.h"

enum {
    NEEDS_READING = 1 << META_INDEX,
    NEEDS_WRITING = 1 << META_NEWINDEX,
    NEEDS_LENGTH = 1 << META_LEN,
};

// Raises unless the value has the metamethods that `needs` lists.
void check_imitation(Thread *thread, int position, unsigned needs);

ALWAYS_INLINE void check_sequence(Thread *thread, int position, unsigned needs) {
    if (UNLIKELY(!argument_is(thread, position, TAG_TABLE))) {
        check_imitation(thread, position, needs);
    }
}

// Checks the first argument too.
ALWAYS_INLINE int64_t sequence_length(Thread *thread, unsigned needs) {
    check_sequence(thread, 1, needs | NEEDS_LENGTH);
    Value list = argument(thread, 1);
    if (list.tag == TAG_TABLE &&
        (!list.as.table->metatable ||
         is_nil(metatable_lookup(thread->vm, list.as.table->metatable, META_LEN)))) {
        return table_length(list.as.table);
    }
    return luaL_len(thread, 1);
}

ALWAYS_INLINE bool holds_element(Value list, int64_t key) {
    return list.tag == TAG_TABLE && (uint64_t)key - 1 < list.as.table->array_length &&
           *vector_tag(list.as.table->array, (size_t)key - 1) != TAG_NIL;
}

ALWAYS_INLINE Value sequence_get(Thread *thread, int position, int64_t key) {
    Value list = argument(thread, position);
    return LIKELY(holds_element(list, key)) ? vector_get(list.as.table->array, (size_t)key - 1)
                                            : operate_index(thread, list, integer_value(key));
}

ALWAYS_INLINE void sequence_set(Thread *thread, int position, int64_t key, Value value) {
    Value list = argument(thread, position);
    if (LIKELY(holds_element(list, key))) {
        table_store_element(thread->vm, list.as.table, (size_t)key - 1, value);
        // As an assignment does, so that `#` finds the same border afterwards in both tiers.
        list.as.table->array_length -= is_nil(value) && key == list.as.table->array_length;
    } else if (list.tag == TAG_TABLE && !list.as.table->metatable) {
        table_set_integer(thread, list.as.table, key, value);
    } else {
        operate_assign(thread, list, integer_value(key), value, false);
    }
}

// The write barrier for `count` elements that were stored at once, from the index `first` on.
void elements_changed(Vm *vm, Table *table, size_t first, size_t count);
