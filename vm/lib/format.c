// string.format. Integers, strings and plain "%f" and "%g" are written here; the C library does the
// rest.
#include "vm/lib/buffer.h"
#include "vm/lib/functions.h"

#include <ctype.h>
#include <float.h>
#include <langinfo.h>

enum { FLAG_LEFT = 1, FLAG_PLUS = 2, FLAG_SPACE = 4, FLAG_ALTERNATE = 8, FLAG_ZERO = 16 };
enum { ANY_FLAG = 31, HAS_PRECISION = 32, MALFORMED = 64 };
enum { MAX_SPECIFIER = 22, MAX_CONVERSION = 120 + DBL_MAX_10_EXP };

typedef struct {
    const char *text; // From after the '%' up to the conversion's letter.
    size_t length;
    unsigned flags;
    size_t width;
    size_t precision;
    char letter;
} Specifier;

static bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static const char *read_two_digits(const char *next, size_t *number) {
    for (int count = 0; count < 2 && is_digit(*next); count++) {
        *number = *number * 10 + (size_t)(*next++ - '0');
    }
    return next;
}

static unsigned flag_of(char byte) {
    switch (byte) {
    case '-':
        return FLAG_LEFT;
    case '+':
        return FLAG_PLUS;
    case ' ':
        return FLAG_SPACE;
    case '#':
        return FLAG_ALTERNATE;
    case '0':
        return FLAG_ZERO;
    default:
        return 0;
    }
}

ALWAYS_INLINE void read_specifier(Thread *thread, Specifier *specifier, const char *text) {
    *specifier = (Specifier){.text = text, .letter = *text};
    if (LIKELY(*text > '9')) {
        return;
    }
    const char *next = text;
    for (; flag_of(*next) != 0; next++) {
        specifier->flags |= flag_of(*next);
    }
    next = read_two_digits(next, &specifier->width);
    if (*next == '.') {
        specifier->flags |= HAS_PRECISION;
        next = read_two_digits(next + 1, &specifier->precision);
    }
    for (; flag_of(*next) != 0 || is_digit(*next) || *next == '.'; next++) {
        specifier->flags |= MALFORMED;
    }
    specifier->length = (size_t)(next - text);
    specifier->letter = *next;
    if (specifier->length + 1 >= MAX_SPECIFIER) {
        library_error(thread, "invalid format (too long)");
    }
}

[[noreturn]] static void refuse(Thread *thread, const char *message, const Specifier *specifier) {
    library_error(thread, message, lua_pushlstring(thread, specifier->text, specifier->length + 1));
}

ALWAYS_INLINE void allow_flags(Thread *thread, const Specifier *specifier, unsigned allowed) {
    if (UNLIKELY(specifier->flags & ~allowed)) {
        refuse(thread, "invalid conversion specification: '%%%s'", specifier);
    }
}

// `modifier` goes before the letter; the argument after it is the value.
static void add_by_printf(Buffer *buffer, const Specifier *specifier, const char *modifier, ...) {
    char format[MAX_SPECIFIER + 8] = "%";
    char *end = stpcpy(mempcpy(format + 1, specifier->text, specifier->length), modifier);
    *end = specifier->letter;
    char *room = buffer_reserve(buffer, MAX_CONVERSION);
    va_list value;
    va_start(value, modifier);
    buffer->next += vsnprintf(room, MAX_CONVERSION, format, value);
    va_end(value);
}

ALWAYS_INLINE void add_padded(Buffer *buffer, const Specifier *specifier, const char *bytes,
                              size_t length) {
    size_t padding = specifier->width > length ? specifier->width - length : 0;
    buffer_add_repeated(buffer, ' ', specifier->flags & FLAG_LEFT ? 0 : padding);
    buffer_add(buffer, bytes, length);
    buffer_add_repeated(buffer, ' ', specifier->flags & FLAG_LEFT ? padding : 0);
}

// ---- Numbers ----
// Digits are written backwards, into an array with room for the widest padding before them.

enum { DIGITS_SIZE = 128 };

static void add_digits(Buffer *buffer, const Specifier *specifier, bool negative, char *first,
                       const char *end) {
    unsigned flags = specifier->flags;
    int sign = negative ? '-' : flags & FLAG_PLUS ? '+' : flags & FLAG_SPACE ? ' ' : 0;
    if ((flags & (FLAG_ZERO | FLAG_LEFT)) == FLAG_ZERO) {
        while ((size_t)(end - first) + (sign != 0) < specifier->width) {
            *--first = '0';
        }
    }
    if (sign != 0) {
        *--first = (char)sign;
    }
    add_padded(buffer, specifier, first, (size_t)(end - first));
}

static char *write_decimal(char *end, uint64_t magnitude) {
    do {
        *--end = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude != 0);
    return end;
}

