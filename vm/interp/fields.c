#include "vm/interp/fields.h"

#include "vm/interp/slow.h"

static inline String *literal_key(const Instruction *pc, const Value *base) {
    return frame_closure(base)->prototype->constants[pc->x].as.string;
}

bool field_get_uncached(Vm *vm, Instruction *pc, const Value *base, Value object, Value *result) {
    const String *key = literal_key(pc, base);
    if (object.tag == TAG_TABLE && object.as.table->shape != SHAPE_DICTIONARY) {
        int slot = shape_find(&vm->shapes, object.as.table->shape, key);
        if (slot != NO_SLOT) {
            pc->cache.shape = object.as.table->shape;
            pc->cache.slot = (uint32_t)slot;
        }
    }
    return field_find(vm, object, key, result);
}

bool field_set_uncached(Vm *vm, Instruction *pc, const Value *base, Table *table, Value value) {
    const String *key = literal_key(pc, base);
    if (table->shape == SHAPE_DICTIONARY ||
        (table->metatable && !is_nil(metatable_lookup(vm, table->metatable, META_NEWINDEX)))) {
        return false;
    }
    const Shape *shape = vm->shapes.by_id[table->shape];
    uint32_t next = shape_known_transition(&vm->shapes, table->shape, key);
    int slot = (int)shape->count;
    if (next != SHAPE_NONE && slot < table->slot_capacity && slot < MAX_INLINE_SLOTS) {
        table->shape = next;
    } else {
        slot = shape_find(&vm->shapes, table->shape, key);
        // Compiled code may come to assume any other field of a unique shape.
        if (slot == NO_SLOT || (shape->unique && shape->unique->states[slot] != FIELD_MUTABLE)) {
            return false;
        }
        pc->cache.shape = table->shape;
        pc->cache.slot = (uint32_t)slot;
    }
    vector_set(table->slots, (size_t)slot, value);
    gc_barrier(vm, table, value);
    return true;
}
