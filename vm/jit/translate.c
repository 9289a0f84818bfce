// The compiler's main loop, and the ways out of a path.
#include "vm/jit/compiler.h"

#include "vm/jit/report.h"

enum {
    MAX_PIECE_INSTRUCTIONS = 1000,
    MAX_RESULT_TAGS = 3,
    MAX_PASSES = 8,
    // A unit may translate this many instructions, and so many more for each of its function's.
    BASIC_BUDGET = 3000,
    BUDGET_FACTOR = 12,
    PASSING_SHARE = 4, // Only the first quarter of that may go to passes_by().
};

static size_t budget_of(const Unit *unit) {
    return BASIC_BUDGET + BUDGET_FACTOR * unit->prototype->code_size;
}

bool is_oversized(const Compiler *self) {
    return self->unit->translated > budget_of(self->unit);
}

bool specializes_result(const Compiler *self) {
    return self->attempts < MAX_RESULT_TAGS && !self->is_draft && !is_oversized(self);
}

void mark_code(Compiler *self, MarkKind kind) {
    if (self->is_traced || self->jit->reports) {
        LIST_PUSH(self->unit->marks,
                  (Mark){self->unit->hot.next, self->unit->cold.next, running_line(self), kind,
                         self->state.at.activation, running(self), self->state.at.tally});
    }
}

// ---- Ways out ----

Address enter_cold(Compiler *self) {
    self->code->stream = &self->unit->cold;
    emit_reserve(self->code, 16);
    return here(self->code);
}

void leave_cold(Compiler *self, Address back) {
    if (back) {
        emit_branch(self->code, ALWAYS, back);
    }
    self->code->stream = &self->unit->hot;
}

Exit *emit_exit(Compiler *self, Condition condition, ExitKind kind) {
    Exit *exit = unit_allocate(self->unit, sizeof *exit);
    exit->snapshot = snapshot_take(self);
    exit->kind = kind;
    enter_cold(self);
    emit_reserve(self->code, 32);
    Address stub = here(self->code);
    emit_call(self->code, self->jit->stubs.stop);
    emit_bytes(self->code, &exit, sizeof(Exit *));
    leave_cold(self, 0);
    exit->jump = emit_branch(self->code, condition, stub);
    return exit;
}

Exit *rule_out_if(Compiler *self, Condition condition, unsigned way) {
    Exit *exit = emit_exit(self, condition, EXIT_COMPILE);
    exit->attempts = (uint8_t)(self->attempts + 1);
    exit->tried = (uint8_t)(self->tried | way);
    return exit;
}

void fail_if(Compiler *self, Condition condition) {
    rule_out_if(self, condition, 0);
}

Outcome defer(Compiler *self) {
    Exit *exit = emit_exit(self, ALWAYS, EXIT_DEFER);
    exit->attempts = (uint8_t)self->attempts;
    exit->tried = (uint8_t)self->tried;
    return ENDED;
}

void emit_final_jump(Compiler *self, Address target) {
    if (here(self->code) == self->piece_start && self->last_target != self->piece_start) {
        self->piece_start = target;
    } else {
        emit_branch(self->code, ALWAYS, target);
    }
}

Outcome go_to(Compiler *self, const Instruction *pc) {
    Position *position = &self->state.at;
    position->pc = pc;
    position->phase = PHASE_ARRIVING;
    self->attempts = self->tried = 0;
    return MOVED;
}

void branch_away(Compiler *self, Condition condition, const Instruction *pc) {
    Position position = self->state.at;
    self->state.at.pc = pc;
    self->state.at.phase = PHASE_ARRIVING;
    emit_exit(self, condition, EXIT_COMPILE);
    self->state.at = position;
}

static const Instruction *successor(const Instruction *pc, bool truth) {
    return pc + (truth == pc->b ? pc->x : 1);
}

Outcome branch_statically(Compiler *self, bool truth) {
    return go_to(self, successor(running(self), truth));
}

Outcome branch(Compiler *self, Condition condition, bool seen) {
    branch_away(self, seen ? negated(condition) : condition, successor(running(self), !seen));
    return branch_statically(self, seen);
}

// ---- Instructions ----

static Outcome translate_load(Compiler *self) {
    const Instruction *pc = running(self);
    bool is_nil = pc->opcode == OP_LOAD_NIL;
    for (unsigned i = 0; i < (is_nil ? pc->b : 1); i++) {
        define_constant(self, slot_of(self, pc->a + i),
                        is_nil ? nil_value() : instruction_constant(pc));
    }
    return GO_ON;
}

static Outcome translate_jump(Compiler *self) {
    self->jumped_back = running(self)->opcode == OP_JUMP_BACK;
    return go_to(self, running(self) + running(self)->x);
}

static Outcome translate_test(Compiler *self) {
    return branch_on_truth(self, slot_of(self, running(self)->a));
}

