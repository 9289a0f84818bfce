#include "vm/compiler/lexer.h"

#include "vm/runtime/number.h"

#include <limits.h>

static const char *const spellings[] = {
#define SPELL(name, text) text,
    RESERVED_WORDS(SPELL) OTHER_TOKENS(SPELL)
#undef SPELL
};

// Lua's letters are those of ASCII, whatever the locale.
enum { LETTER = 1, DIGIT = 2, HEXADECIMAL = 4, BLANK = 8, NEWLINE = 16 };
static const uint8_t classes[256] = {
    ['0' ... '9'] = DIGIT | HEXADECIMAL,
    ['a' ... 'f'] = LETTER | HEXADECIMAL,
    ['A' ... 'F'] = LETTER | HEXADECIMAL,
    ['g' ... 'z'] = LETTER,
    ['G' ... 'Z'] = LETTER,
    ['_'] = LETTER,
    [' '] = BLANK,
    ['\t'] = BLANK,
    ['\v'] = BLANK,
    ['\f'] = BLANK,
    ['\n'] = NEWLINE,
    ['\r'] = NEWLINE,
};

static bool is(char character, unsigned wanted) {
    return classes[(uint8_t)character] & wanted;
}

// ---- Errors ----

const char *lexer_spelling(Lexer *lexer, int kind) {
    if (kind <= TOKEN_LAST_CHARACTER) {
        bool is_printable = kind >= ' ' && kind <= '~';
        return compilation_format(lexer->compilation, is_printable ? "'%c'" : "'<\\%d>'", kind);
    }
    const char *spelling = spellings[kind - TOKEN_AND];
    return kind < TOKEN_EOF ? compilation_format(lexer->compilation, "'%s'", spelling) : spelling;
}

[[noreturn]] static void fail_near(Lexer *lexer, const char *message, const char *start,
                                   const char *end) {
    int length = end - start > INT_MAX / 2 ? INT_MAX / 2 : (int)(end - start);
    compilation_fail(lexer->compilation, lexer->line, "%s near '%.*s'", message, length, start);
}

[[noreturn]] static void fail_at_end(Lexer *lexer, const char *message) {
    compilation_fail(lexer->compilation, lexer->line, "%s near <eof>", message);
}

void lexer_fail(Lexer *lexer, const char *message) {
    const Token *token = &lexer->token;
    if (token->kind > TOKEN_EOF) {
        fail_near(lexer, message, token->text, token->text + token->length);
    }
    if (token->kind == 0) {
        compilation_fail(lexer->compilation, lexer->line, "%s", message);
    }
    compilation_fail(lexer->compilation, lexer->line, "%s near %s", message,
                     lexer_spelling(lexer, token->kind));
}

// ---- Line ends and long brackets ----

// Any of \n, \r, \r\n and \n\r ends one line.
static char *skip_newline(Lexer *lexer, char *cursor) {
    if (UNLIKELY(++lexer->line == INT_MAX)) {
        compilation_fail(lexer->compilation, lexer->line, "chunk has too many lines");
    }
    return cursor + 1 + (is(cursor[1], NEWLINE) && cursor[1] != cursor[0]);
}

// The length of a long bracket such as "[==[" or "]]" at the cursor, or 0.
static size_t bracket_length(const char *cursor) {
    size_t length = 1;
    while (cursor[length] == '=') {
        length++;
    }
    return cursor[length] == cursor[0] ? length + 1 : 0;
}

