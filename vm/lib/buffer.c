#include "vm/lib/buffer.h"

#include "vm/runtime/call.h"

#include <stdlib.h>

// A larger block goes back to the system as soon as its string is made.
enum { FIRST_SCRATCH_SIZE = 4096, KEPT_SCRATCH_SIZE = 4 << 20 };

static ScratchBlock *scratch_block(Thread *thread) {
    LibraryState *library = thread->vm->library;
    size_t depth = thread->vm->c_depth;
    if (depth >= library->scratch_count) {
        ScratchBlock *blocks = realloc(library->scratch, (depth + 1) * sizeof *blocks);
        if (!blocks) {
            raise_memory_error(thread);
        }
        library->scratch = blocks;
        while (library->scratch_count <= depth) {
            blocks[library->scratch_count++] = (ScratchBlock){};
        }
    }
    return &library->scratch[depth];
}

void scratch_release(LibraryState *library, size_t depth) {
    while (library->scratch_count > depth) {
        free(library->scratch[--library->scratch_count].bytes);
    }
}

void buffer_grow(Buffer *buffer, size_t count) {
    Thread *thread = buffer->thread;
    size_t length = buffer_length(buffer);
    if (count > PTRDIFF_MAX / 4 - length) {
        raise_memory_error(thread);
    }
    ScratchBlock *block = scratch_block(thread);
    if (block->capacity < length + count) {
        // The string will need as much, so the heap's limit applies to its text already.
        if (thread->vm->options.max_heap != 0 && !gc_may_take(thread->vm, length + count)) {
            gc_make_room(thread, length + count, nullptr, 0);
        }
        size_t capacity = length + (count > length ? count : length) + FIRST_SCRATCH_SIZE;
        char *bytes = realloc(block->bytes, capacity);
        if (!bytes) {
            raise_memory_error(thread);
        }
        *block = (ScratchBlock){bytes, capacity};
    }
    if (buffer->limit == buffer->storage + sizeof buffer->storage) {
        memcpy(block->bytes, buffer->storage, length);
    }
    buffer->bytes = block->bytes;
    buffer->next = block->bytes + length;
    buffer->limit = block->bytes + block->capacity;
}

bool buffer_read_line(Buffer *buffer, FILE *stream) {
    // getline() is faster, but would take memory without limit.
    if (buffer->thread->vm->options.max_heap != 0) {
        for (int byte = 0; byte != '\n' && (byte = getc_unlocked(stream), byte != EOF);) {
            buffer_add_byte(buffer, byte);
        }
        return buffer_length(buffer) > 0;
    }
    ScratchBlock *block = scratch_block(buffer->thread);
    ssize_t length = getline(&block->bytes, &block->capacity, stream);
    if (length < 0) {
        if (!feof(stream) && !ferror(stream)) {
            raise_memory_error(buffer->thread);
        }
        return false;
    }
    buffer->bytes = block->bytes;
    buffer->next = block->bytes + length;
    buffer->limit = block->bytes + block->capacity;
    return true;
}

int buffer_give(Buffer *buffer) {
    Thread *thread = buffer->thread;
    stack_push(thread, bytes_value(thread, buffer->bytes, buffer_length(buffer)));
    if (UNLIKELY(buffer->limit - buffer->bytes > KEPT_SCRATCH_SIZE)) {
        scratch_release(thread->vm->library, thread->vm->c_depth);
    }
    return 1;
}
