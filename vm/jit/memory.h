// Memory for compiled code, and beside it the pool of data that the code reads.
//
// No page is both writable and executable: code is written through a second mapping of the same
// memory, so that patching a jump costs no system call.
#pragma once

#include "vm/runtime/list.h"

// An offset into the region: hot code, then cold code, then data. 0 is no address.
typedef uint32_t Address;

enum {
    CODE_SIZE = 128 * 1024 * 1024,
    DATA_SIZE = 16 * 1024 * 1024,
    PAGE_OF_CODE = 512, // Code is handed out in runs of these.
    RUN_ORDERS = 5,
};

// Whole pages that are set aside for some streams.
typedef struct {
    Address start;
    Address next;
    Address end;
    bool has_overflowed; // A stream has had to continue elsewhere.
} Reservation;

// The code of one owner, which continues in a new run when one is full.
typedef struct {
    Address next;
    Address end;
    bool is_cold;
    uint8_t open_skips;
    void *owner;
    Reservation *reservation; // May be nullptr.
    LIST(Address) runs;       // The low bits of each hold its order.
} Stream;

typedef struct CodeMemory {
    uint8_t *executable;
    uint8_t *writable;
    void **owners;     // One for each page.
    Address unused[2]; // Of hot and of cold code.
    LIST(Address) free_runs[2][RUN_ORDERS];
    bool is_observed; // By Valgrind or `quern record`, which cache what they translate.
    bool keeps_code;  // A profiler names code by its address, so none is used twice.
    bool has_reservations;
    int file; // What an observed region maps.
    struct CodeMemory *next;
    void *copies[2]; // While the process forks: the hot and the cold code, for the child.
} CodeMemory;

bool code_memory_open(CodeMemory *memory);
void code_memory_close(CodeMemory *memory);
// Whether one more piece of compilation is sure to fit.
bool code_memory_has_room(const CodeMemory *memory);
void code_changed(const CodeMemory *memory, Address start, size_t size);
// All zero if it does not fit.
Reservation code_memory_reserve(CodeMemory *memory, size_t size);
// Puts both views of observed code back where something else has been mapped.
void code_memory_map_again(const CodeMemory *memory, Address start, size_t size);

void stream_extend(CodeMemory *memory, Stream *stream);
void stream_release(CodeMemory *memory, Stream *stream);

static inline Address run_start(Address run) {
    return run & ~(Address)(PAGE_OF_CODE - 1);
}
static inline size_t run_size(Address run) {
    return (size_t)PAGE_OF_CODE << run % PAGE_OF_CODE;
}
static inline bool run_holds(Address run, Address address) {
    return address - run_start(run) < run_size(run);
}
// The index of the run that holds the address; 0 if none does.
static inline size_t stream_find_run(const Stream *stream, Address address) {
    size_t index = stream->runs.count ? stream->runs.count - 1 : 0;
    while (index > 0 && !run_holds(stream->runs.items[index], address)) {
        index--;
    }
    return index;
}
