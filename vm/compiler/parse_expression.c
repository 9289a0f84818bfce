// Expressions, by precedence climbing. Operations on constants are folded as they are read.
#include "vm/compiler/parser.h"

#include "vm/runtime/number.h"

// ---- Tokens ----

[[noreturn]] static void fail_expected(Parser *parser, int kind) {
    Lexer *lexer = &parser->lexer;
    lexer_fail(lexer,
               compilation_format(parser->compilation, "%s expected", lexer_spelling(lexer, kind)));
}

void parser_expect(Parser *parser, int kind) {
    if (!parser_accept(parser, kind)) {
        fail_expected(parser, kind);
    }
}

void parser_expect_closing(Parser *parser, int kind, int opening, int line) {
    Lexer *lexer = &parser->lexer;
    if (!parser_at(parser, kind) && line != lexer->line) {
        lexer_fail(lexer, compilation_format(
                              parser->compilation, "%s expected (to close %s at line %d)",
                              lexer_spelling(lexer, kind), lexer_spelling(lexer, opening), line));
    }
    parser_expect(parser, kind);
}

Symbol *parser_expect_name(Parser *parser) {
    Symbol *name = parser->lexer.token.symbol;
    parser_expect(parser, TOKEN_NAME);
    return name;
}

// ---- Nodes ----

Expression *expression_new(Parser *parser, ExpressionKind kind) {
    int line = parser->lexer.last_line;
    Expression *expression =
        parser->spare ? parser->spare : arena_take(parser->compilation, sizeof *expression);
    parser->spare = nullptr;
    *expression = (Expression){.kind = kind, .line = line, .use_line = line};
    return expression;
}

static Expression *new_pair(Parser *parser, ExpressionKind kind, Expression *left,
                            Expression *right) {
    Expression *expression = expression_new(parser, kind);
    expression->left = left;
    expression->right = right;
    return expression;
}

static Expression *new_constant(Parser *parser, Value value) {
    Expression *expression = expression_new(parser, EXPRESSION_CONSTANT);
    expression->operation = (uint8_t)value.tag;
    expression->payload = value.as;
    return expression;
}

static Expression *new_string(Parser *parser, Symbol *symbol) {
    return new_constant(parser, object_value(symbol, TAG_STRING));
}

// Notes that the token just read makes use of the expression.
static Expression *use(const Parser *parser, Expression *expression) {
    expression->use_line = parser->lexer.last_line;
    return expression;
}

Expression *expression_for_name(Parser *parser, Symbol *name) {
    Variable *variable = name->variable;
    if (!variable) {
        Expression *environment = expression_for_name(parser, parser->environment);
        return new_pair(parser, EXPRESSION_INDEX, environment, new_string(parser, name));
    }
    if (variable->constant) {
        const Expression *constant = variable->constant;
        return new_constant(parser, make_value(constant->payload, constant->operation));
    }
    Expression *expression = expression_new(parser, EXPRESSION_LOCAL);
    expression->variable = variable;
    if (variable->owner != parser->scope->function) {
        expression->kind = EXPRESSION_UPVALUE;
        expression->operation = (uint8_t)scope_capture(parser, variable);
    }
    return expression;
}

// ---- Constructors, calls and indexing ----

static Expression *parse_constructor_item(Parser *parser) {
    Expression *key;
    if (parser_at(parser, TOKEN_NAME) && lexer_peek(&parser->lexer) == '=') {
        key = new_string(parser, parser_expect_name(parser));
    } else if (parser_accept(parser, '[')) {
        key = parse_expression(parser);
        parser_expect(parser, ']');
    } else {
        return parse_expression(parser);
    }
    parser_expect(parser, '=');
    Expression *value = parse_expression(parser);
    if (value->kind == EXPRESSION_FUNCTION && expression_is_string(key) &&
        key->symbol->token == TOKEN_NAME) {
        value->function->name = key->symbol->string;
    }
    if (key->kind != EXPRESSION_CONSTANT || value->kind != EXPRESSION_CONSTANT) {
        return new_pair(parser, EXPRESSION_PAIR, key, value);
    }
    value->kind = EXPRESSION_DATUM;
    value->line = parser->lexer.last_line;
    value->key_tag = key->operation;
    value->key = key->payload;
    parser->spare = key;
    return value;
}

