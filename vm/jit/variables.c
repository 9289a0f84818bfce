// Locals, and the variables that closures capture.
#include "vm/jit/lookup.h"

Outcome translate_move(Compiler *self) {
    int source = slot_of(self, running(self)->b);
    // What is passed on is likely to be used, and a known tag lets it travel in a register.
    if (self->attempts == 0 && !self->is_draft && has_witness(self, source)) {
        TRY(know_tag(self, source));
    }
    define_copy(self, slot_of(self, running(self)->a), source);
    return GO_ON;
}

void know_cell(Compiler *self, int slot) {
    if (tag_of(self, slot) == TAG_UNKNOWN) {
        define_in_memory(self, slot, TAG_CELL, self->witnesses[slot]);
    }
}

static int closure_slot(const Compiler *self) {
    return slot_of(self, 0) - HEADER_SLOTS;
}

// Whether every closure that can be running here has the same cell for the upvalue: because there
// is only one, or because all inherit it from the only closure of an enclosing function.
static bool is_fixed_cell(Compiler *self, unsigned index) {
    if (self->is_cautious) {
        return false;
    }
    Prototype *prototype = running_prototype(self);
    while (prototype->closures_made > 1) {
        if (prototype->upvalues[index].in_register || !prototype->parent) {
            return false;
        }
        index = prototype->upvalues[index].index;
        prototype = prototype->parent;
    }
    assume(self, ON_ONLY_CLOSURE, (uintptr_t)prototype, ANY_FIELD);
    return true;
}

// Defines `target` as the upvalue's cell.
static Outcome load_cell(Compiler *self, int target, unsigned index) {
    int closure = closure_slot(self);
    if (!has_witness(self, closure)) {
        return defer(self);
    }
    Value cell = object_value(self->witnesses[closure].as.closure->upvalues[index], TAG_CELL);
    if (is_fixed_cell(self, index)) {
        define_constant(self, target, cell);
        return GO_ON;
    }
    Register holder = use(self, closure), result = take_register(self, false);
    encode(self->code, LOAD, result,
           at(holder, offsetof(Closure, upvalues) + index * sizeof(Cell *)));
    define(self, target, TAG_CELL, result, cell);
    return GO_ON;
}

static Found in_cell(Compiler *self, int cell) {
    Register holder = use(self, cell);
    return (Found){.kind = FOUND_IN_MEMORY,
                   .payload = FIELD(holder, Cell, value),
                   .tag = FIELD(holder, Cell, value_tag)};
}

static Outcome read_cell(Compiler *self, int cell, bool is_immutable, Found *found) {
    Cell *witness = self->witnesses[cell].as.cell;
    if (is_immutable && is_constant(self, cell) && witness->state != CELL_TAMPERED) {
        witness->state = CELL_ASSUMED;
        assume(self, ON_CELLS, 0, ANY_FIELD);
        *found = (Found){.kind = FOUND_CONSTANT, .witness = cell_get(witness)};
        return GO_ON;
    }
    if (!can_inspect(self, cell)) {
        return defer(self);
    }
    *found = in_cell(self, cell);
    found->witness = cell_get(witness);
    return GO_ON;
}

static Outcome read_upvalue(Compiler *self, unsigned index, Found *found) {
    int cell = scratch_slot(self) + SCRATCH_HOLDER;
    TRY(load_cell(self, cell, index));
    TRY(read_cell(self, cell, running_prototype(self)->upvalues[index].immutable, found));
    forget(self, cell, cell + 1);
    return GO_ON;
}

Outcome load_upvalue(Compiler *self, int target, unsigned index) {
    Found found;
    TRY(read_upvalue(self, index, &found));
    if (found.kind != FOUND_CONSTANT && self->attempts > MAX_ATTEMPTS) {
        return GIVE_UP;
    }
    load_found(self, target, &found, 0);
    self->locked = 0;
    return GO_ON;
}

Outcome translate_get_variable(Compiler *self) {
    const Instruction *pc = running(self);
    Found found;
    if (pc->opcode == OP_GET_UPVALUE) {
        TRY(read_upvalue(self, pc->b, &found));
    } else {
        know_cell(self, slot_of(self, pc->b));
        TRY(read_cell(self, slot_of(self, pc->b), false, &found));
    }
    return finish_with_found(self, &found, true);
}

Outcome translate_set_variable(Compiler *self) {
    const Instruction *pc = running(self);
    int cell = pc->opcode == OP_SET_CELL ? slot_of(self, pc->a) : scratch_slot(self);
    if (pc->opcode == OP_SET_CELL) {
        know_cell(self, cell);
    } else {
        TRY(load_cell(self, cell, pc->a));
    }
    Found found = in_cell(self, cell);
    store_found(self, cell, &found, slot_of(self, pc->b), STORED_FIELD, 0);
    return GO_ON;
}
