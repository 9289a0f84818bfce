// Numeric and generic loops.
#include "vm/jit/lookup.h"

#include "vm/interp/slow.h"
#include "vm/runtime/dictionary.h"
#include "vm/runtime/function.h"
#include "vm/runtime/number.h"
#include "vm/runtime/table.h"

static int loop_slot(const Compiler *self) {
    return slot_of(self, running(self)->a);
}

static Outcome repeat(Compiler *self) {
    self->jumped_back = true;
    return go_to(self, running(self) + running(self)->x);
}

// Whichever way the program is about to go, the loop's body is the path that is followed.
static void leave_loop_if(Compiler *self, Condition condition, const Instruction *pc,
                          bool is_leaving) {
    branch_away(self, condition, pc);
    if (is_leaving) {
        forget_witnesses(self);
    }
}

// ---- Numeric loops ----

// Makes the tags known. They are all the same then, and the sign of the step is that of its
// witness.
static Outcome know_range(Compiler *self, bool needs_sign) {
    int loop = loop_slot(self), step = loop + LOOP_STEP;
    for (int i = LOOP_LIMIT; i <= LOOP_COUNTER; i++) {
        TRY(know_tag(self, loop + i));
    }
    unsigned tag = tag_of(self, step);
    if (!is_number_tag(tag) || tag_of(self, loop + LOOP_LIMIT) != tag ||
        tag_of(self, loop + LOOP_COUNTER) != tag) {
        return GIVE_UP;
    }
    if (!needs_sign && tag == TAG_INTEGER) {
        return GO_ON;
    }
    if (!has_witness(self, step)) {
        return defer(self);
    }
    // A float's bits have its sign, and are 0 if it is.
    int64_t bits = self->witnesses[step].as.integer;
    if (bits == 0 || self->attempts >= MAX_ATTEMPTS ||
        (tag == TAG_FLOAT && isnan(self->witnesses[step].as.number))) {
        return GIVE_UP;
    }
    if (!is_constant(self, step)) {
        load_payload(self, RAX, step);
        encode(self->code, TEST, RAX, in(RAX));
        fail_if(self, bits > 0 ? IF_LESS_EQUAL : IF_GREATER_EQUAL);
    }
    return GO_ON;
}

static void compare_counter(Compiler *self, int loop) {
    int32_t small;
    if (is_small_constant(self, loop + LOOP_LIMIT, &small)) {
        emit_immediate(self->code, CMP, in(use(self, loop + LOOP_COUNTER)), small);
    } else {
        Place limit = use_place(self, loop + LOOP_LIMIT);
        encode(self->code, CMP, use(self, loop + LOOP_COUNTER), limit);
    }
}

// Moves the limit to the counter's last value.
static void round_limit(Compiler *self, int loop, bool ascends) {
    Assembler *code = self->code;
    Register first = use(self, loop + LOOP_COUNTER), limit = take_register(self, false);
    load_payload(self, limit, loop + LOOP_LIMIT);
    load_payload(self, RCX, loop + LOOP_STEP);
    emit_move(code, RAX, ascends ? limit : first);
    encode(code, SUB, RAX, in(ascends ? first : limit));
    if (!ascends) {
        emit_unary(code, NEG, in(RCX));
    }
    encode(code, XOR_32, RDX, in(RDX));
    emit_unary(code, DIV, in(RCX));
    encode(code, ascends ? SUB : ADD, limit, in(RDX));
    define(self, loop + LOOP_LIMIT, TAG_INTEGER, limit, no_witness());
}

Outcome translate_for_prepare(Compiler *self) {
    int loop = loop_slot(self);
    const Instruction *after = running(self) + running(self)->x;
    TRY(know_range(self, true));
    if (tag_of(self, loop + LOOP_STEP) == TAG_FLOAT) {
        return GIVE_UP;
    }
    const Value *witnesses = &self->witnesses[loop];
    int64_t step = witnesses[LOOP_STEP].as.integer, first = witnesses[LOOP_COUNTER].as.integer;
    int64_t limit = witnesses[LOOP_LIMIT].as.integer;
    bool is_seen = has_witness(self, loop + LOOP_LIMIT) && has_witness(self, loop + LOOP_COUNTER);
    bool is_empty = !is_seen || (step > 0 ? first > limit : first < limit);
    if (!is_constant(self, loop + LOOP_LIMIT) || !is_constant(self, loop + LOOP_COUNTER)) {
        compare_counter(self, loop);
        leave_loop_if(self, step > 0 ? IF_GREATER : IF_LESS, after, is_empty);
    } else if (is_empty) {
        return go_to(self, after);
    }
    if (!is_constant(self, loop + LOOP_STEP) || (step != 1 && step != -1)) {
        round_limit(self, loop, step > 0);
    }
    return GO_ON;
}

