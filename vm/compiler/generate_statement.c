// Code for statements and whole functions.
#include "vm/compiler/generator.h"

typedef struct Loop {
    struct Loop *outer;
    int depth; // The variables in scope where a break lands.
    Jumps breaks;
} Loop;

static void generate_statements(Generator *generator, const Statement *statement);

// ---- Scopes ----

static bool has_closing(const Generator *generator, int depth) {
    for (const Variable *variable = generator->innermost; variable && variable->depth >= depth;
         variable = variable->previous) {
        if (variable->closes) {
            return true;
        }
    }
    return false;
}

// For a way out of the scope of the variables from `depth` on. `open_list` is as CLOSE takes it.
static void emit_closes(Generator *generator, int line, int depth, int open_list) {
    for (const Variable *variable = generator->innermost; variable && variable->depth >= depth;
         variable = variable->previous) {
        if (variable->closes && can_fall_through(generator)) {
            emit(generator, line, OP_CLOSE, variable->slot, open_list, 0, 0);
        }
    }
}

static void leave_scope(Generator *generator, int line, int depth) {
    emit_closes(generator, line, depth, 0);
    variables_leave(generator, depth);
}

static void generate_body(Generator *generator, const Statement *owner) {
    int depth = generator->depth;
    generate_statements(generator, owner->body);
    leave_scope(generator, owner->body_end_line, depth);
}

// Brings variables into scope, with their values in the registers from `slot` on.
static void enter_variables(Generator *generator, int line, Variable *first, int slot) {
    for (Variable *variable = first; variable; variable = variable->next) {
        variable_enter(generator, variable, slot++);
    }
    for (const Variable *variable = first; variable; variable = variable->next) {
        if (variable->closes) {
            emit(generator, line, OP_MARK_CLOSE, variable->slot, 0, 0, 0);
        }
        if (variable->captured) {
            emit(generator, variable->closes ? line : LINE_OF_NEXT, OP_NEW_CELL, variable->slot, 0,
                 0, 0);
        }
    }
}

// ---- Declarations and assignments ----

static void generate_local(Generator *generator, const Statement *statement) {
    int count = 0;
    Expression *values = statement->values;
    Expression **link = &values;
    for (const Variable *variable = statement->variables; variable; variable = variable->next) {
        if (variable->constant) {
            *link = nullptr;
        } else {
            count++;
            if (*link) {
                // What comes before a constant is not last in its list.
                (*link)->parenthesized |= (*link)->next != nullptr;
                link = &(*link)->next;
            }
        }
    }
    int first = generator->free;
    generate_list(generator, values, count, statement->line);
    uint32_t position = generator->code_size;
    enter_variables(generator, statement->line, statement->variables, first);
    for (; position < generator->code_size; position++) {
        if (generator->lines[position] == LINE_OF_NEXT) {
            generator->lines[position] = generator->lines[position - 1];
        }
    }
}

static void generate_recursive_function(Generator *generator, const Statement *statement) {
    int line = statement->line;
    int slot = reserve_registers(generator, 1);
    emit(generator, line, OP_LOAD_NIL, slot, 1, 0, 0);
    variable_enter(generator, statement->variables, slot);
    emit(generator, line, OP_NEW_CELL, slot, 0, 0, 0);
    emit(generator, line, OP_SET_CELL, slot, generate_next(generator, statement->values), 0, 0);
    generator->free = slot + 1;
}

static bool is_assigned_by(const Expression *expression, const Expression *targets) {
    if (expression->kind != EXPRESSION_LOCAL && expression->kind != EXPRESSION_UPVALUE) {
        return false;
    }
    for (; targets; targets = targets->next) {
        if (targets->kind == expression->kind && targets->variable == expression->variable) {
            return true;
        }
    }
    return false;
}

// Evaluates the table and the key of a target, but for what its store will read by itself. Stores
// run from right to left, so the targets after this one may have changed a variable by then.
static void prepare_target(Generator *generator, const Expression *target) {
    Expression *object = target->left;
    Expression *key = target->right;
    bool is_upvalue = object->kind == EXPRESSION_UPVALUE;
    if (!is_upvalue && !is_read_late(object)) {
        generate_now(generator, object);
    }
    if (!is_read_late(key) || is_assigned_by(key, target->next)) {
        generate_now(generator, key);
    }
    if ((is_upvalue && !is_field_name(key)) || is_assigned_by(object, target->next)) {
        generate_now(generator, object);
    }
}

