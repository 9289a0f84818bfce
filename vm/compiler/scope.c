// Which variable or label a name means. Each Symbol points at its innermost meaning, and leaving a
// block restores the meanings that it hid.
#include "vm/compiler/parser.h"

[[noreturn]] static void fail_limit(Parser *parser, const Function *function, const char *what,
                                    int limit) {
    Compilation *compilation = parser->compilation;
    const char *where = function->parent ? compilation_format(compilation, "function at line %d",
                                                              function->first_line)
                                         : "main function";
    lexer_fail(&parser->lexer, compilation_format(compilation, "too many %s (limit is %d) in %s",
                                                  what, limit, where));
}

// ---- Functions and blocks ----

void scope_enter_block(Parser *parser, Block *block) {
    FunctionScope *scope = parser->scope;
    *block = (Block){.outer = scope->block, .serial = ++parser->serial, .depth = scope->depth};
    scope->block = block;
}

void scope_leave_block(Parser *parser) {
    FunctionScope *scope = parser->scope;
    const Block *block = scope->block;
    for (; scope->depth > block->depth; scope->depth--) {
        const Variable *variable = scope->innermost;
        variable->name->variable = variable->shadowed;
        scope->innermost = variable->previous;
    }
    for (const Label *label = block->labels; label; label = label->previous) {
        label->name->label = label->shadowed;
    }
    scope->block = block->outer;
}

void scope_enter_function(Parser *parser, FunctionScope *scope, int line) {
    Function *function = ARENA_NEW(parser->compilation, Function, .first_line = line);
    if (parser->scope) {
        Function *parent = function->parent = parser->scope->function;
        function->index = parent->child_count++;
        *(parent->last_child ? &parent->last_child->next_sibling : &parent->first_child) = function;
        parent->last_child = function;
    }
    *scope =
        (FunctionScope){.outer = parser->scope, .function = function, .gotos_end = &scope->gotos};
    parser->scope = scope;
    scope_enter_block(parser, &scope->body);
}

Function *scope_leave_function(Parser *parser) {
    FunctionScope *scope = parser->scope;
    for (const Goto *jump = scope->gotos; jump; jump = jump->next) {
        if (!jump->name) {
            compilation_fail(parser->compilation, parser->lexer.line,
                             "break outside loop at line %d", jump->statement->line);
        }
        if (!jump->statement->label) {
            compilation_fail(parser->compilation, parser->lexer.line,
                             "no visible label '%s' for <goto> at line %d",
                             jump->name->string->bytes, jump->statement->line);
        }
    }
    scope_leave_block(parser);
    scope->function->end_line = parser->lexer.last_line;
    parser->scope = scope->outer;
    return scope->function;
}

// ---- Variables ----

Variable *scope_declare(Parser *parser, Symbol *name) {
    FunctionScope *scope = parser->scope;
    if (scope->depth + ++scope->declared > MAX_LOCALS) {
        fail_limit(parser, scope->function, "local variables", MAX_LOCALS);
    }
    return ARENA_NEW(parser->compilation, Variable, .name = name, .owner = scope->function);
}

void scope_activate(Parser *parser, Variable *first) {
    FunctionScope *scope = parser->scope;
    for (Variable *variable = first; variable; variable = variable->next) {
        variable->previous = scope->innermost;
        variable->shadowed = variable->name->variable;
        variable->serial = ++parser->serial;
        variable->depth = scope->depth++;
        variable->name->variable = scope->innermost = variable;
        scope->declared--;
    }
}

static int capture(Parser *parser, Function *function, Variable *variable) {
    int count = function->upvalue_count;
    for (int index = 0; index < count; index++) {
        if (function->upvalues[index] == variable) {
            return index;
        }
    }
    if (function->parent != variable->owner) {
        capture(parser, function->parent, variable);
    }
    if (count == MAX_UPVALUES) {
        fail_limit(parser, function, "upvalues", MAX_UPVALUES);
    }
    if ((count & (count - 1)) == 0) { // The array is full at each power of two.
        Variable **grown = arena_take(parser->compilation, (count * 2 + 1) * sizeof *grown);
        for (int index = 0; index < count; index++) {
            grown[index] = function->upvalues[index];
        }
        function->upvalues = grown;
    }
    variable->captured = true;
    function->upvalues[count] = variable;
    return function->upvalue_count++;
}

int scope_capture(Parser *parser, Variable *variable) {
    return capture(parser, parser->scope->function, variable);
}

void scope_declare_environment(Parser *parser) {
    Symbol *name = parser->environment = compilation_symbol_for(parser->compilation, "_ENV");
    name->variable = ARENA_NEW(parser->compilation, Variable, .name = name);
    scope_capture(parser, name->variable);
}

// ---- Labels ----

static Label *visible_label(const Parser *parser, const Symbol *name) {
    return name->label && name->label->owner == parser->scope->function ? name->label : nullptr;
}

static void check_goto(Parser *parser, const Goto *jump, const Label *label) {
    const Variable *skipped = nullptr;
    for (const Variable *variable = parser->scope->innermost;
         variable && variable->serial > jump->serial; variable = variable->previous) {
        if (variable->depth < label->depth) {
            skipped = variable;
        }
    }
    if (skipped) {
        compilation_fail(parser->compilation, parser->lexer.line,
                         "<goto %s> at line %d jumps into the scope of local '%s'",
                         jump->name->string->bytes, jump->statement->line,
                         skipped->name->string->bytes);
    }
}

void scope_define_label(Parser *parser, Label *label, bool ends_block) {
    FunctionScope *scope = parser->scope;
    Block *block = scope->block;
    Symbol *name = label->name;
    if (visible_label(parser, name)) {
        compilation_fail(parser->compilation, parser->lexer.line,
                         "label '%s' already defined on line %d", name->string->bytes,
                         name->label->line);
    }
    label->owner = scope->function;
    label->depth = ends_block ? block->depth : scope->depth;
    label->shadowed = name->label;
    label->previous = block->labels;
    name->label = block->labels = label;
    for (; name->waiting && name->waiting->serial > block->serial;
         name->waiting = name->waiting->earlier) {
        check_goto(parser, name->waiting, label);
        name->waiting->statement->label = label;
    }
}

static Goto *add_unresolved(Parser *parser, Statement *statement, Symbol *name) {
    Goto *jump = ARENA_NEW(parser->compilation, Goto, .statement = statement, .name = name,
                           .serial = ++parser->serial);
    *parser->scope->gotos_end = jump;
    parser->scope->gotos_end = &jump->next;
    return jump;
}

void scope_add_goto(Parser *parser, Statement *statement, Symbol *name) {
    statement->label = visible_label(parser, name);
    if (!statement->label) {
        Goto *jump = add_unresolved(parser, statement, name);
        jump->earlier = name->waiting;
        name->waiting = jump;
    }
}

void scope_add_break(Parser *parser, Statement *statement) {
    if (parser->scope->loop_count == 0) {
        add_unresolved(parser, statement, nullptr);
    }
}
