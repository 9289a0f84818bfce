// The string library's simple functions, and the metatable of strings.
#include "vm/lib/buffer.h"
#include "vm/lib/functions.h"

#include <ctype.h>
#include <stdckdint.h>

static int string_len(lua_State *thread) {
    return give(thread, integer_value((int64_t)check_string(thread, 1)->length));
}

static int string_sub(lua_State *thread) {
    String *text = check_string(thread, 1);
    size_t start = slice_start(check_integer(thread, 2), text->length);
    size_t end = slice_end(optional_integer(thread, 3, -1), text->length);
    if (start >= end) {
        return give(thread, string_value(thread->vm->empty_string));
    }
    return give(thread, end - start == text->length
                            ? string_value(text)
                            : bytes_value(thread, text->bytes + start, end - start));
}

static int string_byte(lua_State *thread) {
    const String *text = check_string(thread, 1);
    int64_t first = optional_integer(thread, 2, 1);
    size_t start = slice_start(first, text->length);
    size_t end = slice_end(optional_integer(thread, 3, first), text->length);
    if (start >= end) {
        return 0;
    }
    reserve_results(thread, end - start, "string slice too long");
    for (size_t offset = start; offset < end; offset++) {
        stack_push(thread, integer_value((uint8_t)text->bytes[offset]));
    }
    return (int)(end - start);
}

static int string_char(lua_State *thread) {
    int count = argument_count(thread);
    SizedResult result;
    char *bytes = sized_result_open(&result, thread, (size_t)count);
    for (int position = 1; position <= count; position++) {
        uint64_t code = (uint64_t)check_integer(thread, position);
        check_argument(thread, code <= UCHAR_MAX, position, "value out of range");
        bytes[position - 1] = (char)code;
    }
    return sized_result_give(&result, thread);
}

ALWAYS_INLINE int change_case(Thread *thread, bool upper) {
    String *text = check_string(thread, 1);
    const uint8_t *from = (const uint8_t *)text->bytes;
    size_t length = text->length;
    size_t same = 0;
    while (same < length && (upper ? toupper(from[same]) : tolower(from[same])) == from[same]) {
        same++;
    }
    if (same == length) {
        return give(thread, string_value(text));
    }
    SizedResult result;
    char *restrict to = sized_result_open(&result, thread, length);
    copy_bytes(to, text->bytes, same);
    for (size_t offset = same; offset < length; offset++) {
        to[offset] = (char)(upper ? toupper(from[offset]) : tolower(from[offset]));
    }
    return sized_result_give(&result, thread);
}

static int string_lower(lua_State *thread) {
    return change_case(thread, false);
}

static int string_upper(lua_State *thread) {
    return change_case(thread, true);
}

static int string_reverse(lua_State *thread) {
    const String *text = check_string(thread, 1);
    size_t length = text->length;
    SizedResult result;
    char *bytes = sized_result_open(&result, thread, length);
    size_t offset = 0;
    for (uint64_t word; offset + sizeof word <= length; offset += sizeof word) {
        memcpy(&word, text->bytes + length - offset - sizeof word, sizeof word);
        word = __builtin_bswap64(word);
        memcpy(bytes + offset, &word, sizeof word);
    }
    for (; offset < length; offset++) {
        bytes[offset] = text->bytes[length - 1 - offset];
    }
    return sized_result_give(&result, thread);
}

static int string_rep(lua_State *thread) {
    const String *text = check_string(thread, 1);
    int64_t count = check_integer(thread, 2);
    const String *separator = optional_string(thread, 3);
    size_t period = text->length + separator->length;
    if (count <= 0 || period == 0) {
        return give(thread, string_value(thread->vm->empty_string));
    }
    int64_t total;
    if (ckd_mul(&total, count, (int64_t)period) || total > INT_MAX) {
        library_error(thread, "resulting string too large");
    }
    size_t length = (size_t)total - separator->length;
    SizedResult result;
    char *bytes = sized_result_open(&result, thread, length);
    if (period == 1 && text->length == 1) {
        memset(bytes, text->bytes[0], length);
        return sized_result_give(&result, thread);
    }
    copy_bytes(bytes, text->bytes, text->length);
    if (count > 1) {
        copy_bytes(bytes + text->length, separator->bytes, separator->length);
    }
    for (size_t filled = period; filled < length; filled *= 2) {
        copy_bytes(bytes + filled, bytes, filled < length - filled ? filled : length - filled);
    }
    return sized_result_give(&result, thread);
}

