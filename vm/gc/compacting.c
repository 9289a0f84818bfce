// The compacting collector: marks, then slides the survivors together, keeping their order.
//
// A bitmap has a bit for every live word. An address moves to the number of bits before its own, so
// no object needs room for a forwarding address.
#include "vm/gc/mark.h"
#include "vm/gc/move.h"
#include "vm/jit/jit.h"
#include "vm/trace/hooks.h"

// Describes 64 words of the nursery.
typedef struct {
    uint64_t live;
    uint64_t starts; // Of objects, not of buffers.
    size_t live_before;
} Line;

enum { WORD = sizeof(uint64_t) };

typedef struct Compaction {
    Line *lines;
    size_t line_count;
    char *target;
    ObjectList fixed; // Those that were reached, and may point to something that moves.
} Compaction;

static inline size_t word_of(const Heap *heap, const void *address) {
    return (size_t)((const char *)address - heap->nursery.start) / WORD;
}

static inline uint64_t bit_of(size_t word) {
    return (uint64_t)1 << word % 64;
}

// ---- Marking ----

static inline void mark_words(const Heap *heap, const void *start, size_t size) {
    size_t first = word_of(heap, start), last = first + size / WORD - 1;
    Line *line = &heap->compaction->lines[first / 64];
    uint64_t bits = -bit_of(first);
    for (const Line *end = &heap->compaction->lines[last / 64]; line < end; line++) {
        line->live |= bits;
        bits = UINT64_MAX;
    }
    line->live |= bits & (2 * bit_of(last) - 1);
}

NEVER_INLINE static void reach(Heap *heap, Object *object) {
    if (object->flags & OBJECT_YOUNG) {
        object->flags &= (uint8_t)~OBJECT_YOUNG;
    }
    mark_words(heap, object, movable_size(object));
    objects_add(&heap->major_work.gray, object);
}

ALWAYS_INLINE void keep(Vm *vm, Payload *edge, unsigned tag) {
    Heap *heap = vm->heap;
    Object *object = edge->object;
    if (tag_moves(tag)) {
        size_t word = word_of(heap, object);
        Line *line = &heap->compaction->lines[word / 64];
        if (!(line->starts & bit_of(word))) {
            line->starts |= bit_of(word);
            reach(heap, object);
        }
    } else if (mark_object(object, tag) && tag != TAG_STRING) {
        objects_add(&heap->major_work.gray, object);
        if (tag != TAG_PROTOTYPE) {
            objects_add(&heap->compaction->fixed, object);
        }
    }
}

static bool survives(Vm *vm, Payload *edge, unsigned tag) {
    if (!tag_moves(tag)) {
        return object_is_marked(edge->object, tag);
    }
    size_t word = word_of(vm->heap, edge->object);
    return vm->heap->compaction->lines[word / 64].starts & bit_of(word);
}

static bool is_reached(Vm *vm, Object *object) {
    return survives(vm, &(Payload){.object = object}, object->tag);
}

ALWAYS_INLINE ptrdiff_t keep_buffer(Vm *vm, char *start, size_t size) {
    if (size > MAX_CELL_SIZE) {
        return mark_buffer(vm, start, size);
    }
    mark_words(vm->heap, start, size);
    return 0;
}

static const Visitor marker = {keep, keep_buffer, mark_shape, .counts_work = true};

static void drain(Vm *vm) {
    visit_worklist(&marker, &marker, vm);
}

// ---- Sliding ----

// The baseline processor has no instruction for it, and the library's call would dominate.
static inline size_t count_bits(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555u;
    bits = (bits & 0x3333333333333333u) + (bits >> 2 & 0x3333333333333333u);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fu) * 0x0101010101010101u >> 56;
}

// Moves each run of live words, and returns how many there are.
static size_t slide(Heap *heap) {
    Compaction *compaction = heap->compaction;
    size_t live = 0;
    for (size_t index = 0; index < compaction->line_count; index++) {
        compaction->lines[index].live_before = live;
        for (uint64_t bits = compaction->lines[index].live; bits;) {
            uint64_t rest = bits & (bits + (bits & -bits));
            size_t count = count_bits(bits ^ rest);
            char *from = heap->nursery.start + (index * 64 + (size_t)__builtin_ctzll(bits)) * WORD;
            if (from != compaction->target + live * WORD) {
                memmove(compaction->target + live * WORD, from, count * WORD);
                heap->counters.work += count * WORD;
            }
            live += count;
            bits = rest;
        }
    }
    return live;
}

static inline void *new_address(const Heap *heap, size_t word) {
    const Line *line = &heap->compaction->lines[word / 64];
    return heap->compaction->target +
           (line->live_before + count_bits(line->live & (bit_of(word) - 1))) * WORD;
}

// No edge may come here twice. One that stays as it is leaves its page clean.
ALWAYS_INLINE void update(Vm *vm, Payload *edge, unsigned) {
    if (in_nursery(vm->heap, edge->pointer)) {
        void *moved = new_address(vm->heap, word_of(vm->heap, edge->pointer));
        if (moved != edge->pointer) {
            edge->pointer = moved;
        }
    }
}

// NOLINTNEXTLINE(readability-non-const-parameter)
ALWAYS_INLINE ptrdiff_t leave_buffer(Vm *, char *, size_t) {
    return 0;
}

static const Visitor updater = {update, leave_buffer, .counts_work = true, .all_strong = true};

static void update_survivors(Vm *vm) {
    const Compaction *compaction = vm->heap->compaction;
    for (size_t index = 0; index < compaction->line_count; index++) {
        for (uint64_t starts = compaction->lines[index].starts; starts; starts &= starts - 1) {
            Object *object = new_address(vm->heap, index * 64 + (size_t)__builtin_ctzll(starts));
            if (object->tag == TAG_TABLE) {
                update(vm, (Payload *)&((Table *)object)->slots, TAG_POINTER);
                update(vm, (Payload *)&((Table *)object)->array, TAG_POINTER);
            }
            visit_object(&updater, vm, object);
        }
    }
}

static void update_others(Thread *thread) {
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    visit_roots(&updater, thread);
    jit_visit_constants(vm, update);
    for (size_t i = 0; i < heap->compaction->fixed.count; i++) {
        visit_fixed(&updater, vm, heap->compaction->fixed.items[i]);
    }
    for (size_t i = 0; i < heap->finalizable.count; i++) {
        update(vm, (Payload *)&heap->finalizable.items[i], TAG_POINTER);
    }
    for (size_t i = 0; i < heap->samples.list.count; i++) {
        update(vm, (Payload *)&heap->samples.list.items[i].object, TAG_POINTER);
    }
}

size_t gc_compact_heap(Thread *thread, bool clear_weak) {
    static const Pass pass = {keep, survives, drain, false};
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    Compaction compaction = {.line_count = word_of(heap, vm->nursery.top) / 64 + 1,
                             .target = heap->other_space.start ? heap->other_space.start
                                                               : heap->nursery.start};
    compaction.lines = must_have(calloc(compaction.line_count, sizeof(Line)));
    heap->compaction = &compaction;
    trace_phase(vm, PHASE_ROOTS);
    visit_roots(&marker, thread);
    trace_phase(vm, PHASE_MARK);
    drain(vm);
    gc_finish_marking(vm, &pass, clear_weak, is_reached);
    trace_phase(vm, PHASE_COMPACT);
    size_t size = slide(heap) * WORD;
    update_survivors(vm);
    update_others(thread);
    heap->counters.work += compaction.line_count * sizeof(Line);
    heap->compaction = nullptr;
    free(compaction.lines);
    objects_free(&compaction.fixed);
    return size;
}