static Expression *parse_constructor(Parser *parser) {
    Expression *table = expression_new(parser, EXPRESSION_TABLE);
    int line = parser->lexer.token.line;
    parser_expect(parser, '{');
    Expression **end = &table->right;
    Expression *item = nullptr;
    while (!parser_at(parser, '}')) {
        item = *end = parse_constructor_item(parser);
        end = &item->next;
        if (!parser_accept(parser, ',') && !parser_accept(parser, ';')) {
            break;
        }
        use(parser, item);
    }
    parser_expect_closing(parser, '}', '{', line);
    if (item) {
        use(parser, item);
    }
    table->closing_line = parser->lexer.last_line;
    return use(parser, table);
}

static Expression *parse_list(Parser *parser, Expression **last) {
    Expression *first = *last = parse_expression(parser);
    while (parser_accept(parser, ',')) {
        Expression *previous = use(parser, *last);
        *last = previous->next = parse_expression(parser);
    }
    return first;
}

Expression *parse_expression_list(Parser *parser) {
    Expression *last;
    return parse_list(parser, &last);
}

static Expression *parse_string(Parser *parser) {
    Symbol *symbol = parser->lexer.token.symbol;
    lexer_advance(&parser->lexer);
    return new_string(parser, symbol);
}

static Expression *parse_call(Parser *parser, Expression *callee) {
    int line = parser->lexer.token.line;
    Expression *arguments = nullptr;
    if (parser_accept(parser, '(')) {
        Expression *last = nullptr;
        if (!parser_at(parser, ')')) {
            arguments = parse_list(parser, &last);
        }
        parser_expect_closing(parser, ')', '(', line);
        if (last) {
            use(parser, last);
        }
    } else if (parser_at(parser, '{')) {
        arguments = parse_constructor(parser);
    } else if (parser_at(parser, TOKEN_STRING)) {
        arguments = parse_string(parser);
    } else {
        lexer_fail(&parser->lexer, "function arguments expected");
    }
    Expression *call = new_pair(parser, EXPRESSION_CALL, callee, arguments);
    call->operation = callee->kind == EXPRESSION_METHOD;
    call->line = line;
    return call;
}

Expression *parse_field(Parser *parser, ExpressionKind kind, Expression *object) {
    return new_pair(parser, kind, object, new_string(parser, parser_expect_name(parser)));
}

static Expression *parse_primary(Parser *parser) {
    if (parser_at(parser, TOKEN_NAME)) {
        return expression_for_name(parser, parser_expect_name(parser));
    }
    int line = parser->lexer.token.line;
    if (!parser_accept(parser, '(')) {
        lexer_fail(&parser->lexer, "unexpected symbol");
    }
    Expression *expression = parse_expression(parser);
    parser_expect_closing(parser, ')', '(', line);
    expression->parenthesized = true;
    return use(parser, expression);
}

Expression *parse_suffixed(Parser *parser) {
    Expression *expression = parse_primary(parser);
    for (;;) {
        switch (parser->lexer.token.kind) {
        case '.':
            lexer_advance(&parser->lexer);
            expression = parse_field(parser, EXPRESSION_INDEX, expression);
            break;
        case '[': {
            lexer_advance(&parser->lexer);
            Expression *key = parse_expression(parser);
            parser_expect(parser, ']');
            expression = new_pair(parser, EXPRESSION_INDEX, expression, key);
            break;
        }
        case ':': {
            lexer_advance(&parser->lexer);
            Expression *method = parse_field(parser, EXPRESSION_METHOD, expression);
            use(parser, expression);
            expression = parse_call(parser, method);
            break;
        }
        case '(':
        case '{':
        case TOKEN_STRING:
            expression = parse_call(parser, expression);
            break;
        default:
            return expression;
        }
    }
}

