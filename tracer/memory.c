#include "tracer/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CHUNK_SIZE = 256 * 1024, FIRST_BUFFER_SIZE = 16 * 1024, ALIGNMENT = 8 };
enum { HUGE_PAGE = 2 * 1024 * 1024 };

typedef struct TracerChunk {
    struct TracerChunk *next;
    size_t size;
} TracerChunk;

static void *checked(void *memory) {
    if (memory == MAP_FAILED) {
        static const char message[] = "quern: the tracer is out of memory\n";
        (void)!write(STDERR_FILENO, message, sizeof message - 1);
        abort();
    }
    return memory;
}

static char *map_pages(size_t size) {
    return checked(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

// Faulting in a large tree a page at a time would take as long as building it.
void *tracer_map(size_t size) {
    if (size % HUGE_PAGE) {
        return map_pages(size);
    }
    char *mapping = map_pages(size + HUGE_PAGE);
    size_t before = -(uintptr_t)mapping % HUGE_PAGE;
    tracer_unmap(before ? mapping : nullptr, before);
    tracer_unmap(mapping + before + size, HUGE_PAGE - before);
    madvise(mapping + before, size, MADV_HUGEPAGE);
    return mapping + before;
}

void tracer_unmap(void *memory, size_t size) {
    if (memory) {
        munmap(memory, size);
    }
}

static char *add_chunk(TracerArena *arena, size_t size) {
    TracerChunk *chunk = tracer_map(size);
    *chunk = (TracerChunk){arena->chunks, size};
    arena->chunks = chunk;
    return (char *)(chunk + 1);
}

void *tracer_arena_allocate(TracerArena *arena, size_t size) {
    size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    arena->used += size;
    if (size > CHUNK_SIZE / 4) {
        return add_chunk(arena, sizeof(TracerChunk) + size);
    }
    if (size >= arena->left) {
        size_t chunk_size = arena->used < HUGE_PAGE / 2 ? CHUNK_SIZE : HUGE_PAGE;
        arena->next = add_chunk(arena, chunk_size);
        arena->left = chunk_size - sizeof(TracerChunk);
    }
    void *object = arena->next;
    arena->next += size;
    arena->left -= size;
    return object;
}

void *tracer_arena_copy(TracerArena *arena, const void *source, size_t size) {
    void *copy = tracer_arena_allocate(arena, size);
    return size ? memcpy(copy, source, size) : copy;
}

char *tracer_arena_string(TracerArena *arena, const char *text) {
    return tracer_arena_copy(arena, text, strlen(text) + 1);
}

void tracer_arena_free(TracerArena *arena) {
    TracerChunk *chunk = arena->chunks;
    *arena = (TracerArena){};
    while (chunk) {
        TracerChunk *next = chunk->next;
        munmap(chunk, chunk->size);
        chunk = next;
    }
}

void tracer_buffer_grow(TracerBuffer *buffer, size_t more) {
    size_t capacity = buffer->capacity ? buffer->capacity : FIRST_BUFFER_SIZE;
    while (capacity - buffer->size < more) {
        capacity *= 2;
    }
    buffer->data = buffer->data
                       ? checked(mremap(buffer->data, buffer->capacity, capacity, MREMAP_MAYMOVE))
                       : tracer_map(capacity);
    buffer->capacity = capacity;
}

void tracer_buffer_free(TracerBuffer *buffer) {
    tracer_unmap(buffer->data, buffer->capacity);
    *buffer = (TracerBuffer){};
}
