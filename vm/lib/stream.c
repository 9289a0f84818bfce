#include "vm/lib/stream.h"

#include "vm/lib/buffer.h"

#include <ctype.h>
#include <langinfo.h>

// ---- Numerals ----

enum { MAX_NUMERAL = 200 };

typedef struct {
    FILE *stream;
    int ahead;
    size_t length; // Passes MAX_NUMERAL if the numeral is too long.
    char text[MAX_NUMERAL + 1];
} Numeral;

static bool take_if(Numeral *numeral, bool wanted) {
    if (!wanted) {
        return false;
    }
    if (numeral->length >= MAX_NUMERAL) {
        numeral->length = MAX_NUMERAL + 1;
        return false;
    }
    numeral->text[numeral->length++] = (char)numeral->ahead;
    numeral->ahead = getc_unlocked(numeral->stream);
    return true;
}

static bool take_either(Numeral *numeral, char first, char second) {
    return take_if(numeral, numeral->ahead == first || numeral->ahead == second);
}

static bool take_digits(Numeral *numeral, bool hexadecimal) {
    bool any = false;
    while (take_if(numeral, hexadecimal ? isxdigit(numeral->ahead) : isdigit(numeral->ahead))) {
        any = true;
    }
    return any;
}

// Takes the longest text that could start a numeral.
static Value read_number(FILE *stream) {
    Numeral numeral;
    numeral.stream = stream;
    numeral.length = 0;
    do {
        numeral.ahead = getc_unlocked(stream);
    } while (isspace(numeral.ahead));
    take_either(&numeral, '-', '+');
    bool has_digits = take_either(&numeral, '0', '0');
    bool hexadecimal = has_digits && take_either(&numeral, 'x', 'X');
    has_digits = take_digits(&numeral, hexadecimal) || (has_digits && !hexadecimal);
    if (take_either(&numeral, '.', nl_langinfo(RADIXCHAR)[0])) {
        has_digits |= take_digits(&numeral, hexadecimal);
    }
    if (has_digits && take_either(&numeral, hexadecimal ? 'p' : 'e', hexadecimal ? 'P' : 'E')) {
        take_either(&numeral, '-', '+');
        take_digits(&numeral, false);
    }
    ungetc(numeral.ahead, stream);
    if (numeral.length > MAX_NUMERAL) {
        return nil_value();
    }
    numeral.text[numeral.length] = '\0';
    Value number;
    return number_from_text(numeral.text, numeral.length, &number) ? number : nil_value();
}

// ---- Text ----

static void push_line(Thread *thread, FILE *stream, bool keep_end) {
    Buffer buffer;
    buffer_open(&buffer, thread);
    if (buffer_read_line(&buffer, stream)) {
        buffer.next -= !keep_end && buffer.next[-1] == '\n';
        buffer_give(&buffer);
    } else {
        stack_push(thread, nil_value());
    }
}

static void push_bytes(Thread *thread, FILE *stream, size_t limit, bool may_be_empty) {
    Buffer buffer;
    buffer_open(&buffer, thread);
    for (bool filled = true; filled && limit > 0;) {
        char *room = buffer_reserve(&buffer, 1);
        size_t wanted =
            (size_t)(buffer.limit - room) < limit ? (size_t)(buffer.limit - room) : limit;
        size_t count = fread_unlocked(room, 1, wanted, stream);
        buffer.next += count;
        limit -= count;
        filled = count == wanted;
    }
    if (may_be_empty || buffer_length(&buffer) > 0) {
        buffer_give(&buffer);
    } else {
        stack_push(thread, nil_value());
    }
}

static void push_by_format(Thread *thread, FILE *stream, int position) {
    if (is_number(argument(thread, position))) {
        size_t count = (size_t)check_integer(thread, position);
        push_bytes(thread, stream, count,
                   count == 0 && ungetc(getc_unlocked(stream), stream) != EOF);
        return;
    }
    const char *format = check_string(thread, position)->bytes;
    format += *format == '*';
    if (*format == 'l' || *format == 'L') {
        push_line(thread, stream, *format == 'L');
    } else if (*format == 'a') {
        push_bytes(thread, stream, SIZE_MAX, true);
    } else {
        check_argument(thread, *format == 'n', position, "invalid format");
        stack_push(thread, read_number(stream));
    }
}

int stream_read(Thread *thread, FILE *stream, int first, int last) {
    int before = argument_count(thread);
    clearerr_unlocked(stream);
    if (first > last) {
        push_line(thread, stream, false);
    } else {
        reserve_results(thread, (size_t)(last - first) + LUA_MINSTACK, "too many arguments");
        do {
            push_by_format(thread, stream, first);
        } while (first++ < last && !is_nil(thread->top[-1]));
    }
    return ferror_unlocked(stream) ? luaL_fileresult(thread, false, nullptr)
                                   : argument_count(thread) - before;
}

bool stream_write(Thread *thread, FILE *stream, int first, int last) {
    bool written = true;
    for (int position = first; position <= last; position++) {
        Value value = argument(thread, position);
        char digits[NUMBER_TEXT_SIZE];
        const char *bytes = digits;
        size_t length;
        if (is_number(value)) {
            // Unlike tostring, the reference does not mark a whole float with ".0" here.
            length = number_to_text(value, digits);
            bool is_marked =
                value.tag == TAG_FLOAT && digits[length - 1] == '0' && !isdigit(digits[length - 2]);
            length -= is_marked ? 2 : 0;
        } else {
            const String *text = check_string(thread, position);
            bytes = text->bytes;
            length = text->length;
        }
        written = written && (length == 1 ? putc_unlocked(*bytes, stream) != EOF
                                          : fwrite_unlocked(bytes, 1, length, stream) == length);
    }
    return written;
}