static void assign(Generator *generator, int line, const Expression *target, Expression *value) {
    if (is_plain_local(target)) {
        generate_into(generator, value, target->variable->slot);
        return;
    }
    int free = generator->free;
    int source = generate_anywhere(generator, value);
    if (target->kind == EXPRESSION_LOCAL) {
        emit(generator, line, OP_SET_CELL, target->variable->slot, source, 0, 0);
    } else if (target->kind == EXPRESSION_UPVALUE) {
        emit(generator, line, OP_SET_UPVALUE, target->operation, source, 0, 0);
    } else {
        generate_store(generator, line, target->left, target->right, source);
    }
    generator->free = free;
}

// Stores the registers from `slot` on.
static void assign_registers(Generator *generator, int line, const Expression *target, int slot) {
    if (target) {
        assign_registers(generator, line, target->next, slot + 1);
        Expression value = {
            .kind = EXPRESSION_REGISTER, .operation = (uint8_t)slot, .use_line = line};
        assign(generator, line, target, &value);
    }
}

// Evaluates values from left to right on the way in, and stores them on the way out.
static void assign_list(Generator *generator, int line, const Expression *target,
                        Expression *value) {
    if (!target->next != !value->next) {
        int count = 0;
        for (const Expression *rest = target; rest; rest = rest->next) {
            count++;
        }
        int first = generator->free;
        generate_list(generator, value, count, line);
        assign_registers(generator, line, target, first);
        return;
    }
    if (target->next) {
        bool cannot_change = value->kind == EXPRESSION_CONSTANT ||
                             (is_plain_local(value) && !is_assigned_by(value, target->next));
        if (!cannot_change) {
            generate_now(generator, value);
        }
        value->use_line = line;
        assign_list(generator, line, target->next, value->next);
    }
    assign(generator, line, target, value);
}

static void generate_assignment(Generator *generator, const Statement *statement) {
    int free = generator->free;
    for (const Expression *target = statement->targets; target; target = target->next) {
        if (target->kind == EXPRESSION_INDEX) {
            prepare_target(generator, target);
        }
    }
    assign_list(generator, statement->line, statement->targets, statement->values);
    generator->free = free;
}

// ---- Jumps ----

static bool is_plain_break(const Generator *generator, const Statement *body) {
    return body && body->kind == STATEMENT_BREAK && !body->next &&
           !has_closing(generator, generator->loop->depth);
}

static void generate_if(Generator *generator, const Statement *clause) {
    Jumps done = 0;
    for (; clause; clause = clause->otherwise) {
        if (clause->values && is_plain_break(generator, clause->body)) {
            generate_branch(generator, clause->values, true, &generator->loop->breaks);
            continue;
        }
        Jumps failed = 0;
        if (clause->values) {
            generate_branch(generator, clause->values, false, &failed);
        }
        generate_body(generator, clause);
        if (clause->otherwise) {
            emit_jump(generator, clause->body_end_line, &done);
        }
        jumps_land(generator, failed);
    }
    jumps_land(generator, done);
}

static void generate_label(Generator *generator, const Statement *statement) {
    Label *label = statement->label;
    leave_scope(generator, statement->line, label->depth);
    jumps_land(generator, label->jumps);
    label->position = mark_target(generator);
    label->placed = true;
}

static void generate_goto(Generator *generator, const Statement *statement) {
    Label *label = statement->label;
    emit_closes(generator, statement->line, label->depth, 0);
    if (label->placed) {
        emit_backward(generator, statement->line, OP_JUMP_BACK, 0, 0, label->position);
    } else {
        emit_jump(generator, statement->line, &label->jumps);
    }
}

// How many values there are if they all are locals in successive registers; otherwise 0.
static int count_adjacent_locals(const Expression *values) {
    int count = 0;
    for (const Expression *value = values; value; value = value->next, count++) {
        if (!is_plain_local(value) || value->variable->slot != values->variable->slot + count) {
            return 0;
        }
    }
    return count;
}

