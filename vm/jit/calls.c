// Calls: inlined, real, and in tail position.
#include "vm/jit/lookup.h"

#include "vm/runtime/function.h"

enum {
    MAX_STATIC_LIST = 12,
    MAX_INLINE_DEPTH = 6,
    MAX_INLINED_TAIL_CALLS = 2,
    SMALL_FUNCTION = 48,
    MEDIUM_FUNCTION = 120, // Only inlined into the unit's own function.
};

Address emit_prologue(Compiler *self) {
    Assembler *code = self->code;
    const Prototype *prototype = self->unit->prototype;
    const Stubs *stubs = &self->jit->stubs;
    emit_align(code, 16);
    Address entry = here(code);
    mark_code(self, MARK_TRANSFER);
    emit_push(code, RAX);
    encode(code, CMP, RSP, FIELD(VM, Vm, native_limit));
    emit_branch(code, IF_BELOW, stubs->leave_entering);
    if (prototype->is_vararg) {
        encode(code, LEA_32, RAX,
               at_index(RCX, RCX, 0, 2 * (HEADER_SLOTS + prototype->parameter_count)));
        encode(code, LEA, RAX, at_index(BASE, RAX, 3, INT32_MAX));
    } else {
        encode(code, LEA, RAX, at(BASE, INT32_MAX));
    }
    self->unit->extent_check = here(code);
    encode(code, CMP, RAX, FIELD(VM, Vm, stack_limit));
    emit_branch(code, IF_ABOVE, stubs->leave_entering);
    if (prototype->parameter_count) {
        emit_immediate(code, CMP_32, in(RCX), prototype->parameter_count);
        Address too_few = emit_branch(code, IF_BELOW, 0), back = here(code);
        patch_jump(code, too_few, enter_cold(self));
        emit_constant(code, RDX, prototype->parameter_count);
        emit_call(code, stubs->pad);
        leave_cold(self, back);
    }
    if (prototype->is_vararg) {
        encode(code, LEA_32, RCX, at(RCX, HEADER_SLOTS));
        emit_immediate(code, SHL, in(RCX), 4);
        emit_move(code, RAX, BASE);
        encode(code, ADD, BASE, in(RCX));
        encode(code, STORE, RCX, tag_place(ROOT_BASE - 1));
        emit_immediate(
            code, STORE_8,
            at(BASE, (ptrdiff_t)offsetof(FrameHeader, flags) - (ptrdiff_t)sizeof(FrameHeader)),
            FRAME_IS_COPY);
        encode(code, LOAD, RDX, at(RAX, -(ptrdiff_t)sizeof(FrameHeader)));
        encode(code, STORE, RDX, payload_place(0));
        for (ptrdiff_t word = 0; word < 2 * (ptrdiff_t)prototype->parameter_count; word++) {
            encode(code, LOAD, RDX, at(RAX, word * 8));
            encode(code, STORE, RDX, at(BASE, word * 8));
        }
    }
    return entry;
}

// ---- Lists of values ----

Outcome list_length(Compiler *self, int first, unsigned operand, int *count) {
    Position *position = &self->state.at;
    if (!operand && position->open_top == DYNAMIC_TOP && self->attempts < MAX_TAG_ATTEMPTS) {
        if (!self->top) {
            return defer(self);
        }
        ptrdiff_t top = self->top - self->stack + ROOT_BASE;
        if (top - first <= MAX_STATIC_LIST && claim_slots(self, (int)top)) {
            encode(self->code, LOAD, RCX, FIELD(VM, Vm, running));
            encode(self->code, LEA, RAX, payload_place((int)top));
            encode(self->code, CMP, RAX, FIELD(RCX, Thread, top));
            fail_if(self, IF_NOT_EQUAL);
            position->open_top = (uint16_t)top;
            for (int slot = slot_of(self, running_prototype(self)->frame_size); slot < top;
                 slot++) {
                self->witnesses[slot] = self->stack[slot - ROOT_BASE];
            }
        }
    }
    *count = operand                             ? (int)operand - 1
             : position->open_top == DYNAMIC_TOP ? -1
                                                 : position->open_top - first;
    return GO_ON;
}

