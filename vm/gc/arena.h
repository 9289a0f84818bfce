// Memory for large objects. It is not left to malloc, which neither uses huge pages nor keeps what
// is freed, so that a program with many large buffers would spend most of its time in page faults.
//
// Up to MAX_RUN_SIZE an allocation is a run in an arena, and merges with its free neighbours when
// it is freed. Anything larger has a mapping of its own.
#pragma once

#include "vm/gc/pages.h"

enum { MAX_RUN_SIZE = 4 * MEGABYTE, RUN_BINS = 64 };

typedef struct {
    Pages *pages;
    struct Run *bins[RUN_BINS]; // Free runs, by size.
    uint64_t filled_bins;
    size_t backed_bytes; // In free runs that may be backed by memory.
    LIST(Region) regions;
} Arenas;

// As their namesakes in the C library, with alignment to 16 bytes. The caller knows the sizes.
void *arena_allocate(Arenas *arenas, size_t size);
void arena_free(Arenas *arenas, void *memory, size_t size);
// Grows it without copying, though it may move. nullptr if that cannot be done.
void *arena_extend(Arenas *arenas, void *memory, size_t old_size, size_t size);

// Gives one free run back to the system, unless only `kept` bytes are left. Returns its size.
size_t arena_trim_one(Arenas *arenas, size_t kept);
void arenas_close(Arenas *arenas);
