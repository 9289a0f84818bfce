// The tracer's memory comes straight from the kernel, never from malloc(): a profile must be
// writable from a signal handler that interrupted malloc(). All of it starts out zero. If the
// kernel refuses, the process aborts with a message.
#pragma once

#include <stddef.h>

void *tracer_map(size_t size);
void tracer_unmap(void *memory, size_t size);

// Objects that never move and are freed together. A zeroed arena is empty.
typedef struct {
    struct TracerChunk *chunks;
    char *next;
    size_t left;
    size_t used;
} TracerArena;

void *tracer_arena_allocate(TracerArena *arena, size_t size);
void *tracer_arena_copy(TracerArena *arena, const void *source, size_t size);
char *tracer_arena_string(TracerArena *arena, const char *text);
// The arena may itself lie in one of its objects.
void tracer_arena_free(TracerArena *arena);

// Bytes that move as they grow. A zeroed buffer is empty.
typedef struct {
    char *data;
    size_t size;
    size_t capacity;
} TracerBuffer;

void tracer_buffer_grow(TracerBuffer *buffer, size_t more);
void tracer_buffer_free(TracerBuffer *buffer);

// Makes room for `more` bytes past the size, and returns where they start.
static inline void *tracer_buffer_reserve(TracerBuffer *buffer, size_t more) {
    if (buffer->capacity - buffer->size < more) {
        tracer_buffer_grow(buffer, more);
    }
    return buffer->data + buffer->size;
}

// The same, and counts them in. They hold whatever was there before.
static inline void *tracer_buffer_push(TracerBuffer *buffer, size_t size) {
    void *start = tracer_buffer_reserve(buffer, size);
    buffer->size += size;
    return start;
}
