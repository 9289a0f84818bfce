// The math library, with the functions of Lua 5.3 that distributions keep in their 5.4.
#include "vm/lib/functions.h"
#include "vm/lib/library.h"
#include "vm/runtime/operations.h"

// clang-format off
#define FLOAT_FUNCTIONS(X)                                                                         \
    X(acos, NONE) X(asin, NONE) X(cos, MATH_COS) X(cosh, NONE) X(exp, MATH_EXP) X(log10, NONE)     \
    X(sin, MATH_SIN) X(sinh, NONE) X(sqrt, MATH_SQRT) X(tan, NONE) X(tanh, NONE)
// clang-format on

#define DEFINE(name, builtin)                                                                      \
    static int math_##name(lua_State *thread) {                                                    \
        return give(thread, float_value(name(check_number(thread, 1))));                           \
    }
FLOAT_FUNCTIONS(DEFINE)
#undef DEFINE

static int math_abs(lua_State *thread) {
    if (argument_is(thread, 1, TAG_INTEGER)) {
        Payload integer = payload_at(thread, 1);
        return give(thread,
                    integer_value(integer.integer < 0 ? (int64_t)-integer.bits : integer.integer));
    }
    return give(thread, float_value(fabs(check_number(thread, 1))));
}

// An integer if it fits.
static Value whole_value(double number) {
    int64_t integer;
    return float_to_integer(number, &integer) ? integer_value(integer) : float_value(number);
}

static int math_floor(lua_State *thread) {
    return give(thread, argument_is(thread, 1, TAG_INTEGER)
                            ? argument(thread, 1)
                            : whole_value(floor(check_number(thread, 1))));
}

static int math_ceil(lua_State *thread) {
    return give(thread, argument_is(thread, 1, TAG_INTEGER)
                            ? argument(thread, 1)
                            : whole_value(ceil(check_number(thread, 1))));
}

static int math_modf(lua_State *thread) {
    double number = check_number(thread, 1);
    double whole = trunc(number);
    stack_push(thread,
               argument_is(thread, 1, TAG_INTEGER) ? argument(thread, 1) : whole_value(whole));
    stack_push(thread, float_value(number == whole ? 0 : number - whole));
    return 2;
}

static int math_fmod(lua_State *thread) {
    if (argument_is(thread, 1, TAG_INTEGER) && argument_is(thread, 2, TAG_INTEGER)) {
        int64_t divisor = payload_at(thread, 2).integer;
        check_argument(thread, divisor != 0, 2, "zero");
        return give(thread,
                    integer_value(divisor == -1 ? 0 : payload_at(thread, 1).integer % divisor));
    }
    double divisor = check_number(thread, 2);
    return give(thread, float_value(fmod(check_number(thread, 1), divisor)));
}

static int math_tointeger(lua_State *thread) {
    Value number;
    int64_t integer;
    bool fits =
        coerce_to_number(check_any(thread, 1), &number) && number_to_integer(number, &integer);
    return give(thread, fits ? integer_value(integer) : nil_value());
}

static int math_type(lua_State *thread) {
    Value value = check_any(thread, 1);
    return give(thread, is_number(value)
                            ? word_value(thread, value.tag == TAG_FLOAT ? WORD_FLOAT : WORD_INTEGER)
                            : nil_value());
}

static int math_ult(lua_State *thread) {
    uint64_t left = (uint64_t)check_integer(thread, 1);
    return give(thread, boolean_value(left < (uint64_t)check_integer(thread, 2)));
}

static int math_log(lua_State *thread) {
    double number = check_number(thread, 1);
    if (is_nil(argument(thread, 2))) {
        return give(thread, float_value(log(number)));
    }
    double base = check_number(thread, 2);
    return give(thread, float_value(base == 2    ? log2(number)
                                    : base == 10 ? log10(number)
                                                 : log(number) / log(base)));
}

