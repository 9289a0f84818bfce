// The collector's own state.
//
// Tables, closures and cells are born in the nursery, and copied to the old space if they live
// through one minor collection. Fixed objects are born in the old space but flagged young, and a
// minor collection frees those that it does not reach. So nothing is young after a minor
// collection, and until the next one every old object that points to a young one is remembered.
#pragma once

#include "vm/gc/space.h"
#include "vm/runtime/state.h"

// A run of values in a table that may hold them weakly.
typedef enum { PART_ARRAY, PART_SLOTS, PART_DICTIONARY } TablePart;
enum { WEAK_KEYS = 1, WEAK_VALUES = 2 };
typedef struct {
    Table *table;
    uint32_t begin;
    uint32_t end;
    uint8_t part;
    uint8_t weakness; // 0 if only the keys of deleted entries are weak.
} WeakRange;

typedef LIST(Object *) ObjectList;

struct Heap {
    Space space;
    ObjectList gray; // Reached, but not yet visited.
    char *nursery_start;
    char *nursery_used_from; // Under stress it moves on, so that stale pointers stay poisoned.
    size_t nursery_size;
    size_t young_fixed_bytes; // They use up the nursery's allowance too.
    ObjectList young_fixed;
    ObjectList remembered;
    ObjectList kept_strings;
    ObjectList resourceful; // Old threads and prototypes, which own memory from malloc.
    LIST(WeakRange) weak;
    Value *kept; // Roots lent by the caller of the collection in progress.
    size_t kept_count;

    ObjectList finalizable; // In order of registration.
    size_t old_finalizable; // Those before this index are old.
    ObjectList due;         // Their finalizers run from `next_due` on.
    size_t next_due;
    bool finalizing;
    bool closing;

    size_t external_bytes;
    size_t major_threshold;
    size_t live_after_major;
    uint64_t allocated_at_major;
    int growth;
    unsigned pauses;
    unsigned idle_minors; // In a row, in which next to nothing survived.
    bool stopped;
    bool careful; // Every allocation takes the slow path.
    uint64_t allocations;
    size_t step_credit;
    GcCounters counters;
};

enum { NURSERY_RESERVATION = 64 * 1024 * 1024 };

static inline bool in_nursery(const Heap *heap, const void *address) {
    return (uintptr_t)address - (uintptr_t)heap->nursery_start < NURSERY_RESERVATION;
}
static inline size_t nursery_used(const Vm *vm) {
    return (size_t)(vm->nursery.top - vm->heap->nursery_used_from);
}

// A thread lies this far into its cell, after its extra space.
enum { THREAD_OFFSET = 16 };
_Static_assert(THREAD_OFFSET >= LUA_EXTRASPACE, "the extra space precedes the thread");

// What weak processing needs of the collection in progress.
typedef struct {
    void (*keep)(Vm *vm, Payload *edge, unsigned tag);
    // Whether the object has been reached. Updates the edge if it moved.
    bool (*survives)(Vm *vm, Payload *edge, unsigned tag);
    void (*drain)(Vm *vm);
} Pass;

// Clears weak references to what was not reached, and revives the finalizable objects among that,
// from index `first_finalizable` on.
void gc_process_weak(Vm *vm, const Pass *pass, size_t first_finalizable);
// Treats all of those as strong instead.
void gc_keep_weak(Vm *vm, const Pass *pass, size_t first_finalizable);

void gc_mark_minor(Thread *thread, bool clear_weak);
// The nursery is empty.
void gc_mark_major(Thread *thread);
// Aborts if a reachable object is young, malformed or unprotected by the barrier.
void gc_verify(Thread *thread);
// Frees what a dead thread or prototype owns.
void gc_release(Vm *vm, Object *object);

// Collects as the schedule demands, so that `size` more bytes fit; raises if they cannot.
void gc_collect_for(Thread *thread, size_t size, Value *kept, size_t count);