// Moves past a long string or comment that opens at `start`. Leaves it there with its line ends
// made plain, and returns the end of its contents.
static char *scan_long(Lexer *lexer, char *start, size_t bracket, const char *what) {
    int first_line = lexer->line;
    char *cursor = start + bracket;
    char *output = cursor;
    if (is(*cursor, NEWLINE)) {
        cursor = skip_newline(lexer, cursor);
    }
    while (*cursor != ']' || bracket_length(cursor) != bracket) {
        if (cursor == lexer->end) {
            fail_at_end(lexer, compilation_format(lexer->compilation,
                                                  "unfinished long %s (starting at line %d)", what,
                                                  first_line));
        }
        if (is(*cursor, NEWLINE)) {
            cursor = skip_newline(lexer, cursor);
            *output++ = '\n';
        } else {
            *output++ = *cursor++;
        }
    }
    memmove(output, cursor, bracket);
    lexer->cursor = cursor + bracket;
    return output;
}

static char *skip_comment(Lexer *lexer, char *cursor) {
    size_t bracket = *cursor == '[' ? bracket_length(cursor) : 0;
    if (bracket) {
        scan_long(lexer, cursor, bracket, "comment");
        return lexer->cursor;
    }
    cursor += strcspn(cursor, "\r\n");
    while (*cursor == '\0' && cursor != lexer->end) {
        cursor += 1 + strcspn(cursor + 1, "\r\n");
    }
    return cursor;
}

// ---- Strings ----

typedef struct {
    Lexer *lexer;
    char *start;     // The opening quote.
    char *output;    // The end of what has been decoded.
    char *backslash; // The start of the escape being read.
    char *cursor;
} Quoted;

// The message shows the string so far, and the escape up to the character at fault.
[[noreturn]] static void fail_escape(Quoted *quoted, const char *message) {
    size_t length =
        (size_t)(quoted->cursor - quoted->backslash) + (quoted->cursor != quoted->lexer->end);
    memmove(quoted->output, quoted->backslash, length);
    fail_near(quoted->lexer, message, quoted->start, quoted->output + length);
}

static uint32_t read_hexadecimal_digit(Quoted *quoted) {
    if (!is(*quoted->cursor, HEXADECIMAL)) {
        fail_escape(quoted, "hexadecimal digit expected");
    }
    char digit = *quoted->cursor++;
    return (uint32_t)(is(digit, DIGIT) ? digit - '0' : (digit | ' ') - 'a' + 10);
}

static void read_unicode_escape(Quoted *quoted) {
    if (*quoted->cursor != '{') {
        fail_escape(quoted, "missing '{'");
    }
    quoted->cursor++;
    uint32_t code = read_hexadecimal_digit(quoted);
    while (is(*quoted->cursor, HEXADECIMAL)) {
        if (code > INT32_MAX >> 4) {
            fail_escape(quoted, "UTF-8 value too large");
        }
        code = code << 4 | read_hexadecimal_digit(quoted);
    }
    if (*quoted->cursor != '}') {
        fail_escape(quoted, "missing '}'");
    }
    quoted->cursor++;
    if (code < 0x80) {
        *quoted->output++ = (char)code;
        return;
    }
    // With n continuation bytes, a sequence holds 5n + 6 bits.
    int rest = (32 - __builtin_clz(code) - 2) / 5;
    *quoted->output++ = (char)(0xFF80U >> rest | code >> 6 * rest);
    while (rest--) {
        *quoted->output++ = (char)(0x80 | (code >> 6 * rest & 0x3F));
    }
}

static void read_decimal_escape(Quoted *quoted) {
    int code = 0;
    for (int count = 0; count < 3 && is(*quoted->cursor, DIGIT); count++) {
        code = code * 10 + *quoted->cursor++ - '0';
    }
    if (code > UCHAR_MAX) {
        fail_escape(quoted, "decimal escape too large");
    }
    *quoted->output++ = (char)code;
}

