// Statements, functions and whole chunks.
#include "vm/compiler/parser.h"

static Statement *parse_statements(Parser *parser);

static Statement *statement_new(Parser *parser, StatementKind kind) {
    return ARENA_NEW(parser->compilation, Statement, .kind = kind, .line = parser->lexer.last_line);
}

static bool at_block_end(const Parser *parser) {
    int kind = parser->lexer.token.kind;
    return kind == TOKEN_END || kind == TOKEN_ELSE || kind == TOKEN_ELSEIF || kind == TOKEN_UNTIL ||
           kind == TOKEN_EOF;
}

static void parse_body(Parser *parser, Statement *owner) {
    Block block;
    scope_enter_block(parser, &block);
    owner->body = parse_statements(parser);
    owner->body_end_line = parser->lexer.last_line;
    scope_leave_block(parser);
}

static Variable **append_variable(Parser *parser, Variable **end, Symbol *name) {
    *end = scope_declare(parser, name);
    return &(*end)->next;
}

// ---- Functions ----

Expression *parse_function(Parser *parser, int line, bool is_method) {
    FunctionScope scope;
    scope_enter_function(parser, &scope, line);
    Function *function = scope.function;
    Variable **end = &function->parameters;
    parser_expect(parser, '(');
    if (is_method) {
        end = append_variable(parser, end, compilation_symbol_for(parser->compilation, "self"));
    }
    if (!parser_at(parser, ')')) {
        do {
            if (parser_accept(parser, TOKEN_DOTS)) {
                function->is_vararg = true;
            } else if (parser_at(parser, TOKEN_NAME)) {
                end = append_variable(parser, end, parser_expect_name(parser));
            } else {
                lexer_fail(&parser->lexer, "<name> or '...' expected");
            }
        } while (!function->is_vararg && parser_accept(parser, ','));
    }
    scope_activate(parser, function->parameters);
    parser_expect(parser, ')');
    function->body = parse_statements(parser);
    parser_expect_closing(parser, TOKEN_END, TOKEN_FUNCTION, line);
    Expression *expression = expression_new(parser, EXPRESSION_FUNCTION);
    expression->function = scope_leave_function(parser);
    return expression;
}

// The names that end a target such as "M.util.f" or "list[1].f", or nullptr if it has none.
static String *target_name(Parser *parser, const Expression *target, bool is_method) {
    enum { MAX_PARTS = 8 };
    const String *parts[MAX_PARTS];
    int count = 0;
    size_t size = 0;
    for (; count < MAX_PARTS; target = target->left) {
        bool is_variable = target->kind == EXPRESSION_LOCAL || target->kind == EXPRESSION_UPVALUE;
        if (is_variable && (count == 0 || target->variable->name != parser->environment)) {
            parts[count] = target->variable->name->string;
        } else if (target->kind == EXPRESSION_INDEX && expression_is_string(target->right) &&
                   target->right->symbol->token == TOKEN_NAME) {
            parts[count] = target->right->symbol->string;
        } else {
            break;
        }
        size += parts[count++]->length + 1;
        if (is_variable) {
            break;
        }
    }
    if (count == 0) {
        return nullptr;
    }
    char *text = arena_take(parser->compilation, size);
    for (char *end = text; count--;) {
        end = mempcpy(end, parts[count]->bytes, parts[count]->length);
        *end++ = is_method && count == 1 ? ':' : '.';
    }
    return string_new(parser->compilation->thread, text, size - 1);
}

[[noreturn]] static void fail_read_only(Parser *parser, const Symbol *name) {
    compilation_fail(parser->compilation, parser->lexer.line,
                     "attempt to assign to const variable '%s'", name->string->bytes);
}

// `name` is the target's first token, which is all that is left of a propagated constant.
static void check_target(Parser *parser, const Expression *target, const Symbol *name) {
    if (target->parenthesized || target->kind == EXPRESSION_CALL) {
        lexer_fail(&parser->lexer, "syntax error");
    }
    if (target->kind == EXPRESSION_INDEX) {
        return;
    }
    if (target->kind == EXPRESSION_CONSTANT || target->variable->read_only) {
        fail_read_only(parser, name);
    }
    target->variable->assigned = true;
}

