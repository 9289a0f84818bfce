// Which register holds which slot, and what is known of its value.
#include "vm/jit/compiler.h"

const Slot unknown_slot = {.tag = TAG_UNKNOWN, .memory_tag = TAG_UNKNOWN, .holder = NO_REGISTER};

enum { FLOAT_REGISTERS = 0xffff << XMM0 };

// ---- Constants ----

Value slot_constant(const Jit *jit, const Slot *slot) {
    return make_value(is_movable(slot->tag) ? jit->data->pool[slot->constant]
                                            : (Payload){.bits = slot->constant},
                      slot->tag);
}

bool is_small_constant(const Compiler *self, int slot, int32_t *number) {
    const Slot *known = &self->state.slots[slot];
    *number = (int32_t)known->constant;
    return known->tag == TAG_INTEGER && known->flags & IS_CONSTANT &&
           fits_32((int64_t)known->constant);
}

Constant constant_for(Compiler *self, Value value) {
    return unit_constant(self->jit, self->unit, value);
}

void assume(Compiler *self, DependencyKind kind, uintptr_t subject, int field) {
    unit_assumes(self->jit, self->unit, (Dependency){kind, subject, field});
}

static void set_constant(Compiler *self, Slot *slot, Value value) {
    slot->flags |= IS_CONSTANT;
    slot->constant = is_movable((unsigned)value.tag) ? constant_for(self, value) : value.as.bits;
    if (value.tag == TAG_CLOSURE) {
        slot->kind = constant_for(self, object_value(value.as.closure->prototype, TAG_PROTOTYPE));
    }
}

// ---- Registers ----

static inline Register lock(Compiler *self, Register holder) {
    self->locked |= 1u << holder;
    self->last_use[holder] = ++self->clock;
    return holder;
}

void release_registers(Compiler *self, uint32_t mask) {
    for (int index = 0; index < (int)self->state.end; index++) {
        Slot *slot = slot_at(self, index);
        if (slot->holder != NO_REGISTER && mask >> slot->holder & 1) {
            if (!(slot->flags & IS_CONSTANT)) {
                flush_payload(self, index);
            }
            slot->holder = NO_REGISTER;
        }
    }
}

Register take_register(Compiler *self, bool is_float) {
    uint32_t candidates =
        self->usable & ~self->locked & (is_float ? FLOAT_REGISTERS : ~FLOAT_REGISTERS);
    uint32_t vacant = candidates;
    for (const Slot *slot = self->state.slots; slot < self->state.slots + self->state.end; slot++) {
        vacant &= slot->holder == NO_REGISTER ? UINT32_MAX : ~(1u << slot->holder);
    }
    if (vacant) {
        // Those that C functions keep go first.
        uint32_t kept = vacant & (1 << RBP | 1 << R12 | 1 << R13 | 1 << R14);
        return lock(self, __builtin_ctz(kept ? kept : vacant));
    }
    Register oldest = __builtin_ctz(candidates);
    for (; candidates; candidates &= candidates - 1) {
        Register holder = __builtin_ctz(candidates);
        oldest = self->last_use[holder] < self->last_use[oldest] ? holder : oldest;
    }
    release_registers(self, 1u << oldest);
    return lock(self, oldest);
}

static Place float_place(Compiler *self, double number) {
    return constant_place(constant_for(self, float_value(number)));
}

void load_payload(Compiler *self, Register holder, int index) {
    const Slot *slot = slot_at(self, index);
    Assembler *code = self->code;
    if (slot->holder != NO_REGISTER) {
        if (is_xmm(holder) == is_xmm(slot->holder)) {
            emit_move(code, holder, slot->holder);
        } else {
            encode(code, FLOAT_TO_BITS, slot->holder, in(holder));
        }
    } else if (!(slot->flags & IS_CONSTANT)) {
        encode(code, is_xmm(holder) ? LOAD_FLOAT : LOAD, holder, payload_place(index));
    } else if (is_xmm(holder)) {
        encode(code, LOAD_FLOAT, holder,
               float_place(self, slot_constant(self->jit, slot).as.number));
    } else if (is_movable(slot->tag)) {
        encode(code, LOAD, holder, constant_place((Constant)slot->constant));
    } else {
        emit_constant(code, holder, slot->constant);
    }
}