static void read_escape(Quoted *quoted) {
    static const char simple[256] = {['a'] = '\a', ['b'] = '\b', ['f'] = '\f', ['n'] = '\n',
                                     ['r'] = '\r', ['t'] = '\t', ['v'] = '\v', ['\\'] = '\\',
                                     ['"'] = '"',  ['\''] = '\''};
    quoted->backslash = quoted->cursor++;
    char letter = *quoted->cursor;
    if (simple[(uint8_t)letter]) {
        quoted->cursor++;
        *quoted->output++ = simple[(uint8_t)letter];
    } else if (is(letter, DIGIT)) {
        read_decimal_escape(quoted);
    } else if (is(letter, NEWLINE)) {
        quoted->cursor = skip_newline(quoted->lexer, quoted->cursor);
        *quoted->output++ = '\n';
    } else if (letter == 'x') {
        quoted->cursor++;
        uint32_t high = read_hexadecimal_digit(quoted);
        uint32_t low = read_hexadecimal_digit(quoted);
        *quoted->output++ = (char)(high << 4 | low);
    } else if (letter == 'u') {
        quoted->cursor++;
        read_unicode_escape(quoted);
    } else if (letter == 'z') {
        char *cursor = quoted->cursor + 1;
        while (is(*cursor, BLANK | NEWLINE)) {
            cursor = is(*cursor, BLANK) ? cursor + 1 : skip_newline(quoted->lexer, cursor);
        }
        quoted->cursor = cursor;
    } else if (quoted->cursor != quoted->lexer->end) {
        fail_escape(quoted, "invalid escape sequence");
    }
}

static int finish_string(Lexer *lexer, Token *token, const char *end, size_t delimiter) {
    size_t length = (size_t)(end - token->text) - delimiter;
    token->symbol = compilation_symbol(lexer->compilation, token->text + delimiter, length);
    token->length = length + 2 * delimiter;
    return TOKEN_STRING;
}

static int scan_quoted(Lexer *lexer, Token *token, char *start) {
    char quote = *start;
    char *cursor = start + 1;
    char *output = cursor;
    while (*cursor != quote) {
        if (UNLIKELY(cursor == lexer->end)) {
            fail_at_end(lexer, "unfinished string");
        }
        if (UNLIKELY(is(*cursor, NEWLINE))) {
            fail_near(lexer, "unfinished string", start, output);
        }
        if (*cursor == '\\') {
            Quoted quoted = {.lexer = lexer, .start = start, .output = output, .cursor = cursor};
            read_escape(&quoted);
            output = quoted.output;
            cursor = quoted.cursor;
        } else {
            *output++ = *cursor++;
        }
    }
    *output = quote;
    lexer->cursor = cursor + 1;
    return finish_string(lexer, token, output, 1);
}

static int scan_bracket(Lexer *lexer, Token *token, char *start) {
    size_t bracket = bracket_length(start);
    if (bracket) {
        return finish_string(lexer, token, scan_long(lexer, start, bracket, "string"), bracket);
    }
    if (start[1] == '=') {
        fail_near(lexer, "invalid long string delimiter", start,
                  start + 1 + strspn(start + 1, "="));
    }
    return '[';
}

// ---- Numbers, words and operators ----

// Takes all that looks like part of a number, so that "3x" and "1..2" are errors.
static int scan_number(Lexer *lexer, Token *token, char *start) {
    bool is_hexadecimal = start[0] == '0' && (start[1] | ' ') == 'x';
    char exponent = is_hexadecimal ? 'p' : 'e';
    char *cursor = start + (is_hexadecimal ? 2 : 1);
    for (;; cursor++) {
        if ((*cursor | ' ') == exponent) {
            cursor += cursor[1] == '+' || cursor[1] == '-';
        } else if (!is(*cursor, HEXADECIMAL) && *cursor != '.') {
            break;
        }
    }
    cursor += is(*cursor, LETTER);
    char following = *cursor;
    *cursor = '\0';
    token->length = (size_t)(cursor - start);
    if (!number_from_text(start, token->length, &token->number)) {
        fail_near(lexer, "malformed number", start, cursor);
    }
    *cursor = following;
    lexer->cursor = cursor;
    return TOKEN_NUMBER;
}

