// The one place that knows which objects point to which. Each pass over the heap inlines it with a
// constant Visitor, and so gets a copy without indirect calls.
#pragma once

#include "vm/bytecode/analysis.h"
#include "vm/gc/heap.h"
#include "vm/runtime/dictionary.h"
#include "vm/runtime/frame.h"
#include "vm/runtime/level.h"
#include "vm/runtime/table.h"

typedef struct {
    void (*edge)(Vm *vm, Payload *edge, unsigned tag);
    // Keeps a table's buffer, and returns how far it moved.
    ptrdiff_t (*buffer)(Vm *vm, char *start, size_t size);
    void (*shape)(Vm *vm, uint32_t id); // May be NULL.
    bool by_cards;                      // Skip the clean cards of a remembered table.
} Visitor;

static inline bool table_holds_inline(const Table *table, const void *vector) {
    return (uintptr_t)vector - (uintptr_t)table < table_size(table);
}

// WEAK_KEYS and WEAK_VALUES, as the metatable's __mode says.
unsigned metatable_weakness(Vm *vm, const Table *metatable);

#define VISIT_POINTER(visitor, vm, pointer, tag)                                                   \
    do {                                                                                           \
        if (pointer) {                                                                             \
            (visitor)->edge(vm, (Payload *)&(pointer), tag);                                       \
        }                                                                                          \
    } while (0)

ALWAYS_INLINE void visit_values(const Visitor *visitor, Vm *vm, Value *value, const Value *end) {
    for (; value < end; value++) {
        if (is_object(*value)) {
            visitor->edge(vm, &value->as, (unsigned)value->tag);
        }
    }
}

ALWAYS_INLINE void visit_vector(const Visitor *visitor, Vm *vm, Payload *vector, size_t index,
                                size_t end) {
    // Eight tags at a time, so that runs of numbers cost next to nothing. `index` starts aligned.
    for (; index < end; index += 8) {
        uint64_t tags;
        memcpy(&tags, vector_tag(vector, index + 7), sizeof tags);
        uint64_t objects = __builtin_bswap64(tags) & 0x0101010101010101u * TAG_OBJECT_BIT;
        if (end - index < 8) {
            objects &= ((uint64_t)1 << (end - index) * 8) - 1;
        }
        for (; objects; objects &= objects - 1) {
            size_t element = index + (size_t)__builtin_ctzll(objects) / 8;
            visitor->edge(vm, &vector[element], *vector_tag(vector, element));
        }
    }
}

ALWAYS_INLINE void visit_range(const Visitor *visitor, Vm *vm, WeakRange range) {
    if (range.part == PART_DICTIONARY && !range.weakness) {
        bool has_deleted_keys = false;
        for (uint32_t i = range.begin; i < range.end; i++) {
            Entry *entry = &range.table->dictionary->entries[i];
            if (entry->key_tag & TAG_OBJECT_BIT) {
                if (entry->value_tag == TAG_NIL) {
                    has_deleted_keys = true;
                } else {
                    visitor->edge(vm, &entry->key, entry->key_tag);
                }
            }
            if (entry->value_tag & TAG_OBJECT_BIT) {
                visitor->edge(vm, &entry->value, entry->value_tag);
            }
        }
        if (!has_deleted_keys) {
            return;
        }
    } else if (range.part != PART_DICTIONARY && !(range.weakness & WEAK_VALUES)) {
        Payload *vector = range.part == PART_ARRAY ? range.table->array : range.table->slots;
        visit_vector(visitor, vm, vector, range.begin, range.end);
        return;
    }
    LIST_PUSH(vm->heap->weak, range);
}