static Statement *parse_function_statement(Parser *parser, int line) {
    Symbol *name = parser_expect_name(parser);
    Expression *target = expression_for_name(parser, name);
    bool is_method = false;
    while (!is_method && (parser_at(parser, '.') || parser_at(parser, ':'))) {
        is_method = parser_at(parser, ':');
        lexer_advance(&parser->lexer);
        target = parse_field(parser, EXPRESSION_INDEX, target);
    }
    Statement *statement = statement_new(parser, STATEMENT_ASSIGN);
    statement->line = line;
    statement->targets = target;
    statement->values = parse_function(parser, line, is_method);
    check_target(parser, target, name);
    statement->values->function->name = target_name(parser, target, is_method);
    return statement;
}

static Statement *parse_local_function(Parser *parser) {
    Variable *variable = scope_declare(parser, parser_expect_name(parser));
    scope_activate(parser, variable);
    Expression *value = parse_function(parser, parser->lexer.line, false);
    value->function->name = variable->name->string;
    Statement *statement =
        statement_new(parser, variable->captured ? STATEMENT_RECURSIVE_FUNCTION : STATEMENT_LOCAL);
    statement->variables = variable;
    statement->values = value;
    return statement;
}

// ---- Declarations and assignments ----

static void parse_attribute(Parser *parser, Variable *variable) {
    if (!parser_accept(parser, '<')) {
        return;
    }
    const char *attribute = parser_expect_name(parser)->string->bytes;
    parser_expect(parser, '>');
    variable->read_only = true;
    variable->closes = strcmp(attribute, "close") == 0;
    if (!variable->closes && strcmp(attribute, "const") != 0) {
        compilation_fail(parser->compilation, parser->lexer.line, "unknown attribute '%s'",
                         attribute);
    }
}

// Names the functions among the values, and propagates a last <const> whose value is known.
static void bind_values(Statement *statement) {
    Expression **link = &statement->values;
    for (Variable *variable = statement->variables; variable && *link; variable = variable->next) {
        Expression *value = *link;
        if (value->kind == EXPRESSION_FUNCTION) {
            value->function->name = variable->name->string;
        }
        if (value->kind == EXPRESSION_CONSTANT && variable->read_only && !variable->closes &&
            !variable->next && !value->next) {
            variable->constant = value;
        }
        link = &value->next;
    }
}

static Statement *parse_local(Parser *parser) {
    Statement *statement = statement_new(parser, STATEMENT_LOCAL);
    Variable **end = &statement->variables;
    int closing_count = 0;
    do {
        Variable *variable = *end = scope_declare(parser, parser_expect_name(parser));
        end = &variable->next;
        parse_attribute(parser, variable);
        closing_count += variable->closes;
        if (closing_count > 1) {
            compilation_fail(parser->compilation, parser->lexer.line,
                             "multiple to-be-closed variables in local list");
        }
    } while (parser_accept(parser, ','));
    if (parser_accept(parser, '=')) {
        statement->values = parse_expression_list(parser);
    }
    statement->line = parser->lexer.last_line;
    bind_values(statement);
    scope_activate(parser, statement->variables);
    return statement;
}

static Statement *parse_call_or_assignment(Parser *parser) {
    const Symbol *name = parser->lexer.token.symbol;
    Expression *first = parse_suffixed(parser);
    if (!parser_at(parser, '=') && !parser_at(parser, ',')) {
        if (first->kind != EXPRESSION_CALL || first->parenthesized) {
            lexer_fail(&parser->lexer, "syntax error");
        }
        Statement *statement = statement_new(parser, STATEMENT_CALL);
        statement->values = first;
        return statement;
    }
    unsigned nesting = parser->nesting;
    check_target(parser, first, name);
    for (Expression *last = first; parser_accept(parser, ','); last = last->next) {
        name = parser->lexer.token.symbol;
        last->next = parse_suffixed(parser);
        parser_nest(parser); // The code generator recurses over the targets.
        check_target(parser, last->next, name);
    }
    parser_expect(parser, '=');
    Expression *values = parse_expression_list(parser);
    parser->nesting = nesting;
    for (Expression *target = first, *value = values; target && value;
         target = target->next, value = value->next) {
        if (value->kind == EXPRESSION_FUNCTION) {
            value->function->name = target_name(parser, target, false);
        }
    }
    Statement *statement = statement_new(parser, STATEMENT_ASSIGN);
    statement->targets = first;
    statement->values = values;
    return statement;
}

