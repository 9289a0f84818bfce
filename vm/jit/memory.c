#include "vm/jit/memory.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

enum {
    HALF_SIZE = CODE_SIZE / 2,
    SYSTEM_PAGE = 4096,
    ROOM_FOR_A_PIECE = 4 * 1024 * 1024,
    OWNERS_SIZE = CODE_SIZE / PAGE_OF_CODE * sizeof(void *),
    REGION_SIZE = CODE_SIZE + DATA_SIZE + OWNERS_SIZE,
};

static size_t whole_pages(size_t size) {
    return (size + SYSTEM_PAGE - 1) & -(size_t)SYSTEM_PAGE;
}

// ---- The two views ----

// Memory that can be mapped twice. Valgrind can only do that with a file; elsewhere a file would
// count against the limit on the size of files.
static uint8_t *map_twice(CodeMemory *memory) {
    uint8_t *executable = memory->executable;
    bool needs_file = memory->is_observed;
    int file = memory->file = needs_file ? memfd_create("quern-jit", MFD_CLOEXEC) : -1;
    uint8_t *writable = MAP_FAILED;
    if (!needs_file || ftruncate(file, CODE_SIZE) == 0) {
        writable = mmap(nullptr, CODE_SIZE, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_NORESERVE | (needs_file ? 0 : MAP_ANONYMOUS), file, 0);
    }
    bool is_mapped =
        writable != MAP_FAILED &&
        (needs_file ? mmap(executable, CODE_SIZE, PROT_READ, MAP_SHARED | MAP_FIXED, file, 0)
                    : mremap(writable, 0, CODE_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, executable)) !=
            MAP_FAILED &&
        mprotect(executable, CODE_SIZE, PROT_READ | PROT_EXEC) == 0;
    if (!is_mapped && needs_file) {
        close(file);
    }
    if (!is_mapped && writable != MAP_FAILED) {
        munmap(writable, CODE_SIZE);
    }
    return is_mapped ? writable : nullptr;
}

static void unmap_writable(const CodeMemory *memory) {
    munmap(memory->writable, CODE_SIZE);
    if (memory->is_observed) {
        close(memory->file);
    }
}

void code_memory_map_again(const CodeMemory *memory, Address start, size_t size) {
    void *code = mmap(memory->executable + start, size, PROT_READ | PROT_EXEC,
                      MAP_SHARED | MAP_FIXED, memory->file, start);
    void *alias = mmap(memory->writable + start, size, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_FIXED, memory->file, start);
    must_have(alias == MAP_FAILED || code == MAP_FAILED ? nullptr : code);
}

// ---- Forks: shared memory would stay shared, so a child gets a copy ----

static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static CodeMemory *all_open;

static size_t used_bytes(const CodeMemory *memory, size_t half) {
    return memory->unused[half] - half * HALF_SIZE;
}

// The parent may change the code as soon as the fork is done, so the copy is made before.
static void before_fork(void) {
    pthread_mutex_lock(&open_lock);
    for (CodeMemory *memory = all_open; memory; memory = memory->next) {
        for (size_t half = 0; half < 2; half++) {
            memory->copies[half] = must_have(malloc(used_bytes(memory, half) + 1));
            memcpy(memory->copies[half], memory->writable + half * HALF_SIZE,
                   used_bytes(memory, half));
        }
    }
}

static void after_fork(void) {
    for (const CodeMemory *memory = all_open; memory; memory = memory->next) {
        free(memory->copies[0]);
        free(memory->copies[1]);
    }
    pthread_mutex_unlock(&open_lock);
}

static void in_child(void) {
    for (CodeMemory *memory = all_open; memory; memory = memory->next) {
        unmap_writable(memory);
        memory->writable = must_have(map_twice(memory));
        for (size_t half = 0; half < 2; half++) {
            memcpy(memory->writable + half * HALF_SIZE, memory->copies[half],
                   used_bytes(memory, half));
        }
    }
    after_fork();
}

static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork, in_child);
}

// ---- The region ----

bool code_memory_open(CodeMemory *memory) {
    // Just below the program, compiled code can reach the runtime with direct calls.
    uintptr_t program = (uintptr_t)code_memory_open & ~(uintptr_t)(CODE_SIZE - 1);
    uintptr_t gap = 4 * (uintptr_t)CODE_SIZE;
    uint8_t *region =
        mmap(program > gap ? (void *)(program - gap) : nullptr, REGION_SIZE, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region == MAP_FAILED) {
        return false;
    }
    *memory = (CodeMemory){.executable = region,
                           .owners = (void **)(region + CODE_SIZE + DATA_SIZE),
                           .unused = {PAGE_OF_CODE, HALF_SIZE},
                           .is_observed = RUNNING_ON_VALGRIND};
    memory->writable = map_twice(memory);
    if (!memory->writable) {
        munmap(region, REGION_SIZE);
        return false;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&open_lock);
    memory->next = all_open;
    all_open = memory;
    pthread_mutex_unlock(&open_lock);
    return true;
}