ALWAYS_INLINE void visit_part(const Visitor *visitor, Vm *vm, WeakRange part, const char *buffer,
                              size_t size) {
    // A table whose barrier is still set has reported every store into a large part.
    bool by_cards = visitor->by_cards && size > MAX_CELL_SIZE && part.table->flags & OBJECT_BARRIER;
    uint8_t *cards = NULL;
    if (visitor->by_cards && size > MAX_CELL_SIZE) {
        cards = large_of(buffer)->cards;
        large_of(buffer)->cards = NULL;
    }
    uint32_t end = part.end, card_count = (end + CARD_SIZE - 1) / CARD_SIZE;
    for (uint32_t card = 0; card < card_count;) {
        if (by_cards) {
            const uint8_t *dirty = cards ? memchr(cards + card, 1, card_count - card) : NULL;
            if (!dirty) {
                break;
            }
            card = (uint32_t)(dirty - cards);
            part.begin = card++ * CARD_SIZE;
            part.end = card < card_count ? card * CARD_SIZE : end;
        } else {
            card = card_count;
        }
        visit_range(visitor, vm, part);
    }
    if (cards) {
        free(cards);
    }
}

ALWAYS_INLINE void visit_table(const Visitor *visitor, Vm *vm, Table *table) {
    uint8_t weakness = 0;
    if (table->metatable) {
        visitor->edge(vm, (Payload *)&table->metatable, TAG_TABLE);
        if (UNLIKELY(vm->shapes.by_id[table->metatable->shape]->metamethods >> META_MODE & 1)) {
            weakness = (uint8_t)metatable_weakness(vm, table->metatable);
        }
    }
    if (table->array) {
        size_t size = vector_bytes(table->array_capacity);
        if (!table_holds_inline(table, table->array)) {
            ptrdiff_t moved = visitor->buffer(vm, array_buffer(table), size);
            table->array = (Payload *)((char *)table->array + moved);
        }
        visit_part(visitor, vm, (WeakRange){table, 0, table->array_length, PART_ARRAY, weakness},
                   array_buffer(table), size);
    }
    if (table->shape == SHAPE_DICTIONARY) {
        size_t size = dictionary_bytes(table->dictionary->capacity);
        ptrdiff_t moved = visitor->buffer(vm, dictionary_buffer(table->dictionary), size);
        Dictionary *dictionary = (Dictionary *)((char *)table->dictionary + moved);
        table->dictionary = dictionary;
        visit_part(visitor, vm, (WeakRange){table, 0, dictionary->used, PART_DICTIONARY, weakness},
                   dictionary_buffer(dictionary), size);
        return;
    }
    if (visitor->shape) {
        visitor->shape(vm, table->shape);
    }
    if (table->slots) {
        if (!table_holds_inline(table, table->slots)) {
            char *start = (char *)table->slots - vector_tag_bytes(table->slot_capacity);
            ptrdiff_t moved = visitor->buffer(vm, start, vector_bytes(table->slot_capacity));
            table->slots = (Payload *)((char *)table->slots + moved);
        }
        // Unused slots hold nil, so the shape need not be read.
        visit_range(visitor, vm, (WeakRange){table, 0, table->slot_capacity, PART_SLOTS, weakness});
    }
}

// For natives, userdata, threads and prototypes: rare enough to share one copy.
void visit_fixed(const Visitor *visitor, Vm *vm, Object *object);
// What is reachable from outside the heap. `thread` asked for the collection.
void visit_roots(const Visitor *visitor, Thread *thread);
// Calls `action` for the threads that C code may be using, and so may write without notice.
void for_threads_in_use(Thread *thread, void (*action)(const void *data, Thread *thread),
                        const void *data);

ALWAYS_INLINE void visit_object(const Visitor *visitor, Vm *vm, Object *object) {
    if (LIKELY(object->tag == TAG_TABLE)) {
        visit_table(visitor, vm, (Table *)object);
    } else if (object->tag == TAG_CELL) {
        Cell *cell = (Cell *)object;
        if (cell->value_tag & TAG_OBJECT_BIT) {
            visitor->edge(vm, &cell->value, cell->value_tag);
        }
    } else if (object->tag == TAG_CLOSURE) {
        Closure *closure = (Closure *)object;
        visitor->edge(vm, (Payload *)&closure->prototype, TAG_PROTOTYPE);
        for (size_t i = 0; i < closure->upvalue_count; i++) {
            visitor->edge(vm, (Payload *)&closure->upvalues[i], TAG_CELL);
        }
    } else {
        visit_fixed(visitor, vm, object);
    }
}