static void generate_return(Generator *generator, const Statement *statement) {
    Expression *values = statement->values;
    int line = statement->line;
    int free = generator->free;
    int first = free;
    int count = count_adjacent_locals(values);
    if (count > 0) {
        first = values->variable->slot;
    } else {
        count = generate_list(generator, values, OPEN_LIST, line);
    }
    if (count == OPEN_LIST && !values->next && values->kind == EXPRESSION_CALL &&
        !has_closing(generator, 0)) {
        generator->code[generator->code_size - 1].opcode = OP_TAIL_CALL;
        line = values->line;
    }
    int operand = count_operand(generator, count);
    emit_closes(generator, line, 0, count == OPEN_LIST ? first + 1 : 0);
    emit(generator, line, OP_RETURN, first, operand, 0, 0);
    generator->free = free;
}

// ---- Loops ----

static void enter_loop(Generator *generator, Loop *loop) {
    *loop = (Loop){.outer = generator->loop, .depth = generator->depth};
    generator->loop = loop;
}

static void leave_loop(Generator *generator) {
    jumps_land(generator, generator->loop->breaks);
    generator->loop = generator->loop->outer;
}

static void emit_repetition(Generator *generator, int line, uint32_t start) {
    if (can_fall_through(generator)) {
        emit_backward(generator, line, OP_JUMP_BACK, 0, 0, start);
    }
}

static void generate_while(Generator *generator, const Statement *statement) {
    Loop loop;
    enter_loop(generator, &loop);
    uint32_t start = mark_target(generator);
    generate_branch(generator, statement->values, false, &loop.breaks);
    generate_body(generator, statement);
    emit_repetition(generator, statement->body_end_line, start);
    leave_loop(generator);
}

static void generate_repeat(Generator *generator, const Statement *statement) {
    int line = statement->body_end_line;
    Loop loop;
    enter_loop(generator, &loop);
    uint32_t start = mark_target(generator);
    generate_statements(generator, statement->body);
    Jumps finished = 0;
    generate_branch(generator, statement->values, true, &finished);
    emit_closes(generator, line, loop.depth, 0);
    emit_repetition(generator, line, start);
    jumps_land(generator, finished);
    leave_scope(generator, line, loop.depth);
    leave_loop(generator);
}

// Returns the first of the loop's own variables, which follow the `count` hidden ones.
static Variable *enter_hidden(Generator *generator, Variable *variable, int slot, int count) {
    for (; count > 0; count--, variable = variable->next) {
        variable_enter(generator, variable, slot++);
    }
    return variable;
}

// The initial value is evaluated first, but goes after the limit and the step.
static void generate_range(Generator *generator, Expression *initial) {
    Expression *limit = initial->next;
    int base = generator->free;
    if (initial->kind == EXPRESSION_CONSTANT || is_plain_local(initial)) {
        generate_next(generator, limit);
        generate_next(generator, limit->next);
        initial->use_line = limit->next->use_line;
        generate_next(generator, initial);
    } else {
        reserve_registers(generator, 2);
        generate_next(generator, initial);
        generate_into(generator, limit, base);
        generate_into(generator, limit->next, base + 1);
    }
}

static int small_step(const Expression *step) {
    bool fits = step->kind == EXPRESSION_CONSTANT && step->operation == TAG_INTEGER &&
                step->payload.integer >= INT8_MIN && step->payload.integer <= INT8_MAX;
    return fits ? (uint8_t)step->payload.integer : 0;
}

