// The collector's own state.
//
// Tables, closures, cells and their small buffers are born in the nursery. Fixed objects are born
// where they will stay, in blocks or as large objects. All are flagged young until a collection.
//
// The generational and incremental collectors empty the nursery into the blocks at each minor
// collection, which also frees the young fixed objects that it does not reach. So nothing is young
// afterwards, and until the next one every old object that points to a young one is remembered.
//
// The copying and compacting collectors keep the survivors at the start of the nursery, trace the
// whole heap each time, and set no barrier.
#pragma once

#include "vm/gc/large.h"
#include "vm/gc/objects.h"
#include "vm/gc/space.h"
#include "vm/runtime/state.h"

// A run of values in a table.
typedef enum { PART_ARRAY, PART_SLOTS, PART_DICTIONARY } TablePart;
enum { WEAK_KEYS = 1, WEAK_VALUES = 2 };
typedef struct {
    Table *table;
    uint32_t begin;
    uint32_t end;
    size_t part; // These two are not packed, as the compiler would then test them through memory.
    size_t weakness; // Even if it is 0, the keys of deleted entries are weak.
} Range;

typedef struct {
    Payload *place;
    Object *object; // What it held when it was listed.
} Edge;

typedef LIST(Range) RangeList;

// What a collection has reached but not finished with.
typedef struct {
    ObjectList gray;
    RangeList pending; // Of large parts, which are visited a piece at a time.
    RangeList weak;
} Worklist;

// The stages of a major collection. The incremental collector lets the program run between slices
// of them. Up to the sweep, minor collections then mark whatever they promote or see.
typedef enum {
    CYCLE_IDLE,
    CYCLE_MARKING,
    CYCLE_CLEARING, // The marks are final; dead strings, threads and prototypes are let go.
    CYCLE_SWEEPING,
    CYCLE_TRIMMING,
} CycleStage;

typedef struct {
    CycleStage stage;
    bool was_interrupted;
    enum { CHOICE_AHEAD, CHOICE_SELECTING, CHOICE_CLOSING_GAPS, CHOICE_MADE } finalizer_choice;
    size_t next_finalizable; // While that choice is being made, the list has nullptr in its gaps.
    size_t kept_finalizable;
    size_t settled_weak;  // The weak ranges before this index have been looked at once.
    size_t next_resource; // In `resourceful`.
    InternSweep strings;
    size_t shape_limit; // Past this many shapes, a cycle is not interrupted.
} Cycle;

// An allocation that stands for `weight` bytes of them, in a traced run.
typedef struct {
    Object *object; // For a buffer, its table.
    size_t buffer_size;
    size_t weight;
    QuernNode *context;
    uint32_t line;
} Sample;

typedef struct {
    LIST(Sample) list;
    size_t first_young;
    uint64_t next_point; // In allocated bytes.
    uint64_t random;
    size_t interval; // The mean distance between points.
    size_t taken;
} Samples;

struct Heap {
    Space space;
    Region nursery;
    Worklist minor_work;
    Worklist major_work;
    LIST(Edge) edges; // Those that the minor collection has yet to follow.
    GcCounters counters;
    LargeSpace large;
    Pages pages;
    Cycle cycle;

    Region other_space;       // Where the whole heap is copied to.
    size_t survivor_bytes;    // At the start of the nursery.
    char *nursery_used_from;  // Under stress it moves on, so that stale pointers stay poisoned.
    size_t allowance;         // What may be allocated between two collections.
    size_t young_fixed_bytes; // They use it up too.
    ObjectList young_fixed;
    ObjectList remembered;
    ObjectList kept_strings;
    ObjectList resourceful; // Old threads and prototypes, which own memory from malloc.
    Value *kept;            // Roots lent by the caller of the collection in progress.
    size_t kept_count;
    struct Compaction *compaction;

    ObjectList finalizable; // In order of registration.
    size_t old_finalizable; // Those before this index are old.
    size_t young_handles;   // Since the last collection; see MAX_YOUNG_HANDLES.
    ObjectList due;         // Their finalizers run from `next_due` on.
    size_t next_due;
    bool finalizing;
    bool closing;

    const struct Policy *policy;
    size_t external_bytes;
    size_t major_threshold;
    size_t live_after_major;
    uint64_t promoted_at_start; // Of the major collection.
    size_t room;                // How far the heap may grow from that.
    bool has_revived;           // The major collection has found objects to finalize.
    uint64_t allocated_at_major;
    size_t promoted_prototypes; // Since then.
    int growth;
    unsigned pauses;
    unsigned idle_minors; // In a row, in which next to nothing survived.
    bool stopped;
    bool careful; // Every allocation takes the slow path.
    uint64_t allocations;
    size_t step_credit;

    Samples samples;
    GcListener listener;
};