static Outcome step_floats(Compiler *self, int loop) {
    const Value *witnesses = &self->witnesses[loop];
    bool ascends = witnesses[LOOP_STEP].as.integer > 0;
    Register limit = use(self, loop + LOOP_LIMIT), next = take_register(self, true);
    load_payload(self, next, loop + LOOP_COUNTER);
    encode(self->code, ADD_FLOAT, next, use_place(self, loop + LOOP_STEP));
    encode(self->code, CMP_FLOAT, ascends ? limit : next, in(ascends ? next : limit));
    leave_loop_if(self, IF_BELOW, running(self) + 1, true);
    define(self, loop + LOOP_COUNTER, TAG_FLOAT, next, no_witness());
    return repeat(self);
}

Outcome translate_for_loop(Compiler *self) {
    int loop = loop_slot(self), counter = loop + LOOP_COUNTER;
    TRY(know_range(self, false));
    if (tag_of(self, counter) == TAG_FLOAT) {
        return step_floats(self, loop);
    }
    const Value *witnesses = &self->witnesses[loop];
    compare_counter(self, loop);
    leave_loop_if(self, IF_EQUAL, running(self) + 1,
                  !has_witness(self, counter) ||
                      (has_witness(self, loop + LOOP_LIMIT) &&
                       witnesses[LOOP_COUNTER].as.bits == witnesses[LOOP_LIMIT].as.bits));
    int32_t small = (running(self)->b ^ 0x80) - 0x80;
    bool is_small = small || is_small_constant(self, loop + LOOP_STEP, &small);
    Place step = is_small ? in(RAX) : use_place(self, loop + LOOP_STEP);
    Value witness = has_witness(self, counter) && has_witness(self, loop + LOOP_STEP)
                        ? integer_value((int64_t)(witnesses[LOOP_COUNTER].as.bits +
                                                  witnesses[LOOP_STEP].as.bits))
                        : no_witness();
    Register next = use_for_result(self, counter, counter);
    if (is_small) {
        emit_immediate(self->code, ADD, in(next), small);
    } else {
        encode(self->code, ADD, next, step);
    }
    define(self, counter, TAG_INTEGER, next, witness);
    return repeat(self);
}

// ---- Generic loops ----

// Guards which builtin the iterator is, if any. That decides whether calls are counted.
static Outcome know_iterator(Compiler *self, unsigned *builtin) {
    int iterator = loop_slot(self) + LOOP_ITERATOR;
    TRY(know_tag(self, iterator));
    if (tag_of(self, iterator) == TAG_NATIVE && !is_constant(self, iterator)) {
        if (!has_witness(self, iterator)) {
            return defer(self);
        }
        if (self->attempts >= MAX_ATTEMPTS) {
            return GIVE_UP;
        }
        if (self->witnesses[iterator].as.native->builtin != BUILTIN_NONE) {
            know_identity(self, iterator);
        } else {
            emit_immediate(self->code, CMP_8, FIELD(use(self, iterator), Native, builtin),
                           BUILTIN_NONE);
            fail_if(self, IF_NOT_EQUAL);
        }
    }
    *builtin = constant_builtin(self, iterator);
    return GO_ON;
}

static Place field_position(Compiler *self) {
    return constant_place(constant_for(self, integer_value(FIELD_POSITION)));
}

