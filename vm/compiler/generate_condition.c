// Code for comparisons, "and", "or" and "not". They become jumps, and a value is made only where
// one is wanted.
#include "vm/compiler/generator.h"

static bool is_logical(const Expression *expression) {
    return expression->kind == EXPRESSION_AND || expression->kind == EXPRESSION_OR;
}

static bool is_negation(const Expression *expression) {
    return expression->kind == EXPRESSION_UNARY && expression->operation == OP_NOT;
}

// The truth of an operand that ends an "and" or "or" early.
static bool deciding_truth(const Expression *logical) {
    return logical->kind == EXPRESSION_OR;
}

// ---- Branches ----

static bool fits_comparison(const Expression *operand, bool is_equality) {
    if (!is_equality) {
        return expression_is_number(operand);
    }
    return operand->kind == EXPRESSION_CONSTANT &&
           (operand->operation != TAG_STRING || is_field_name(operand));
}

static void generate_comparison(Generator *generator, const Expression *expression, bool truth) {
    static const struct {
        Opcode with_registers, with_right_constant, with_left_constant;
    } forms[] = {
        [COMPARE_EQUAL] = {OP_EQUAL, OP_EQUAL_CONSTANT, OP_EQUAL_CONSTANT},
        [COMPARE_NOT_EQUAL] = {OP_EQUAL, OP_EQUAL_CONSTANT, OP_EQUAL_CONSTANT},
        [COMPARE_LESS] = {OP_LESS, OP_LESS_CONSTANT, OP_GREATER_CONSTANT},
        [COMPARE_LESS_EQUAL] = {OP_LESS_EQUAL, OP_LESS_EQUAL_CONSTANT, OP_GREATER_EQUAL_CONSTANT},
        [COMPARE_GREATER] = {OP_LESS, OP_GREATER_CONSTANT, OP_LESS_CONSTANT},
        [COMPARE_GREATER_EQUAL] = {OP_LESS_EQUAL, OP_GREATER_EQUAL_CONSTANT,
                                   OP_LESS_EQUAL_CONSTANT},
    };
    Comparison comparison = expression->operation;
    bool is_equality = comparison <= COMPARE_NOT_EQUAL;
    bool on_right = fits_comparison(expression->right, is_equality);
    truth ^= comparison == COMPARE_NOT_EQUAL;
    if (on_right || fits_comparison(expression->left, is_equality)) {
        Opcode opcode =
            on_right ? forms[comparison].with_right_constant : forms[comparison].with_left_constant;
        int operand = generate_anywhere(generator, on_right ? expression->left : expression->right);
        set_constant(generator, emit(generator, expression->line, opcode, operand, truth, 0, 0),
                     on_right ? expression->right : expression->left);
        return;
    }
    int left;
    int right;
    generate_operands(generator, expression, &left, &right);
    bool is_swapped = comparison >= COMPARE_GREATER;
    emit(generator, expression->line, forms[comparison].with_registers, is_swapped ? right : left,
         truth, is_swapped ? left : right, 0);
}

static void emit_test(Generator *generator, int line, int operand, bool truth, Jumps *jumps) {
    emit(generator, line, OP_TEST, operand, truth, 0, 0);
    jumps_add(generator, jumps);
}

void generate_branch(Generator *generator, Expression *expression, bool truth, Jumps *jumps) {
    int free = generator->free;
    if (expression->kind == EXPRESSION_CONSTANT) {
        if ((expression->operation > TAG_FALSE) == truth) {
            emit_jump(generator, expression->use_line, jumps);
        }
    } else if (expression->kind == EXPRESSION_COMPARISON) {
        generate_comparison(generator, expression, truth);
        jumps_add(generator, jumps);
    } else if (is_negation(expression)) {
        generate_branch(generator, expression->right, !truth, jumps);
    } else if (is_logical(expression)) {
        bool deciding = deciding_truth(expression);
        Jumps past = 0;
        for (Expression *operand = expression->left; operand->next; operand = operand->next) {
            generate_branch(generator, operand, deciding, deciding == truth ? jumps : &past);
        }
        generate_branch(generator, expression->right, truth, jumps);
        jumps_land(generator, past);
    } else {
        int operand = generate_anywhere(generator, expression);
        emit_test(generator, expression->use_line, operand, truth, jumps);
    }
    generator->free = free;
}

// ---- Values ----

typedef struct {
    int target;
    Jumps done;        // The value is in the target.
    Jumps booleans[2]; // The value is false, or true.
} Outcome;

// If the truth of the operand is `truth`, its value is the outcome. Otherwise falls through.
static void yield_if(Generator *generator, Expression *operand, bool truth, Outcome *outcome) {
    int line = operand->use_line;
    int target = outcome->target;
    Jumps past = 0;
    if (operand->kind == EXPRESSION_COMPARISON || is_negation(operand)) {
        generate_branch(generator, operand, truth, &outcome->booleans[truth]);
    } else if (is_logical(operand)) {
        for (Expression *inner = operand->left; inner->next; inner = inner->next) {
            if (deciding_truth(operand) == truth) {
                yield_if(generator, inner, truth, outcome);
            } else {
                generate_branch(generator, inner, !truth, &past);
            }
        }
        yield_if(generator, operand->right, truth, outcome);
    } else if (operand->kind == EXPRESSION_CONSTANT) {
        if ((operand->operation > TAG_FALSE) == truth) {
            generate_into(generator, operand, target);
            emit_jump(generator, line, &outcome->done);
        }
    } else if (target == generator->free ||
               (is_plain_local(operand) && operand->variable->slot == target)) {
        generate_into(generator, operand, target);
        emit_test(generator, line, target, truth, &outcome->done);
    } else {
        int free = generator->free;
        int source = generate_anywhere(generator, operand);
        emit_test(generator, line, source, !truth, &past);
        emit(generator, line, OP_MOVE, target, source, 0, 0);
        emit_jump(generator, line, &outcome->done);
        generator->free = free;
    }
    jumps_land(generator, past);
}

void generate_truth_into(Generator *generator, Expression *expression, int target) {
    int line = expression->use_line;
    Outcome outcome = {.target = target};
    for (; is_logical(expression); expression = expression->right) {
        for (Expression *operand = expression->left; operand->next; operand = operand->next) {
            yield_if(generator, operand, deciding_truth(expression), &outcome);
        }
    }
    bool falls_to_false = expression->kind == EXPRESSION_COMPARISON;
    if (falls_to_false) {
        generate_branch(generator, expression, true, &outcome.booleans[true]);
    } else {
        generate_into(generator, expression, target);
    }
    for (int truth = 0; truth <= 1; truth++) {
        bool falls_here = falls_to_false && !truth;
        if (falls_here || outcome.booleans[truth]) {
            if (!falls_here) {
                emit_jump(generator, line, &outcome.done);
            }
            jumps_land(generator, outcome.booleans[truth]);
            emit(generator, line, OP_LOAD_CONSTANT, target, 0, TAG_FALSE + truth, 0);
        }
    }
    jumps_land(generator, outcome.done);
}
