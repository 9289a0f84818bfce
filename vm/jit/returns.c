// Returns, and what callers do with the results.
#include "vm/jit/lookup.h"

enum { OPEN = -1, MAX_STATIC_RESULTS = 12 };

// ---- From the unit's root ----

Register load_root_origin(Compiler *self) {
    if (!self->unit->prototype->is_vararg) {
        return BASE;
    }
    Register origin = take_register(self, false);
    encode(self->code, LOAD_32, RCX, tag_place(ROOT_BASE - 1));
    emit_move(self->code, origin, BASE);
    encode(self->code, SUB, origin, in(RCX));
    return origin;
}

void copy_to_origin(Compiler *self, Register origin, int index, int first, int count) {
    for (int i = 0; i < count; i++) {
        if (origin == BASE && first == ROOT_BASE + index) {
            flush_slot(self, first + i);
        } else {
            store_payload(self, first + i, at(origin, (index + i) * (ptrdiff_t)sizeof(Value)));
            store_tag(self, first + i, STORE,
                      at(origin, (index + i) * (ptrdiff_t)sizeof(Value) + 8));
        }
    }
}

static Outcome return_from_root(Compiler *self, int first, int count) {
    Assembler *code = self->code;
    settle_tally(self);
    Register origin = load_root_origin(self);
    unsigned tag = count ? tag_of(self, first) : TAG_NIL;
    if (tag > TAG_TRUE) {
        load_payload(self, RAX, first);
    }
    if (tag == TAG_UNKNOWN) {
        load_tag(self, RCX, first);
    }
    copy_to_origin(self, origin, 1, first + 1, count - 1);
    if (tag == TAG_UNKNOWN) {
        emit_move(code, RDX, RCX);
    } else {
        emit_constant(code, RDX, tag);
    }
    emit_move(code, BASE, origin);
    emit_constant(code, RCX, (uint64_t)count);
    emit_pop(code, RSI);
    emit_return(code);
    return ENDED;
}

// ---- Within the unit ----

static int wanted_by(const Instruction *call) {
    return call->opcode == OP_ITERATE_CALL ? call->c : call->c - 1;
}

static int wanted_from(const Activation *activation) {
    if (activation->kind == FRAME_METAMETHOD) {
        Metamethod event = opcode_info[activation->caller_pc->opcode].metamethod;
        return event != META_NEWINDEX && event != META_CLOSE;
    }
    int wanted = wanted_by(activation->caller_pc);
    return activation->kind == FRAME_PROTECTED && wanted > 0 ? wanted - 1 : wanted;
}

static void move_down(Compiler *self, int target, int first, int count, int wanted) {
    for (int i = 0; i < wanted; i++) {
        if (i < count) {
            define_copy(self, target + i, first + i);
        } else {
            define_constant(self, target + i, nil_value());
        }
    }
    forget(self, target + wanted, MAX_SLOTS);
}

Outcome deliver_results(Compiler *self, int first, int count) {
    const Instruction *pc = running(self);
    int target = slot_of(self, pc->a) + (pc->opcode == OP_ITERATE_CALL ? 4 : 0),
        wanted = wanted_by(pc);
    move_down(self, target, first, count, wanted == OPEN ? count : wanted);
    self->state.at.open_top = wanted == OPEN ? (uint16_t)(target + count) : NO_OPEN_LIST;
    return go_to(self, pc + 1);
}

void pop_activation(Compiler *self) {
    Position *position = &self->state.at;
    const Activation *activation = position->activation;
    for (int i = 0; i < 2; i++) {
        int header = (i ? activation->origin : activation->base) - HEADER_SLOTS;
        define_in_memory(self, header, TAG_UNKNOWN, no_witness());
    }
    position->activation = activation->parent;
    position->pc = activation->caller_pc;
    position->phase = PHASE_EXECUTING;
    position->open_top = NO_OPEN_LIST;
    if (position->linked_depth >= activation->depth) {
        position->linked_depth = activation->depth - 1;
    }
}

static Outcome finish_metamethod(Compiler *self, int result) {
    const OpcodeInfo *info = &opcode_info[running(self)->opcode];
    if (info->x == ROLE_JUMP) {
        return branch_on_truth(self, result);
    }
    return info->a == ROLE_WRITE || info->a == ROLE_UPDATE ? finish_with_slot(self, result)
                                                           : go_to(self, running(self) + 1);
}

static Outcome leave_activation(Compiler *self, int first, int count) {
    const Activation *activation = self->state.at.activation;
    int header = activation->origin - HEADER_SLOTS;
    count_return(self);
    pop_activation(self);
    mark_code(self, MARK_PROGRAM);
    switch (activation->kind) {
    case FRAME_METAMETHOD:
        move_down(self, header, first, count, 1);
        return finish_metamethod(self, header);
    case FRAME_PROTECTED:
        move_down(self, header, first, count, count);
        define_constant(self, header - 1, boolean_value(true));
        return leave_activation(self, header - 1, count + 1);
    default:
        return deliver_results(self, first, count);
    }
}

Outcome translate_return(Compiler *self) {
    int first = slot_of(self, running(self)->a), count;
    TRY(list_length(self, first, running(self)->b, &count));
    if (count < 0) {
        return GIVE_UP;
    }
    return self->state.at.activation->parent ? leave_activation(self, first, count)
                                             : return_from_root(self, first, count);
}

Outcome translate_returned(Compiler *self) {
    Assembler *code = self->code;
    const Activation *call = self->state.at.activation;
    int first = call->origin, wanted = wanted_from(call), count = wanted;
    if (wanted == 0) {
        return leave_activation(self, first, 0);
    }
    if (self->returned_count < 0) {
        return defer(self);
    }
    if (wanted != 1) {
        count = wanted != OPEN && self->returned_count > wanted ? wanted : self->returned_count;
        if (self->attempts >= MAX_ATTEMPTS || (wanted == OPEN && count > MAX_STATIC_RESULTS) ||
            !claim_slots(self, first + count)) {
            emit_immediate(code, ADD, in(BASE), payload_place(first).offset);
            emit_branch(code, ALWAYS, self->jit->stubs.leave_returning);
            return ENDED;
        }
        emit_immediate(code, CMP_32, in(RCX), count);
        fail_if(self, count == wanted ? IF_BELOW : IF_NOT_EQUAL);
    }
    if (count > 0 && specializes_result(self)) {
        load_found(self, first, &(Found){.kind = FOUND_LOADED, .witness = self->returned}, 0);
    } else if (count > 0) {
        encode(code, STORE, RAX, payload_place(first));
        encode(code, STORE, RDX, tag_place(first));
        define_in_memory(self, first, TAG_UNKNOWN, self->returned);
    }
    for (int i = 1; i < count; i++) {
        define_in_memory(self, first + i, TAG_UNKNOWN, self->stack[first + i - ROOT_BASE]);
    }
    return leave_activation(self, first, count);
}