static Outcome count_root_varargs(Compiler *self, int *count) {
    if (self->attempts >= MAX_ATTEMPTS) {
        return GIVE_UP;
    }
    if (!self->stack) {
        return defer(self);
    }
    size_t seen = frame_vararg_count(self->stack, self->unit->prototype);
    if (seen > MAX_STATIC_LIST) {
        return GIVE_UP;
    }
    emit_immediate(self->code, CMP_32, tag_place(ROOT_BASE - 1),
                   (int32_t)frame_header(self->stack)->distance);
    fail_if(self, IF_NOT_EQUAL);
    *count = (int)seen;
    return GO_ON;
}

Outcome translate_vararg(Compiler *self) {
    const Instruction *pc = running(self);
    const Activation *activation = self->state.at.activation;
    int target = slot_of(self, pc->a), end = activation->base - HEADER_SLOTS;
    int count = end - activation->origin - activation->prototype->parameter_count;
    TRY(activation->parent ? GO_ON : count_root_varargs(self, &count));
    int wanted = pc->c ? pc->c - 1 : count;
    if (!claim_slots(self, target + wanted)) {
        return GIVE_UP;
    }
    for (int i = 0; i < wanted; i++) {
        int source = end - count + i;
        if (i >= count) {
            define_constant(self, target + i, nil_value());
        } else if (activation->parent) {
            define_copy(self, target + i, source);
        } else {
            encode(self->code, LOAD, RAX, payload_place(source));
            encode(self->code, LOAD, RDX, tag_place(source));
            encode(self->code, STORE, RAX, payload_place(target + i));
            encode(self->code, STORE, RDX, tag_place(target + i));
            define_in_memory(self, target + i, TAG_UNKNOWN, self->stack[source - ROOT_BASE]);
        }
    }
    self->state.at.open_top = pc->c ? NO_OPEN_LIST : (uint16_t)(target + wanted);
    return GO_ON;
}

// ---- Choosing how to call ----

static bool is_worth_inlining(const Compiler *self, const Prototype *callee) {
    const Activation *activation = self->state.at.activation;
    unsigned repeats = 0;
    if (self->jit->memory.is_observed) {
        return false; // A profiler is to see every call.
    }
    for (const Activation *outer = activation; outer; outer = outer->parent) {
        repeats += outer->prototype == callee;
    }
    if (self->is_draft) {
        return false;
    }
    return activation->depth < MAX_INLINE_DEPTH && repeats < 2 && !is_oversized(self) &&
           callee->code_size <=
               (activation->depth == 0 && repeats == 0 ? MEDIUM_FUNCTION : SMALL_FUNCTION);
}

Outcome know_callee(Compiler *self, int slot) {
    TRY(know_tag(self, slot));
    const Slot *known = slot_at(self, slot);
    if (known->tag != TAG_CLOSURE && known->tag != TAG_NATIVE) {
        return GIVE_UP;
    }
    if (!known->kind && !(known->flags & IS_CONSTANT) && self->attempts < MAX_TAG_ATTEMPTS &&
        !self->is_cautious) {
        if (!has_witness(self, slot)) {
            return defer(self);
        }
        Value witness = self->witnesses[slot];
        if (known->tag == TAG_NATIVE && witness.as.native->builtin != BUILTIN_NONE) {
            know_identity(self, slot);
        } else if (known->tag == TAG_CLOSURE &&
                   is_worth_inlining(self, witness.as.closure->prototype)) {
            Constant prototype =
                constant_for(self, object_value(witness.as.closure->prototype, TAG_PROTOTYPE));
            encode(self->code, LOAD, RAX, FIELD(use(self, slot), Closure, prototype));
            encode(self->code, CMP, RAX, constant_place(prototype));
            fail_if(self, IF_NOT_EQUAL);
            FOR_ALIASES(self, slot, alias) {
                slot_at(self, alias)->kind = prototype;
            }
        }
    }
    return check_traced_callee(self, slot);
}

// ---- Frames ----

