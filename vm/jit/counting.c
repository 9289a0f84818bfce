// Counting in compiled code. It uses the same counters and sites as the interpreter does, so the
// counts are the same, also inside inlined calls.
#include "vm/jit/compiler.h"

#include "vm/trace/hooks.h"

enum {
    MIN_PATH_COUNTS = 3, // Fewer cost less one by one.
    MAX_STEPS_OF_INSTRUCTION = QUERN_MAX_STEP_DEPTH + 8,
};

uint32_t running_line(const Compiler *self) {
    const Prototype *prototype = running_prototype(self);
    return prototype ? trace_line(prototype, running(self)) : 0;
}

static unsigned open_calls(const Compiler *self) {
    return self->state.at.tally ? self->state.at.tally->open_calls : 0;
}

void publish_context(Compiler *self) {
    if (self->is_traced) {
        encode(self->code, STORE, CONTEXT, FIELD(VM, Vm, context));
        emit_immediate(self->code, STORE_32, FIELD(VM, Vm, line), (int32_t)running_line(self));
    }
    if (open_calls(self)) {
        // No register is free here.
        emit_push(self->code, RAX);
        emit_constant(self->code, RAX, (uintptr_t)self->state.at.tally);
        encode(self->code, STORE, RAX, FIELD(VM, Vm, tally));
        emit_pop(self->code, RAX);
    }
}

void withdraw_context(Compiler *self) {
    if (open_calls(self)) {
        emit_immediate(self->code, STORE, FIELD(VM, Vm, tally), 0);
    }
}

void publish_activity(Compiler *self, Activity activity) {
    if (self->is_traced) {
        emit_immediate(self->code, STORE_8, FIELD(VM, Vm, activity), activity);
    }
}

static const Probe *running_probe(Compiler *self) {
    Prototype *prototype = running_prototype(self);
    return &traced_prototype(self->vm, prototype)->probes[running(self) - prototype->code];
}

// ---- The tally ----

static bool keeps_tally(const Compiler *self) {
    return !self->is_draft;
}

static void tally_step(Compiler *self, QuernStep step) {
    Tally *tally = unit_allocate(self->unit, sizeof *tally);
    *tally = tally_extended(self->state.at.tally, step);
    self->state.at.tally = tally;
}

// nullptr for pcall, which has no counters and no sites.
static QuernFunction *function_of(Compiler *self, const Activation *activation) {
    return activation->prototype ? traced_prototype(self->vm, activation->prototype)->function
                                 : nullptr;
}

// Where the activation's header keeps its caller's context.
static Place context_place(const Activation *activation) {
    return tag_place(activation->origin - HEADER_SLOTS);
}

static void emit_count(Compiler *self, QuernStep step) {
    emit_immediate(self->code, ADD,
                   at(CONTEXT, offsetof(QuernNode, counters) + step.counter * sizeof(uint64_t)),
                   (int32_t)step.amount);
}

static void start_path(Vm *vm, uint64_t path) {
    quern_path_starts(vm->tracing->tracer, vm->context, (uint32_t)path);
}

// For a function that has used up its paths.
static void take_steps(Vm *vm, const QuernStep *steps, size_t count) {
    QuernNode *stack[QUERN_MAX_STEP_DEPTH + 1] = {vm->context};
    quern_take_steps(vm->tracing->tracer, stack, steps, count, 1);
}

// The steps start and end in `function`, whose context the code has.
static void emit_steps(Compiler *self, QuernFunction *function, const QuernStep *steps,
                       size_t count) {
    Assembler *code = self->code;
    bool has_calls = false;
    for (size_t i = 0; i < count; i++) {
        has_calls |= steps[i].kind == QUERN_STEP_CALL;
    }
    if (!has_calls && count < MIN_PATH_COUNTS) {
        for (size_t i = 0; i < count; i++) {
            emit_count(self, steps[i]);
        }
        return;
    }
    int path = quern_path(self->vm->tracing->tracer, function, steps, count);
    if (path >= 0) {
        encode(code, LOAD, RAX, FIELD(CONTEXT, QuernNode, paths));
        emit_immediate(code, SUB, at(RAX, path * (ptrdiff_t)sizeof(uint64_t)), 1);
        Address is_first = emit_branch(code, IF_BELOW, 0), back = here(code);
        patch_jump(code, is_first, enter_cold(self));
        emit_constant(code, RCX, (uint64_t)path);
        call_preserving(self, start_path);
        leave_cold(self, back);
        return;
    }
    QuernStep *kept =
        memcpy(unit_allocate(self->unit, count * sizeof *steps), steps, count * sizeof *steps);
    emit_constant(code, RCX, (uintptr_t)kept);
    emit_constant(code, RDX, count);
    call_preserving(self, take_steps);
}

// Counts what comes before the open call that led to the activation, then that call, and so on.
// Returns the function that the steps up to `end` lead to.
static QuernFunction *settle_up_to(Compiler *self, const Tally *end, const Activation *activation,
                                   const QuernStep *steps) {
    const Tally *call = tally_entry(end);
    QuernFunction *function = call ? call->step.callee : function_of(self, activation);
    if (call) {
        bool is_tail_call = call->step.kind == QUERN_STEP_TAIL_CALL;
        const QuernFunction *caller = settle_up_to(
            self, call->previous, is_tail_call ? activation : activation->parent, steps);
        if (!is_tail_call) {
            encode(self->code, STORE, CONTEXT, context_place(activation));
        }
        emit_edge(self, (CallEdge){caller, call->step.place, function, .enters = true});
    }
    size_t first = call ? call->length : 0;
    emit_steps(self, function, steps + first, (end ? end->length : 0) - first);
    return function;
}