static Expression *parse_literal(Parser *parser, Value value) {
    lexer_advance(&parser->lexer);
    return new_constant(parser, value);
}

static Expression *parse_operand(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    switch (lexer->token.kind) {
    case TOKEN_NUMBER:
        return parse_literal(parser, lexer->token.number);
    case TOKEN_NIL:
        return parse_literal(parser, nil_value());
    case TOKEN_TRUE:
    case TOKEN_FALSE:
        return parse_literal(parser, boolean_value(parser_at(parser, TOKEN_TRUE)));
    case TOKEN_STRING:
        return parse_string(parser);
    case TOKEN_DOTS:
        if (!parser->scope->function->is_vararg) {
            lexer_fail(lexer, "cannot use '...' outside a vararg function");
        }
        lexer_advance(lexer);
        return expression_new(parser, EXPRESSION_VARARG);
    case '{':
        return parse_constructor(parser);
    case TOKEN_FUNCTION:
        lexer_advance(lexer);
        return parse_function(parser, lexer->line, false);
    default:
        return parse_suffixed(parser);
    }
}

// ---- Operators ----

typedef enum {
    BINDS_NOTHING,
    BINDS_OR,
    BINDS_AND,
    BINDS_COMPARISON,
    BINDS_BIT_OR,
    BINDS_BIT_XOR,
    BINDS_BIT_AND,
    BINDS_SHIFT,
    BINDS_CONCAT,
    BINDS_SUM,
    BINDS_PRODUCT,
    BINDS_UNARY,
    BINDS_POWER,
} Precedence;

typedef struct {
    uint8_t precedence;
    uint8_t kind;
    uint8_t operation;
} BinaryOperator;

static const BinaryOperator binary_operators[TOKEN_COUNT] = {
    [TOKEN_OR] = {BINDS_OR, EXPRESSION_OR, 0},
    [TOKEN_AND] = {BINDS_AND, EXPRESSION_AND, 0},
    [TOKEN_EQUAL] = {BINDS_COMPARISON, EXPRESSION_COMPARISON, COMPARE_EQUAL},
    [TOKEN_NOT_EQUAL] = {BINDS_COMPARISON, EXPRESSION_COMPARISON, COMPARE_NOT_EQUAL},
    ['<'] = {BINDS_COMPARISON, EXPRESSION_COMPARISON, COMPARE_LESS},
    [TOKEN_LESS_EQUAL] = {BINDS_COMPARISON, EXPRESSION_COMPARISON, COMPARE_LESS_EQUAL},
    ['>'] = {BINDS_COMPARISON, EXPRESSION_COMPARISON, COMPARE_GREATER},
    [TOKEN_GREATER_EQUAL] = {BINDS_COMPARISON, EXPRESSION_COMPARISON, COMPARE_GREATER_EQUAL},
    ['|'] = {BINDS_BIT_OR, EXPRESSION_ARITHMETIC, LUA_OPBOR},
    ['~'] = {BINDS_BIT_XOR, EXPRESSION_ARITHMETIC, LUA_OPBXOR},
    ['&'] = {BINDS_BIT_AND, EXPRESSION_ARITHMETIC, LUA_OPBAND},
    [TOKEN_SHIFT_LEFT] = {BINDS_SHIFT, EXPRESSION_ARITHMETIC, LUA_OPSHL},
    [TOKEN_SHIFT_RIGHT] = {BINDS_SHIFT, EXPRESSION_ARITHMETIC, LUA_OPSHR},
    [TOKEN_CONCAT] = {BINDS_CONCAT, EXPRESSION_CONCAT, 0},
    ['+'] = {BINDS_SUM, EXPRESSION_ARITHMETIC, LUA_OPADD},
    ['-'] = {BINDS_SUM, EXPRESSION_ARITHMETIC, LUA_OPSUB},
    ['*'] = {BINDS_PRODUCT, EXPRESSION_ARITHMETIC, LUA_OPMUL},
    ['/'] = {BINDS_PRODUCT, EXPRESSION_ARITHMETIC, LUA_OPDIV},
    [TOKEN_FLOOR_DIVIDE] = {BINDS_PRODUCT, EXPRESSION_ARITHMETIC, LUA_OPIDIV},
    ['%'] = {BINDS_PRODUCT, EXPRESSION_ARITHMETIC, LUA_OPMOD},
    ['^'] = {BINDS_POWER, EXPRESSION_ARITHMETIC, LUA_OPPOW},
};