// Activations are shared, so that paths through the same inlined call can meet.
static void push_activation(Compiler *self, Activation model) {
    Position *position = &self->state.at;
    Activation *parent = position->activation, *child = parent->first_child;
    while (child && (child->prototype != model.prototype || child->caller_pc != model.caller_pc ||
                     child->origin != model.origin || child->base != model.base ||
                     child->kind != model.kind || child->flags != model.flags ||
                     child->tail_calls != model.tail_calls)) {
        child = child->sibling;
    }
    if (!child) {
        child = unit_allocate(self->unit, sizeof *child);
        *child = model;
        child->parent = parent;
        child->sibling = parent->first_child;
        child->depth = parent->depth + 1;
        parent->first_child = child;
    }
    position->activation = child;
    position->open_top = NO_OPEN_LIST;
}

// The function's tag is never written: the header's other words take the place of it and of the
// next slot.
static void make_header(Compiler *self, int function) {
    slot_at(self, function)->memory_tag = (uint8_t)tag_of(self, function);
    define_in_memory(self, function + 1, TAG_UNKNOWN, no_witness());
}

static Outcome enter_inline(Compiler *self, Activation model, int count) {
    Prototype *callee = model.prototype;
    for (int i = count; i < callee->parameter_count; i++) {
        define_constant(self, model.origin + i, nil_value());
    }
    if (callee->is_vararg) {
        define_copy(self, model.base - HEADER_SLOTS, model.origin - HEADER_SLOTS);
        make_header(self, model.base - HEADER_SLOTS);
        for (int i = 0; i < callee->parameter_count; i++) {
            define_copy(self, model.base + i, model.origin + i);
        }
        forget(self, model.origin, model.origin + callee->parameter_count);
    }
    push_activation(self, model);
    return go_to(self, callee->code);
}

// Loads RAX with what is called.
static void load_entry(Compiler *self, int function) {
    const Slot *known = slot_at(self, function);
    if (known->tag == TAG_CLOSURE && known->kind) {
        emit_constant(self->code, RAX, self->jit->data->pool[known->kind].bits);
    } else if (known->tag == TAG_NATIVE && known->flags & IS_CONSTANT) {
        emit_constant(self->code, RAX, (uintptr_t)((Native *)known->constant)->function);
    } else {
        load_payload(self, RAX, function);
        encode(self->code, LOAD, RAX,
               known->tag == TAG_CLOSURE ? FIELD(RAX, Closure, prototype)
                                         : FIELD(RAX, Native, function));
    }
}

static Outcome call_really(Compiler *self, Activation model, int count) {
    Assembler *code = self->code;
    int function = model.origin - HEADER_SLOTS, offset = payload_place(model.origin).offset;
    for (int slot = function; slot < (int)self->state.end; slot++) {
        escape(self, slot);
    }
    model.prototype = nullptr;
    model.base = model.origin;
    model.tail_calls = 0;
    push_activation(self, model);
    settle_tally(self);
    mark_code(self, MARK_TRANSFER);
    flush_frames(self);
    load_entry(self, function);
    emit_immediate(code, ADD, in(BASE), offset);
    if (count >= 0) {
        emit_constant(code, RCX, (uint64_t)count);
    } else {
        encode(code, LOAD, RCX, FIELD(VM, Vm, running));
        encode(code, LOAD, RCX, FIELD(RCX, Thread, top));
        encode(code, SUB, RCX, in(BASE));
        emit_immediate(code, SHR, in(RCX), 4);
    }
    if (tag_of(self, function) == TAG_CLOSURE) {
        emit_unary(code, CALL, FIELD(RAX, Prototype, entry));
    } else {
        emit_call(code, self->jit->stubs.call_native[self->is_traced]);
    }
    emit_immediate(code, SUB, in(BASE), offset);
    release_registers(self, UINT32_MAX);
    forget(self, function, MAX_SLOTS);
    forget_heap(self);
    self->state.at.phase = PHASE_RETURNED;
    self->attempts = self->tried = 0;
    return MOVED;
}

