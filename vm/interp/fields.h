// The interpreter's fast paths for tables. Each returns false if the slow path must take over, and
// none collects. An instruction with a literal key caches the shape and slot that it last found.
#pragma once

#include "vm/runtime/step.h"
#include "vm/runtime/table.h"

bool field_get_uncached(Vm *vm, Instruction *pc, const Value *base, Value object, Value *result);
bool field_set_uncached(Vm *vm, Instruction *pc, const Value *base, Table *table, Value value);

ALWAYS_INLINE bool field_get(Vm *vm, Instruction *pc, const Value *base, Value object,
                             Value *result) {
    if (LIKELY(object.tag == TAG_TABLE && object.as.table->shape == pc->cache.shape)) {
        Value found = vector_get(object.as.table->slots, pc->cache.slot);
        if (LIKELY(!is_nil(found) || !object.as.table->metatable)) {
            value_store(result, found);
            return true;
        }
    }
    return field_get_uncached(vm, pc, base, object, result);
}

ALWAYS_INLINE bool field_set(Vm *vm, Instruction *pc, const Value *base, Value object,
                             const Value *source) {
    Table *table = object.as.table;
    Value value = value_load(source);
    if (UNLIKELY(object.tag != TAG_TABLE)) {
        return false;
    }
    if (LIKELY(table->shape == pc->cache.shape &&
               (!table->metatable || *vector_tag(table->slots, pc->cache.slot) != TAG_NIL))) {
        vector_set(table->slots, pc->cache.slot, value);
        gc_barrier(vm, table, value);
        return true;
    }
    return field_set_uncached(vm, pc, base, table, value);
}

ALWAYS_INLINE bool element_get(Vm *vm, Value object, Value key, Value *result) {
    const Table *table = object.as.table;
    if (UNLIKELY(object.tag != TAG_TABLE)) {
        return false;
    }
    Value found = LIKELY(key.tag == TAG_INTEGER) ? table_get_integer(table, key.as.integer)
                                                 : table_get(vm, table, key);
    if (UNLIKELY(is_nil(found) && table->metatable)) {
        return false;
    }
    value_store(result, found);
    return true;
}

ALWAYS_INLINE bool element_set(Vm *vm, Value object, Value key, Value value) {
    Table *table = object.as.table;
    uint64_t index = key.as.bits - 1;
    if (UNLIKELY(object.tag != TAG_TABLE || key.tag != TAG_INTEGER || is_nil(value))) {
        return false;
    }
    if (LIKELY(index < table->array_length)) {
        if (UNLIKELY(table->metatable && *vector_tag(table->array, index) == TAG_NIL)) {
            return false;
        }
    } else if (index == table->array_length && index < table->array_capacity &&
               table->shape != SHAPE_DICTIONARY && !table->metatable) {
        table->array_length++;
    } else {
        return false;
    }
    table_store_element(vm, table, index, value);
    return true;
}