Outcome translate_iterate_prepare(Compiler *self) {
    int loop = loop_slot(self);
    unsigned builtin;
    TRY(know_tag(self, loop + LOOP_POSITION));
    TRY(know_iterator(self, &builtin));
    if (tag_of(self, loop + LOOP_POSITION) != TAG_NIL) {
        return GIVE_UP;
    }
    if (builtin == BUILTIN_NEXT) {
        TRY(know_tag(self, loop + LOOP_STATE));
        TRY(know_tag(self, loop + LOOP_CONTROL));
    }
    if (builtin == BUILTIN_NEXT && tag_of(self, loop + LOOP_STATE) == TAG_TABLE &&
        tag_of(self, loop + LOOP_CONTROL) == TAG_NIL) {
        Register table = use(self, loop + LOOP_STATE), position = take_register(self, false);
        encode(self->code, XOR_32, position, in(position));
        emit_immediate(self->code, CMP_32, FIELD(table, Table, array_length), 0);
        encode(self->code, MOVE_IF + IF_EQUAL, position, field_position(self));
        define(self, loop + LOOP_POSITION, TAG_INTEGER, position, no_witness());
        // Traversal by position never reads the control value, and its tag would only set the
        // first round apart.
        flush_slot(self, loop + LOOP_CONTROL);
        define_in_memory(self, loop + LOOP_CONTROL, TAG_UNKNOWN, nil_value());
    }
    return go_to(self, running(self) + running(self)->x);
}

static void copy_to_variable(Compiler *self, int variable, Place payload, Place tag,
                             Value witness) {
    encode(self->code, LOAD, RDX, payload);
    encode(self->code, STORE, RDX, payload_place(variable));
    encode(self->code, LOAD_8, RDX, tag);
    encode(self->code, STORE, RDX, tag_place(variable));
    define_in_memory(self, variable, TAG_UNKNOWN, witness);
}

// Gives the loop a value that is not nil. This is the last guard of its instruction.
static void take_value(Compiler *self, const Found *found, unsigned way) {
    int variable = loop_slot(self) + LOOP_VARIABLES + 1;
    if (running(self)->c > 1 && found->witness.tag != TAG_UNKNOWN &&
        !(self->tried & TRIED_FUSED_LOAD)) {
        load_found(self, variable, found, TRIED_FUSED_LOAD);
        return;
    }
    emit_immediate(self->code, CMP_8, found->tag, TAG_NIL);
    rule_out_if(self, IF_EQUAL, way);
    if (running(self)->c > 1) {
        copy_to_variable(self, variable, found->payload, found->tag, found->witness);
    }
}

static Outcome finish_step(Compiler *self) {
    for (int i = 2; i < running(self)->c; i++) {
        define_constant(self, loop_slot(self) + LOOP_VARIABLES + i, nil_value());
    }
    return GO_ON;
}

static void advance(Compiler *self, int slot) {
    Value witness = has_witness(self, slot)
                        ? integer_value((int64_t)(self->witnesses[slot].as.bits + 1))
                        : no_witness();
    Register next = use_for_result(self, slot, slot);
    emit_immediate(self->code, ADD, in(next), 1);
    define(self, slot, TAG_INTEGER, next, witness);
}

// Guards that the element at the index, counted from 0, is in the array part.
static Found locate_next_element(Compiler *self, int table, int index) {
    const Table *witness = self->witnesses[table].as.table;
    uint64_t seen = self->witnesses[index].as.bits;
    Value element = seen < witness->array_length ? vector_get(witness->array, seen) : nil_value();
    Register holder = use(self, table), position = use(self, index);
    encode(self->code, LOAD_32, RAX, FIELD(holder, Table, array_length));
    encode(self->code, CMP, position, in(RAX));
    rule_out_if(self, IF_ABOVE_EQUAL, TRIED_ARRAY);
    encode(self->code, LOAD, RAX, FIELD(holder, Table, array));
    emit_move(self->code, RCX, RAX);
    encode(self->code, SUB, RCX, in(position));
    if (is_nil(element)) {
        forget_witnesses(self);
    }
    return (Found){FOUND_IN_MEMORY, is_nil(element) ? no_witness() : element,
                   at_index(RAX, position, 3, 0), at(RCX, -1)};
}

// Leaves the index of the field or entry in RCX, and guards that it is below the count.
static void locate_next_field(Compiler *self, int position, Place count, unsigned way) {
    load_payload(self, RCX, position);
    encode(self->code, SUB, RCX, field_position(self));
    encode(self->code, LOAD_32, RAX, count);
    encode(self->code, CMP, RCX, in(RAX));
    rule_out_if(self, IF_ABOVE_EQUAL, way);
}