static int add_dumped(lua_State *, const void *bytes, size_t count, void *buffer) {
    buffer_add(buffer, bytes, count);
    return 0;
}

static int string_dump(lua_State *thread) {
    bool strip = is_truthy(argument(thread, 2));
    check_function(thread, 1);
    lua_settop(thread, 1);
    Buffer buffer;
    buffer_open(&buffer, thread);
    if (lua_dump(thread, add_dumped, &buffer, strip) != 0) {
        library_error(thread, "unable to dump given function");
    }
    return buffer_give(&buffer);
}

// ---- Arithmetic on numerals ----

static int calculate(Thread *thread, Metamethod operation) {
    Value left;
    Value right;
    if (coerce_to_number(argument(thread, 1), &left) &&
        coerce_to_number(argument(thread, 2), &right)) {
        stack_push(thread, left);
        stack_push(thread, right);
        lua_arith(thread, (int)operation);
        return 1;
    }
    lua_settop(thread, 2);
    Value other = argument(thread, 2);
    Value method = metamethod_of(thread->vm, other, operation);
    if (other.tag == TAG_STRING || is_nil(method)) {
        library_error(thread, "attempt to %s a '%s' with a '%s'",
                      thread->vm->metamethod_names[operation]->bytes + strlen("__"),
                      luaL_typename(thread, 1), luaL_typename(thread, 2));
    }
    stack_push(thread, method);
    lua_insert(thread, 1);
    lua_call(thread, 2, 1);
    return 1;
}

// clang-format off
#define STRING_OPERATIONS(X)                                                                       \
    X(ADD, add) X(SUB, sub) X(MUL, mul) X(MOD, mod) X(POW, pow) X(DIV, div) X(IDIV, idiv) X(UNM, unm)
// clang-format on

#define DEFINE(upper, lower)                                                                       \
    static int calculate_##lower(lua_State *thread) {                                              \
        return calculate(thread, META_##upper);                                                    \
    }
STRING_OPERATIONS(DEFINE)
#undef DEFINE

int luaopen_string(lua_State *thread) {
    static const LibraryFunction functions[] = {
        {"byte", string_byte, BUILTIN_STRING_BYTE}, {"char", string_char, BUILTIN_STRING_CHAR},
        {"dump", string_dump, BUILTIN_NONE},        {"find", string_find, BUILTIN_NONE},
        {"format", string_format, BUILTIN_NONE},    {"gmatch", string_gmatch, BUILTIN_NONE},
        {"gsub", string_gsub, BUILTIN_NONE},        {"len", string_len, BUILTIN_STRING_LEN},
        {"lower", string_lower, BUILTIN_NONE},      {"match", string_match, BUILTIN_NONE},
        {"pack", string_pack, BUILTIN_NONE},        {"packsize", string_packsize, BUILTIN_NONE},
        {"rep", string_rep, BUILTIN_NONE},          {"reverse", string_reverse, BUILTIN_NONE},
        {"sub", string_sub, BUILTIN_STRING_SUB},    {"unpack", string_unpack, BUILTIN_NONE},
        {"upper", string_upper, BUILTIN_NONE},
    };
    static const LibraryFunction metamethods[] = {
#define LIST(upper, lower) {"__" #lower, calculate_##lower, BUILTIN_NONE},
        STRING_OPERATIONS(LIST)
#undef LIST
    };
    library_push(thread, functions, COUNT_OF(functions), 0);
    lua_pushliteral(thread, "");
    library_push(thread, metamethods, COUNT_OF(metamethods), 1);
    lua_pushvalue(thread, -3);
    lua_setfield(thread, -2, "__index");
    lua_setmetatable(thread, -2);
    lua_pop(thread, 1);
    return 1;
}