// Callgrind looks lines up when it dumps, and knows only those of addresses that are still mapped.
static void unmap_unused(const CodeMemory *memory) {
    for (size_t half = 0; half < 2; half++) {
        size_t start = whole_pages(memory->unused[half]), size = (half + 1) * HALF_SIZE - start;
        munmap(memory->executable + start, size);
        munmap(memory->writable + start, size);
    }
    munmap(memory->executable + CODE_SIZE, REGION_SIZE - CODE_SIZE);
    (void)!ftruncate(memory->file, 0);
    close(memory->file);
}

void code_memory_close(CodeMemory *memory) {
    pthread_mutex_lock(&open_lock);
    CodeMemory **link = &all_open;
    while (*link != memory) {
        link = &(*link)->next;
    }
    *link = memory->next;
    pthread_mutex_unlock(&open_lock);
    code_changed(memory, 0, CODE_SIZE);
    if (memory->has_reservations) {
        unmap_unused(memory);
    } else {
        munmap(memory->executable, REGION_SIZE);
        unmap_writable(memory);
    }
    for (size_t order = 0; order < RUN_ORDERS; order++) {
        free(memory->free_runs[0][order].items);
        free(memory->free_runs[1][order].items);
    }
}

bool code_memory_has_room(const CodeMemory *memory) {
    for (size_t half = 0; half < 2; half++) {
        size_t room = (half + 1) * HALF_SIZE - memory->unused[half];
        for (size_t order = 0; order < RUN_ORDERS; order++) {
            room += memory->free_runs[half][order].count * run_size((Address)order);
        }
        if (room < ROOM_FOR_A_PIECE) {
            return false;
        }
    }
    return true;
}

void code_changed(const CodeMemory *memory, Address start, size_t size) {
    if (memory->is_observed) {
        VALGRIND_DISCARD_TRANSLATIONS(memory->executable + start, size);
    }
}

// ---- Streams ----

Reservation code_memory_reserve(CodeMemory *memory, size_t size) {
    size_t half = used_bytes(memory, 1) < used_bytes(memory, 0);
    size_t start = whole_pages(memory->unused[half]);
    size_t end = whole_pages(start + PAGE_OF_CODE + size);
    if (end + ROOM_FOR_A_PIECE / 2 > (half + 1) * HALF_SIZE) {
        return (Reservation){};
    }
    memory->unused[half] = (Address)end;
    memory->has_reservations = true;
    // Some bytes come before the first run, for its symbol to start in.
    return (Reservation){(Address)start, (Address)start + PAGE_OF_CODE, (Address)end, false};
}

// 0 if there is none.
static Address take_reserved_run(Reservation *room, Address order) {
    if (!room || (room->has_overflowed |= room->next + run_size(order) > room->end)) {
        return 0;
    }
    Address run = room->next | order;
    room->next += (Address)run_size(run);
    return run;
}

static Address take_run(CodeMemory *memory, bool is_cold, Address order) {
    // Any free run will do: the stream only continues elsewhere sooner or later.
    for (Address step = 0; step < RUN_ORDERS; step++) {
        typeof(memory->free_runs[0][0]) *runs =
            &memory->free_runs[is_cold][(order + step) % RUN_ORDERS];
        if (runs->count) {
            return runs->items[--runs->count];
        }
    }
    Address run = memory->unused[is_cold] | order;
    memory->unused[is_cold] += (Address)run_size(run);
    return run;
}

static void set_owner(CodeMemory *memory, Address run, void *owner) {
    for (size_t page = 0; page < run_size(run) / PAGE_OF_CODE; page++) {
        memory->owners[run / PAGE_OF_CODE + page] = owner;
    }
}

void stream_extend(CodeMemory *memory, Stream *stream) {
    size_t order = stream->runs.count + !stream->is_cold;
    order = order < RUN_ORDERS ? order : RUN_ORDERS - 1;
    Address run = take_reserved_run(stream->reservation, (Address)order);
    run = run ? run : take_run(memory, stream->is_cold, (Address)order);
    LIST_PUSH(stream->runs, run);
    set_owner(memory, run, stream->owner);
    if (run_start(run) != stream->end) {
        stream->next = run_start(run);
    }
    stream->end = run_start(run) + (Address)run_size(run);
}

void stream_release(CodeMemory *memory, Stream *stream) {
    for (size_t i = 0; i < stream->runs.count; i++) {
        Address run = stream->runs.items[i];
        set_owner(memory, run, nullptr);
        if (!memory->keeps_code) {
            LIST_PUSH(memory->free_runs[stream->is_cold][run % PAGE_OF_CODE], run);
        }
    }
    free(stream->runs.items);
}
