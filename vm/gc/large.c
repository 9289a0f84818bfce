#include "vm/gc/large.h"

#include <string.h>

static void ring_open(Large *head) {
    head->previous = head->next = head;
}

static void ring_insert(Large *head, Large *large) {
    large->previous = head;
    large->next = head->next;
    head->next->previous = large;
    head->next = large;
}

static void ring_remove(Large *large) {
    large->previous->next = large->next;
    large->next->previous = large->previous;
}

void large_open(LargeSpace *space, Pages *pages) {
    space->arenas.pages = pages;
    ring_open(&space->young);
    ring_open(&space->old);
    ring_open(&space->unswept);
}

static char *bytes_of(Large *large) {
    return (char *)(large + 1);
}

void *large_new(LargeSpace *space, size_t size) {
    Large *large = arena_allocate(&space->arenas, sizeof *large + size);
    if (!large) {
        return nullptr;
    }
    *large = (Large){.size = size, .young = true};
    ring_insert(&space->young, large);
    space->bytes += size;
    return bytes_of(large);
}

void *large_grow(LargeSpace *space, void *bytes, size_t size, size_t shift) {
    Large *old = large_of(bytes);
    size_t old_size = old->size;
    Large *large = arena_extend(&space->arenas, old, sizeof *old + old_size, sizeof *old + size);
    if (large) {
        memmove(bytes_of(large) + shift, bytes_of(large), old_size);
    } else {
        large = arena_allocate(&space->arenas, sizeof *large + size);
        if (!large) {
            return nullptr;
        }
        *large = *old;
        memcpy(bytes_of(large) + shift, bytes, old_size);
        arena_free(&space->arenas, old, sizeof *old + old_size);
    }
    large->previous->next = large->next->previous = large;
    if (large->cards) {
        size_t had = large_card_count(large->size), count = large_card_count(size);
        large->cards = must_have(realloc(large->cards, count));
        memset(large->cards + had, 0, count - had);
    }
    space->bytes += size - large->size;
    large->size = size;
    return bytes_of(large);
}

void large_free(LargeSpace *space, Large *large) {
    ring_remove(large);
    space->bytes -= large->size;
    free(large->cards);
    arena_free(&space->arenas, large, sizeof *large + large->size);
}

void large_tenure(LargeSpace *space, Large *large) {
    if (large->young) {
        large->young = false;
        ring_remove(large);
        ring_insert(&space->old, large);
    }
}

void large_tenure_all(LargeSpace *space) {
    while (space->young.next != &space->young) {
        large_tenure(space, space->young.next);
    }
}

static void free_ring(LargeSpace *space, Large *head) {
    for (Large *large = head->next, *next; large != head; large = next) {
        next = large->next;
        large_free(space, large);
    }
}

void large_free_young(LargeSpace *space) {
    free_ring(space, &space->young);
}

void large_begin_sweep(LargeSpace *space) {
    ring_insert(&space->old, &space->unswept);
    ring_remove(&space->old);
    ring_open(&space->old);
}

size_t large_sweep_one(LargeSpace *space) {
    enum { WORK_TO_LOOK = 256, WORK_TO_FREE = 1024 };
    Large *large = space->unswept.next;
    if (large == &space->unswept) {
        return 0;
    }
    if (large->marked) {
        large->marked = false;
        ring_remove(large);
        ring_insert(&space->old, large);
        return WORK_TO_LOOK;
    }
    size_t size = large->size;
    large_free(space, large);
    return WORK_TO_FREE + (size > MAX_RUN_SIZE ? size / BYTES_RELEASED_FOR_ONE : 0);
}

void large_close(LargeSpace *space) {
    free_ring(space, &space->young);
    free_ring(space, &space->old);
    free_ring(space, &space->unswept);
    arenas_close(&space->arenas);
}