void load_tag(Compiler *self, Register holder, int slot) {
    if (tag_of(self, slot) == TAG_UNKNOWN) {
        encode(self->code, LOAD_32, holder, tag_place(slot));
    } else {
        emit_constant(self->code, holder, tag_of(self, slot));
    }
}

Register use(Compiler *self, int slot) {
    if (slot_at(self, slot)->holder == NO_REGISTER) {
        Register holder = take_register(self, tag_of(self, slot) == TAG_FLOAT);
        load_payload(self, holder, slot);
        FOR_ALIASES(self, slot, alias) {
            if (slot_at(self, alias)->holder == NO_REGISTER) {
                slot_at(self, alias)->holder = holder;
            }
        }
    }
    return lock(self, slot_at(self, slot)->holder);
}

Place use_place(Compiler *self, int index) {
    const Slot *slot = slot_at(self, index);
    if (slot->holder == NO_REGISTER && slot->flags & IS_CONSTANT) {
        return constant_place(constant_for(self, slot_constant(self->jit, slot)));
    }
    return in(use(self, index));
}

Place use_as_float(Compiler *self, int slot, Register scratch) {
    if (tag_of(self, slot) == TAG_FLOAT) {
        return use_place(self, slot);
    }
    if (is_constant(self, slot)) {
        return float_place(self, (double)(int64_t)slot_at(self, slot)->constant);
    }
    Register integer = use(self, slot);
    encode(self->code, XOR_FLOAT, scratch, in(scratch));
    encode(self->code, INTEGER_TO_FLOAT, scratch, in(integer));
    return in(scratch);
}

static bool outlives_instruction(const Compiler *self, int slot) {
    const Prototype *prototype = running_prototype(self);
    int index = slot - slot_of(self, 0);
    if (index < 0 || index >= prototype->frame_size) {
        return index < 0;
    }
    // A loop's counter is advanced on the way back to the body.
    const Instruction *pc = running(self), *next = pc + (pc->opcode == OP_FOR_LOOP ? pc->x : 1);
    const uint64_t *kept = analysis_kept(prototype->analysis, next - prototype->code);
    return registers_have(kept, (size_t)index);
}

Register use_for_result(Compiler *self, int slot, int target) {
    Register holder = slot_at(self, slot)->holder;
    bool is_spare = holder != NO_REGISTER;
    for (int other = 0; is_spare && other < (int)self->state.end; other++) {
        is_spare = slot_at(self, other)->holder != holder || other == target ||
                   !outlives_instruction(self, other);
    }
    if (is_spare) {
        return lock(self, holder);
    }
    if (!is_constant(self, slot) && slot != target && outlives_instruction(self, slot)) {
        use(self, slot);
    }
    Register result = take_register(self, tag_of(self, slot) == TAG_FLOAT);
    load_payload(self, result, slot);
    return result;
}

// ---- Definitions ----

static Slot *replace(Compiler *self, int index, Slot slot, Value witness) {
    State *state = &self->state;
    slot.memory_tag = state->slots[index].memory_tag;
    state->slots[index] = slot;
    state->end = state->end > (unsigned)index ? state->end : (unsigned)index + 1;
    self->witnesses[index] = witness;
    return &state->slots[index];
}

void define(Compiler *self, int slot, unsigned tag, Register holder, Value witness) {
    // Whatever else was in the register has been used up.
    for (int other = 0; other < (int)self->state.end; other++) {
        if (slot_at(self, other)->holder == holder) {
            forget(self, other, other + 1);
        }
    }
    replace(self, slot, (Slot){.tag = (uint8_t)tag, .holder = holder, .flags = IS_DIRTY}, witness);
}

void define_constant(Compiler *self, int index, Value value) {
    Slot *slot =
        replace(self, index, (Slot){.tag = (uint8_t)value.tag, .holder = NO_REGISTER}, value);
    if (tag_has_payload(value.tag)) {
        slot->flags = IS_DIRTY;
        set_constant(self, slot, value);
    }
}

void define_in_memory(Compiler *self, int slot, unsigned tag, Value witness) {
    replace(self, slot, (Slot){.tag = (uint8_t)tag, .holder = NO_REGISTER}, witness)->memory_tag =
        (uint8_t)tag;
}

