// What the parts of the code generator share. It handles one function at a time.
//
// Registers are a stack: locals, then temporaries, up to `free`. The `target` of an expression is
// either `free`, which may then serve as scratch, or a register below it, which only the last
// instruction on each path may write, because the expression may still read it.
#pragma once

#include "vm/compiler/syntax.h"

enum {
    OPEN_LIST = -1,
    // For an instruction that the reference lacks: it takes its successor's line, so that line
    // hooks do not show it.
    LINE_OF_NEXT = 0,
};

typedef struct {
    Compilation *compilation;
    uint32_t id;
    Instruction *code;
    int32_t *lines;
    uint32_t code_size;
    uint32_t code_capacity;
    uint32_t constant_count;
    uint32_t local_count;
    uint32_t last_target; // The last position that a jump leads to.
    int line;             // Of the last instruction that has one, for messages.
    int free;
    int frame_size;
    Variable *innermost;
    int depth;
    struct Loop *loop;
} Generator;

// ---- Instructions, registers and variables ----

void generator_open(Generator *generator, Compilation *compilation, int line);
// Builds the prototype, with room for its children but without them.
Prototype *generator_close(Generator *generator, const Function *function);

// The result is valid until the next instruction is emitted.
Instruction *emit(Generator *generator, int line, Opcode opcode, int a, int b, int c, int32_t x);
void emit_nils(Generator *generator, int line, int first, int count);
void set_constant(Generator *generator, Instruction *instruction, const Expression *constant);
int32_t string_index(Generator *generator, Symbol *symbol);

// Adds the last instruction to a list of jumps.
void jumps_add(Generator *generator, Jumps *jumps);
void emit_jump(Generator *generator, int line, Jumps *jumps);
// Makes the jumps lead to the next instruction.
void jumps_land(Generator *generator, Jumps jumps);
// The position of the next instruction, for a backward jump to come.
uint32_t mark_target(Generator *generator);
void emit_backward(Generator *generator, int line, Opcode opcode, int a, int b, uint32_t target);
bool can_fall_through(const Generator *generator);

// Makes the frame cover the registers below `end`.
void use_registers(Generator *generator, int end);
// Returns the first.
int reserve_registers(Generator *generator, int count);
// A count as an operand: 0 for OPEN_LIST.
int count_operand(Generator *generator, int count);

// The variable comes into scope at the next instruction.
void variable_enter(Generator *generator, Variable *variable, int slot);
// Ends the scope of the variables from `depth` on, and frees their registers.
void variables_leave(Generator *generator, int depth);

// ---- Expressions ----

void generate_into(Generator *generator, Expression *expression, int target);
// Into a new temporary.
int generate_next(Generator *generator, Expression *expression);
// Into a new temporary, unless it is in a register already.
int generate_anywhere(Generator *generator, Expression *expression);
// Into a new temporary, which the expression stands for from then on.
void generate_now(Generator *generator, Expression *expression);
// Exactly `wanted` values into new temporaries. With OPEN_LIST, as many as there are: returns how
// many, or OPEN_LIST if only the running program can tell.
int generate_list(Generator *generator, Expression *list, int wanted, int line);
// Leaves the results from `free` on, without reserving them.
void generate_call(Generator *generator, Expression *call, int wanted);
// Jumps if the truth of the expression is `truth`, and otherwise falls through.
void generate_branch(Generator *generator, Expression *expression, bool truth, Jumps *jumps);
// For "and", "or" and comparisons.
void generate_truth_into(Generator *generator, Expression *expression, int target);
// object[key] = R[source]
void generate_store(Generator *generator, int line, Expression *object, Expression *key,
                    int source);
// Into new temporaries unless they are in registers, in the order that the reference reads them.
void generate_operands(Generator *generator, const Expression *binary, int *left, int *right);

// Whether it is a key that an instruction can name.
static inline bool is_field_name(const Expression *key) {
    return expression_is_string(key) && string_is_short(key->symbol->string);
}
// The reference reads a local only when the instruction that uses it runs, after any calls in the
// other operands. A program can tell if such a call assigns the local.
static inline bool is_read_late(const Expression *operand) {
    return operand->kind == EXPRESSION_LOCAL || operand->kind == EXPRESSION_CONSTANT;
}
static inline bool is_plain_local(const Expression *expression) {
    return expression->kind == EXPRESSION_LOCAL && !expression->variable->captured;
}
