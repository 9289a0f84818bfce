#include "vm/runtime/metamethod.h"

#include "vm/jit/jit.h"
#include "vm/runtime/table.h"

Table *metatable_of(Vm *vm, Value value) {
    switch (value.tag) {
    case TAG_TABLE:
        return value.as.table->metatable;
    case TAG_USERDATA:
        return value.as.userdata->metatable;
    default:
        return vm->type_metatables[tag_type(value.tag)];
    }
}

void metatable_set(Thread *thread, Value value, Table *metatable) {
    Vm *vm = thread->vm;
    if (value.tag == TAG_TABLE) {
        Shape *shape = vm->shapes.by_id[value.as.table->shape];
        if (UNLIKELY(shape->unique) && value.as.table->metatable != metatable) {
            shape_metatable_changes(vm, shape);
        }
        value.as.table->metatable = metatable;
    } else if (value.tag == TAG_USERDATA) {
        value.as.userdata->metatable = metatable;
    } else {
        jit_invalidate(vm, (Dependency){ON_TYPE_METATABLES, 0, ANY_FIELD});
        vm->type_metatables[tag_type(value.tag)] = metatable;
        return;
    }
    if (metatable) {
        gc_barrier(vm, value.as.object, table_value(metatable));
        if (UNLIKELY(!is_nil(metatable_lookup(vm, metatable, META_GC)))) {
            gc_register_finalizer(vm, value.as.object);
        }
    }
}

Value metatable_lookup(Vm *vm, const Table *metatable, Metamethod metamethod) {
    if (!metatable || !(vm->shapes.by_id[metatable->shape]->metamethods >> metamethod & 1)) {
        return nil_value();
    }
    return table_get_field(vm, metatable, vm->metamethod_names[metamethod]);
}

const char *value_type_name(Vm *vm, Value value) {
    if (value.tag == TAG_TABLE || value.tag == TAG_USERDATA) {
        Value name = metamethod_of(vm, value, META_NAME);
        if (name.tag == TAG_STRING) {
            return name.as.string->bytes;
        }
    }
    return vm->type_names[tag_type(value.tag)]->bytes;
}