static int classify_word(const char *word) {
    for (int kind = TOKEN_AND; kind <= TOKEN_WHILE; kind++) {
        const char *spelling = spellings[kind - TOKEN_AND];
        if (spelling[0] == word[0] && strcmp(spelling, word) == 0) {
            return kind;
        }
    }
    return TOKEN_NAME;
}

static int scan_word(Lexer *lexer, Token *token, char *start) {
    char *cursor = start + 1;
    while (is(*cursor, LETTER | DIGIT)) {
        cursor++;
    }
    lexer->cursor = cursor;
    token->length = (size_t)(cursor - start);
    Symbol *symbol = token->symbol = compilation_symbol(lexer->compilation, start, token->length);
    if (!symbol->token) {
        symbol->token = classify_word(symbol->string->bytes);
    }
    return symbol->token;
}

static bool take(Lexer *lexer, char character) {
    bool found = *lexer->cursor == character;
    lexer->cursor += found;
    return found;
}

static int scan_kind(Lexer *lexer, Token *token) {
    char *cursor = lexer->cursor;
    for (;;) {
        if (is(*cursor, BLANK)) {
            cursor++;
        } else if (is(*cursor, NEWLINE)) {
            cursor = skip_newline(lexer, cursor);
        } else if (cursor[0] == '-' && cursor[1] == '-') {
            cursor = skip_comment(lexer, cursor + 2);
        } else {
            break;
        }
    }
    token->text = cursor;
    if (is(*cursor, LETTER)) {
        return scan_word(lexer, token, cursor);
    }
    lexer->cursor = cursor + 1;
    switch (*cursor) {
    case '0' ... '9':
        return scan_number(lexer, token, cursor);
    case '"':
    case '\'':
        return scan_quoted(lexer, token, cursor);
    case '[':
        return scan_bracket(lexer, token, cursor);
    case '.':
        if (take(lexer, '.')) {
            return take(lexer, '.') ? TOKEN_DOTS : TOKEN_CONCAT;
        }
        return is(cursor[1], DIGIT) ? scan_number(lexer, token, cursor) : '.';
    case '=':
        return take(lexer, '=') ? TOKEN_EQUAL : '=';
    case '~':
        return take(lexer, '=') ? TOKEN_NOT_EQUAL : '~';
    case '<':
        return take(lexer, '=') ? TOKEN_LESS_EQUAL : take(lexer, '<') ? TOKEN_SHIFT_LEFT : '<';
    case '>':
        return take(lexer, '=') ? TOKEN_GREATER_EQUAL : take(lexer, '>') ? TOKEN_SHIFT_RIGHT : '>';
    case '/':
        return take(lexer, '/') ? TOKEN_FLOOR_DIVIDE : '/';
    case ':':
        return take(lexer, ':') ? TOKEN_DOUBLE_COLON : ':';
    default:
        if (cursor == lexer->end) {
            lexer->cursor = cursor;
            return TOKEN_EOF;
        }
        return (uint8_t)*cursor;
    }
}

static void scan(Lexer *lexer, Token *token) {
    token->kind = scan_kind(lexer, token);
    token->line = lexer->line;
}

void lexer_advance(Lexer *lexer) {
    lexer->last_line = lexer->token.line;
    if (lexer->has_ahead) {
        lexer->token = lexer->ahead;
        lexer->has_ahead = false;
    } else {
        scan(lexer, &lexer->token);
    }
}

int lexer_peek(Lexer *lexer) {
    if (!lexer->has_ahead) {
        scan(lexer, &lexer->ahead);
        lexer->has_ahead = true;
    }
    return lexer->ahead.kind;
}

void lexer_open(Lexer *lexer, Compilation *compilation, const char *bytes, size_t size) {
    char *copy = arena_take(compilation, size + 1);
    if (size) {
        memcpy(copy, bytes, size);
    }
    copy[size] = '\0';
    *lexer = (Lexer){
        .compilation = compilation, .cursor = copy, .end = copy + size, .line = 1, .last_line = 1};
    scan(lexer, &lexer->token);
}
