// Tests and comparisons.
#include "vm/jit/lookup.h"

#include "vm/runtime/number.h"
#include "vm/runtime/operations.h"

Outcome branch_on_truth(Compiler *self, int slot) {
    if (tag_of(self, slot) != TAG_UNKNOWN) {
        return branch_statically(self, tag_of(self, slot) > TAG_FALSE);
    }
    // A metamethod's result cannot be waited for: the instruction would run again.
    if (!has_witness(self, slot) && running(self)->opcode == OP_TEST) {
        return defer(self);
    }
    emit_immediate(self->code, CMP_8, tag_place(slot), TAG_FALSE);
    return branch(self, IF_ABOVE, is_truthy(self->witnesses[slot]));
}

Outcome translate_not(Compiler *self) {
    int target = slot_of(self, running(self)->a), source = slot_of(self, running(self)->b);
    if (tag_of(self, source) != TAG_UNKNOWN) {
        define_constant(self, target, boolean_value(tag_of(self, source) <= TAG_FALSE));
        return GO_ON;
    }
    emit_constant(self->code, RAX, TAG_FALSE);
    emit_immediate(self->code, CMP_8, tag_place(source), TAG_TRUE);
    emit_immediate(self->code, ADD_CARRY_32, in(RAX), 0);
    encode(self->code, STORE, RAX, tag_place(target));
    define_in_memory(self, target, TAG_UNKNOWN,
                     has_witness(self, source) ? boolean_value(!is_truthy(self->witnesses[source]))
                                               : no_witness());
    return GO_ON;
}

static void compare_bits(Compiler *self, int left, int right) {
    int32_t small;
    if (is_small_constant(self, right, &small)) {
        emit_immediate(self->code, CMP, in(use(self, left)), small);
    } else {
        Place place = use_place(self, right);
        encode(self->code, CMP, use(self, left), place);
    }
}

// Guards that an integer survives conversion to a float.
static Outcome know_exact(Compiler *self, int slot) {
    if (tag_of(self, slot) == TAG_FLOAT) {
        return GO_ON;
    }
    if (self->tried & TRIED_FAST_PATH ||
        self->witnesses[slot].as.bits + (1ull << 53) >= 1ull << 54) {
        return GIVE_UP;
    }
    if (!is_constant(self, slot)) {
        emit_move(self->code, RAX, use(self, slot));
        emit_immediate(self->code, SAR, in(RAX), 53);
        emit_immediate(self->code, ADD, in(RAX), 1);
        emit_immediate(self->code, CMP, in(RAX), 1);
        rule_out_if(self, IF_ABOVE, TRIED_FAST_PATH);
    }
    return GO_ON;
}

Outcome compare_floats(Compiler *self, int left, int right) {
    TRY(know_exact(self, left));
    TRY(know_exact(self, right));
    Place first = use_as_float(self, left, XMM0), second = use_as_float(self, right, XMM1);
    if (first.kind != PLACE_REGISTER) {
        encode(self->code, LOAD_FLOAT, XMM0, first);
        first = in(XMM0);
    }
    encode(self->code, CMP_FLOAT, first.base, second);
    return GO_ON;
}

// ---- Equality ----

static Outcome know_short(Compiler *self, int left, int right) {
    for (int i = 0; i < 2; i++) {
        int slot = i ? left : right;
        if (is_constant(self, slot) && string_is_short(self->witnesses[slot].as.string)) {
            return GO_ON;
        }
    }
    return guard_short(self, string_is_short(self->witnesses[left].as.string) ? left : right);
}

static Outcome equal_objects(Compiler *self, int left, int right) {
    if (self->heap_is_stale) {
        return defer(self);
    }
    if (self->attempts >= MAX_ATTEMPTS) {
        return GIVE_UP;
    }
    Value first = self->witnesses[left], second = self->witnesses[right];
    bool are_same = first.as.bits == second.as.bits;
    compare_bits(self, left, right);
    if (are_same) {
        fail_if(self, IF_NOT_EQUAL);
        return branch_statically(self, true);
    }
    branch_away(self, IF_EQUAL, running(self) + (running(self)->b ? running(self)->x : 1));
    if (!is_nil(metamethod_of(self->vm, first, META_EQ)) ||
        !is_nil(metamethod_of(self->vm, second, META_EQ))) {
        return call_binary_metamethod(self, META_EQ, left, right);
    }
    TRY(know_lack(self, left, META_EQ));
    TRY(know_lack(self, right, META_EQ));
    return branch_statically(self, false);
}