static int math_atan(lua_State *thread) {
    double rise = check_number(thread, 1);
    return give(thread, float_value(atan2(rise, luaL_optnumber(thread, 2, 1))));
}

static int math_deg(lua_State *thread) {
    return give(thread, float_value(check_number(thread, 1) * (180 / M_PI)));
}

static int math_rad(lua_State *thread) {
    return give(thread, float_value(check_number(thread, 1) * (M_PI / 180)));
}

static int math_pow(lua_State *thread) {
    double base = check_number(thread, 1);
    return give(thread, float_value(pow(base, check_number(thread, 2))));
}

static int math_frexp(lua_State *thread) {
    int exponent;
    stack_push(thread, float_value(frexp(check_number(thread, 1), &exponent)));
    stack_push(thread, integer_value(exponent));
    return 2;
}

static int math_ldexp(lua_State *thread) {
    double fraction = check_number(thread, 1);
    return give(thread, float_value(ldexp(fraction, (int)check_integer(thread, 2))));
}

ALWAYS_INLINE int give_extreme(Thread *thread, bool greatest) {
    check_any(thread, 1);
    int best = 1;
    for (int position = 2; position <= argument_count(thread); position++) {
        Value left = argument(thread, greatest ? best : position);
        Value right = argument(thread, greatest ? position : best);
        bool better = left.tag == TAG_INTEGER && right.tag == TAG_INTEGER
                          ? left.as.integer < right.as.integer
                          : operate_compare(thread, LUA_OPLT, left, right);
        best = better ? position : best;
    }
    return give(thread, argument(thread, best));
}

static int math_max(lua_State *thread) {
    return give_extreme(thread, true);
}

static int math_min(lua_State *thread) {
    return give_extreme(thread, false);
}

int luaopen_math(lua_State *thread) {
    static const LibraryFunction functions[] = {{"abs", math_abs, BUILTIN_MATH_ABS},
                                                {"atan", math_atan, BUILTIN_NONE},
                                                {"atan2", math_atan, BUILTIN_NONE},
                                                {"ceil", math_ceil, BUILTIN_MATH_CEIL},
                                                {"deg", math_deg, BUILTIN_NONE},
                                                {"floor", math_floor, BUILTIN_MATH_FLOOR},
                                                {"fmod", math_fmod, BUILTIN_NONE},
                                                {"frexp", math_frexp, BUILTIN_NONE},
                                                {"ldexp", math_ldexp, BUILTIN_NONE},
                                                {"log", math_log, BUILTIN_MATH_LOG},
                                                {"max", math_max, BUILTIN_MATH_MAX},
                                                {"min", math_min, BUILTIN_MATH_MIN},
                                                {"modf", math_modf, BUILTIN_NONE},
                                                {"pow", math_pow, BUILTIN_NONE},
                                                {"rad", math_rad, BUILTIN_NONE},
                                                {"random", math_random, BUILTIN_MATH_RANDOM},
                                                {"randomseed", math_randomseed, BUILTIN_NONE},
                                                {"tointeger", math_tointeger, BUILTIN_NONE},
                                                {"type", math_type, BUILTIN_MATH_TYPE},
                                                {"ult", math_ult, BUILTIN_NONE},
#define LIST(name, builtin) {#name, math_##name, BUILTIN_##builtin},
                                                FLOAT_FUNCTIONS(LIST)
#undef LIST
    };
    library_push(thread, functions, COUNT_OF(functions), 4);
    lua_pushnumber(thread, M_PI);
    lua_setfield(thread, -2, "pi");
    lua_pushnumber(thread, HUGE_VAL);
    lua_setfield(thread, -2, "huge");
    lua_pushinteger(thread, INT64_MAX);
    lua_setfield(thread, -2, "maxinteger");
    lua_pushinteger(thread, INT64_MIN);
    lua_setfield(thread, -2, "mininteger");
    random_open(thread);
    return 1;
}
