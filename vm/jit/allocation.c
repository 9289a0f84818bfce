// Tables, cells and closures, taken from the nursery inline.
#include "vm/jit/compiler.h"

#include "vm/runtime/table.h"

// Returns the register with the new object. If the nursery is full, the exit collects, updates the
// registers and tries again.
static Register allocate(Compiler *self, size_t size) {
    Assembler *code = self->code;
    // That exit writes every tag to the stack.
    for (Slot *slot = self->state.slots; slot < self->state.slots + self->state.end; slot++) {
        slot->memory_tag = slot->memory_tag == slot->tag ? slot->tag : TAG_UNKNOWN;
    }
    Register object = take_register(self, false);
    mark_code(self, MARK_ALLOCATION);
    Address retry = here(code);
    if (self->jit->memory.is_observed) {
        emit_constant(code, RAX, size);
        emit_call(code, self->jit->stubs.allocate);
        emit_move(code, object, RCX);
    } else {
        encode(code, LOAD, object, FIELD(VM, Vm, nursery.top));
        encode(code, LEA, RAX, at(object, (ptrdiff_t)size));
        encode(code, CMP, RAX, FIELD(VM, Vm, nursery.limit));
    }
    Exit *exit = emit_exit(self, IF_ABOVE, EXIT_ALLOCATION);
    exit->retry = retry;
    exit->size = (uint16_t)size;
    encode(code, STORE, RAX, FIELD(VM, Vm, nursery.top));
    return object;
}

static void store_word(Compiler *self, Place place, uint64_t word) {
    if (fits_32((int64_t)word)) {
        emit_immediate(self->code, STORE, place, (int32_t)word);
    } else {
        emit_constant(self->code, RAX, word);
        encode(self->code, STORE, RAX, place);
    }
}

// Stores one word of an object that has been laid out here.
static void copy_word(Compiler *self, Register object, const void *model, size_t offset) {
    uint64_t word;
    memcpy(&word, (const char *)model + offset, sizeof word);
    store_word(self, at(object, (ptrdiff_t)offset), word);
}

static Slot *define_new(Compiler *self, Tag tag, Register object) {
    int target = slot_of(self, running(self)->a);
    count_allocation(self);
    define(self, target, tag, object, no_witness());
    slot_at(self, target)->flags |= IS_YOUNG;
    return slot_at(self, target);
}

static void store_inner_pointer(Compiler *self, Register table, size_t field, size_t start,
                                size_t capacity) {
    if (capacity) {
        encode(self->code, LEA, RAX, at(table, (ptrdiff_t)(start + vector_tag_bytes(capacity))));
        encode(self->code, STORE, RAX, at(table, (ptrdiff_t)field));
    } else {
        store_word(self, at(table, (ptrdiff_t)field), 0);
    }
}

Outcome translate_new_table(Compiler *self) {
    const Instruction *pc = running(self);
    AllocationSite *site = &self->vm->sites[pc->site];
    if (pc->x > MAX_INLINE_ELEMENTS || site->field_count > MAX_INLINE_SLOTS) {
        return GIVE_UP;
    }
    if (self->is_draft) {
        // A young site is still learning.
        encode(self->code, LOAD, RAX, FIELD(VM, Vm, sites));
        emit_immediate(self->code, CMP_8,
                       at(RAX, (char *)&site->field_count - (char *)self->vm->sites),
                       site->field_count);
        fail_if(self, IF_NOT_EQUAL);
    } else {
        site->compiled = true;
        assume(self, ON_SITE, pc->site, ANY_FIELD);
    }
    TableLayout layout = table_layout((size_t)pc->x, site->field_count);
    const Table model = {.tag = TAG_TABLE,
                         .flags = OBJECT_YOUNG,
                         .slot_capacity = layout.slot_capacity,
                         .inline_words = layout.inline_words,
                         .shape = SHAPE_EMPTY,
                         .array_capacity = layout.array_capacity,
                         .site = pc->site};
    Register table = allocate(self, table_layout_size(layout));
    copy_word(self, table, &model, 0);
    copy_word(self, table, &model, offsetof(Table, metatable));
    store_inner_pointer(self, table, offsetof(Table, slots), sizeof(Table), layout.slot_capacity);
    store_inner_pointer(self, table, offsetof(Table, array),
                        sizeof(Table) + vector_bytes(layout.slot_capacity), layout.array_capacity);
    copy_word(self, table, &model, offsetof(Table, array_length));
    copy_word(self, table, &model, offsetof(Table, identity));
    for (size_t offset = 0; offset < vector_tag_bytes(layout.slot_capacity); offset += 8) {
        store_word(self, at(table, (ptrdiff_t)(sizeof(Table) + offset)), 0);
    }
    Slot *slot = define_new(self, TAG_TABLE, table);
    slot->flags |= IS_PRIVATE;
    slot->shape = SHAPE_EMPTY;
    slot->kind = NO_METATABLE;
    slot->capacity = layout.slot_capacity;
    return GO_ON;
}

Outcome translate_new_cell(Compiler *self) {
    int value = slot_of(self, running(self)->a);
    bool is_known = tag_of(self, value) != TAG_UNKNOWN;
    Register cell = allocate(self, sizeof(Cell));
    copy_word(self, cell,
              &(Cell){.tag = TAG_CELL,
                      .flags = OBJECT_YOUNG,
                      .value_tag = is_known ? (uint8_t)tag_of(self, value) : 0},
              0);
    if (!is_known) {
        store_tag(self, value, STORE_8, FIELD(cell, Cell, value_tag));
    }
    store_payload(self, value, FIELD(cell, Cell, value));
    escape(self, value);
    define_new(self, TAG_CELL, cell);
    return GO_ON;
}

Outcome translate_closure(Compiler *self) {
    Prototype *child = running_prototype(self)->children[running(self)->x];
    int parent = slot_of(self, 0) - HEADER_SLOTS;
    // Code that is hot enough to be compiled will make more than one.
    if (child->closures_made < 2) {
        child->closures_made = 2;
        jit_invalidate(self->vm, (Dependency){ON_ONLY_CLOSURE, (uintptr_t)child, ANY_FIELD});
    }
    size_t size = closure_size(child->upvalue_count);
    Register closure = allocate(self, size);
    const Closure model = {.tag = TAG_CLOSURE,
                           .flags = OBJECT_YOUNG,
                           .upvalue_count = child->upvalue_count,
                           .prototype = child};
    copy_word(self, closure, &model, 0);
    copy_word(self, closure, &model, offsetof(Closure, prototype));
    for (size_t i = 0; i < child->upvalue_count; i++) {
        const UpvalueInfo *info = &child->upvalues[i];
        Place place = at(closure, (ptrdiff_t)(offsetof(Closure, upvalues) + i * sizeof(Cell *)));
        if (info->in_register) {
            store_payload(self, slot_of(self, info->index), place);
        } else {
            encode(self->code, LOAD, RAX,
                   at(use(self, parent),
                      (ptrdiff_t)(offsetof(Closure, upvalues) + info->index * sizeof(Cell *))));
            encode(self->code, STORE, RAX, place);
        }
    }
    define_new(self, TAG_CLOSURE, closure)->kind =
        constant_for(self, object_value(child, TAG_PROTOTYPE));
    return GO_ON;
}
