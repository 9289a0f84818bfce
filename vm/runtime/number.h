// Lua's arithmetic on plain numbers, and conversion to and from text.
#pragma once

#include "vm/runtime/value.h"

#include <math.h>

// Fails unless the float has an integer's exact value.
static inline bool float_to_integer(double number, int64_t *integer) {
    if (!(number >= -0x1p63 && number < 0x1p63)) {
        return false;
    }
    *integer = (int64_t)number;
    return (double)*integer == number;
}
static inline bool number_to_integer(Value number, int64_t *integer) {
    if (number.tag == TAG_INTEGER) {
        *integer = number.as.integer;
        return true;
    }
    return number.tag == TAG_FLOAT && float_to_integer(number.as.number, integer);
}
static inline double number_to_float(Value number) {
    return number.tag == TAG_INTEGER ? (double)number.as.integer : number.as.number;
}

// The divisor is not zero.
static inline int64_t integer_floor_divide(int64_t left, int64_t right) {
    if (UNLIKELY(right == -1)) {
        return (int64_t)(0 - (uint64_t)left);
    }
    return left / right - (left % right != 0 && (left ^ right) < 0);
}
static inline int64_t integer_modulo(int64_t left, int64_t right) {
    if (UNLIKELY(right == -1)) {
        return 0;
    }
    int64_t remainder = left % right;
    return remainder != 0 && (remainder ^ right) < 0 ? remainder + right : remainder;
}
static inline int64_t integer_shift_left(int64_t integer, int64_t count) {
    if (count <= -64 || count >= 64) {
        return 0;
    }
    return (int64_t)(count < 0 ? (uint64_t)integer >> -count : (uint64_t)integer << count);
}
double float_modulo(double left, double right);
static inline double float_power(double base, double exponent) {
    return exponent == 2 ? base * base : pow(base, exponent);
}

// `operation` is one of LUA_OPADD ... LUA_OPBNOT; a unary one takes its operand twice. Fails if an
// operand is not a number, a bitwise operand has no integer value, or an integer is divided by 0.
bool number_arithmetic(int operation, Value left, Value right, Value *result);
// Exact, also between an integer and a float.
bool numbers_equal(Value left, Value right);
bool numbers_less(Value left, Value right);
bool numbers_less_equal(Value left, Value right);

enum { NUMBER_TEXT_SIZE = 48 };
// As tostring() writes it, with a zero byte after. Returns the length.
size_t number_to_text(Value number, char text[NUMBER_TEXT_SIZE]);
// As tonumber() reads it. text[length] is a zero byte.
bool number_from_text(const char *text, size_t length, Value *number);
