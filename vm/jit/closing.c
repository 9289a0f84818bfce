// Variables to be closed.
#include "vm/jit/lookup.h"

// Leaves the thread in RAX, its number of marks in RCX, and the slot's offset in the stack in EDX.
static void load_marks(Compiler *self, int slot) {
    Assembler *code = self->code;
    encode(code, LOAD, RAX, FIELD(VM, Vm, running));
    encode(code, LEA, RDX, payload_place(slot));
    encode(code, SUB, RDX, FIELD(RAX, Thread, stack));
    emit_immediate(code, SHR, in(RDX), 4);
    encode(code, LOAD_32, RCX, FIELD(RAX, Thread, closing_count));
}

// Leaves __close in scratch_slot().
static Outcome find_closer(Compiler *self, int slot) {
    if (self->attempts >= MAX_TAG_ATTEMPTS || self->state.at.open_top != NO_OPEN_LIST ||
        tag_of(self, slot) == TAG_CELL) {
        return GIVE_UP;
    }
    TRY(can_inspect(self, slot) ? find_metamethod(self, slot, META_CLOSE) : defer(self));
    return tag_of(self, scratch_slot(self)) == TAG_NIL ? GIVE_UP : GO_ON;
}

Outcome translate_mark_close(Compiler *self) {
    Assembler *code = self->code;
    int slot = slot_of(self, running(self)->a);
    TRY(know_tag(self, slot));
    if (tag_of(self, slot) <= TAG_FALSE) {
        return GO_ON;
    }
    TRY(self->tried & TRIED_FAST_PATH ? GIVE_UP : find_closer(self, slot));
    load_marks(self, slot);
    encode(code, CMP_32, RCX, FIELD(RAX, Thread, closing_capacity));
    rule_out_if(self, IF_ABOVE_EQUAL, TRIED_FAST_PATH);
    emit_immediate(code, ADD_32, FIELD(RAX, Thread, closing_count), 1);
    encode(code, LOAD, RAX, FIELD(RAX, Thread, closing));
    encode(code, STORE_32, RDX, at_index(RAX, RCX, 2, 0));
    return GO_ON;
}

Outcome translate_close(Compiler *self) {
    Assembler *code = self->code;
    int slot = slot_of(self, running(self)->a), no_error = scratch_slot(self) + SCRATCH_KEY;
    TRY(know_tag(self, slot));
    // An integer is a traversal's position, unless numbers have been made closable.
    if (tag_of(self, slot) == TAG_INTEGER && !self->vm->type_metatables[LUA_TNUMBER]) {
        assume(self, ON_TYPE_METATABLES, 0, ANY_FIELD);
        return GO_ON;
    }
    if (tag_of(self, slot) <= TAG_FALSE) {
        return GO_ON;
    }
    TRY(self->tried & TRIED_FAST_PATH ? GIVE_UP : find_closer(self, slot));
    TRY(know_callee(self, scratch_slot(self)));
    // It is the latest mark, unless the debug interface has put the value there.
    load_marks(self, slot);
    emit_immediate(code, SUB_32, in(RCX), 1);
    rule_out_if(self, IF_BELOW, TRIED_FAST_PATH);
    emit_immediate(code, SHL, in(RCX), 2);
    encode(code, ADD, RCX, FIELD(RAX, Thread, closing));
    encode(code, CMP_32, RDX, at(RCX, 0));
    rule_out_if(self, IF_NOT_EQUAL, TRIED_FAST_PATH);
    emit_immediate(code, SUB_32, FIELD(RAX, Thread, closing_count), 1);
    define_constant(self, no_error, nil_value());
    return call_known_handler(self, (int[]){slot, no_error}, 2);
}