// Those that are missing only have their slow path.
static Translator *const translators[OPCODE_COUNT] = {
    [OP_MOVE] = translate_move,
    [OP_LOAD_NIL] = translate_load,
    [OP_LOAD_CONSTANT] = translate_load,
    [OP_NEW_CELL] = translate_new_cell,
    [OP_GET_CELL] = translate_get_variable,
    [OP_SET_CELL] = translate_set_variable,
    [OP_GET_UPVALUE] = translate_get_variable,
    [OP_SET_UPVALUE] = translate_set_variable,
    [OP_CLOSURE] = translate_closure,
    [OP_GET_GLOBAL... OP_METHOD] = translate_index,
    [OP_SET_GLOBAL... OP_SET_INDEX] = translate_assign,
    [OP_NEW_TABLE] = translate_new_table,
    [OP_SET_LIST] = translate_set_list,
    [OP_ADD... OP_SHIFT_RIGHT_CONSTANT] = translate_arithmetic,
    [OP_NOT] = translate_not,
    [OP_LENGTH] = translate_length,
    [OP_CONCAT] = translate_concatenation,
    [OP_JUMP] = translate_jump,
    [OP_JUMP_BACK] = translate_jump,
    [OP_TEST] = translate_test,
    [OP_EQUAL] = translate_equal,
    [OP_LESS] = translate_order,
    [OP_LESS_EQUAL] = translate_order,
    [OP_EQUAL_CONSTANT] = translate_equal,
    [OP_LESS_CONSTANT... OP_GREATER_EQUAL_CONSTANT] = translate_order,
    [OP_FOR_PREPARE] = translate_for_prepare,
    [OP_FOR_LOOP] = translate_for_loop,
    [OP_ITERATE_PREPARE] = translate_iterate_prepare,
    [OP_ITERATE_CALL] = translate_iterate_call,
    [OP_ITERATE_LOOP] = translate_iterate_loop,
    [OP_CALL] = translate_call,
    [OP_TAIL_CALL] = translate_call,
    [OP_RETURN] = translate_return,
    [OP_VARARG] = translate_vararg,
    [OP_MARK_CLOSE] = translate_mark_close,
    [OP_CLOSE] = translate_close,
};

// Meeting would cut the tally short, so the first few paths that have calls in theirs go on alone.
static bool passes_by(Compiler *self, unsigned marks) {
    Activation *activation = self->state.at.activation;
    const Tally *tally = self->state.at.tally;
    if (!tally || !(marks & IS_MERGE ? tally->open_calls : tally->has_calls) ||
        marks & IS_LOOP_HEADER || self->unit->translated > budget_of(self->unit) / PASSING_SHARE) {
        return false;
    }
    if (!activation->passes) {
        activation->passes = unit_allocate(self->unit, activation->prototype->code_size);
    }
    uint8_t *passes = &activation->passes[running(self) - activation->prototype->code];
    bool is_allowed = *passes < MAX_PASSES;
    *passes += is_allowed;
    return is_allowed;
}

// Paths that have forked meet again after a call too.
static Outcome arrive(Compiler *self) {
    const Prototype *prototype = running_prototype(self);
    const Instruction *pc = running(self);
    if (instruction_open_list(pc) < 0) {
        self->state.at.open_top = NO_OPEN_LIST;
    }
    forget_dead(self);
    unsigned marks = prototype->analysis->marks[pc - prototype->code];
    bool follows_call = pc > prototype->code && opcode_info[pc[-1].opcode].effects & CALLS;
    mark_code(self, MARK_PROGRAM);
    if (self->is_draft && (self->jumped_back || pc == self->unit->prototype->code)) {
        emit_immediate(self->code, SUB, constant_place(self->unit->warmth), 1);
        emit_exit(self, IF_NEGATIVE, EXIT_PROMOTE);
    }
    bool may_meet = marks & IS_MERGE || (follows_call && self->state.at.open_top == NO_OPEN_LIST);
    if (may_meet && !passes_by(self, marks)) {
        settle_tally(self);
        if (join_version(self)) {
            return ENDED;
        }
    }
    self->jumped_back = false;
    if (marks & STARTS_BLOCK) {
        count_block(self);
    }
    self->state.at.phase = PHASE_EXECUTING;
    return MOVED;
}

static Outcome execute(Compiler *self) {
    Translator *translator = translators[running(self)->opcode];
    self->unit->translated++;
    if (self->state.last_identity > UINT16_MAX - 4 * MAX_SLOTS) {
        emit_exit(self, ALWAYS, EXIT_INTERPRET);
        return ENDED;
    }
    if (self->attempts > 0 && is_oversized(self)) {
        self->attempts = MAX_ATTEMPTS;
    }
    limit_tally(self);
    count_cache_miss(self);
    forget(self, scratch_slot(self), MAX_SLOTS);
    Outcome outcome = translator ? translator(self) : GIVE_UP;
    if (outcome == GIVE_UP) {
        forget(self, scratch_slot(self), MAX_SLOTS);
        outcome = translate_slowly(self);
    }
    return outcome;
}

Address compile_piece(Compiler *self) {
    static Translator *const phases[] = {
        [PHASE_ARRIVING] = arrive,
        [PHASE_EXECUTING] = execute,
        [PHASE_LOADED] = translate_loaded,
        [PHASE_RETURNED] = translate_returned,
    };
    size_t limit = self->unit->translated + MAX_PIECE_INSTRUCTIONS;
    emit_reserve(self->code, 0);
    self->piece_start = here(self->code);
    mark_code(self, self->state.at.phase == PHASE_RETURNED ? MARK_TRANSFER : MARK_PROGRAM);
    for (Outcome outcome = MOVED; outcome != ENDED;) {
        self->locked = 0;
        Phase phase = self->state.at.phase;
        outcome = phase == PHASE_EXECUTING && self->unit->translated > limit ? defer(self)
                                                                             : phases[phase](self);
        if (outcome == GO_ON) {
            go_to(self, running(self) + 1);
        }
    }
    return self->piece_start;
}
