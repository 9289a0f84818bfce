// Builds a string without making garbage.
//
// A buffer starts in its own storage, and spills to a scratch block that the VM keeps. There is one
// block for each depth of calls from C. So a function may have one buffer at a time, may call Lua
// code meanwhile, and has nothing to free when an error passes.
#pragma once

#include "vm/lib/library.h"

typedef struct {
    char *next;
    char *limit;
    char *bytes;
    Thread *thread;
    char storage[512];
} Buffer;

// Collects if the heap is near its limit; and so does all that adds to a buffer.
void buffer_grow(Buffer *buffer, size_t count);
// Fills an empty buffer with a line and its end. False if there is none.
bool buffer_read_line(Buffer *buffer, FILE *stream);
// Pushes the string and returns 1. Collects.
int buffer_give(Buffer *buffer);
// Frees the scratch blocks from this depth on.
void scratch_release(LibraryState *library, size_t depth);

ALWAYS_INLINE void buffer_open(Buffer *buffer, Thread *thread) {
    buffer->next = buffer->bytes = buffer->storage;
    buffer->limit = buffer->storage + sizeof buffer->storage;
    buffer->thread = thread;
}
ALWAYS_INLINE size_t buffer_length(const Buffer *buffer) {
    return (size_t)(buffer->next - buffer->bytes);
}
// Returns room for `count` bytes. Advance `next` past those that were used.
ALWAYS_INLINE char *buffer_reserve(Buffer *buffer, size_t count) {
    if (UNLIKELY((size_t)(buffer->limit - buffer->next) < count)) {
        buffer_grow(buffer, count);
    }
    return buffer->next;
}

ALWAYS_INLINE void buffer_add(Buffer *buffer, const char *bytes, size_t count) {
    buffer->next = copy_bytes(buffer_reserve(buffer, count), bytes, count);
}
ALWAYS_INLINE void buffer_add_string(Buffer *buffer, const String *string) {
    buffer_add(buffer, string->bytes, string->length);
}
ALWAYS_INLINE void buffer_add_byte(Buffer *buffer, int byte) {
    *buffer_reserve(buffer, 1) = (char)byte;
    buffer->next++;
}
ALWAYS_INLINE void buffer_add_repeated(Buffer *buffer, int byte, size_t count) {
    if (count > 0) {
        memset(buffer_reserve(buffer, count), byte, count);
        buffer->next += count;
    }
}
// Adds a string or a number, which is reachable. False for any other type.
ALWAYS_INLINE bool buffer_add_value(Buffer *buffer, Value value) {
    if (LIKELY(value.tag == TAG_STRING)) {
        buffer_add_string(buffer, value.as.string);
    } else if (is_number(value)) {
        char *room = buffer_reserve(buffer, NUMBER_TEXT_SIZE);
        buffer->next = room + number_to_text(value, room);
    } else {
        return false;
    }
    return true;
}

// ---- A result whose length is known beforehand ----

typedef struct {
    String *string; // nullptr while a short result is built in `storage`.
    size_t length;
    char storage[SHORT_STRING_LIMIT];
} SizedResult;

// Collects. Returns the bytes to fill in; nothing may collect until sized_result_give().
static inline char *sized_result_open(SizedResult *result, Thread *thread, size_t length) {
    result->length = length;
    result->string = length > SHORT_STRING_LIMIT ? string_new_long(thread, length) : nullptr;
    return result->string ? result->string->bytes : result->storage;
}
static inline int sized_result_give(SizedResult *result, Thread *thread) {
    return give(thread, result->string ? string_value(result->string)
                                       : bytes_value(thread, result->storage, result->length));
}