static Outcome equal_to_tag(Compiler *self, int slot, unsigned tag) {
    if (!has_witness(self, slot)) {
        return defer(self);
    }
    emit_immediate(self->code, CMP_8, tag_place(slot), (int32_t)tag);
    return branch(self, IF_EQUAL, self->witnesses[slot].tag == tag);
}

Outcome translate_equal(Compiler *self) {
    int left = slot_of(self, running(self)->a), right = second_operand(self);
    if (tag_of(self, left) == TAG_UNKNOWN && tag_of(self, right) <= TAG_TRUE) {
        return equal_to_tag(self, left, tag_of(self, right));
    }
    TRY(know_tag(self, left));
    TRY(know_tag(self, right));
    unsigned tag = tag_of(self, left);
    bool are_numbers = is_number_tag(tag) && is_number_tag(tag_of(self, right));
    if ((tag != tag_of(self, right) && !are_numbers) || !tag_has_payload(tag)) {
        return branch_statically(self, tag == tag_of(self, right));
    }
    if (!has_witness(self, left) || !has_witness(self, right)) {
        return defer(self);
    }
    if (tag == TAG_TABLE || tag == TAG_USERDATA) {
        return equal_objects(self, left, right);
    }
    bool seen = values_raw_equal(self->witnesses[left], self->witnesses[right]);
    if (is_constant(self, left) && is_constant(self, right)) {
        return branch_statically(self, seen);
    }
    if (tag == TAG_FLOAT || tag_of(self, right) == TAG_FLOAT) {
        TRY(compare_floats(self, left, right));
        branch_away(self, IF_UNORDERED, running(self) + (running(self)->b ? 1 : running(self)->x));
        return branch(self, IF_EQUAL, seen);
    }
    if (tag == TAG_STRING) {
        TRY(know_short(self, left, right));
    }
    compare_bits(self, left, right);
    return branch(self, IF_EQUAL, seen);
}

// ---- Order ----

Outcome translate_order(Compiler *self) {
    const Instruction *pc = running(self);
    Metamethod event = opcode_info[pc->opcode].metamethod;
    bool is_swapped = pc->opcode == OP_GREATER_CONSTANT || pc->opcode == OP_GREATER_EQUAL_CONSTANT;
    int first = slot_of(self, pc->a), second = second_operand(self);
    int left = is_swapped ? second : first, right = is_swapped ? first : second;
    TRY(know_tag(self, left));
    TRY(know_tag(self, right));
    bool are_strings = tag_of(self, left) == TAG_STRING && tag_of(self, right) == TAG_STRING;
    if (!are_strings &&
        !(is_number_tag(tag_of(self, left)) && is_number_tag(tag_of(self, right)))) {
        return call_binary_metamethod(self, event, left, right);
    }
    if (!has_witness(self, left) || !has_witness(self, right)) {
        return defer(self);
    }
    bool is_strict = event == META_LT, seen;
    resolve_comparison(self->vm->running, is_strict ? LUA_OPLT : LUA_OPLE, self->witnesses[left],
                       self->witnesses[right], &seen);
    if (are_strings) {
        prepare_pure_call(self);
        load_payload(self, RDI, left);
        load_payload(self, RSI, right);
        finish_pure_call(self, strings_compare);
        encode(self->code, TEST_32, RAX, in(RAX));
        return branch(self, is_strict ? IF_LESS : IF_LESS_EQUAL, seen);
    }
    if (is_constant(self, left) && is_constant(self, right)) {
        return branch_statically(self, seen);
    }
    if (tag_of(self, left) == TAG_FLOAT || tag_of(self, right) == TAG_FLOAT) {
        // This way round, a NaN makes the condition false.
        TRY(compare_floats(self, right, left));
        return branch(self, is_strict ? IF_ABOVE : IF_ABOVE_EQUAL, seen);
    }
    if (is_constant(self, left)) {
        compare_bits(self, right, left);
        return branch(self, is_strict ? IF_GREATER : IF_GREATER_EQUAL, seen);
    }
    compare_bits(self, left, right);
    return branch(self, is_strict ? IF_LESS : IF_LESS_EQUAL, seen);
}
