// The syntax tree. Every name in it is resolved, and it is complete before any code is generated,
// because a captured local lives in a cell from its declaration on.
#pragma once

#include "vm/bytecode/prototype.h"
#include "vm/compiler/compilation.h"

typedef struct Expression Expression;
typedef struct Statement Statement;
typedef struct Function Function;

typedef struct Variable {
    Symbol *name;
    Function *owner;
    struct Variable *next;     // In the same declaration.
    struct Variable *previous; // In scope when this one came into scope.
    struct Variable *shadowed;
    const Expression *constant; // A <const> with a known value has no register.
    uint32_t serial;            // Orders declarations, blocks and gotos by their place in the text.
    int depth;                  // How many of its function's variables were in scope before it.
    bool captured;
    bool assigned;
    bool read_only;
    bool closes;
    // Filled by the code generator.
    uint8_t slot;
    uint32_t info;
} Variable;

// The jumps that wait for one target, chained through their operands: 1 + the latest, or 0.
typedef uint32_t Jumps;

typedef struct Label {
    Symbol *name;
    Function *owner;
    struct Label *shadowed;
    struct Label *previous; // In the same block.
    int line;
    int depth; // The variables in scope at it. At the end of a block, the block's own are not.
    // Filled by the code generator.
    bool placed;
    uint32_t position;
    Jumps jumps;
} Label;

typedef enum {
    EXPRESSION_CONSTANT, // `operation` is its tag; a string is a `symbol`.
    EXPRESSION_LOCAL,
    EXPRESSION_UPVALUE,  // `operation` is its index.
    EXPRESSION_REGISTER, // What the code generator has already evaluated, into `operation`.
    EXPRESSION_VARARG,
    EXPRESSION_FUNCTION,
    EXPRESSION_TABLE,  // `right` lists items and pairs.
    EXPRESSION_PAIR,   // [left] = right, in a constructor.
    EXPRESSION_DATUM,  // A pair of constants in one node, as files of data are mostly these.
    EXPRESSION_UNARY,  // `operation` is the opcode, applied to `right`.
    EXPRESSION_CONCAT, // `left` lists the operands, and `right` is the last of them.
    EXPRESSION_AND,    // Likewise.
    EXPRESSION_OR,     // Likewise.
    // The rest nest through `left` without limit, so nothing may recurse along it.
    EXPRESSION_ARITHMETIC, // `operation` is one of LUA_OPADD ... LUA_OPSHR.
    EXPRESSION_COMPARISON, // `operation` is a Comparison.
    EXPRESSION_INDEX,
    EXPRESSION_METHOD, // left:right, as the `left` of a call.
    EXPRESSION_CALL,   // `right` lists the arguments; `operation` is 1 for a method.
} ExpressionKind;

typedef enum {
    COMPARE_EQUAL,
    COMPARE_NOT_EQUAL,
    COMPARE_LESS,
    COMPARE_LESS_EQUAL,
    COMPARE_GREATER,
    COMPARE_GREATER_EQUAL,
} Comparison;

// Line hooks and error messages show instructions' lines, so they are those of the reference: an
// operator or a call has its own, and a load or a test has that of the token that makes use of it.
struct Expression {
    uint8_t kind;
    uint8_t operation;
    bool parenthesized;
    uint8_t key_tag; // Of a datum, whose value lies where a constant's does.
    int32_t line;
    int32_t use_line;
    int32_t closing_line; // Of a constructor.
    Expression *next;     // In a list.
    union {
        Payload payload;
        Symbol *symbol;
        Variable *variable;
        Function *function;
        Expression *left;
    };
    union {
        Expression *right;
        Payload key;
    };
};

typedef enum {
    STATEMENT_CALL,
    STATEMENT_ASSIGN,
    STATEMENT_LOCAL,
    STATEMENT_RECURSIVE_FUNCTION, // A local function that captures itself.
    STATEMENT_BLOCK,
    STATEMENT_IF, // One clause; `values` is its condition, or nullptr for "else".
    STATEMENT_WHILE,
    STATEMENT_REPEAT,
    STATEMENT_NUMERIC_FOR, // `variables` starts with three hidden ones.
    STATEMENT_GENERIC_FOR, // `variables` starts with four hidden ones.
    STATEMENT_LABEL,
    STATEMENT_GOTO,
    STATEMENT_BREAK,
    STATEMENT_RETURN,
} StatementKind;

struct Statement {
    StatementKind kind;
    int32_t line;          // Of a for loop's step, and otherwise of the statement's own effect.
    int32_t body_line;     // Of a for loop's "do".
    int32_t body_end_line; // Of the last token in the body.
    int32_t end_line;      // Of a for loop's "end".
    Statement *next;
    Statement *body;
    Expression *values;
    union {
        Expression *targets;
        Variable *variables;
        Statement *otherwise;
        Label *label;
    };
};

struct Function {
    Function *parent;
    Function *next_sibling; // In order of appearance.
    Function *first_child;
    Function *last_child;
    uint32_t child_count;
    uint32_t index; // Among its parent's children.
    String *name;
    Variable *parameters;
    Statement *body;
    Variable **upvalues;
    int upvalue_count;
    bool is_vararg;
    int32_t first_line; // 0 for a main chunk.
    int32_t end_line;
};

static inline bool expression_is_string(const Expression *expression) {
    return expression->kind == EXPRESSION_CONSTANT && expression->operation == TAG_STRING;
}
static inline bool expression_is_number(const Expression *expression) {
    return expression->kind == EXPRESSION_CONSTANT &&
           (expression->operation == TAG_INTEGER || expression->operation == TAG_FLOAT);
}
// Whether it gives any number of values at the end of a list.
static inline bool expression_is_open(const Expression *expression) {
    return (expression->kind == EXPRESSION_CALL || expression->kind == EXPRESSION_VARARG) &&
           !expression->parenthesized;
}

Function *parse_chunk(Compilation *compilation, const char *bytes, size_t size);
// The prototype is finished, and so are its children.
Prototype *generate_function(Compilation *compilation, const Function *function);
