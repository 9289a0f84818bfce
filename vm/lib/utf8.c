// The UTF-8 library.
#include "vm/lib/buffer.h"

enum { MAX_UNICODE = 0x10FFFF };

static const char invalid_code[] = "invalid UTF-8 code";

static bool is_continuation(char byte) {
    return (byte & 0xC0) == 0x80;
}

// Returns the sequence's length, or 0 if it is invalid. The string's zero byte ends any sequence.
ALWAYS_INLINE size_t decode(const char *bytes, bool lax, uint32_t *code) {
    uint8_t lead = (uint8_t)bytes[0];
    if (LIKELY(lead < 0x80)) {
        *code = lead;
        return 1;
    }
    size_t count = (size_t)__builtin_clz(~((uint32_t)lead << 24));
    if (count < 2 || count > UTF8_MAX_BYTES) {
        return 0;
    }
    *code = lead & 0x7FU >> count;
    for (size_t index = 1; index < count; index++) {
        if (!is_continuation(bytes[index])) {
            return 0;
        }
        *code = *code << 6 | (bytes[index] & 0x3F);
    }
    bool is_overlong = *code < (count == 2 ? 0x80 : 1U << (5 * count - 4));
    bool is_unicode = *code <= MAX_UNICODE && (*code < 0xD800 || *code > 0xDFFF);
    return !is_overlong && (lax || is_unicode) ? count : 0;
}

// Counts a negative position from the end; one before the start gives 0.
static int64_t optional_position(Thread *thread, int index, int64_t fallback, const String *text) {
    int64_t position = optional_integer(thread, index, fallback);
    return position >= 0 ? position : (int64_t)slice_end(position, text->length);
}

static int utf8_char(lua_State *thread) {
    Buffer buffer;
    buffer_open(&buffer, thread);
    for (int position = 1; position <= argument_count(thread); position++) {
        uint64_t code = (uint64_t)check_integer(thread, position);
        check_argument(thread, code <= INT32_MAX, position, "value out of range");
        char *room = buffer_reserve(&buffer, UTF8_MAX_BYTES);
        buffer.next = room + utf8_encode((uint32_t)code, room);
    }
    return buffer_give(&buffer);
}

static int utf8_len(lua_State *thread) {
    const String *text = check_string(thread, 1);
    int64_t offset = optional_position(thread, 2, 1, text) - 1;
    int64_t end = optional_position(thread, 3, -1, text);
    bool lax = is_truthy(argument(thread, 4));
    check_argument(thread, (uint64_t)offset <= text->length, 2, "initial position out of bounds");
    check_argument(thread, (uint64_t)end <= text->length, 3, "final position out of bounds");
    int64_t count = 0;
    for (uint32_t code; offset < end; count++) {
        size_t length = decode(text->bytes + offset, lax, &code);
        if (length == 0) {
            luaL_pushfail(thread);
            return 1 + give(thread, integer_value(offset + 1));
        }
        offset += (int64_t)length;
    }
    return give(thread, integer_value(count));
}

static int utf8_codepoint(lua_State *thread) {
    const String *text = check_string(thread, 1);
    int64_t offset = optional_position(thread, 2, 1, text) - 1;
    int64_t end = optional_position(thread, 3, offset + 1, text);
    bool lax = is_truthy(argument(thread, 4));
    check_argument(thread, offset >= 0, 2, "out of bounds");
    check_argument(thread, (uint64_t)end <= text->length, 3, "out of bounds");
    reserve_results(thread, offset < end ? (size_t)(end - offset) : 0, "string slice too long");
    int count = 0;
    for (uint32_t code; offset < end; count++) {
        size_t length = decode(text->bytes + offset, lax, &code);
        if (length == 0) {
            library_error(thread, invalid_code);
        }
        stack_push(thread, integer_value(code));
        offset += (int64_t)length;
    }
    return count;
}

static int utf8_offset(lua_State *thread) {
    const String *text = check_string(thread, 1);
    int64_t length = (int64_t)text->length;
    int64_t steps = check_integer(thread, 2);
    int64_t offset = optional_position(thread, 3, steps >= 0 ? 1 : length + 1, text) - 1;
    check_argument(thread, offset >= 0 && offset <= length, 3, "position out of bounds");
    if (steps != 0 && is_continuation(text->bytes[offset])) {
        library_error(thread, "initial position is a continuation byte");
    }
    int direction = steps > 0 ? 1 : -1;
    // The first character forwards is the one at the position itself.
    for (steps -= steps > 0;; steps -= direction) {
        while (offset > 0 && is_continuation(text->bytes[offset])) {
            offset += direction;
        }
        if (steps == 0) {
            return give(thread, integer_value(offset + 1));
        }
        offset += direction;
        if (offset < 0 || offset > length) {
            return give(thread, nil_value());
        }
    }
}

ALWAYS_INLINE int step_codes(Thread *thread, bool lax) {
    const String *text = check_string(thread, 1);
    // The previous character's position is the offset of its second byte.
    uint64_t offset = argument_is(thread, 2, TAG_INTEGER) ? payload_at(thread, 2).bits
                                                          : (uint64_t)lua_tointeger(thread, 2);
    while (offset < text->length && is_continuation(text->bytes[offset])) {
        offset++;
    }
    if (offset >= text->length) {
        return 0;
    }
    uint32_t code;
    size_t length = decode(text->bytes + offset, lax, &code);
    if (length == 0 || is_continuation(text->bytes[offset + length])) {
        library_error(thread, invalid_code);
    }
    stack_push(thread, integer_value((int64_t)offset + 1));
    stack_push(thread, integer_value(code));
    return 2;
}

static int step_strict_codes(lua_State *thread) {
    return step_codes(thread, false);
}

static int step_lax_codes(lua_State *thread) {
    return step_codes(thread, true);
}

static int utf8_codes(lua_State *thread) {
    bool lax = is_truthy(argument(thread, 2));
    check_argument(thread, !is_continuation(check_string(thread, 1)->bytes[0]), 1, invalid_code);
    lua_pushcfunction(thread, lax ? step_lax_codes : step_strict_codes);
    stack_push(thread, argument(thread, 1));
    stack_push(thread, integer_value(0));
    return 3;
}

int luaopen_utf8(lua_State *thread) {
    static const LibraryFunction functions[] = {
        {"char", utf8_char, BUILTIN_NONE},     {"codepoint", utf8_codepoint, BUILTIN_NONE},
        {"codes", utf8_codes, BUILTIN_NONE},   {"len", utf8_len, BUILTIN_NONE},
        {"offset", utf8_offset, BUILTIN_NONE},
    };
    static const char character_pattern[] = "[\0-\x7F\xC2-\xFD][\x80-\xBF]*";
    library_push(thread, functions, COUNT_OF(functions), 1);
    lua_pushlstring(thread, character_pattern, sizeof character_pattern - 1);
    lua_setfield(thread, -2, "charpattern");
    return 1;
}
