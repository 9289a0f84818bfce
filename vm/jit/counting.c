// Counting in compiled code. It uses the same counters and sites as the interpreter does, so the
// counts are the same, also inside inlined calls.
#include "vm/jit/compiler.h"

#include "vm/trace/hooks.h"

uint32_t running_line(const Compiler *self) {
    const Prototype *prototype = running_prototype(self);
    return prototype ? trace_line(prototype, running(self)) : 0;
}

void publish_context(Compiler *self) {
    if (self->is_traced) {
        encode(self->code, STORE, CONTEXT, FIELD(VM, Vm, context));
        emit_immediate(self->code, STORE_32, FIELD(VM, Vm, line), (int32_t)running_line(self));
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

static void add_to_counter(Compiler *self, uint32_t counter, size_t amount) {
    mark_code(self, MARK_COUNTING);
    emit_immediate(self->code, ADD,
                   at(CONTEXT, offsetof(QuernNode, counters) + counter * sizeof(uint64_t)),
                   (int32_t)amount);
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

// nullptr if the function in the slot is not known.
static const TracedFunction *known_callee(Compiler *self, int function) {
    const Slot *slot = slot_at(self, function);
    if (slot->tag == TAG_CLOSURE) {
        return slot->kind ? traced_prototype(self->vm, self->jit->data->pool[slot->kind].pointer)
                          : nullptr;
    }
    return slot->flags & IS_CONSTANT ? traced_function(self->vm->running, (Object *)slot->constant)
                                     : nullptr;
}

static void load_description(Compiler *self, Register holder, int function) {
    load_payload(self, holder, function);
    if (tag_of(self, function) == TAG_CLOSURE) {
        encode(self->code, LOAD, holder, FIELD(holder, Closure, prototype));
        encode(self->code, LOAD, holder, FIELD(holder, Prototype, traced));
    } else {
        encode(self->code, LOAD, holder, FIELD(holder, Native, traced));
    }
}

Outcome check_traced_callee(Compiler *self, int function) {
    if (!self->is_traced) {
        return GO_ON;
    }
    const TracedFunction *callee = known_callee(self, function);
    if (callee && callee->function->watched) {
        emit_exit(self, ALWAYS, EXIT_INTERPRET);
        return ENDED;
    }
    if (!callee) {
        load_description(self, RAX, function);
        encode(self->code, TEST, RAX, in(RAX));
        emit_exit(self, IF_EQUAL, EXIT_INTERPRET);
        emit_constant(self->code, RCX, self->vm->tracing->serial);
        encode(self->code, CMP, RCX, FIELD(RAX, TracedFunction, serial));
        emit_exit(self, IF_NOT_EQUAL, EXIT_INTERPRET);
        emit_immediate(self->code, CMP_32, FIELD(RAX, TracedFunction, inline_id), -1);
        emit_exit(self, IF_EQUAL, EXIT_INTERPRET);
    }
    return GO_ON;
}

static QuernNode *call_from_site(Vm *vm, uint64_t site, const TracedFunction *callee) {
    return quern_call(vm->tracing->tracer, vm->context, (uint32_t)site, callee->function);
}

// A place that has no site remembers its last edge.
typedef struct {
    QuernNode *caller;
    QuernEdge *edge;
    uint32_t line;
} LineCache;

static QuernNode *call_from_line(Vm *vm, LineCache *cache, const TracedFunction *callee) {
    QuernTracer *tracer = vm->tracing->tracer;
    cache->edge = quern_line_edge(tracer, vm->context, cache->line, callee->function);
    cache->caller = cache->edge ? vm->context : nullptr;
    if (!cache->edge) {
        return quern_call_from_line(tracer, vm->context, cache->line, callee->function, 1);
    }
    cache->edge->calls++;
    return cache->edge->node;
}

static void count_in_c(Compiler *self, int function, const void *counter, uint64_t place,
                       bool enters) {
    const TracedFunction *callee = known_callee(self, function);
    if (callee) {
        emit_constant(self->code, RDX, (uintptr_t)callee);
    } else {
        load_description(self, RDX, function);
    }
    emit_constant(self->code, RCX, place);
    call_preserving(self, counter);
    if (enters) {
        emit_move(self->code, CONTEXT, RAX);
    }
}

static void follow_edge(Compiler *self, Register base, size_t offset, bool enters) {
    emit_immediate(self->code, ADD, at(base, (ptrdiff_t)(offset + offsetof(QuernEdge, calls))), 1);
    if (enters) {
        encode(self->code, LOAD, CONTEXT,
               at(base, (ptrdiff_t)(offset + offsetof(QuernEdge, node))));
    }
}

// Leaves the id of the function in the slot in EDX.
static void compare_callee(Compiler *self, int function, Place id) {
    load_description(self, RDX, function);
    encode(self->code, LOAD_32, RDX, FIELD(RDX, TracedFunction, inline_id));
    encode(self->code, CMP_32, RDX, id);
}

static void count_at_site(Compiler *self, int function, bool enters) {
    Assembler *code = self->code;
    const TracedFunction *callee = known_callee(self, function);
    uint32_t site = running_probe(self)->index;
    size_t edge = quern_site_offset(running_prototype(self)->traced->function, site);
    Place id = at(CONTEXT, (ptrdiff_t)(edge + offsetof(QuernEdge, function_id)));
    if (callee) {
        emit_immediate(code, CMP_32, id, (int32_t)callee->inline_id);
    } else {
        compare_callee(self, function, id);
    }
    Address other_callee = emit_branch(code, IF_NOT_EQUAL, 0);
    follow_edge(self, CONTEXT, edge, enters);
    Address back = here(code);

    patch_jump(code, other_callee, enter_cold(self));
    if (callee) {
        emit_constant(code, RDX, callee->inline_id);
    }
    encode(code, LEA, RAX, at(CONTEXT, (ptrdiff_t)edge));
    emit_call(code, self->jit->stubs.find_edge);
    Address not_found = emit_skip(code, IF_NOT_EQUAL);
    follow_edge(self, RAX, 0, enters);
    emit_branch(code, ALWAYS, back);
    land(code, not_found);
    count_in_c(self, function, call_from_site, site, enters);
    leave_cold(self, back);
}

static void count_at_line(Compiler *self, int function, bool enters) {
    Assembler *code = self->code;
    LineCache *cache = unit_allocate(self->unit, sizeof *cache);
    cache->line = running_line(self);
    emit_constant(code, RAX, (uintptr_t)cache);
    encode(code, CMP, CONTEXT, FIELD(RAX, LineCache, caller));
    Address other_caller = emit_branch(code, IF_NOT_EQUAL, 0), other_callee = 0;
    encode(code, LOAD, RAX, FIELD(RAX, LineCache, edge));
    if (!known_callee(self, function)) {
        compare_callee(self, function, FIELD(RAX, QuernEdge, function_id));
        other_callee = emit_branch(code, IF_NOT_EQUAL, 0);
    }
    follow_edge(self, RAX, 0, enters);
    Address back = here(code), miss = enter_cold(self);
    patch_jump(code, other_caller, miss);
    if (other_callee) {
        patch_jump(code, other_callee, miss);
    }
    count_in_c(self, function, call_from_line, (uintptr_t)cache, enters);
    leave_cold(self, back);
}

void count_call(Compiler *self, int function, bool has_site, bool enters) {
    if (self->is_traced) {
        mark_code(self, MARK_COUNTING);
        // A function that calls itself stays in its context.
        const Prototype *caller = running_prototype(self);
        bool moves = enters && (!caller || known_callee(self, function) != caller->traced);
        (has_site ? count_at_site : count_at_line)(self, function, moves);
        mark_code(self, enters ? MARK_TRANSFER : MARK_PROGRAM);
    }
}