static void step_in_dictionary(Compiler *self, int loop, const Value *pair) {
    Assembler *code = self->code;
    know_shape(self, loop + LOOP_STATE);
    encode(code, LOAD, RDX, FIELD(use(self, loop + LOOP_STATE), Table, dictionary));
    locate_next_field(self, loop + LOOP_POSITION, FIELD(RDX, Dictionary, used), TRIED_DICTIONARY);
    static_assert(sizeof(Entry) == 24, "the index is scaled by 3, then by 8");
    encode(code, LEA, RCX, at_index(RCX, RCX, 1, 0));
    encode(code, LEA, RAX, at_index(RDX, RCX, 3, offsetof(Dictionary, entries)));
    take_value(
        self,
        &(Found){FOUND_IN_MEMORY, pair[1], FIELD(RAX, Entry, value), FIELD(RAX, Entry, value_tag)},
        TRIED_DICTIONARY);
    copy_to_variable(self, loop + LOOP_VARIABLES, FIELD(RAX, Entry, key),
                     FIELD(RAX, Entry, key_tag), pair[0]);
}

static void step_in_slots(Compiler *self, int loop, const Value *pair) {
    Assembler *code = self->code;
    guard_not_dictionary(self, loop + LOOP_STATE);
    Register table = use(self, loop + LOOP_STATE), key = take_register(self, false);
    encode(code, LOAD_32, RAX, FIELD(table, Table, shape));
    encode(code, LOAD, RDX, FIELD(VM, Vm, shapes.by_id));
    encode(code, LOAD, RDX, at_index(RDX, RAX, 3, 0));
    locate_next_field(self, loop + LOOP_POSITION, FIELD(RDX, Shape, count), TRIED_SLOTS);
    encode(code, LOAD, RDX, FIELD(RDX, Shape, keys));
    encode(code, LOAD, key, at_index(RDX, RCX, 3, 0));
    encode(code, LOAD, RDX, FIELD(table, Table, slots));
    encode(code, LEA, RAX, at_index(RDX, RCX, 3, 0));
    emit_unary(code, NOT, in(RCX));
    encode(code, ADD, RCX, in(RDX));
    take_value(self, &(Found){FOUND_IN_MEMORY, pair[1], at(RAX, 0), at(RCX, 0)}, TRIED_SLOTS);
    define(self, loop + LOOP_VARIABLES, TAG_STRING, key, pair[0]);
}

static int64_t next_or_nil(Vm *vm, const Table *table, int64_t position, Value *pair) {
    pair[0].tag = pair[1].tag = TAG_NIL;
    return table_next(vm, table, position, pair);
}

static Outcome step_in_c(Compiler *self, int loop) {
    prepare_pure_call(self);
    load_payload(self, RSI, loop + LOOP_STATE);
    load_payload(self, RDX, loop + LOOP_POSITION);
    encode(self->code, LEA, RCX, payload_place(loop + LOOP_VARIABLES));
    emit_move(self->code, RDI, VM);
    finish_pure_call(self, next_or_nil);
    forget(self, loop + LOOP_POSITION, MAX_SLOTS);
    Register position = take_register(self, false);
    emit_move(self->code, position, RAX);
    define(self, loop + LOOP_POSITION, TAG_INTEGER, position, no_witness());
    define_in_memory(self, loop + LOOP_VARIABLES, TAG_UNKNOWN, no_witness());
    define_in_memory(self, loop + LOOP_VARIABLES + 1, TAG_UNKNOWN, no_witness());
    return finish_step(self);
}

