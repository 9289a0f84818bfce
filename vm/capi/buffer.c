// The C API: building strings, with luaL_Buffer and with formats.
//
// A buffer holds one stack slot. When it outgrows its own storage, the slot gets a userdata with
// the bytes, so the heap's limit applies and an error leaks nothing.
#include "vm/capi/api.h"

#include "vm/debug/errors.h"
#include "vm/runtime/call.h"

void luaL_buffinit(lua_State *thread, luaL_Buffer *buffer) {
    buffer->L = thread;
    buffer->b = buffer->init.b;
    buffer->n = 0;
    buffer->size = sizeof buffer->init.b;
    stack_reserve(thread, 2);
    lua_pushlightuserdata(thread, buffer);
}

// `slot` is the negative index of the buffer's slot.
static char *make_room(luaL_Buffer *buffer, size_t size, int slot) {
    if (buffer->size - buffer->n < size) {
        Thread *thread = buffer->L;
        if (size > SIZE_MAX - buffer->n) {
            luaL_error(thread, "buffer too large");
        }
        size_t capacity = buffer->n + size > buffer->size * 2 ? buffer->n + size : buffer->size * 2;
        buffer->b = memcpy(lua_newuserdatauv(thread, capacity, 0), buffer->b, buffer->n);
        buffer->size = capacity;
        api_store(thread, slot, api_pop(thread));
    }
    return buffer->b + buffer->n;
}

static void append(luaL_Buffer *buffer, const char *bytes, size_t length, int slot) {
    if (length > 0) {
        memcpy(make_room(buffer, length, slot), bytes, length);
        buffer->n += length;
    }
}

char *luaL_prepbuffsize(luaL_Buffer *buffer, size_t size) {
    return make_room(buffer, size, -1);
}

char *luaL_buffinitsize(lua_State *thread, luaL_Buffer *buffer, size_t size) {
    luaL_buffinit(thread, buffer);
    return luaL_prepbuffsize(buffer, size);
}

void luaL_addlstring(luaL_Buffer *buffer, const char *bytes, size_t length) {
    append(buffer, bytes, length, -1);
}

void luaL_addstring(luaL_Buffer *buffer, const char *text) {
    append(buffer, text, strlen(text), -1);
}

void luaL_addvalue(luaL_Buffer *buffer) {
    size_t length;
    const char *bytes = lua_tolstring(buffer->L, -1, &length);
    append(buffer, bytes, length, -2);
    buffer->L->top--;
}

void luaL_pushresult(luaL_Buffer *buffer) {
    api_store(buffer->L, -1, string_value(string_new(buffer->L, buffer->b, buffer->n)));
}

void luaL_pushresultsize(luaL_Buffer *buffer, size_t size) {
    buffer->n += size;
    luaL_pushresult(buffer);
}

void luaL_addgsub(luaL_Buffer *buffer, const char *text, const char *old, const char *replacement) {
    size_t old_length = strlen(old);
    for (const char *found; old_length > 0 && (found = strstr(text, old));) {
        luaL_addlstring(buffer, text, (size_t)(found - text));
        luaL_addstring(buffer, replacement);
        text = found + old_length;
    }
    luaL_addstring(buffer, text);
}

const char *luaL_gsub(lua_State *thread, const char *text, const char *old,
                      const char *replacement) {
    luaL_Buffer buffer;
    luaL_buffinit(thread, &buffer);
    luaL_addgsub(&buffer, text, old, replacement);
    luaL_pushresult(&buffer);
    return lua_tostring(thread, -1);
}

// ---- Formats ----

size_t utf8_encode(uint32_t code, char bytes[UTF8_MAX_BYTES]) {
    if (code < 0x80) {
        bytes[0] = (char)code;
        return 1;
    }
    // A sequence of n bytes holds 5n + 1 bits.
    size_t count = (size_t)(32 - __builtin_clz(code) + 3) / 5;
    for (size_t index = count - 1; index > 0; index--) {
        bytes[index] = (char)(0x80 | (code & 0x3F));
        code >>= 6;
    }
    bytes[0] = (char)((0xFF00U >> count) | code);
    return count;
}

const char *lua_pushvfstring(lua_State *thread, const char *format, va_list arguments) {
    luaL_Buffer buffer;
    luaL_buffinit(thread, &buffer);
    for (const char *percent; (percent = strchr(format, '%')); format = percent + 2) {
        luaL_addlstring(&buffer, format, (size_t)(percent - format));
        char *room = luaL_prepbuffsize(&buffer, NUMBER_TEXT_SIZE);
        switch (percent[1]) {
        case 's': {
            const char *text = va_arg(arguments, const char *);
            luaL_addstring(&buffer, text ? text : "(null)");
            break;
        }
        case 'd': // NOLINT(bugprone-branch-clone): the arguments' types differ.
            buffer.n += number_to_text(integer_value(va_arg(arguments, int)), room);
            break;
        case 'I':
            buffer.n += number_to_text(integer_value(va_arg(arguments, lua_Integer)), room);
            break;
        case 'f':
            buffer.n += number_to_text(float_value(va_arg(arguments, double)), room);
            break;
        case 'p':
            buffer.n += (size_t)snprintf(room, NUMBER_TEXT_SIZE, "%p", va_arg(arguments, void *));
            break;
        case 'U':
            buffer.n += utf8_encode((uint32_t)va_arg(arguments, long) & INT32_MAX, room);
            break;
        case 'c':
            luaL_addchar(&buffer, (char)va_arg(arguments, int));
            break;
        case '%':
            luaL_addchar(&buffer, '%');
            break;
        default:
            raise_error(thread, "invalid conversion '%%%c' to 'lua_pushfstring'", percent[1]);
        }
    }
    luaL_addstring(&buffer, format);
    luaL_pushresult(&buffer);
    return lua_tostring(thread, -1);
}

const char *lua_pushfstring(lua_State *thread, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = lua_pushvfstring(thread, format, arguments);
    va_end(arguments);
    return text;
}