// Leaves the result in `left`. An operation that would raise is left for run time.
static bool fold(int operation, Expression *left, const Expression *right) {
    Value result;
    if (!expression_is_number(left) || !expression_is_number(right) ||
        !number_arithmetic(operation, make_value(left->payload, left->operation),
                           make_value(right->payload, right->operation), &result)) {
        return false;
    }
    left->payload = result.as;
    left->operation = (uint8_t)result.tag;
    return true;
}

static Expression *combine_unary(Parser *parser, Opcode opcode, int line, Expression *operand) {
    if (opcode == OP_NOT && operand->kind == EXPRESSION_CONSTANT) {
        return new_constant(parser, boolean_value(operand->operation <= TAG_FALSE));
    }
    if ((opcode == OP_NEGATE && fold(LUA_OPUNM, operand, operand)) ||
        (opcode == OP_BIT_NOT && fold(LUA_OPBNOT, operand, operand))) {
        return operand;
    }
    Expression *expression = new_pair(parser, EXPRESSION_UNARY, nullptr, operand);
    expression->operation = opcode;
    expression->line = line;
    return expression;
}

static Expression *combine_binary(Parser *parser, BinaryOperator binary, int line, Expression *left,
                                  Expression *right) {
    if (binary.kind == EXPRESSION_ARITHMETIC && fold(binary.operation, left, right)) {
        return use(parser, left);
    }
    if (binary.kind == EXPRESSION_CONCAT && right->kind == EXPRESSION_CONCAT) {
        left->next = right->left;
        right->left = left;
        return right;
    }
    bool is_logical = binary.kind == EXPRESSION_AND || binary.kind == EXPRESSION_OR;
    if (is_logical && left->kind == binary.kind) {
        left->right->use_line = left->use_line;
        left->right = left->right->next = right;
        return use(parser, left);
    }
    if (is_logical || binary.kind == EXPRESSION_CONCAT) {
        left->next = right;
    }
    Expression *expression = new_pair(parser, binary.kind, left, right);
    expression->operation = binary.operation;
    if (binary.kind != EXPRESSION_COMPARISON) {
        expression->line = line;
    }
    return expression;
}

static Opcode unary_opcode(int token) {
    switch (token) {
    case '-':
        return OP_NEGATE;
    case '~':
        return OP_BIT_NOT;
    case '#':
        return OP_LENGTH;
    case TOKEN_NOT:
        return OP_NOT;
    default:
        return OPCODE_COUNT;
    }
}

// Reads operators that bind more tightly than `floor`.
static Expression *parse_above(Parser *parser, int floor) {
    Lexer *lexer = &parser->lexer;
    parser_nest(parser);
    Expression *left;
    Opcode unary = unary_opcode(lexer->token.kind);
    if (unary == OPCODE_COUNT) {
        left = parse_operand(parser);
    } else {
        int line = lexer->token.line;
        lexer_advance(lexer);
        left = combine_unary(parser, unary, line, parse_above(parser, BINDS_UNARY));
    }
    while (binary_operators[lexer->token.kind].precedence > floor) {
        BinaryOperator binary = binary_operators[lexer->token.kind];
        int line = lexer->token.line;
        lexer_advance(lexer);
        use(parser, left);
        bool groups_right = binary.precedence == BINDS_CONCAT || binary.precedence == BINDS_POWER;
        Expression *right = parse_above(parser, binary.precedence - groups_right);
        left = combine_binary(parser, binary, line, left, right);
    }
    parser->nesting--;
    return left;
}

Expression *parse_expression(Parser *parser) {
    return parse_above(parser, BINDS_NOTHING);
}