void settle_tally(Compiler *self) {
    const Tally *tally = self->state.at.tally;
    if (tally) {
        QuernStep steps[MAX_TALLY_LENGTH];
        tally_steps(tally, steps);
        self->state.at.tally = nullptr;
        mark_code(self, MARK_COUNTING);
        settle_up_to(self, tally, self->state.at.activation, steps);
        mark_code(self, MARK_PROGRAM);
    }
}

void limit_tally(Compiler *self) {
    const Tally *tally = self->state.at.tally;
    if (tally && tally->length > MAX_TALLY_LENGTH - MAX_STEPS_OF_INSTRUCTION) {
        settle_tally(self);
    }
}

// ---- Counters ----

static void add_to_counter(Compiler *self, uint32_t counter, size_t amount) {
    QuernStep step = {QUERN_STEP_COUNT, .counter = counter, .amount = (uint32_t)amount};
    if (keeps_tally(self)) {
        tally_step(self, step);
    } else {
        mark_code(self, MARK_COUNTING);
        emit_count(self, step);
    }
    mark_code(self, MARK_PROGRAM);
}

void count_block(Compiler *self) {
    if (self->counts_down) {
        emit_immediate(self->code, SUB, in(COUNTDOWN), 1);
        self->state.at.phase = PHASE_ARRIVING;
        emit_exit(self, IF_BELOW, EXIT_COUNTDOWN);
    }
    if (self->is_traced) {
        add_to_counter(self, running_probe(self)->block - 1, 1);
    }
    if (self->vm->counts_operations) {
        Prototype *prototype = running_prototype(self);
        emit_immediate(self->code, ADD, FIELD(VM, Vm, operations),
                       (int32_t)analysis_block_length(prototype, running(self) - prototype->code));
    }
}

void count_cache_miss(Compiler *self) {
    if (self->is_traced && opcode_info[running(self)->opcode].x == ROLE_KEY &&
        (self->attempts >= MAX_SHAPE_ATTEMPTS || bypasses_caches(self)) &&
        !(self->tried & COUNTED_MISS)) {
        self->tried |= COUNTED_MISS;
        add_to_counter(self, running_probe(self)->index, 1);
    }
}

void count_allocation(Compiler *self) {
    if (self->is_traced) {
        add_to_counter(self, running_probe(self)->index, 1);
        size_t bytes = running(self)->opcode == OP_NEW_TABLE
                           ? trace_learned_bytes(self->vm, running(self))
                           : 0;
        if (bytes) {
            add_to_counter(self, running_probe(self)->index + 1, bytes);
        }
    }
}

// ---- Calls ----

static CallEdge running_edge(Compiler *self, int function, FrameKind kind) {
    const TracedFunction *callee = known_callee(self, function);
    bool has_site = kind == FRAME_CALL;
    return (CallEdge){function_of(self, self->state.at.activation),
                      {has_site, has_site ? running_probe(self)->index : running_line(self)},
                      callee ? callee->function : nullptr,
                      .slot = function};
}

void count_inlined_builtin(Compiler *self, int function) {
    if (!self->is_traced) {
        return;
    }
    CallEdge edge = running_edge(self, function, FRAME_CALL);
    if (keeps_tally(self)) {
        tally_step(self, (QuernStep){QUERN_STEP_CALL, .place = edge.place, .callee = edge.callee});
        tally_step(self, (QuernStep){.kind = QUERN_STEP_RETURN});
    } else {
        mark_code(self, MARK_COUNTING);
        emit_edge(self, edge);
    }
    mark_code(self, MARK_PROGRAM);
}

void count_call(Compiler *self, int function, FrameKind kind, bool is_tail_call) {
    if (!self->is_traced) {
        return;
    }
    CallEdge edge = running_edge(self, function, kind);
    if (edge.callee && (is_tail_call ? open_calls(self) : keeps_tally(self))) {
        tally_step(self, (QuernStep){is_tail_call ? QUERN_STEP_TAIL_CALL : QUERN_STEP_CALL,
                                     .place = edge.place, .callee = edge.callee});
    } else {
        settle_tally(self);
        mark_code(self, MARK_COUNTING);
        if (!is_tail_call) {
            encode(self->code, STORE, CONTEXT, tag_place(function));
        }
        edge.enters = true;
        emit_edge(self, edge);
    }
    mark_code(self, MARK_TRANSFER);
}

void count_return(Compiler *self) {
    const Activation *activation = self->state.at.activation;
    if (open_calls(self)) {
        tally_step(self, (QuernStep){.kind = QUERN_STEP_RETURN});
        return;
    }
    settle_tally(self);
    bool has_same_context = activation->prototype && !activation->tail_calls &&
                            activation->prototype == activation->parent->prototype;
    if (self->is_traced && !has_same_context) {
        encode(self->code, LOAD, CONTEXT, context_place(activation));
    }
}
