// What the stages of one compilation share: memory, the chunk's strings, and errors.
//
// The collector is paused throughout. An error leaves by longjmp, so all memory belongs to the
// Compilation, which its creator releases either way.
#pragma once

#include "vm/runtime/state.h"

// One for each distinct name or string in the chunk, so that no stage searches for a name.
typedef struct {
    String *string;
    struct Variable *variable; // The innermost variable in scope with this name.
    struct Label *label;       // Likewise.
    struct Goto *waiting;      // The latest goto that has not found its label.
    uint32_t constant_owner;   // The last function that listed it as a constant, and where.
    uint32_t constant_index;
    int token; // What the lexer makes of it as a word; 0 until it has looked.
} Symbol;

typedef struct {
    void *items;
    size_t capacity; // In bytes.
} Scratch;

typedef enum {
    SCRATCH_CODE,
    SCRATCH_LINES,
    SCRATCH_CONSTANTS,
    SCRATCH_LOCALS,
    SCRATCH_COUNT
} ScratchKind;

typedef struct {
    Thread *thread;
    String *source;
    char *free; // The unused part of the arena's newest block.
    size_t room;
    struct ArenaBlock *blocks;
    size_t block_size;
    size_t arena_size;
    struct SymbolEntry *symbols;
    size_t symbol_capacity;
    size_t symbol_count;
    uint32_t function_count;
    Scratch scratch[SCRATCH_COUNT];
} Compilation;

void compilation_release(Compilation *compilation);

// Raises a syntax error that starts with the chunk's name and the line.
[[gnu::format(printf, 3, 4), noreturn]] void compilation_fail(Compilation *compilation, int line,
                                                              const char *format, ...);
// The result lasts as long as the compilation.
[[gnu::format(printf, 2, 3)]] char *compilation_format(Compilation *compilation, const char *format,
                                                       ...);

Symbol *compilation_symbol(Compilation *compilation, const char *bytes, size_t length);
static inline Symbol *compilation_symbol_for(Compilation *compilation, const char *text) {
    return compilation_symbol(compilation, text, strlen(text));
}

void arena_grow(Compilation *compilation, size_t size);
// The memory is not cleared.
static inline void *arena_take(Compilation *compilation, size_t size) {
    size = (size + 7) & ~(size_t)7;
    if (UNLIKELY(compilation->room < size)) {
        arena_grow(compilation, size);
    }
    void *memory = compilation->free;
    compilation->free += size;
    compilation->room -= size;
    return memory;
}
#define ARENA_NEW(compilation, Type, ...)                                                          \
    ({                                                                                             \
        auto made_ = (Type *)arena_take(compilation, sizeof(Type));                                \
        *made_ = (Type){__VA_ARGS__};                                                              \
        made_;                                                                                     \
    })

void scratch_grow(Compilation *compilation, Scratch *scratch, size_t size);
// An array of at least `size` bytes that keeps its contents, but may move, from call to call.
static inline void *scratch_reserve(Compilation *compilation, ScratchKind kind, size_t size) {
    Scratch *scratch = &compilation->scratch[kind];
    if (UNLIKELY(scratch->capacity < size)) {
        scratch_grow(compilation, scratch, size);
    }
    return scratch->items;
}

// A cleared array from malloc, for a prototype to own; nullptr if `count` is 0.
void *prototype_array_new(Thread *thread, size_t count, size_t item_size);
