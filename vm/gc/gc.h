// The collector, as the rest of the VM sees it.
#pragma once

#include "vm/runtime/object.h"

// The allocation fast path, which compiled code repeats inline: take `size` bytes at `top` unless
// that passes `limit`. The barrier's fast path is the OBJECT_BARRIER bit of the holder.
typedef struct {
    char *top;
    char *limit;
} Nursery;

enum { CARD_BITS = 6 };

// The card of an array that the barrier has marked last. A run of appends stores into it again and
// again, so compiled code only counts those stores.
typedef struct {
    Table *table;
    size_t card; // An element's index, shifted by CARD_BITS.
    uint64_t hits;
} LastCard;

typedef struct Heap Heap;

// What the runtime is doing. A sample reads it to classify its time.
typedef enum : uint8_t {
    ACTIVITY_PROGRAM,
    ACTIVITY_ALLOC,
    ACTIVITY_REALLOC,
    ACTIVITY_COUNTING
} Activity;

bool gc_open(Vm *vm);
// Starts --gc-stress and --fail-allocation, once the VM is whole.
void gc_apply_options(Vm *vm);
void gc_close(Vm *vm);

// ---- Allocation ----

// Collects. The slow path of allocate_movable().
void *gc_alloc(Thread *thread, size_t size);
// Collects. For an object that never moves; its tag and flags are set.
void *gc_alloc_fixed(Thread *thread, Tag tag, size_t size);
// Collects if `size` more bytes are due to trigger it, updating the `count` values in `kept`.
void gc_make_room(Thread *thread, size_t size, Value *kept, size_t count);
// Never collects: call gc_make_room() first. Returns a buffer for a table's array, slots or
// dictionary. If `old` is not nullptr, it is given up, and its bytes lie `shift` into the result.
void *gc_realloc(Vm *vm, Table *owner, void *old, size_t old_size, size_t new_size, size_t shift);
void gc_free_buffer(Vm *vm, Table *owner, void *buffer, size_t size);
// Counts memory from malloc that lives and dies with some object.
void gc_account(Vm *vm, ptrdiff_t bytes);
// For untouched memory from malloc that will be read at random.
void gc_prefer_huge_pages(void *memory, size_t size);
// Whether `size` more bytes of any kind may be taken. Never collects.
bool gc_may_take(Vm *vm, size_t size);

// While paused, only strings and prototypes may be allocated, and nothing is collected. Pauses
// nest, and an error does not end them.
void gc_pause(Vm *vm);
void gc_unpause(Vm *vm);

// ---- The write barrier: call it after the store; state.h has its fast path ----

// Anything in the holder may have changed.
void gc_remember(Vm *vm, Object *holder);
// The change was outside a table's array and dictionary.
void gc_remember_field(Vm *vm, Object *holder);
void gc_remember_element(Vm *vm, Table *table, size_t index, Object *stored);
void gc_remember_entry(Vm *vm, Table *table, size_t index);

// Makes a string old at once, for a holder that the barrier does not cover.
static inline void gc_tenure_string(String *string) {
    string->flags &= (uint8_t)~OBJECT_YOUNG;
}

// Keeps a string for as long as the VM lives.
void gc_keep_string(Vm *vm, String *string);

// ---- Control ----

// Collects everything unreachable, then runs the finalizers that are due.
void gc_collect_fully(Thread *thread);
// As collectgarbage("step"); true if a cycle was finished.
bool gc_step(Thread *thread, size_t kilobytes);
size_t gc_bytes_in_use(Vm *vm);
bool gc_is_stopped(Vm *vm);
void gc_set_stopped(Vm *vm, bool stopped);
// The old space may grow to this percentage of what the last major collection left.
void gc_set_growth(Vm *vm, int percent);

void gc_register_finalizer(Vm *vm, Object *object);
// True inside a finalizer, where lua_gc() refuses.
bool gc_is_finalizing(Vm *vm);
void gc_run_finalizers(Thread *thread);
// For lua_close(): finalizes every registered object, reachable or not.
void gc_finalize_everything(Thread *thread);

// ---- Measuring ----

// Running totals.
typedef struct {
    uint64_t minor_collections;
    uint64_t major_collections; // Those that have ended.
    uint64_t allocated_bytes;
    uint64_t promoted_bytes;
    uint64_t work; // Bytes copied or scanned, and a fixed amount for each step of a sweep.
    uint64_t barrier_hits;
    uint64_t instructions; // In collections, under `quern record`.
    uint64_t last_work;    // Of the latest pause alone.
} GcCounters;

typedef struct {
    size_t used;
    size_t reserved;    // For the nursery, blocks and large objects.
    size_t from_malloc; // Stacks, code and shapes; a part of `used`.
    // The values of `used` at which the next collections start; 0 if none will.
    size_t minor_threshold;
    size_t major_threshold;
} GcSizes;

// Each includes the minor collection that it starts with.
typedef enum { PAUSE_MINOR, PAUSE_MAJOR, PAUSE_SLICE } PauseKind;

typedef struct {
    PauseKind kind;
    uint64_t start; // Both in nanoseconds of the thread's CPU time.
    uint64_t duration;
    uint64_t work;
    size_t used_before;
    GcSizes sizes;
} GcPause;

// It must not use the VM.
typedef struct {
    void (*paused)(void *data, const GcPause *pause);
    void (*close)(void *data); // May be nullptr.
    void *data;
} GcListener;

GcCounters gc_counters(Vm *vm);
GcSizes gc_sizes(Vm *vm);
uint64_t gc_clock(void);
void gc_set_listener(Vm *vm, GcListener listener);
// For the option count_pages: the pages that hold anything allocated. It also unmaps what has been
// freed, so count the pages touched first.
size_t gc_pages_in_use(Vm *vm, size_t page_size);
// Call when tracing starts or ends.
void gc_restart_sampling(Vm *vm);
