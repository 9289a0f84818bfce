// Counting one call in compiled code, and stepping to its context.
#include "vm/jit/compiler.h"

#include "vm/trace/hooks.h"

const TracedFunction *known_callee(Compiler *self, int function) {
    const Slot *slot = slot_at(self, function);
    if (slot->tag == TAG_CLOSURE) {
        Prototype *prototype = known_prototype(self, function);
        return prototype ? traced_prototype(self->vm, prototype) : nullptr;
    }
    return slot->flags & IS_CONSTANT ? traced_function(self->vm->running, (Object *)slot->constant)
                                     : nullptr;
}

// Whether known_callee() would describe the function for the first time.
static bool is_new_callee(Compiler *self, int function) {
    const Slot *slot = slot_at(self, function);
    if (slot->tag == TAG_CLOSURE) {
        const Prototype *prototype = known_prototype(self, function);
        return prototype && !trace_is_described(self->vm, prototype->traced);
    }
    return slot->flags & IS_CONSTANT &&
           !trace_is_described(self->vm, ((Native *)slot->constant)->traced);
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
    // Of functions with one name, the first to be described keeps it, so earlier calls run first.
    if (!self->stack && is_new_callee(self, function)) {
        return defer(self);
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

static QuernNode *call_from_site(Vm *vm, uint64_t site, QuernFunction *callee) {
    return quern_call(vm->tracing->tracer, vm->context, (uint32_t)site, callee);
}

// A place that has no site remembers its last edge.
typedef struct {
    QuernNode *caller;
    QuernEdge *edge;
    uint32_t line;
} LineCache;

static QuernNode *call_from_line(Vm *vm, LineCache *cache, QuernFunction *callee) {
    QuernTracer *tracer = vm->tracing->tracer;
    cache->edge = quern_line_edge(tracer, vm->context, cache->line, callee);
    cache->caller = cache->edge ? vm->context : nullptr;
    if (!cache->edge) {
        return quern_call_from_line(tracer, vm->context, cache->line, callee, 1);
    }
    cache->edge->calls++;
    return cache->edge->node;
}

static void count_in_c(Compiler *self, CallEdge edge, const void *counter, uint64_t place) {
    if (edge.callee) {
        emit_constant(self->code, RDX, (uintptr_t)edge.callee);
    } else {
        load_description(self, RDX, edge.slot);
        encode(self->code, LOAD, RDX, FIELD(RDX, TracedFunction, function));
    }
    emit_constant(self->code, RCX, place);
    call_preserving(self, counter);
    if (edge.enters) {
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

static void count_at_site(Compiler *self, CallEdge call) {
    Assembler *code = self->code;
    const QuernFunction *callee = call.callee;
    size_t edge = quern_site_offset(call.caller, call.place.number);
    Place id = at(CONTEXT, (ptrdiff_t)(edge + offsetof(QuernEdge, function_id)));
    if (callee) {
        emit_immediate(code, CMP_32, id, (int32_t)callee->id);
    } else {
        compare_callee(self, call.slot, id);
    }
    Address other_callee = emit_branch(code, IF_NOT_EQUAL, 0);
    follow_edge(self, CONTEXT, edge, call.enters);
    Address back = here(code);

    patch_jump(code, other_callee, enter_cold(self));
    if (callee) {
        emit_constant(code, RDX, callee->id);
    }
    encode(code, LEA, RAX, at(CONTEXT, (ptrdiff_t)edge));
    emit_call(code, self->jit->stubs.find_edge);
    Address not_found = emit_skip(code, IF_NOT_EQUAL);
    follow_edge(self, RAX, 0, call.enters);
    emit_branch(code, ALWAYS, back);
    land(code, not_found);
    count_in_c(self, call, call_from_site, call.place.number);
    leave_cold(self, back);
}

static void count_at_line(Compiler *self, CallEdge call) {
    Assembler *code = self->code;
    LineCache *cache = unit_allocate(self->unit, sizeof *cache);
    cache->line = call.place.number;
    emit_constant(code, RAX, (uintptr_t)cache);
    encode(code, CMP, CONTEXT, FIELD(RAX, LineCache, caller));
    Address other_caller = emit_branch(code, IF_NOT_EQUAL, 0), other_callee = 0;
    encode(code, LOAD, RAX, FIELD(RAX, LineCache, edge));
    if (!call.callee) {
        compare_callee(self, call.slot, FIELD(RAX, QuernEdge, function_id));
        other_callee = emit_branch(code, IF_NOT_EQUAL, 0);
    }
    follow_edge(self, RAX, 0, call.enters);
    Address back = here(code), miss = enter_cold(self);
    patch_jump(code, other_caller, miss);
    if (other_callee) {
        patch_jump(code, other_callee, miss);
    }
    count_in_c(self, call, call_from_line, (uintptr_t)cache);
    leave_cold(self, back);
}

void emit_edge(Compiler *self, CallEdge edge) {
    // A function that calls itself stays in its context.
    edge.enters &= !edge.callee || edge.callee != edge.caller;
    (edge.place.is_site ? count_at_site : count_at_line)(self, edge);
}
