// Calls from compiled code to C.
#include "vm/jit/compiler.h"

#include "vm/interp/slow.h"
#include "vm/runtime/function.h"
#include "vm/runtime/table.h"
#include "vm/trace/hooks.h"

enum { CALLEE_SAVED = 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 };

void prepare_pure_call(Compiler *self) {
    release_registers(self, ~(uint32_t)CALLEE_SAVED);
    publish_context(self);
}

void finish_pure_call(Compiler *self, const void *function) {
    emit_call_c(self->code, function);
    withdraw_context(self);
}

void call_preserving(Compiler *self, const void *function) {
    bool keeps_floats = false;
    for (int slot = 0; slot < (int)self->state.end; slot++) {
        keeps_floats |= is_xmm(slot_at(self, slot)->holder);
    }
    publish_context(self);
    emit_push(self->code, RAX);
    emit_constant(self->code, RAX, (uintptr_t)function);
    emit_call(self->code, self->jit->stubs.call_preserving[keeps_floats]);
    emit_pop(self->code, RCX);
    withdraw_context(self);
}

void prepare_runtime_call(Compiler *self) {
    Assembler *code = self->code;
    const Position *position = &self->state.at;
    settle_tally(self);
    flush_frames(self);
    release_registers(self, UINT32_MAX);
    publish_context(self);
    if (self->counts_down) {
        encode(code, STORE, COUNTDOWN, FIELD(VM, Vm, blocks_left));
    }
    encode(code, LOAD, RDI, FIELD(VM, Vm, running));
    encode(code, LEA, RAX, payload_place(position->activation->base));
    encode(code, STORE, RAX, FIELD(RDI, Thread, base));
    if (position->open_top != DYNAMIC_TOP) {
        encode(code, LEA, RAX,
               payload_place(position->open_top ? position->open_top : scratch_slot(self)));
        encode(code, STORE, RAX, FIELD(RDI, Thread, top));
    }
    emit_constant(code, RAX, (uintptr_t)position->pc);
    encode(code, STORE, RAX, FIELD(RDI, Thread, pc));
}

void finish_runtime_call(Compiler *self, const void *function) {
    Assembler *code = self->code;
    Opcode opcode = running(self)->opcode;
    bool may_jump = opcode_info[opcode].x == ROLE_JUMP;
    emit_call_c(code, function);
    Address finished = here(code);
    emit_immediate(code, CMP_32, in(RAX), may_jump ? STEP_JUMP : STEP_NEXT);
    Address unfinished = emit_branch(code, IF_ABOVE, self->jit->stubs.leave_after_step);
    if (opcode_info[opcode].metamethod != META_NONE || opcode == OP_ITERATE_CALL) {
        patch_jump(code, unfinished, enter_cold(self));
        emit_call(code, self->jit->stubs.run_entered);
        leave_cold(self, finished);
    }
    encode(code, CMP, RSP, FIELD(VM, Vm, native_limit));
    emit_branch(code, IF_BELOW, self->jit->stubs.leave_after_step);
    encode(code, LOAD, BASE, FIELD(VM, Vm, running));
    encode(code, LOAD, BASE, FIELD(BASE, Thread, base));
    if (slot_of(self, 0) != ROOT_BASE) {
        emit_immediate(code, SUB, in(BASE), payload_place(slot_of(self, 0)).offset);
    }
    forget_heap(self);
}

// ---- Slow paths that only compiled code needs ----

static Step slow_allocate(Thread *thread) {
    const Instruction *pc = thread->pc;
    Prototype *prototype = frame_closure(thread->base)->prototype;
    if (thread->vm->tracing) {
        trace_allocating_instruction(thread->vm, prototype, pc);
    }
    Value made = pc->opcode == OP_CLOSURE
                     ? object_value(closure_new(thread, prototype->children[pc->x]), TAG_CLOSURE)
                     : table_value(table_new_at(thread, (size_t)pc->x, pc->site));
    thread->base[pc->a] = made;
    return STEP_NEXT;
}

