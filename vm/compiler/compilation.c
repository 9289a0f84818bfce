#include "vm/compiler/compilation.h"

#include "vm/debug/errors.h"
#include "vm/runtime/call.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_BLOCK_SIZE = 8 << 10,
    LARGEST_BLOCK_SIZE = 1 << 20,
    HUGE_ARENA_SIZE = 8 << 20,
    FIRST_SYMBOL_CAPACITY = 64,
};

typedef struct ArenaBlock {
    struct ArenaBlock *previous;
    char bytes[];
} ArenaBlock;

typedef struct SymbolEntry {
    Symbol *symbol;
    uint32_t hash;
} SymbolEntry;

static void *checked(Thread *thread, void *memory) {
    if (!memory) {
        raise_memory_error(thread);
    }
    return memory;
}

void arena_grow(Compilation *compilation, size_t size) {
    if (compilation->block_size < LARGEST_BLOCK_SIZE) {
        compilation->block_size =
            compilation->blocks ? compilation->block_size * 2 : FIRST_BLOCK_SIZE;
    }
    size_t room = size > compilation->block_size ? size : compilation->block_size;
    // Nothing can be collected here, so the syntax tree gets an allowance of its own.
    size_t max_heap = compilation->thread->vm->options.max_heap;
    compilation->arena_size += room;
    if (max_heap && compilation->arena_size > max_heap) {
        raise_memory_error(compilation->thread);
    }
    ArenaBlock *block = checked(compilation->thread, malloc(sizeof *block + room));
    block->previous = compilation->blocks;
    compilation->blocks = block;
    compilation->free = block->bytes;
    compilation->room = room;
}

void scratch_grow(Compilation *compilation, Scratch *scratch, size_t size) {
    size_t capacity = size * 2 + 512;
    scratch->items = checked(compilation->thread, realloc(scratch->items, capacity));
    scratch->capacity = capacity;
}

void *prototype_array_new(Thread *thread, size_t count, size_t item_size) {
    return count ? checked(thread, calloc(count, item_size)) : nullptr;
}

void compilation_release(Compilation *compilation) {
    for (ArenaBlock *block = compilation->blocks, *previous; block; block = previous) {
        previous = block->previous;
        free(block);
    }
    for (int kind = 0; kind < SCRATCH_COUNT; kind++) {
        free(compilation->scratch[kind].items);
    }
    free(compilation->symbols);
    // The heap has its own pages, so what malloc keeps of a huge tree would stay unused.
    if (compilation->arena_size > HUGE_ARENA_SIZE) {
        malloc_trim(0);
    }
}

static char *format_list(Compilation *compilation, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(nullptr, 0, format, again);
    va_end(again);
    if (length < 0) {
        raise_memory_error(compilation->thread);
    }
    char *text = arena_take(compilation, (size_t)length + 1);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *compilation_format(Compilation *compilation, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(compilation, format, arguments);
    va_end(arguments);
    return text;
}

void compilation_fail(Compilation *compilation, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *cause = format_list(compilation, format, arguments);
    va_end(arguments);
    char chunk[CHUNK_ID_SIZE];
    chunk_id(chunk, compilation->source);
    const char *message = compilation_format(compilation, "%s:%d: %s", chunk, line, cause);
    Thread *thread = compilation->thread;
    stack_push(thread, string_value(string_from_text(thread, message)));
    raise_status(thread, LUA_ERRSYNTAX);
}

static void symbols_grow(Compilation *compilation) {
    size_t old_capacity = compilation->symbol_capacity;
    size_t capacity = old_capacity ? old_capacity * 2 : FIRST_SYMBOL_CAPACITY;
    SymbolEntry *entries = checked(compilation->thread, calloc(capacity, sizeof *entries));
    for (size_t index = 0; index < old_capacity; index++) {
        SymbolEntry entry = compilation->symbols[index];
        if (entry.symbol) {
            size_t place = entry.hash & (capacity - 1);
            while (entries[place].symbol) {
                place = (place + 1) & (capacity - 1);
            }
            entries[place] = entry;
        }
    }
    free(compilation->symbols);
    compilation->symbols = entries;
    compilation->symbol_capacity = capacity;
}

Symbol *compilation_symbol(Compilation *compilation, const char *bytes, size_t length) {
    if (compilation->symbol_count * 3 >= compilation->symbol_capacity * 2) {
        symbols_grow(compilation);
    }
    String *string = string_new(compilation->thread, bytes, length);
    uint32_t hash = string_hash(compilation->thread->vm, string);
    for (size_t place = hash;; place++) {
        SymbolEntry *entry = &compilation->symbols[place & (compilation->symbol_capacity - 1)];
        if (!entry->symbol) {
            entry->symbol = ARENA_NEW(compilation, Symbol, .string = string);
            entry->hash = hash;
            compilation->symbol_count++;
            return entry->symbol;
        }
        if (entry->hash == hash && strings_equal(entry->symbol->string, string)) {
            return entry->symbol;
        }
    }
}
