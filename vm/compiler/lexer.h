// Splits source text into tokens.
#pragma once

#include "vm/compiler/compilation.h"

// clang-format off
#define RESERVED_WORDS(X)                                                                          \
    X(AND, "and") X(BREAK, "break") X(DO, "do") X(ELSE, "else") X(ELSEIF, "elseif") X(END, "end")  \
    X(FALSE, "false") X(FOR, "for") X(FUNCTION, "function") X(GOTO, "goto") X(IF, "if")            \
    X(IN, "in") X(LOCAL, "local") X(NIL, "nil") X(NOT, "not") X(OR, "or") X(REPEAT, "repeat")      \
    X(RETURN, "return") X(THEN, "then") X(TRUE, "true") X(UNTIL, "until") X(WHILE, "while")
#define OTHER_TOKENS(X)                                                                            \
    X(FLOOR_DIVIDE, "//") X(CONCAT, "..") X(DOTS, "...") X(EQUAL, "==") X(GREATER_EQUAL, ">=")     \
    X(LESS_EQUAL, "<=") X(NOT_EQUAL, "~=") X(SHIFT_LEFT, "<<") X(SHIFT_RIGHT, ">>")                \
    X(DOUBLE_COLON, "::") X(EOF, "<eof>") X(NAME, "<name>") X(NUMBER, "<number>")                  \
    X(STRING, "<string>")

// A token of one character is that character.
enum {
    TOKEN_LAST_CHARACTER = 255,
#define DECLARE(name, text) TOKEN_##name,
    RESERVED_WORDS(DECLARE)
    OTHER_TOKENS(DECLARE)
#undef DECLARE
    TOKEN_COUNT
};
// clang-format on

typedef struct {
    int kind;
    int line;         // Where it ends.
    const char *text; // For messages about numbers and strings.
    size_t length;
    union {
        Symbol *symbol;
        Value number;
    };
} Token;

typedef struct {
    Compilation *compilation;
    char *cursor; // In a private copy that ends with a zero byte; strings are decoded in place.
    const char *end;
    int line;
    int last_line; // Of the token before the current one.
    Token token;
    Token ahead;
    bool has_ahead;
} Lexer;

// Reads the first token.
void lexer_open(Lexer *lexer, Compilation *compilation, const char *bytes, size_t size);
void lexer_advance(Lexer *lexer);
// The kind of the token after the current one.
int lexer_peek(Lexer *lexer);

// A kind of token as messages spell it.
const char *lexer_spelling(Lexer *lexer, int kind);
// Raises a syntax error "near" the current token.
[[noreturn]] void lexer_fail(Lexer *lexer, const char *message);
