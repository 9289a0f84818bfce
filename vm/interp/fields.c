#include "vm/interp/fields.h"

#include "vm/interp/slow.h"
#include "vm/runtime/dictionary.h"
#include "vm/trace/hooks.h"

enum { MAX_QUICK_LINKS = 32 };

static inline String *literal_key(const Instruction *pc, const Value *base) {
    return frame_closure(base)->prototype->constants[pc->x].as.string;
}

static inline void count_miss(Vm *vm, const Instruction *pc, const Value *base) {
    if (UNLIKELY(vm->tracing)) {
        Prototype *prototype = frame_closure(base)->prototype;
        vm->context
            ->counters[traced_prototype(vm, prototype)->probes[pc - prototype->code].index]++;
    }
}

ALWAYS_INLINE Value own_field(Vm *vm, const Table *table, const String *key, bool is_cached) {
    if (UNLIKELY(table->shape == SHAPE_DICTIONARY)) {
        const Entry *entry = dictionary_find_field(table->dictionary, key);
        return entry ? entry_value(entry) : nil_value();
    }
    int slot = is_cached ? shape_find(&vm->shapes, table->shape, key)
                         : shape_scan(vm->shapes.by_id[table->shape], key);
    return slot == NO_SLOT ? nil_value() : vector_get(table->slots, (size_t)slot);
}

// For a key that the object itself lacks. A value that is no table must have an __index.
ALWAYS_INLINE bool find_inherited(Vm *vm, Value object, const String *key, Value *result,
                                  bool is_cached) {
    const String *index_name = vm->metamethod_names[META_INDEX];
    bool is_table = object.tag == TAG_TABLE;
    const Table *metatable = is_table                   ? object.as.table->metatable
                             : object.tag == TAG_STRING ? vm->type_metatables[LUA_TSTRING]
                                                        : metatable_of(vm, object);
    for (int links = 0; links < MAX_QUICK_LINKS; links++) {
        Value handler = metatable ? own_field(vm, metatable, index_name, is_cached) : nil_value();
        if (handler.tag != TAG_TABLE) {
            if (!is_nil(handler) || (links == 0 && !is_table)) {
                return false;
            }
            result->tag = TAG_NIL;
            return true;
        }
        Value found = own_field(vm, handler.as.table, key, is_cached);
        if (!is_nil(found)) {
            value_store(result, found);
            return true;
        }
        metatable = handler.as.table->metatable;
    }
    return false;
}

ALWAYS_INLINE bool find(Vm *vm, Value object, const String *key, Value *result, bool is_cached) {
    Value found =
        object.tag == TAG_TABLE ? own_field(vm, object.as.table, key, is_cached) : nil_value();
    if (is_nil(found)) {
        return find_inherited(vm, object, key, result, is_cached);
    }
    value_store(result, found);
    return true;
}

bool field_find(Vm *vm, Value object, const String *key, Value *result) {
    return find(vm, object, key, result, true);
}

NEVER_INLINE bool method_look_up(Vm *vm, Value object, const String *key, Value *result) {
    return find(vm, object, key, result, false);
}

bool field_get_uncached(Vm *vm, Instruction *pc, const Value *base, Value object, Value *result) {
    const String *key = literal_key(pc, base);
    count_miss(vm, pc, base);
    if (UNLIKELY(vm->options.no_method_caches) && pc->opcode == OP_METHOD) {
        trace_look_up(vm);
        return method_look_up(vm, object, key, result);
    }
    if (object.tag == TAG_TABLE) {
        const Table *table = object.as.table;
        if (UNLIKELY(table->shape == SHAPE_DICTIONARY)) {
            return field_find(vm, object, key, result);
        }
        int slot = shape_find(&vm->shapes, table->shape, key);
        if (slot != NO_SLOT) {
            pc->cache.shape = table->shape;
            pc->cache.slot = (uint32_t)slot;
            Value found = vector_get(table->slots, (size_t)slot);
            if (!is_nil(found)) {
                value_store(result, found);
                return true;
            }
        }
    }
    trace_look_up(vm);
    return find_inherited(vm, object, key, result, true);
}

bool field_set_uncached(Vm *vm, Instruction *pc, const Value *base, Table *table, Value value) {
    const String *key = literal_key(pc, base);
    count_miss(vm, pc, base);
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