static void generate_numeric_for(Generator *generator, const Statement *statement) {
    int depth = generator->depth;
    int base = generator->free;
    int step = small_step(statement->values->next->next);
    generate_range(generator, statement->values);
    Variable *variable = enter_hidden(generator, statement->variables, base, 3);
    Loop loop;
    enter_loop(generator, &loop);
    emit(generator, statement->body_line, OP_FOR_PREPARE, base, 0, 0, 0);
    jumps_add(generator, &loop.breaks);

    // The copy's register is set aside even when the variable is the counter itself, so that the
    // debug interface numbers locals and temporaries alike.
    uint32_t start = mark_target(generator);
    int copy = reserve_registers(generator, 1);
    bool needs_copy = variable->assigned || variable->captured;
    if (needs_copy) {
        emit(generator, LINE_OF_NEXT, OP_MOVE, copy, base + 2, 0, 0);
    }
    enter_variables(generator, LINE_OF_NEXT, variable, needs_copy ? copy : base + 2);
    generate_body(generator, statement);
    variables_leave(generator, loop.depth);
    emit_backward(generator, statement->line, OP_FOR_LOOP, base, step, start);
    leave_loop(generator);
    variables_leave(generator, depth);
}

static void generate_generic_for(Generator *generator, const Statement *statement) {
    enum { HIDDEN_COUNT = 4, CALL_SLOTS = 4 };
    int depth = generator->depth;
    int base = generator->free;
    generate_list(generator, statement->values, HIDDEN_COUNT, statement->line);
    Variable *first = enter_hidden(generator, statement->variables, base, HIDDEN_COUNT);
    generator->innermost->closes = true;
    use_registers(generator, base + HIDDEN_COUNT + CALL_SLOTS);
    Loop loop;
    enter_loop(generator, &loop);
    Jumps to_call = 0;
    emit(generator, statement->body_line, OP_ITERATE_PREPARE, base, 0, 0, 0);
    jumps_add(generator, &to_call);

    uint32_t start = mark_target(generator);
    enter_variables(generator, LINE_OF_NEXT, first, generator->free);
    int count = generator->depth - loop.depth;
    reserve_registers(generator, count);
    generate_body(generator, statement);
    variables_leave(generator, loop.depth);
    jumps_land(generator, to_call);
    emit(generator, statement->line, OP_ITERATE_CALL, base, 0, count, 0);
    emit_backward(generator, statement->line, OP_ITERATE_LOOP, base, 0, start);
    leave_loop(generator);
    leave_scope(generator, statement->end_line, depth);
}

// ---- Blocks and functions ----

static void generate_break(Generator *generator, const Statement *statement) {
    emit_closes(generator, statement->line, generator->loop->depth, 0);
    emit_jump(generator, statement->line, &generator->loop->breaks);
}

static void generate_call_statement(Generator *generator, const Statement *statement) {
    generate_call(generator, statement->values, 0);
}

static void generate_statements(Generator *generator, const Statement *statement) {
    static void (*const generators[])(Generator *, const Statement *) = {
        [STATEMENT_CALL] = generate_call_statement,
        [STATEMENT_ASSIGN] = generate_assignment,
        [STATEMENT_LOCAL] = generate_local,
        [STATEMENT_RECURSIVE_FUNCTION] = generate_recursive_function,
        [STATEMENT_BLOCK] = generate_body,
        [STATEMENT_IF] = generate_if,
        [STATEMENT_WHILE] = generate_while,
        [STATEMENT_REPEAT] = generate_repeat,
        [STATEMENT_NUMERIC_FOR] = generate_numeric_for,
        [STATEMENT_GENERIC_FOR] = generate_generic_for,
        [STATEMENT_LABEL] = generate_label,
        [STATEMENT_GOTO] = generate_goto,
        [STATEMENT_BREAK] = generate_break,
        [STATEMENT_RETURN] = generate_return,
    };
    for (; statement; statement = statement->next) {
        generators[statement->kind](generator, statement);
    }
}

// Children come after their parent, so all functions can share the scratch arrays.
Prototype *generate_function(Compilation *compilation, const Function *function) {
    Generator generator;
    generator_open(&generator, compilation, function->first_line);
    enter_variables(&generator, LINE_OF_NEXT, function->parameters, 0);
    reserve_registers(&generator, generator.depth);
    generate_statements(&generator, function->body);
    generate_return(&generator, &(Statement){.line = function->end_line});
    variables_leave(&generator, 0);

    Prototype *prototype = generator_close(&generator, function);
    for (const Function *child = function->first_child; child; child = child->next_sibling) {
        Prototype *finished = generate_function(compilation, child);
        prototype->children[prototype->child_count++] = finished;
    }
    prototype_finish(compilation->thread, prototype);
    return prototype;
}