void define_copy(Compiler *self, int to, int from) {
    Slot *source = slot_at(self, from);
    if (to == from) {
        return;
    }
    if (source->tag == TAG_UNKNOWN) {
        store_payload(self, from, payload_place(to));
        store_tag(self, from, STORE, tag_place(to));
        define_in_memory(self, to, TAG_UNKNOWN, self->witnesses[from]);
        return;
    }
    if (has_payload(source->tag)) {
        if (!(source->flags & IS_CONSTANT)) {
            uint32_t locked = self->locked;
            use(self, from);
            self->locked = locked;
        }
        // Only what may yet be learned of a value is worth sharing.
        if (!source->identity && (!is_number_tag(source->tag) || source->holder != NO_REGISTER)) {
            source->identity = (uint16_t)++self->state.last_identity;
        }
    }
    replace(self, to, *source, self->witnesses[from])->flags |=
        has_payload(source->tag) ? IS_DIRTY : 0;
}

void forget(Compiler *self, int first, int end) {
    for (int slot = first; slot < end && slot < (int)self->state.end; slot++) {
        uint8_t memory_tag = slot_at(self, slot)->memory_tag;
        *slot_at(self, slot) = unknown_slot;
        slot_at(self, slot)->memory_tag = memory_tag;
    }
}

void forget_dead(Compiler *self) {
    State *state = &self->state;
    Prototype *prototype = running_prototype(self);
    const uint64_t *kept = analysis_kept(analysis_of(prototype), running(self) - prototype->code);
    int base = slot_of(self, 0), open_list = instruction_open_list(running(self));
    for (int slot = base; slot < (int)state->end; slot++) {
        int index = slot - base;
        bool is_kept = (index < prototype->frame_size && registers_have(kept, (size_t)index)) ||
                       (open_list >= 0 && index >= open_list && slot < state->at.open_top);
        if (!is_kept && tag_of(self, slot) != TAG_UNKNOWN) {
            forget(self, slot, slot + 1);
        }
    }
}

// ---- Learning ----

Outcome know_tag(Compiler *self, int slot) {
    if (tag_of(self, slot) != TAG_UNKNOWN) {
        return GO_ON;
    }
    if (self->attempts >= MAX_ATTEMPTS) {
        return GIVE_UP;
    }
    if (!has_witness(self, slot)) {
        return defer(self);
    }
    Value witness = self->witnesses[slot];
    emit_immediate(self->code, CMP_8, tag_place(slot), (int32_t)witness.tag);
    fail_if(self, IF_NOT_EQUAL);
    define_in_memory(self, slot, (unsigned)witness.tag, witness);
    return GO_ON;
}

void learn_constant(Compiler *self, int slot, Value value) {
    if (is_object(value)) {
        constant_for(self, value);
    }
    FOR_ALIASES(self, slot, alias) {
        set_constant(self, slot_at(self, alias), value);
        self->witnesses[alias] = value;
    }
}

void know_identity(Compiler *self, int slot) {
    if (!is_constant(self, slot)) {
        Value witness = self->witnesses[slot];
        Register holder = use(self, slot);
        encode(self->code, CMP, holder, constant_place(constant_for(self, witness)));
        fail_if(self, IF_NOT_EQUAL);
        learn_constant(self, slot, witness);
    }
}

void escape(Compiler *self, int slot) {
    if (slot_at(self, slot)->flags & IS_PRIVATE) {
        FOR_ALIASES(self, slot, alias) {
            slot_at(self, alias)->flags &= (uint8_t)~IS_PRIVATE;
        }
    }
}

bool claim_slots(Compiler *self, int end) {
    static_assert((int)SCRATCH_SLOTS <= STACK_SPARE_SLOTS,
                  "scratch slots need no room of their own");
    if (end + 2 * SCRATCH_SLOTS > MAX_SLOTS) {
        return false;
    }
    size_t extent = (size_t)end - ROOT_BASE;
    self->unit->extent = extent > self->unit->extent ? extent : self->unit->extent;
    return true;
}