static Outcome tail_call_from_root(Compiler *self, int function, int count) {
    Register origin = load_root_origin(self);
    load_entry(self, function);
    store_payload(self, function, at(origin, -(ptrdiff_t)sizeof(FrameHeader)));
    copy_to_origin(self, origin, 0, function + HEADER_SLOTS, count);
    emit_move(self->code, BASE, origin);
    emit_immediate(
        self->code, OR_8,
        at(BASE, (ptrdiff_t)offsetof(FrameHeader, flags) - (ptrdiff_t)sizeof(FrameHeader)),
        FRAME_TAIL_CALLED);
    emit_constant(self->code, RCX, (uint64_t)count);
    if (self->jit->memory.is_observed) {
        // A profiler's own stack would grow with each jump. The native one is discarded when full.
        emit_unary(self->code, CALL, FIELD(RAX, Prototype, entry));
        emit_pop(self->code, RSI);
        emit_return(self->code);
        return ENDED;
    }
    emit_pop(self->code, RDX);
    emit_unary(self->code, JUMP, FIELD(RAX, Prototype, entry));
    return ENDED;
}

// The callee takes over the link of the inlined frame that it replaces.
static Activation replace_inlined(Compiler *self, int function, int count) {
    Activation replaced = *self->state.at.activation;
    int header = replaced.origin - HEADER_SLOTS;
    pop_activation(self);
    define_copy(self, header, function);
    for (int i = 0; i < count; i++) {
        define_copy(self, replaced.origin + i, function + HEADER_SLOTS + i);
    }
    return (Activation){.caller_pc = replaced.caller_pc,
                        .origin = replaced.origin,
                        .kind = replaced.kind,
                        .flags = FRAME_TAIL_CALLED,
                        .tail_calls = replaced.tail_calls + 1};
}

// When the native stack has been discarded, the interpreter returns to compiled code here.
static void invite_back(const Instruction *pc) {
    if (pc->heat < HOT) {
        ((Instruction *)pc)->heat = HOT;
    }
}

static void begin_call(Compiler *self, int function, FrameKind kind, bool is_tail_call) {
    count_call(self, function, kind, is_tail_call);
    if (kind == FRAME_CALL && !is_tail_call) {
        invite_back(running(self));
    }
}

Outcome call_known(Compiler *self, int function, int count, FrameKind kind) {
    const Slot *known = slot_at(self, function);
    Prototype *callee = known_prototype(self, function);
    bool is_tail_call =
        kind == FRAME_CALL && running(self)->opcode == OP_TAIL_CALL && known->tag == TAG_CLOSURE;
    Activation model = {
        .caller_pc = running(self), .origin = (uint8_t)(function + HEADER_SLOTS), .kind = kind};
    self->locked = 0;
    begin_call(self, function, kind, is_tail_call);
    if (is_tail_call && !self->state.at.activation->parent) {
        return tail_call_from_root(self, function, count);
    }
    if (is_tail_call) {
        model = replace_inlined(self, function, count);
    }
    make_header(self, model.origin - HEADER_SLOTS);
    if (count >= 0) {
        forget(self, model.origin + count, MAX_SLOTS);
    }
    if (!callee || count < 0 || model.tail_calls > MAX_INLINED_TAIL_CALLS ||
        !is_worth_inlining(self, callee)) {
        return call_really(self, model, count);
    }
    int passed = count > callee->parameter_count ? count : callee->parameter_count;
    int base = model.origin + (callee->is_vararg ? passed + HEADER_SLOTS : 0);
    if (!claim_slots(self, base + callee->frame_size)) {
        return call_really(self, model, count);
    }
    model.prototype = callee;
    model.base = (uint8_t)base;
    return enter_inline(self, model, count);
}

// ---- Metamethods and pcall ----

Outcome call_known_handler(Compiler *self, const int *operands, int count) {
    int handler = scratch_slot(self);
    for (int i = 0; i < count; i++) {
        define_copy(self, handler + HEADER_SLOTS + i, operands[i]);
    }
    return call_known(self, handler, count, FRAME_METAMETHOD);
}

Outcome call_handler(Compiler *self, const int *operands, int count) {
    TRY(know_callee(self, scratch_slot(self)));
    return call_known_handler(self, operands, count);
}