// Buffers may be allocated this far past the limit.
enum { NURSERY_SLACK = 64 * KILOBYTE, MIN_NURSERY_RESERVATION = 64 * MEGABYTE };
// A userdata with a finalizer, or a prototype with compiled code, often owns far more memory than
// the heap knows of. So this many bring on a minor collection, however few bytes they are.
enum { MAX_YOUNG_HANDLES = 512 };

static inline size_t larger(size_t left, size_t right) {
    return left > right ? left : right;
}
static inline size_t smaller(size_t left, size_t right) {
    return left < right ? left : right;
}

static inline bool in_nursery(const Heap *heap, const void *address) {
    return region_holds(heap->nursery, address);
}
static inline size_t nursery_used(const Vm *vm) {
    return (size_t)(vm->nursery.top - vm->heap->nursery_used_from);
}
static inline size_t young_bytes(const Vm *vm) {
    return nursery_used(vm) + vm->heap->young_fixed_bytes;
}
static inline uint64_t allocated_bytes(const Vm *vm) {
    return vm->heap->counters.allocated_bytes + young_bytes(vm);
}
// Allocation starts afresh at `top`.
static inline void restart_nursery(Vm *vm, char *top) {
    vm->heap->counters.allocated_bytes = allocated_bytes(vm);
    vm->heap->young_fixed_bytes = vm->heap->young_handles = 0;
    vm->heap->nursery_used_from = vm->nursery.top = top;
}
static inline bool tag_moves(unsigned tag) {
    return (1 << TAG_TABLE | 1 << TAG_CLOSURE | 1 << TAG_CELL) >> tag & 1;
}
static inline bool owns_resources(const Object *object) {
    return object->tag == TAG_THREAD || object->tag == TAG_PROTOTYPE;
}

// A thread lies this far into its cell, after its extra space.
enum { THREAD_OFFSET = 16 };
static_assert(THREAD_OFFSET >= LUA_EXTRASPACE, "the extra space precedes the thread");

// ---- Weak references ----

// What weak processing needs of the collection in progress.
typedef struct {
    void (*keep)(Vm *vm, Payload *edge, unsigned tag);
    // Whether the object has been reached. Updates the edge if it moved.
    bool (*survives)(Vm *vm, Payload *edge, unsigned tag);
    void (*drain)(Vm *vm);
    bool is_minor;
} Pass;

static inline Worklist *worklist_of(Heap *heap, bool is_minor) {
    return is_minor ? &heap->minor_work : &heap->major_work;
}

// Clears weak references to what was not reached, and revives the finalizable objects among that.
// It leaves the ranges in the worklist.
void gc_process_weak(Vm *vm, const Pass *pass);
// The first step of that alone, for a cycle that chooses the objects to finalize in slices.
void gc_clear_weak_values(Vm *vm, const Pass *pass);
// Treats all of those as strong instead.
void gc_keep_weak(Vm *vm, const Pass *pass);
// Keeps what the range holds strongly by now. True if it has nothing else.
bool gc_settle_weak(Vm *vm, const Pass *pass, Range range);

// ---- Collections ----

void gc_mark_minor(Thread *thread, bool clear_weak);
// Starts or continues a cycle for about `budget` work; true if it ends. The nursery is empty.
bool gc_mark_major(Thread *thread, size_t budget);
// These move what is reachable to the start of `other_space`, or of the nursery if there is none.
// They return its size.
size_t gc_copy_heap(Thread *thread, bool clear_weak);
size_t gc_compact_heap(Thread *thread, bool clear_weak);

// The end of marking: deals with all that refers to objects weakly.
void gc_finish_marking(Vm *vm, const Pass *pass, bool clear_weak,
                       bool (*is_marked)(Vm *vm, Object *object));
// The stages after it. True if the cycle ends before the collector's work reaches `limit`.
bool gc_sweep(Vm *vm, uint64_t limit);

// Aborts if a reachable object is young, malformed, unprotected or about to be freed.
void gc_verify(Thread *thread);
// Frees what a dead thread or prototype owns.
void gc_release(Vm *vm, Object *object);

// Collects as the schedule demands, so that `size` more bytes fit; raises if they cannot.
void gc_collect_for(Thread *thread, size_t size, Value *kept, size_t count);
// The bytes that may be allocated before the next collection.
size_t gc_room(Vm *vm);
// Counts a new object towards MAX_YOUNG_HANDLES.
void gc_count_handle(Vm *vm);
// Sets the nursery's limit, which leaves room for `needed` bytes in any case.
void gc_set_limit(Vm *vm, size_t needed);

// ---- Who allocated the survivors ----

// Samples the allocation that is about to happen, if its turn has come.
void samples_take(Vm *vm, size_t size);
// It turns out to be a fixed object, or a buffer of one. Call it before the nursery's top moves.
void samples_claim(Vm *vm, Object *object, size_t buffer_size);
// Forgets the latest sample if nothing was allocated after all.
void samples_drop_unused(Vm *vm);
// Charges the survivors to their lines, and forgets the others.
void samples_report(Vm *vm, const Pass *pass);