void forget_witnesses(Compiler *self) {
    for (int index = 0; index < ROOT_BASE + (int)self->unit->extent + SCRATCH_SLOTS; index++) {
        const Slot *slot = slot_at(self, index);
        bool is_known = slot->flags & IS_CONSTANT || slot->tag <= TAG_TRUE;
        self->witnesses[index] = is_known ? slot_constant(self->jit, slot) : no_witness();
    }
    self->heap_is_stale = true;
    self->stack = self->top = nullptr;
    self->returned_count = -1;
}

void forget_heap(Compiler *self) {
    forget_witnesses(self);
    self->state.at.has_called = true;
    for (int index = 0; index < (int)self->state.end; index++) {
        Slot *slot = slot_at(self, index);
        slot->memory_tag = slot->tag == TAG_UNKNOWN ? TAG_UNKNOWN : slot->memory_tag;
        slot->flags &= (uint8_t)~(IS_YOUNG | LACKS_NEWINDEX);
        if (slot->tag == TAG_TABLE && !(slot->flags & IS_PRIVATE)) {
            slot->shape = slot->kind = slot->capacity = 0;
        }
    }
}

// ---- Writing to memory ----

void store_payload(Compiler *self, int index, Place place) {
    const Slot *slot = slot_at(self, index);
    if (slot->tag <= TAG_TRUE) {
        return;
    }
    if (slot->flags & IS_CONSTANT && !is_movable(slot->tag) && fits_32((int64_t)slot->constant)) {
        emit_immediate(self->code, STORE, place, (int32_t)slot->constant);
    } else if (slot->holder != NO_REGISTER) {
        encode(self->code, is_xmm(slot->holder) ? STORE_FLOAT : STORE, slot->holder, place);
    } else {
        load_payload(self, RDX, index);
        encode(self->code, STORE, RDX, place);
    }
}

void store_tag(Compiler *self, int slot, Encoding tag_store, Place place) {
    if (tag_of(self, slot) == TAG_UNKNOWN) {
        load_tag(self, RDX, slot);
        encode(self->code, tag_store, RDX, place);
    } else {
        emit_immediate(self->code, tag_store, place, (int32_t)tag_of(self, slot));
    }
}

void flush_payload(Compiler *self, int slot) {
    if (slot_at(self, slot)->flags & IS_DIRTY) {
        store_payload(self, slot, payload_place(slot));
        slot_at(self, slot)->flags &= (uint8_t)~IS_DIRTY;
    }
}

void flush_slot(Compiler *self, int index) {
    Slot *slot = slot_at(self, index);
    flush_payload(self, index);
    if (slot->tag != TAG_UNKNOWN && slot->memory_tag != slot->tag) {
        store_tag(self, index, STORE, tag_place(index));
        slot->memory_tag = slot->tag;
    }
}

// The function's slot is written like any other, but for its tag: the context lies there.
static void store_header(Compiler *self, const Activation *activation, bool is_copy) {
    FrameHeader header = activation_header(activation, is_copy);
    int second = (is_copy ? activation->base : activation->origin) - 1;
    uint64_t link;
    memcpy(&link, &header.distance, sizeof link);
    if (header.caller_pc) {
        emit_constant(self->code, RDX, (uintptr_t)header.caller_pc);
        encode(self->code, STORE, RDX, payload_place(second));
    }
    if (fits_32((int64_t)link)) {
        emit_immediate(self->code, STORE, tag_place(second), (int32_t)link);
    } else {
        emit_constant(self->code, RDX, link);
        encode(self->code, STORE, RDX, tag_place(second));
    }
}

void link_activations(Compiler *self, unsigned depth) {
    Position *position = &self->state.at;
    for (const Activation *activation = position->activation;
         activation->depth > position->linked_depth; activation = activation->parent) {
        if (activation->depth <= depth) {
            store_header(self, activation, false);
            if (activation->base != activation->origin) {
                store_header(self, activation, true);
            }
        }
    }
    position->linked_depth =
        depth > position->linked_depth ? (uint8_t)depth : position->linked_depth;
}

void flush_frames(Compiler *self) {
    for (int slot = 0; slot < (int)self->state.end; slot++) {
        flush_slot(self, slot);
    }
    link_activations(self, self->state.at.activation->depth);
}
