#include "vm/runtime/number.h"

#include <lua.h>

double float_modulo(double left, double right) {
    // fmod() works bit by bit. Whole numbers, the usual case, can use the integer divider.
    int64_t dividend;
    int64_t divisor;
    double remainder;
    if (fabs(left) < fabs(right)) {
        remainder = left;
    } else if (float_to_integer(left, &dividend) && float_to_integer(right, &divisor) &&
               divisor > 0) {
        remainder = copysign((double)(dividend % divisor), left);
    } else if (right == 1 && isfinite(left)) {
        remainder = copysign(left - trunc(left), left);
    } else {
        remainder = fmod(left, right);
    }
    bool signs_differ = (remainder > 0 && right < 0) || (remainder < 0 && right > 0);
    return signs_differ ? remainder + right : remainder;
}

static bool integer_arithmetic(int operation, int64_t left, int64_t right, Value *result) {
    uint64_t bits = (uint64_t)left;
    switch (operation) {
    case LUA_OPADD:
        bits += (uint64_t)right;
        break;
    case LUA_OPSUB:
        bits -= (uint64_t)right;
        break;
    case LUA_OPMUL:
        bits *= (uint64_t)right;
        break;
    case LUA_OPMOD:
    case LUA_OPIDIV:
        if (right == 0) {
            return false;
        }
        bits = (uint64_t)(operation == LUA_OPMOD ? integer_modulo(left, right)
                                                 : integer_floor_divide(left, right));
        break;
    case LUA_OPBAND:
        bits &= (uint64_t)right;
        break;
    case LUA_OPBOR:
        bits |= (uint64_t)right;
        break;
    case LUA_OPBXOR:
        bits ^= (uint64_t)right;
        break;
    case LUA_OPSHL:
        bits = (uint64_t)integer_shift_left(left, right);
        break;
    case LUA_OPSHR:
        bits = (uint64_t)integer_shift_left(left, (int64_t)(0 - (uint64_t)right));
        break;
    case LUA_OPUNM:
        bits = 0 - bits;
        break;
    default:
        bits = ~bits;
    }
    *result = integer_value((int64_t)bits);
    return true;
}

static double float_arithmetic(int operation, double left, double right) {
    switch (operation) {
    case LUA_OPADD:
        return left + right;
    case LUA_OPSUB:
        return left - right;
    case LUA_OPMUL:
        return left * right;
    case LUA_OPMOD:
        return float_modulo(left, right);
    case LUA_OPPOW:
        return float_power(left, right);
    case LUA_OPDIV:
        return left / right;
    case LUA_OPIDIV:
        return floor(left / right);
    default:
        return -left;
    }
}

bool number_arithmetic(int operation, Value left, Value right, Value *result) {
    if (!is_number(left) || !is_number(right)) {
        return false;
    }
    if (operation >= LUA_OPBAND && operation != LUA_OPUNM) {
        int64_t left_bits;
        int64_t right_bits;
        return number_to_integer(left, &left_bits) && number_to_integer(right, &right_bits) &&
               integer_arithmetic(operation, left_bits, right_bits, result);
    }
    if (left.tag == TAG_INTEGER && right.tag == TAG_INTEGER && operation != LUA_OPPOW &&
        operation != LUA_OPDIV) {
        return integer_arithmetic(operation, left.as.integer, right.as.integer, result);
    }
    *result =
        float_value(float_arithmetic(operation, number_to_float(left), number_to_float(right)));
    return true;
}

// A long double holds every integer and every float exactly.
static_assert(__LDBL_MANT_DIG__ >= 64, "mixed comparisons need a 64-bit significand");

static long double widen(Value number) {
    return number.tag == TAG_INTEGER ? (long double)number.as.integer : number.as.number;
}

bool numbers_equal(Value left, Value right) {
    return widen(left) == widen(right);
}

bool numbers_less(Value left, Value right) {
    return widen(left) < widen(right);
}

bool numbers_less_equal(Value left, Value right) {
    return widen(left) <= widen(right);
}