// ---- Control ----

static Statement *parse_if(Parser *parser, int line) {
    Statement *first = nullptr;
    Statement **end = &first;
    do {
        Statement *clause = *end = statement_new(parser, STATEMENT_IF);
        end = &clause->otherwise;
        clause->values = parse_expression(parser);
        parser_expect(parser, TOKEN_THEN);
        clause->values->use_line = parser->lexer.last_line;
        parse_body(parser, clause);
    } while (parser_accept(parser, TOKEN_ELSEIF));
    if (parser_accept(parser, TOKEN_ELSE)) {
        *end = statement_new(parser, STATEMENT_IF);
        parse_body(parser, *end);
    }
    parser_expect_closing(parser, TOKEN_END, TOKEN_IF, line);
    return first;
}

static void parse_loop_body(Parser *parser, Statement *loop, int opening, int line) {
    parser_expect(parser, TOKEN_DO);
    loop->body_line = parser->lexer.last_line;
    parser->scope->loop_count++;
    parse_body(parser, loop);
    parser->scope->loop_count--;
    parser_expect_closing(parser, TOKEN_END, opening, line);
    loop->end_line = parser->lexer.last_line;
}

static Statement *parse_while(Parser *parser, int line) {
    Statement *loop = statement_new(parser, STATEMENT_WHILE);
    loop->values = parse_expression(parser);
    parse_loop_body(parser, loop, TOKEN_WHILE, line);
    return loop;
}

static Statement *parse_repeat(Parser *parser, int line) {
    Statement *loop = statement_new(parser, STATEMENT_REPEAT);
    Block block;
    scope_enter_block(parser, &block);
    parser->scope->loop_count++;
    loop->body = parse_statements(parser);
    parser->scope->loop_count--;
    parser_expect_closing(parser, TOKEN_UNTIL, TOKEN_REPEAT, line);
    loop->values = parse_expression(parser);
    loop->body_end_line = parser->lexer.last_line;
    scope_leave_block(parser);
    return loop;
}

static void parse_range(Parser *parser, Statement *loop) {
    parser_expect(parser, '=');
    loop->values = parse_expression(parser);
    parser_expect(parser, ',');
    Expression *limit = loop->values->next = parse_expression(parser);
    if (parser_accept(parser, ',')) {
        limit->next = parse_expression(parser);
    } else {
        limit->next = expression_new(parser, EXPRESSION_CONSTANT);
        limit->next->operation = TAG_INTEGER;
        limit->next->payload.integer = 1;
    }
}

static Statement *parse_for(Parser *parser, int line) {
    Symbol *name = parser_expect_name(parser);
    bool is_numeric = parser_at(parser, '=');
    if (!is_numeric && !parser_at(parser, ',') && !parser_at(parser, TOKEN_IN)) {
        lexer_fail(&parser->lexer, "'=' or 'in' expected");
    }
    Statement *loop =
        statement_new(parser, is_numeric ? STATEMENT_NUMERIC_FOR : STATEMENT_GENERIC_FOR);
    Symbol *hidden = compilation_symbol_for(parser->compilation, "(for state)");
    Variable **end = &loop->variables;
    for (int count = is_numeric ? 3 : 4; count > 0; count--) {
        end = append_variable(parser, end, hidden);
    }
    end = append_variable(parser, end, name);
    if (is_numeric) {
        loop->line = line;
        parse_range(parser, loop);
    } else {
        while (parser_accept(parser, ',')) {
            end = append_variable(parser, end, parser_expect_name(parser));
        }
        parser_expect(parser, TOKEN_IN);
        loop->line = parser->lexer.line;
        loop->values = parse_expression_list(parser);
    }
    Block block;
    scope_enter_block(parser, &block);
    scope_activate(parser, loop->variables);
    parse_loop_body(parser, loop, TOKEN_FOR, line);
    scope_leave_block(parser);
    return loop;
}

