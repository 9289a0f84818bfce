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
    void (*shape)(Vm *vm, uint32_t id); // May be nullptr.
    bool is_minor;                      // Which worklist it uses.
    bool by_cards;                      // Skip the clean cards of a remembered table.
    bool counts_work;                   // Count what it scans as the collector's work.
    bool all_strong;                    // Visit weak references too, and use no worklist.
} Visitor;

static inline bool table_holds_inline(const Table *table, const void *vector) {
    return (uintptr_t)vector - (uintptr_t)table < table_size(table);
}

static inline bool may_be_weak(const Vm *vm, const Table *metatable) {
    return vm->shapes.by_id[metatable->shape]->metamethods >> META_MODE & 1;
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

constexpr uint64_t EACH_OBJECT_BIT = 0x0101010101010101u * TAG_OBJECT_BIT;

// One bit in each byte that stands for an object, of the eight values from the aligned `index` on.
ALWAYS_INLINE uint64_t objects_among_eight(Payload *vector, size_t index, size_t end) {
    uint64_t tags;
    memcpy(&tags, vector_tag(vector, index + 7), sizeof tags);
    uint64_t objects = __builtin_bswap64(tags) & EACH_OBJECT_BIT;
    return end - index < 8 ? objects & (((uint64_t)1 << (end - index) * 8) - 1) : objects;
}

// Steps over whole cards of values that are no objects, so that numbers cost next to nothing.
size_t skip_plain_values(Payload *vector, size_t index, size_t end);

ALWAYS_INLINE void visit_vector(const Visitor *visitor, Vm *vm, Payload *vector, size_t index,
                                size_t end) {
    for (; index < end; index += 8) {
        for (uint64_t objects = objects_among_eight(vector, index, end); objects;
             objects &= objects - 1) {
            size_t element = index + (size_t)__builtin_ctzll(objects) / 8;
            visitor->edge(vm, &vector[element], *vector_tag(vector, element));
        }
    }
}

ALWAYS_INLINE void visit_range(const Visitor *visitor, Vm *vm, Range range) {
    if (visitor->counts_work) {
        size_t size = range.part == PART_DICTIONARY ? 2 * sizeof(Value) : sizeof(Value);
        vm->heap->counters.work += (range.end - range.begin) * size;
    }
    if (range.part == PART_DICTIONARY && !range.weakness) {
        bool has_deleted_keys = false;
        for (uint32_t i = range.begin; i < range.end; i++) {
            Entry *entry = &range.table->dictionary->entries[i];
            if (entry->key_tag & TAG_OBJECT_BIT) {
                if (entry->value_tag == TAG_NIL && !visitor->all_strong) {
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
        if (range.part == PART_ARRAY && range.end - range.begin >= CARD_SIZE) {
            range.begin = (uint32_t)skip_plain_values(vector, range.begin, range.end);
        }
        visit_vector(visitor, vm, vector, range.begin, range.end);
        return;
    }
    LIST_PUSH(worklist_of(vm->heap, visitor->is_minor)->weak, range);
}

// Lists the ranges of a large part that a minor collection must visit, and cleans its cards.
void defer_dirty_cards(Heap *heap, Range part, Large *large);

ALWAYS_INLINE void visit_part(const Visitor *visitor, Vm *vm, Range part, const char *buffer,
                              size_t size) {
    if (LIKELY(size <= MAX_CELL_SIZE) || visitor->all_strong) {
        visit_range(visitor, vm, part);
    } else if (visitor->by_cards) {
        defer_dirty_cards(vm->heap, part, large_of(buffer));
    } else {
        LIST_PUSH(worklist_of(vm->heap, visitor->is_minor)->pending, part);
    }
}

// What is left of a range, if the program has changed its table since it was listed. Whatever it
// stored or moved meanwhile has met the barrier.
static inline Range range_clamped(Range range) {
    const Table *table = range.table;
    uint32_t end = range.part == PART_ARRAY           ? table->array_length
                   : range.part == PART_SLOTS         ? table->slot_capacity
                   : table->shape == SHAPE_DICTIONARY ? table->dictionary->used
                                                      : 0;
    range.end = (uint32_t)smaller(range.end, end);
    range.begin = (uint32_t)smaller(range.begin, range.end);
    return range;
}

// Visits the start of the latest pending range: little enough for what it reaches to stay cached.
ALWAYS_INLINE void visit_piece(const Visitor *visitor, Vm *vm) {
    enum { PIECE_SIZE = 2 * CARD_SIZE, MAX_SKIPPED = 256 * CARD_SIZE };
    RangeList *pending = &worklist_of(vm->heap, visitor->is_minor)->pending;
    Range *rest = &pending->items[pending->count - 1], piece = range_clamped(*rest);
    if (piece.part == PART_ARRAY) {
        size_t begin = skip_plain_values(piece.table->array, piece.begin,
                                         smaller(piece.end, piece.begin + MAX_SKIPPED));
        vm->heap->counters.work += visitor->counts_work ? begin - piece.begin : 0;
        piece.begin = (uint32_t)begin;
    }
    if (piece.end - piece.begin > PIECE_SIZE) {
        rest->begin = piece.end = piece.begin + PIECE_SIZE;
    } else {
        pending->count--;
    }
    visit_range(visitor, vm, piece);
}

ALWAYS_INLINE void visit_table(const Visitor *visitor, Vm *vm, Table *table) {
    unsigned weakness = 0;
    if (table->metatable) {
        visitor->edge(vm, (Payload *)&table->metatable, TAG_TABLE);
        if (!visitor->all_strong && UNLIKELY(may_be_weak(vm, table->metatable))) {
            weakness = metatable_weakness(vm, table->metatable);
        }
    }
    if (table->array) {
        size_t size = 0;
        if (!table_holds_inline(table, table->array)) {
            size = vector_bytes(table->array_capacity);
            ptrdiff_t moved = visitor->buffer(vm, array_buffer(table), size);
            if (moved) {
                table->array = (Payload *)((char *)table->array + moved);
            }
        }
        visit_part(visitor, vm, (Range){table, 0, table->array_length, PART_ARRAY, weakness},
                   array_buffer(table), size);
    }
    if (table->shape == SHAPE_DICTIONARY) {
        Dictionary *dictionary = table->dictionary;
        size_t size = dictionary_bytes(dictionary->capacity);
        ptrdiff_t moved = visitor->buffer(vm, dictionary_buffer(dictionary), size);
        if (moved) {
            table->dictionary = dictionary = (Dictionary *)((char *)dictionary + moved);
        }
        visit_part(visitor, vm, (Range){table, 0, dictionary->used, PART_DICTIONARY, weakness},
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
            if (moved) {
                table->slots = (Payload *)((char *)table->slots + moved);
            }
        }
        // Unused slots hold nil, so the shape need not be read.
        visit_range(visitor, vm, (Range){table, 0, table->slot_capacity, PART_SLOTS, weakness});
    }
}

// For natives, userdata, threads and prototypes: rare enough to share one copy.
void visit_fixed(const Visitor *visitor, Vm *vm, Object *object);
// What is reachable from outside the heap. `thread` asked for the collection.
void visit_roots(const Visitor *visitor, Thread *thread);
// Calls `action` for the threads that C code may be using, and so may write without notice.
void for_threads_in_use(Thread *thread, void (*action)(const void *data, Thread *thread),
                        const void *data);

ALWAYS_INLINE void visit_closure(const Visitor *visitor, Vm *vm, Closure *closure) {
    visitor->edge(vm, (Payload *)&closure->prototype, TAG_PROTOTYPE);
    for (size_t i = 0; i < closure->upvalue_count; i++) {
        visitor->edge(vm, (Payload *)&closure->upvalues[i], TAG_CELL);
    }
}

ALWAYS_INLINE void visit_cell(const Visitor *visitor, Vm *vm, Cell *cell) {
    if (cell->value_tag & TAG_OBJECT_BIT) {
        visitor->edge(vm, &cell->value, cell->value_tag);
    }
}

ALWAYS_INLINE void visit_object(const Visitor *visitor, Vm *vm, Object *object) {
    if (visitor->counts_work) {
        vm->heap->counters.work += sizeof(Table);
    }
    if (LIKELY(object->tag == TAG_TABLE)) {
        visit_table(visitor, vm, (Table *)object);
    } else if (object->tag == TAG_CELL) {
        visit_cell(visitor, vm, (Cell *)object);
    } else if (object->tag == TAG_CLOSURE) {
        visit_closure(visitor, vm, (Closure *)object);
    } else {
        visit_fixed(visitor, vm, object);
    }
}

// Work waits here while the processor fetches its object.
enum { FETCH_QUEUE_SIZE = 16 };
typedef struct {
    void *items[FETCH_QUEUE_SIZE];
    size_t head;
    size_t tail;
} FetchQueue;

static inline bool fetch_queue_is_full(const FetchQueue *queue) {
    return queue->tail - queue->head == FETCH_QUEUE_SIZE;
}
static inline void fetch_queue_add(FetchQueue *queue, void *item, const Object *object) {
    queue->items[queue->tail++ % FETCH_QUEUE_SIZE] = item;
    __builtin_prefetch(object);
    __builtin_prefetch((const char *)object + 64);
}
// nullptr if it is empty.
static inline void *fetch_queue_take(FetchQueue *queue) {
    return queue->head < queue->tail ? queue->items[queue->head++ % FETCH_QUEUE_SIZE] : nullptr;
}

// Visits until the worklist is empty. `for_pieces` is the same visitor, or one that also counts.
ALWAYS_INLINE void visit_worklist(const Visitor *visitor, const Visitor *for_pieces, Vm *vm) {
    Worklist *work = worklist_of(vm->heap, visitor->is_minor);
    for (;;) {
        while (work->gray.count) {
            visit_object(visitor, vm, work->gray.items[--work->gray.count]);
        }
        if (!work->pending.count) {
            return;
        }
        visit_piece(for_pieces, vm);
    }
}