Outcome call_binary_metamethod(Compiler *self, Metamethod event, int left, int right) {
    if (self->attempts >= MAX_ATTEMPTS) {
        return GIVE_UP;
    }
    if (!can_inspect(self, left) || !can_inspect(self, right)) {
        return defer(self);
    }
    TRY(find_metamethod(self, left, event));
    if (tag_of(self, scratch_slot(self)) == TAG_NIL) {
        TRY(find_metamethod(self, right, event));
    }
    return call_handler(self, (int[]){left, right}, 2);
}

static void shift_up(Compiler *self, int first, int count, int distance) {
    for (int i = count; i--;) {
        define_copy(self, first + i + distance, first + i);
    }
}

static Outcome call_through_pcall(Compiler *self, int function, int count) {
    int base = function + HEADER_SLOTS, callee = base + PROTECTED_CALLEE;
    int fixed = constant_builtin(self, function) == BUILTIN_XPCALL ? 2 : 1;
    if (count < fixed || !claim_slots(self, base + count + HEADER_SLOTS + LUA_MINSTACK)) {
        return GIVE_UP;
    }
    if (fixed == 2) {
        TRY(know_tag(self, base + 1));
        TRY(is_function((Value){.tag = tag_of(self, base + 1)}) ? GO_ON : GIVE_UP);
    }
    TRY(know_callee(self, base));
    shift_up(self, base + fixed, count - fixed, PROTECTED_CALLEE + HEADER_SLOTS - fixed);
    if (fixed == 2) {
        define_copy(self, callee + 1, base + 1);
    } else {
        define_constant(self, callee + 1, nil_value());
    }
    define_copy(self, callee, base);
    define_copy(self, base + PROTECTED_HANDLER, callee + 1);
    begin_call(self, function, FRAME_CALL, false);
    make_header(self, function);
    push_activation(self, (Activation){.caller_pc = running(self),
                                       .origin = (uint8_t)base,
                                       .base = (uint8_t)base,
                                       .kind = FRAME_CALL,
                                       .flags = FRAME_PROTECTS});
    return call_known(self, callee, count - fixed, FRAME_PROTECTED);
}

// Puts the object's __call in its place, and the object before the arguments.
static Outcome resolve_callable(Compiler *self, int function, int *count) {
    if (*count < 0 || self->attempts >= MAX_ATTEMPTS ||
        !claim_slots(self, function + HEADER_SLOTS + *count + 1)) {
        return GIVE_UP;
    }
    if (!can_inspect(self, function)) {
        return defer(self);
    }
    int handler = scratch_slot(self);
    TRY(find_metamethod(self, function, META_CALL));
    TRY(know_callee(self, handler));
    define_copy(self, function + 1, handler);
    shift_up(self, function + HEADER_SLOTS, (*count)++, 1);
    define_copy(self, function + HEADER_SLOTS, function);
    define_copy(self, function, function + 1);
    return GO_ON;
}

Outcome translate_call(Compiler *self) {
    const Instruction *pc = running(self);
    int function = slot_of(self, pc->a), count;
    TRY(list_length(self, function + HEADER_SLOTS, pc->b, &count));
    TRY(know_tag(self, function));
    unsigned tag = tag_of(self, function);
    if (tag != TAG_CLOSURE && tag != TAG_NATIVE) {
        TRY(resolve_callable(self, function, &count));
        return call_known(self, function, count, FRAME_CALL);
    }
    if (count < 0 && pc->opcode == OP_TAIL_CALL && tag == TAG_CLOSURE) {
        return GIVE_UP;
    }
    TRY(know_callee(self, function));
    if (count >= 0 && constant_builtin(self, function) != BUILTIN_NONE &&
        self->attempts < MAX_ATTEMPTS) {
        unsigned builtin = constant_builtin(self, function);
        Outcome outcome = builtin == BUILTIN_PCALL || builtin == BUILTIN_XPCALL
                              ? call_through_pcall(self, function, count)
                              : translate_builtin(self, function, count);
        if (outcome != GIVE_UP) {
            return outcome;
        }
    }
    return call_known(self, function, count, FRAME_CALL);
}