// Reads a whole run of labels, because what follows the last decides the scope of them all.
static Statement *parse_labels(Parser *parser) {
    Statement *first = nullptr;
    for (Statement **end = &first; parser_accept(parser, TOKEN_DOUBLE_COLON); end = &(*end)->next) {
        Statement *statement = *end = statement_new(parser, STATEMENT_LABEL);
        Symbol *name = parser_expect_name(parser);
        statement->label =
            ARENA_NEW(parser->compilation, Label, .name = name, .line = statement->line);
        parser_expect(parser, TOKEN_DOUBLE_COLON);
        while (parser_accept(parser, ';')) {
        }
    }
    bool ends_block = at_block_end(parser) && !parser_at(parser, TOKEN_UNTIL);
    for (Statement *statement = first; statement; statement = statement->next) {
        scope_define_label(parser, statement->label, ends_block);
    }
    return first;
}

static Statement *parse_return(Parser *parser) {
    Expression *values = nullptr;
    if (!at_block_end(parser) && !parser_at(parser, ';')) {
        values = parse_expression_list(parser);
    }
    Statement *statement = statement_new(parser, STATEMENT_RETURN);
    statement->values = values;
    parser_accept(parser, ';');
    return statement;
}

// A list of statements, which is empty for a semicolon.
static Statement *parse_statement(Parser *parser) {
    int line = parser->lexer.token.line;
    if (parser_at(parser, TOKEN_NAME)) {
        return parse_call_or_assignment(parser);
    }
    if (parser_accept(parser, TOKEN_LOCAL)) {
        return parser_accept(parser, TOKEN_FUNCTION) ? parse_local_function(parser)
                                                     : parse_local(parser);
    }
    if (parser_accept(parser, TOKEN_IF)) {
        return parse_if(parser, line);
    }
    if (parser_accept(parser, TOKEN_RETURN)) {
        return parse_return(parser);
    }
    if (parser_accept(parser, TOKEN_FUNCTION)) {
        return parse_function_statement(parser, line);
    }
    if (parser_accept(parser, TOKEN_FOR)) {
        return parse_for(parser, line);
    }
    if (parser_accept(parser, TOKEN_WHILE)) {
        return parse_while(parser, line);
    }
    if (parser_accept(parser, TOKEN_REPEAT)) {
        return parse_repeat(parser, line);
    }
    if (parser_accept(parser, TOKEN_DO)) {
        Statement *statement = statement_new(parser, STATEMENT_BLOCK);
        parse_body(parser, statement);
        parser_expect_closing(parser, TOKEN_END, TOKEN_DO, line);
        return statement;
    }
    if (parser_accept(parser, TOKEN_BREAK)) {
        Statement *statement = statement_new(parser, STATEMENT_BREAK);
        scope_add_break(parser, statement);
        return statement;
    }
    if (parser_accept(parser, TOKEN_GOTO)) {
        Symbol *name = parser_expect_name(parser);
        Statement *statement = statement_new(parser, STATEMENT_GOTO);
        scope_add_goto(parser, statement, name);
        return statement;
    }
    if (parser_at(parser, TOKEN_DOUBLE_COLON)) {
        return parse_labels(parser);
    }
    return parser_accept(parser, ';') ? nullptr : parse_call_or_assignment(parser);
}

static Statement *parse_statements(Parser *parser) {
    Statement *first = nullptr;
    Statement **end = &first;
    parser_nest(parser);
    for (bool returned = false; !returned && !at_block_end(parser);) {
        returned = parser_at(parser, TOKEN_RETURN);
        *end = parse_statement(parser);
        while (*end) {
            end = &(*end)->next;
        }
    }
    parser->nesting--;
    return first;
}

Function *parse_chunk(Compilation *compilation, const char *bytes, size_t size) {
    Parser parser = {.compilation = compilation, .nesting = compilation->thread->vm->c_depth};
    FunctionScope scope;
    scope_enter_function(&parser, &scope, 0);
    scope_declare_environment(&parser);
    scope.function->is_vararg = true;
    lexer_open(&parser.lexer, compilation, bytes, size);
    scope.function->body = parse_statements(&parser);
    if (!parser_at(&parser, TOKEN_EOF)) {
        parser_expect(&parser, TOKEN_EOF);
    }
    return scope_leave_function(&parser);
}