static void add_integer(Buffer *buffer, const Specifier *specifier, int64_t integer) {
    char letter = specifier->letter;
    if (letter == 'd' && specifier->flags == 0 && specifier->width == 0) {
        buffer_add_value(buffer, integer_value(integer));
        return;
    }
    if (specifier->flags & (FLAG_ALTERNATE | HAS_PRECISION) || letter == 'o' || letter == 'u') {
        add_by_printf(buffer, specifier, "ll", (long long)integer);
        return;
    }
    char digits[DIGITS_SIZE];
    char *end = digits + sizeof digits;
    char *first = end;
    uint64_t bits = (uint64_t)integer;
    if (letter == 'x' || letter == 'X') {
        do {
            *--first = (letter == 'x' ? "0123456789abcdef" : "0123456789ABCDEF")[bits & 15];
            bits >>= 4;
        } while (bits != 0);
        add_digits(buffer, specifier, false, first, end);
    } else {
        first = write_decimal(end, integer < 0 ? 0 - bits : bits);
        add_digits(buffer, specifier, integer < 0, first, end);
    }
}

// Rounds number * 10^places to even, exactly: the mantissa times the power fits in 128 bits.
static bool scale_exactly(double number, size_t places, uint64_t *scaled) {
    uint64_t bits = float_value(number).as.bits;
    int shift = 1075 - (int)(bits >> 52 & 0x7FF);
    if (places > 19 || shift <= 0) {
        return false;
    }
    if (shift >= 120) {
        *scaled = 0;
        return true;
    }
    unsigned __int128 product = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
    while (places-- > 0) {
        product *= 10;
    }
    unsigned __int128 half = (unsigned __int128)1 << (shift - 1);
    product = (product + half - 1 + (product >> shift & 1)) >> shift;
    *scaled = (uint64_t)product;
    return product >> 64 == 0;
}

// The places that give "%g" its significant digits. False if it might write an exponent.
static bool find_places(double magnitude, size_t significant, size_t *places) {
    if (!(magnitude >= 1e-4 && magnitude < 1e15)) {
        return false;
    }
    if (magnitude < 1) {
        // Each of these floats is just above the power of ten that it stands for.
        *places = significant + (magnitude < 0.1) + (magnitude < 0.01) + (magnitude < 0.001);
        return true;
    }
    *places = significant;
    for (uint64_t power = 1; *places > 0 && power <= (uint64_t)magnitude; power *= 10) {
        --*places;
    }
    return *places > 0;
}

static void add_float(Buffer *buffer, const Specifier *specifier, double number) {
    size_t places = specifier->flags & HAS_PRECISION ? specifier->precision : 6;
    bool is_general =
        specifier->letter == 'g' && find_places(fabs(number), places + (places == 0), &places);
    const char *point = nl_langinfo(RADIXCHAR);
    uint64_t scaled;
    if ((specifier->letter != 'f' && !is_general) || specifier->flags & FLAG_ALTERNATE ||
        point[1] != '\0' || !scale_exactly(number, places, &scaled)) {
        add_by_printf(buffer, specifier, "", number);
        return;
    }
    for (; is_general && places > 0 && scaled % 10 == 0; places--) {
        scaled /= 10;
    }
    char digits[DIGITS_SIZE];
    char *end = digits + sizeof digits;
    char *first = end;
    for (size_t place = 0; place < places; place++) {
        *--first = (char)('0' + scaled % 10);
        scaled /= 10;
    }
    if (places > 0) {
        *--first = point[0];
    }
    add_digits(buffer, specifier, signbit(number), write_decimal(first, scaled), end);
}

// ---- Literals, for "%q" ----

static void add_quoted(Buffer *buffer, const String *text) {
    const char *end = text->bytes + text->length;
    buffer_add_byte(buffer, '"');
    for (const char *next = text->bytes;; next++) {
        // The zero byte after the text is a control character too.
        const char *start = next;
        while (!iscntrl((uint8_t)*next) && *next != '"' && *next != '\\') {
            next++;
        }
        buffer_add(buffer, start, (size_t)(next - start));
        if (next == end) {
            break;
        }
        buffer_add_byte(buffer, '\\');
        if (*next == '"' || *next == '\\' || *next == '\n') {
            buffer_add_byte(buffer, *next);
        } else {
            Specifier code = {
                .flags = FLAG_ZERO, .width = is_digit(next[1]) ? 3 : 0, .letter = 'd'};
            add_integer(buffer, &code, (uint8_t)*next);
        }
    }
    buffer_add_byte(buffer, '"');
}

