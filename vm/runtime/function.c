#include "vm/runtime/function.h"

#include "vm/gc/allocate.h"
#include "vm/jit/jit.h"
#include "vm/runtime/call.h"
#include "vm/runtime/dictionary.h"
#include "vm/runtime/frame.h"
#include "vm/trace/hooks.h"

#include <stdlib.h>

// ---- C functions ----

enum { MIN_NATIVE_CAPACITY = 512 };

static Native **native_entry(const NativeSet *set, lua_CFunction function) {
    for (uint32_t index = (uint32_t)((uintptr_t)function * HASH_MULTIPLIER >> 32);; index++) {
        Native **entry = &set->entries[index & set->mask];
        if (!*entry || (*entry)->function == function) {
            return entry;
        }
    }
}

static void grow_natives(Thread *thread, NativeSet *set) {
    size_t capacity = set->entries ? 2 * ((size_t)set->mask + 1) : MIN_NATIVE_CAPACITY;
    NativeSet grown = {calloc(capacity, sizeof(Native *)), (uint32_t)capacity - 1, set->count};
    if (!grown.entries) {
        raise_memory_error(thread);
    }
    for (size_t i = 0; set->entries && i <= set->mask; i++) {
        if (set->entries[i]) {
            *native_entry(&grown, set->entries[i]->function) = set->entries[i];
        }
    }
    free(set->entries);
    *set = grown;
}

Native *native_for(Thread *thread, lua_CFunction function) {
    NativeSet *set = &thread->vm->natives;
    if (set->count >= set->mask / 2) {
        grow_natives(thread, set);
    }
    Native **entry = native_entry(set, function);
    if (!*entry) {
        *entry = vm_permanent_memory(thread->vm, sizeof(Native));
        **entry = (Native){.tag = TAG_NATIVE, .flags = OBJECT_PERMANENT, .function = function};
        set->count++;
    }
    return *entry;
}

Native *native_new(Thread *thread, lua_CFunction function, int upvalue_count) {
    Native *native =
        gc_alloc_fixed(thread, TAG_NATIVE, sizeof(Native) + (size_t)upvalue_count * sizeof(Value));
    const Object *running = frame_header(thread->base)->function;
    *native = (Native){.tag = TAG_NATIVE,
                       .creator = running && running->flags & OBJECT_PERMANENT ? (Native *)running
                                                                               : nullptr,
                       .flags = native->flags,
                       .upvalue_count = (uint8_t)upvalue_count,
                       .function = function};
    for (int i = 0; i < upvalue_count; i++) {
        native->upvalues[i] = nil_value();
    }
    if (UNLIKELY(thread->vm->tracing)) {
        TracedFunction *shared = native_for(thread, function)->traced;
        native->traced = shared && shared->is_anonymous ? shared : nullptr;
    }
    return native;
}

void native_declare_builtin(Thread *thread, lua_CFunction function, Builtin builtin) {
    static_assert(BUILTIN_COUNT <= sizeof thread->vm->builtins / sizeof(Native *), "all fit");
    thread->vm->builtins[builtin] = native_for(thread, function);
    thread->vm->builtins[builtin]->builtin = builtin;
}

void natives_close(Vm *vm) {
    free(vm->natives.entries);
}

// ---- Closures ----

static inline Cell *start_cell(Cell *cell, Value value) {
    *cell = (Cell){TAG_CELL, OBJECT_YOUNG, (uint8_t)value.tag, CELL_PLAIN, 0, value.as};
    return cell;
}

Cell *cell_new(Thread *thread, const Value *slot) {
    Cell *cell = allocate_movable(thread, sizeof(Cell));
    start_cell(cell, value_load(slot));
    allocation_done(thread->vm);
    return cell;
}

static inline Closure *start_closure(Vm *vm, Closure *closure, Prototype *prototype) {
    *closure = (Closure){TAG_CLOSURE, OBJECT_YOUNG, prototype->upvalue_count, 0, prototype};
    if (UNLIKELY(prototype->closures_made < 2) && ++prototype->closures_made == 2) {
        jit_invalidate(vm, (Dependency){ON_ONLY_CLOSURE, (uintptr_t)prototype, ANY_FIELD});
    }
    return closure;
}

Closure *closure_new(Thread *thread, Prototype *prototype) {
    Closure *closure = allocate_movable(thread, closure_size(prototype->upvalue_count));
    start_closure(thread->vm, closure, prototype);
    const Value *base = thread->base;
    for (size_t i = 0; i < prototype->upvalue_count; i++) {
        const UpvalueInfo *info = &prototype->upvalues[i];
        closure->upvalues[i] = info->in_register ? base[info->index].as.cell
                                                 : frame_closure(base)->upvalues[info->index];
    }
    allocation_done(thread->vm);
    return closure;
}

void closure_push_main(Thread *thread, Prototype *prototype) {
    Vm *vm = thread->vm;
    size_t count = prototype->upvalue_count, size = closure_size(count) + count * sizeof(Cell);
    Value kept = object_value(prototype, TAG_PROTOTYPE);
    if (vm->tracing) {
        trace_allocation(vm, size);
    }
    gc_make_room(thread, size, &kept, 1);
    // One piece of the nursery holds them all, so nothing is collected in between.
    Closure *closure = start_closure(vm, (Closure *)vm->nursery.top, prototype);
    vm->nursery.top += size;
    Cell *cells = (Cell *)&closure->upvalues[count];
    for (size_t i = 0; i < count; i++) {
        closure->upvalues[i] = start_cell(&cells[i], nil_value());
    }
    stack_push(thread, object_value(closure, TAG_CLOSURE));
}

// ---- Changes from outside the program's text ----

static void note_tampering(Vm *vm, Cell *cell) {
    if (cell->state == CELL_ASSUMED) {
        cell->state = CELL_TAMPERED;
        jit_invalidate(vm, (Dependency){ON_CELLS, 0, ANY_FIELD});
    }
}

void closure_set_upvalue(Vm *vm, Closure *closure, int index, Value value) {
    note_tampering(vm, closure->upvalues[index]);
    cell_set(vm, closure->upvalues[index], value);
}

void closure_join_upvalue(Vm *vm, Closure *closure, int index, Cell *cell) {
    // Functions can now assign the variable whose text does not show it.
    note_tampering(vm, cell);
    cell->state = CELL_TAMPERED;
    closure->upvalues[index] = cell;
    // Nor does the closure's ancestry tell any more which variables it has.
    for (Prototype *prototype = closure->prototype; prototype; prototype = prototype->parent) {
        prototype->closures_made = 2;
        jit_invalidate(vm, (Dependency){ON_ONLY_CLOSURE, (uintptr_t)prototype, ANY_FIELD});
    }
    gc_barrier(vm, closure, object_value(cell, TAG_CELL));
}

void frame_set_variable(Vm *vm, Value *slot, Value value) {
    jit_frames_changed(vm);
    if (slot->tag == TAG_CELL) {
        note_tampering(vm, slot->as.cell);
        cell_set(vm, slot->as.cell, value);
    } else {
        *slot = value;
    }
}
