// Numbers to and from text. Ordinary ones take exact shortcuts; the C library does the rest.
#include "vm/runtime/number.h"

#include <endian.h>
#include <langinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FLOAT_DIGITS = 14, MAX_EXACT_POWER = 22 };

// All are exact.
static const double powers_of_ten[MAX_EXACT_POWER + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static char decimal_point(void) {
    return nl_langinfo(RADIXCHAR)[0];
}

// ---- Writing ----

// The eight digits of a number below 10^8, one in each byte, the first in the lowest. Each round
// halves every field at once, dividing by a multiplication.
static inline uint64_t spread_digits(uint64_t number) {
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007fu;
    uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = pairs * 103 >> 10 & 0x000f000f000f000fu;
    return tens | (pairs - 10 * tens) << 8;
}

// Writes whole words, so up to seven bytes past the digits: readers of words then need not wait.
static inline char *write_unsigned(char *text, uint64_t number) {
    enum { WORD_LIMIT = 100000000 };
    uint64_t digits = spread_digits(number % WORD_LIMIT);
    unsigned zeros = 0;
    if (number >= WORD_LIMIT) {
        text = write_unsigned(text, number / WORD_LIMIT);
    } else {
        zeros = (unsigned)__builtin_ctzll(digits | (uint64_t)1 << 56) / 8;
    }
    digits = htole64((digits | 0x3030303030303030u) >> zeros * 8);
    memcpy(text, &digits, sizeof digits);
    return text + sizeof digits - zeros;
}

// magnitude * 10^power, rounded to the nearest integer and to even on a tie, as printf rounds.
static uint64_t scale_exactly(double magnitude, int power) {
    uint64_t bits = (Payload){.number = magnitude}.bits;
    uint64_t significand = (bits & (((uint64_t)1 << 52) - 1)) | (uint64_t)1 << 52;
    int shift = 1075 - (int)(bits >> 52);
    unsigned __int128 product = (unsigned __int128)significand * (uint64_t)powers_of_ten[power];
    unsigned __int128 half = (unsigned __int128)1 << (shift - 1);
    return (uint64_t)((product + half - 1 + (product >> shift & 1)) >> shift);
}

// For a magnitude that "%.14g" writes without an exponent, even after rounding.
static char *write_fraction(char *text, double magnitude) {
    int decimals = FLOAT_DIGITS - 1;
    if (magnitude >= 1) {
        while (magnitude >= powers_of_ten[FLOAT_DIGITS - decimals]) {
            decimals--;
        }
    } else {
        // Each of these floats is just above the power of ten that it stands for.
        decimals += 1 + (magnitude < 0.1) + (magnitude < 0.01) + (magnitude < 0.001);
    }
    uint64_t scaled = scale_exactly(magnitude, decimals);
    for (; decimals > 4 && scaled % 10000 == 0; decimals -= 4) {
        scaled /= 10000;
    }
    for (; decimals > 1 && scaled % 10 == 0; decimals--) {
        scaled /= 10;
    }
    // The fraction is written after a leading 1, which keeps its zeros and then becomes the point.
    uint64_t unit = (uint64_t)powers_of_ten[decimals];
    char *point = write_unsigned(text, scaled / unit);
    char *end = write_unsigned(point, unit + scaled % unit);
    *point = decimal_point();
    return end;
}

static char *write_float(char *text, double number) {
    double magnitude = fabs(number);
    char *end;
    if (magnitude < 1e13 && (magnitude >= 1e-4 || magnitude == 0)) {
        *text = '-';
        text += signbit(number) != 0;
        if ((double)(int64_t)magnitude != magnitude) {
            return write_fraction(text, magnitude);
        }
        end = write_unsigned(text, (uint64_t)magnitude);
    } else {
        end = text + snprintf(text, NUMBER_TEXT_SIZE, "%.*g", FLOAT_DIGITS, number);
        if (text[strspn(text, "-0123456789")] != '\0') {
            return end;
        }
    }
    *end++ = decimal_point();
    *end++ = '0';
    return end;
}

size_t number_to_text(Value number, char text[NUMBER_TEXT_SIZE]) {
    char *end;
    if (number.tag == TAG_INTEGER) {
        bool is_negative = number.as.integer < 0;
        *text = '-';
        end = write_unsigned(text + is_negative, is_negative ? 0 - number.as.bits : number.as.bits);
    } else {
        end = write_float(text, number.as.number);
    }
    *end = '\0';
    return (size_t)(end - text);
}

// ---- Reading ----

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

static const char *skip_spaces(const char *cursor) {
    while (*cursor == ' ' || (*cursor >= '\t' && *cursor <= '\r')) {
        cursor++;
    }
    return cursor;
}

// A hexadecimal integer wraps around.
static bool read_hexadecimal(const char *cursor, const char *end, uint64_t *bits) {
    const char *start = cursor;
    for (*bits = 0;; cursor++) {
        char lower = (char)(*cursor | ' ');
        if (is_digit(*cursor)) {
            *bits = *bits << 4 | (uint64_t)(*cursor - '0');
        } else if (lower >= 'a' && lower <= 'f') {
            *bits = *bits << 4 | (uint64_t)(lower - 'a' + 10);
        } else {
            return cursor != start && skip_spaces(cursor) == end;
        }
    }
}

// Saturates.
static const char *read_digits(const char *cursor, uint64_t *number) {
    uint64_t value = *number;
    for (; is_digit(*cursor); cursor++) {
        value = value < UINT64_MAX / 10 ? value * 10 + (uint64_t)(*cursor - '0') : UINT64_MAX;
    }
    *number = value;
    return cursor;
}

// Reads integers, and the floats that one correctly rounded operation on exact operands gives.
static bool read_decimal(const char *start, const char *end, bool is_negative, Value *number) {
    uint64_t digits = 0;
    const char *cursor = read_digits(start, &digits);
    if (cursor == start) {
        return false;
    }
    if (skip_spaces(cursor) == end) {
        *number = integer_value((int64_t)(is_negative ? 0 - digits : digits));
        return digits <= (uint64_t)INT64_MAX + is_negative;
    }
    int64_t exponent = 0;
    if (*cursor == '.') {
        const char *fraction = cursor + 1;
        cursor = read_digits(fraction, &digits);
        exponent = fraction - cursor;
    }
    if (*cursor == 'e' || *cursor == 'E') {
        bool divides = cursor[1] == '-';
        const char *first = cursor + 1 + (divides || cursor[1] == '+');
        uint64_t written = 0;
        cursor = read_digits(first, &written);
        if (cursor == first || written > INT32_MAX) {
            return false;
        }
        exponent += divides ? -(int64_t)written : (int64_t)written;
    }
    if (skip_spaces(cursor) != end || digits > (uint64_t)1 << 53 ||
        llabs(exponent) > MAX_EXACT_POWER) {
        return false;
    }
    double magnitude = exponent < 0 ? (double)digits / powers_of_ten[-exponent]
                                    : (double)digits * powers_of_ten[exponent];
    *number = float_value(is_negative ? -magnitude : magnitude);
    return true;
}

static bool read_by_library(const char *text, size_t length, Value *number) {
    char *stop;
    *number = float_value(strtod(text, &stop));
    return stop != text && skip_spaces(stop) == text + length;
}

// A point is understood in any locale, beside the locale's own mark.
static bool read_any_float(const char *text, size_t length, Value *number) {
    if (read_by_library(text, length, number)) {
        return true;
    }
    char copy[256];
    const char *point = strchr(text, '.');
    if (!point || length >= sizeof copy || decimal_point() == '.') {
        return false;
    }
    memcpy(copy, text, length + 1);
    copy[point - text] = decimal_point();
    return read_by_library(copy, length, number);
}

bool number_from_text(const char *text, size_t length, Value *number) {
    const char *end = text + length;
    const char *cursor = skip_spaces(text);
    bool is_negative = *cursor == '-';
    cursor += is_negative || *cursor == '+';
    uint64_t bits;
    if (cursor[0] == '0' && (cursor[1] | ' ') == 'x' && read_hexadecimal(cursor + 2, end, &bits)) {
        *number = integer_value((int64_t)(is_negative ? 0 - bits : bits));
        return true;
    }
    Value result;
    bool starts_well = is_digit(*cursor) || *cursor == '.' || *cursor == decimal_point();
    if (starts_well && // strtod() would also take "inf" and "nan".
        (read_decimal(cursor, end, is_negative, &result) ||
         read_any_float(text, length, &result))) {
        *number = result;
        return true;
    }
    return false;
}
