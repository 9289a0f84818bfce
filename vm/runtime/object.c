#include "vm/runtime/object.h"

#include "vm/runtime/call.h"

static uint32_t *identity_of(Object *object) {
    static_assert(offsetof(Closure, identity) == offsetof(Cell, identity) &&
                      offsetof(Native, identity) == offsetof(Cell, identity) &&
                      offsetof(Userdata, identity) == offsetof(Cell, identity) &&
                      offsetof(Thread, identity) == offsetof(Cell, identity),
                  "all but tables keep it in one place");
    return object->tag == TAG_TABLE ? &((Table *)object)->identity : &((Cell *)object)->identity;
}

uint32_t object_identity(Vm *vm, Object *object) {
    uint32_t *identity = identity_of(object);
    while (UNLIKELY(!*identity)) {
        *identity = ++vm->last_identity;
    }
    return *identity;
}

Userdata *userdata_new(Thread *thread, size_t size, int value_count) {
    if (size > PTRDIFF_MAX / 2) {
        raise_memory_error(thread);
    }
    Userdata *userdata = gc_alloc_fixed(
        thread, TAG_USERDATA, sizeof(Userdata) + (size_t)value_count * sizeof(Value) + size);
    userdata->value_count = (uint16_t)value_count;
    userdata->identity = 0;
    userdata->metatable = nullptr;
    userdata->size = size;
    for (int i = 0; i < value_count; i++) {
        userdata->values[i] = nil_value();
    }
    return userdata;
}