static Step slow_return(Thread *thread) {
    const Value *results = thread->base + thread->pc->a;
    return frame_return(thread, results, (size_t)(thread->top - results));
}

static SlowPath *const slow_paths[OPCODE_COUNT] = {
    [OP_CLOSURE] = slow_allocate,
    [OP_GET_GLOBAL... OP_METHOD] = slow_index,
    [OP_SET_GLOBAL... OP_SET_INDEX] = slow_assign,
    [OP_NEW_TABLE] = slow_allocate,
    [OP_SET_LIST] = slow_set_list,
    [OP_ADD... OP_SHIFT_RIGHT_CONSTANT] = slow_arithmetic,
    [OP_LENGTH] = slow_length,
    [OP_CONCAT] = slow_concatenate,
    [OP_EQUAL... OP_GREATER_EQUAL_CONSTANT] = slow_compare,
    [OP_FOR_PREPARE] = slow_for_prepare,
    [OP_ITERATE_PREPARE] = slow_iterate_prepare,
    [OP_ITERATE_CALL] = slow_iterate_call,
    [OP_CALL] = slow_call,
    [OP_TAIL_CALL] = slow_tail_call,
    [OP_RETURN] = slow_return,
    [OP_VARARG] = slow_vararg,
    [OP_MARK_CLOSE] = slow_mark_close,
    [OP_CLOSE] = slow_close,
};

// The registers that the slow path may write.
static RegisterRange written_by(const Prototype *prototype, const Instruction *pc) {
    switch (pc->opcode) {
    case OP_CONCAT:
        return (RegisterRange){pc->a, pc->a + pc->b};
    case OP_FOR_PREPARE:
        return (RegisterRange){pc->a, pc->a + LOOP_COUNTER + 1u};
    case OP_ITERATE_PREPARE:
        return (RegisterRange){pc->a + LOOP_POSITION, pc->a + LOOP_VARIABLES};
    case OP_ITERATE_CALL:
        return (RegisterRange){pc->a + LOOP_POSITION, prototype->frame_size};
    default:
        return instruction_results(prototype, pc);
    }
}

Outcome translate_slowly(Compiler *self) {
    const Instruction *pc = running(self);
    const OpcodeInfo *info = &opcode_info[pc->opcode];
    if (!slow_paths[pc->opcode]) {
        emit_exit(self, ALWAYS, EXIT_INTERPRET);
        return ENDED;
    }
    unsigned result_tag = pc->opcode == OP_CLOSURE     ? TAG_CLOSURE
                          : pc->opcode == OP_NEW_TABLE ? TAG_TABLE
                                                       : TAG_UNKNOWN;
    int first = pc->opcode == OP_CONCAT ? slot_of(self, pc->a) : 0;
    for (int slot = first; slot < (int)self->state.end; slot++) {
        escape(self, slot);
    }
    prepare_runtime_call(self);
    finish_runtime_call(self, slow_paths[pc->opcode]);
    RegisterRange written = written_by(running_prototype(self), pc);
    for (unsigned index = written.first; index < written.end; index++) {
        define_in_memory(self, slot_of(self, index), TAG_UNKNOWN, no_witness());
    }
    if (pc->opcode == OP_METHOD) {
        define_in_memory(self, slot_of(self, pc->a + HEADER_SLOTS), TAG_UNKNOWN, no_witness());
    } else if (result_tag != TAG_UNKNOWN) {
        define_in_memory(self, slot_of(self, pc->a), result_tag, no_witness());
    } else if (pc->opcode == OP_VARARG && !pc->c) {
        self->state.at.open_top = DYNAMIC_TOP;
    }
    if (info->effects & ENDS) {
        return info->x == ROLE_JUMP ? go_to(self, pc + pc->x) : ENDED;
    }
    if (info->x == ROLE_JUMP) {
        encode(self->code, TEST_32, RAX, in(RAX));
        branch_away(self, IF_NOT_EQUAL, pc + pc->x);
    }
    if (pc->opcode == OP_CALL || pc->opcode == OP_TAIL_CALL) {
        return ENDED;
    }
    return GO_ON;
}