// Each part that the table has gets its inline step, even if this round does not use it: the step
// in C takes all that is left.
static Outcome step_pairs(Compiler *self, int loop) {
    int table = loop + LOOP_STATE, position = loop + LOOP_POSITION;
    if (!can_inspect(self, table) || !has_witness(self, position)) {
        return defer(self);
    }
    const Table *witness = self->witnesses[table].as.table;
    bool is_dictionary = witness->shape == SHAPE_DICTIONARY;
    if (self->attempts >= MAX_ATTEMPTS) {
        return step_in_c(self, loop);
    }
    if (witness->array_length && !(self->tried & TRIED_ARRAY)) {
        Found found = locate_next_element(self, table, position);
        take_value(self, &found, TRIED_ARRAY);
        advance(self, position);
        define_copy(self, loop + LOOP_VARIABLES, position);
        return finish_step(self);
    }
    if (witness->shape == SHAPE_EMPTY ||
        self->tried & (is_dictionary ? TRIED_DICTIONARY : TRIED_SLOTS)) {
        return step_in_c(self, loop);
    }
    Value pair[2];
    int64_t seen = self->witnesses[position].as.integer;
    bool is_taken = seen >= FIELD_POSITION && table_next(self->vm, witness, seen, pair) == seen + 1;
    if (!is_taken) {
        pair[0] = pair[1] = no_witness();
    }
    (is_dictionary ? step_in_dictionary : step_in_slots)(self, loop, pair);
    if (!is_taken) {
        forget_witnesses(self);
    }
    advance(self, position);
    return finish_step(self);
}

static Outcome step_ipairs(Compiler *self, int loop) {
    int table = loop + LOOP_STATE, control = loop + LOOP_CONTROL;
    if (!can_inspect(self, table) || !has_witness(self, control)) {
        return defer(self);
    }
    if (!(self->tried & TRIED_ARRAY)) {
        Found found = locate_next_element(self, table, control);
        take_value(self, &found, TRIED_ARRAY);
        // The control value is overwritten with the same number next.
        advance(self, control);
        define_copy(self, loop + LOOP_VARIABLES, control);
        return finish_step(self);
    }
    Value object = self->witnesses[table];
    if (self->attempts >= MAX_ATTEMPTS || object.as.table->shape == SHAPE_DICTIONARY ||
        !is_nil(metamethod_of(self->vm, object, META_INDEX))) {
        return GIVE_UP;
    }
    TRY(know_lack(self, table, META_INDEX));
    guard_not_dictionary(self, table);
    for (int i = 0; i < 2; i++) {
        define_constant(self, loop + LOOP_VARIABLES + i, nil_value());
    }
    return finish_step(self);
}

Outcome translate_iterate_call(Compiler *self) {
    int loop = loop_slot(self), function = loop + LOOP_VARIABLES;
    unsigned builtin;
    TRY(know_tag(self, loop + LOOP_POSITION));
    if (tag_of(self, loop + LOOP_POSITION) == TAG_INTEGER) {
        TRY(know_tag(self, loop + LOOP_STATE));
        return tag_of(self, loop + LOOP_STATE) == TAG_TABLE ? step_pairs(self, loop) : GIVE_UP;
    }
    TRY(know_iterator(self, &builtin));
    if (builtin == BUILTIN_IPAIRS_STEP) {
        TRY(know_tag(self, loop + LOOP_STATE));
        TRY(know_tag(self, loop + LOOP_CONTROL));
        bool is_plain = tag_of(self, loop + LOOP_STATE) == TAG_TABLE &&
                        tag_of(self, loop + LOOP_CONTROL) == TAG_INTEGER;
        return is_plain ? step_ipairs(self, loop) : GIVE_UP;
    }
    TRY(know_callee(self, loop + LOOP_ITERATOR));
    define_copy(self, function, loop + LOOP_ITERATOR);
    define_copy(self, function + HEADER_SLOTS, loop + LOOP_STATE);
    define_copy(self, function + HEADER_SLOTS + 1, loop + LOOP_CONTROL);
    return call_known(self, function, 2, FRAME_CALL);
}

Outcome translate_iterate_loop(Compiler *self) {
    int loop = loop_slot(self), first = loop + LOOP_VARIABLES;
    if (tag_of(self, first) == TAG_NIL) {
        return GO_ON;
    }
    if (tag_of(self, first) == TAG_UNKNOWN) {
        emit_immediate(self->code, CMP_8, tag_place(first), TAG_NIL);
        leave_loop_if(self, IF_EQUAL, running(self) + 1,
                      !has_witness(self, first) || is_nil(self->witnesses[first]));
    }
    if (tag_of(self, loop + LOOP_POSITION) != TAG_INTEGER) {
        define_copy(self, loop + LOOP_CONTROL, first);
    }
    return repeat(self);
}