static void add_float_literal(Buffer *buffer, double number) {
    char *room = buffer_reserve(buffer, MAX_CONVERSION);
    if (!isfinite(number)) {
        buffer->next = stpcpy(room, isnan(number) ? "(0/0)" : number > 0 ? "1e9999" : "-1e9999");
        return;
    }
    buffer->next += sprintf(room, "%a", number);
    char *point = strchr(room, nl_langinfo(RADIXCHAR)[0]);
    if (point) {
        *point = '.';
    }
}

static void add_literal(Buffer *buffer, int position) {
    Thread *thread = buffer->thread;
    Value value = argument(thread, position);
    if (value.tag == TAG_STRING) {
        add_quoted(buffer, value.as.string);
    } else if (value.tag == TAG_FLOAT) {
        add_float_literal(buffer, value.as.number);
    } else if (value.tag == TAG_INTEGER && value.as.integer == INT64_MIN) {
        // In decimal it would read back as a float.
        static const char smallest[] = "0x8000000000000000";
        buffer_add(buffer, smallest, strlen(smallest));
    } else if (value.tag == TAG_INTEGER) {
        buffer_add_value(buffer, value);
    } else {
        check_argument(thread, !tag_has_payload(value.tag), position, "value has no literal form");
        buffer_add_string(buffer, convert_for_display(thread, position));
    }
}

// ---- Conversions ----

static void add_text(Buffer *buffer, const Specifier *specifier, int position) {
    Thread *thread = buffer->thread;
    Value value = argument(thread, position);
    if (specifier->length == 0 && is_number(value) && !thread->vm->type_metatables[LUA_TNUMBER]) {
        buffer_add_value(buffer, value);
        return;
    }
    const String *text = convert_for_display(thread, position);
    size_t length = text->length;
    if (specifier->length > 0) {
        check_argument(thread, strlen(text->bytes) == length, position, "string contains zeros");
        allow_flags(thread, specifier, FLAG_LEFT | HAS_PRECISION);
    }
    if (specifier->flags & HAS_PRECISION && specifier->precision < length) {
        length = specifier->precision;
    }
    add_padded(buffer, specifier, text->bytes, length);
}

static void add_conversion(Buffer *buffer, const Specifier *specifier, int position) {
    Thread *thread = buffer->thread;
    switch (specifier->letter) {
    case 'd':
    case 'i':
    case 'u':
    case 'o':
    case 'x':
    case 'X': {
        int64_t integer = check_integer(thread, position);
        unsigned own = specifier->letter == 'd' || specifier->letter == 'i' ? FLAG_PLUS | FLAG_SPACE
                       : specifier->letter == 'u'                           ? 0
                                                                            : FLAG_ALTERNATE;
        allow_flags(thread, specifier, own | FLAG_LEFT | FLAG_ZERO | HAS_PRECISION);
        add_integer(buffer, specifier, integer);
        break;
    }
    case 'a':
    case 'A':
    case 'e':
    case 'E':
    case 'f':
    case 'g':
    case 'G': {
        double number = check_number(thread, position);
        allow_flags(thread, specifier, ANY_FLAG | HAS_PRECISION);
        add_float(buffer, specifier, number);
        break;
    }
    case 's':
        add_text(buffer, specifier, position);
        break;
    case 'c': {
        allow_flags(thread, specifier, FLAG_LEFT);
        char byte = (char)check_integer(thread, position);
        add_padded(buffer, specifier, &byte, 1);
        break;
    }
    case 'p': {
        allow_flags(thread, specifier, FLAG_LEFT);
        const void *pointer = lua_topointer(thread, position);
        char text[NUMBER_TEXT_SIZE];
        add_padded(buffer, specifier, text,
                   (size_t)sprintf(text, pointer ? "%p" : "(null)", pointer));
        break;
    }
    case 'q':
        if (specifier->length > 0) {
            library_error(thread, "specifier '%%q' cannot have modifiers");
        }
        add_literal(buffer, position);
        break;
    default:
        refuse(thread, "invalid conversion '%%%s' to 'format'", specifier);
    }
}

int string_format(lua_State *thread) {
    const String *format = check_string(thread, 1);
    const char *next = format->bytes;
    const char *end = next + format->length;
    int position = 1;
    Buffer buffer;
    buffer_open(&buffer, thread);
    while (next < end) {
        if (*next != '%') {
            const char *start = next;
            while (++next < end && *next != '%') {
            }
            buffer_add(&buffer, start, (size_t)(next - start));
        } else if (next[1] == '%') {
            buffer_add_byte(&buffer, '%');
            next += 2;
        } else {
            position++;
            check_argument(thread, position <= argument_count(thread), position, "no value");
            Specifier specifier;
            read_specifier(thread, &specifier, next + 1);
            add_conversion(&buffer, &specifier, position);
            next += specifier.length + 2;
        }
    }
    return buffer_give(&buffer);
}
