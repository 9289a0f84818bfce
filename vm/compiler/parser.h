// What the parts of the parser share.
#pragma once

#include "vm/compiler/lexer.h"
#include "vm/compiler/syntax.h"

enum { MAX_LOCALS = 200, MAX_UPVALUES = 255 };

// A goto that came before its label, or a break outside any loop, which has no name.
typedef struct Goto {
    Statement *statement;
    Symbol *name;
    struct Goto *earlier; // With the same name.
    struct Goto *next;    // In the same function.
    uint32_t serial;
} Goto;

typedef struct Block {
    struct Block *outer;
    Label *labels;
    uint32_t serial;
    int depth;
} Block;

typedef struct FunctionScope {
    struct FunctionScope *outer;
    Function *function;
    Block body;
    Block *block;
    Variable *innermost;
    int depth;    // The variables in scope.
    int declared; // Those declared, but not yet in scope.
    int loop_count;
    Goto *gotos;
    Goto **gotos_end;
} FunctionScope;

typedef struct {
    Lexer lexer;
    Compilation *compilation;
    FunctionScope *scope;
    Symbol *environment; // "_ENV"
    Expression *spare;   // A node that is no longer in use, if any.
    uint32_t serial;
    unsigned nesting; // Counts on from the VM's nested C calls, as both use the C stack.
} Parser;

// ---- Tokens ----

static inline bool parser_at(const Parser *parser, int kind) {
    return parser->lexer.token.kind == kind;
}
static inline bool parser_accept(Parser *parser, int kind) {
    if (!parser_at(parser, kind)) {
        return false;
    }
    lexer_advance(&parser->lexer);
    return true;
}
void parser_expect(Parser *parser, int kind);
// Expects the token that closes an `opening` on `line`.
void parser_expect_closing(Parser *parser, int kind, int opening, int line);
Symbol *parser_expect_name(Parser *parser);

// Pair it with parser->nesting--.
static inline void parser_nest(Parser *parser) {
    if (UNLIKELY(++parser->nesting >= MAX_C_DEPTH)) {
        compilation_fail(parser->compilation, parser->lexer.line, "C stack overflow");
    }
}

// ---- Scopes ----

void scope_enter_function(Parser *parser, FunctionScope *scope, int line);
// For a main chunk: makes _ENV its upvalue.
void scope_declare_environment(Parser *parser);
Function *scope_leave_function(Parser *parser);
void scope_enter_block(Parser *parser, Block *block);
void scope_leave_block(Parser *parser);

// A declared variable is not visible until it is activated, with those that follow it.
Variable *scope_declare(Parser *parser, Symbol *name);
void scope_activate(Parser *parser, Variable *first);
// The current function's upvalue for a variable of an enclosing one.
int scope_capture(Parser *parser, Variable *variable);

void scope_define_label(Parser *parser, Label *label, bool ends_block);
void scope_add_goto(Parser *parser, Statement *statement, Symbol *name);
void scope_add_break(Parser *parser, Statement *statement);

// ---- Grammar ----

Expression *expression_new(Parser *parser, ExpressionKind kind);
Expression *expression_for_name(Parser *parser, Symbol *name);
// Reads the name after a '.' or ':'.
Expression *parse_field(Parser *parser, ExpressionKind kind, Expression *object);
Expression *parse_expression(Parser *parser);
Expression *parse_expression_list(Parser *parser);
// A variable or a call, or anything in parentheses.
Expression *parse_suffixed(Parser *parser);
// From the parameters to the "end".
Expression *parse_function(Parser *parser, int line, bool is_method);
