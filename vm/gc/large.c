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
    space->pages = pages;
    ring_open(&space->young);
    ring_open(&space->old);
    ring_open(&space->unswept);
}

static Region region_of(Large *large) {
    return (Region){(char *)large, large ? sizeof *large + large->size : 0};
}

void *large_resize(LargeSpace *space, void *bytes, size_t size) {
    Large *old = bytes ? large_of(bytes) : NULL;
    if (size > PTRDIFF_MAX / 2) {
        return NULL;
    }
    // Pages that are counted must not be shared with the rest of the process.
    Large *large =
        space->pages->counted
            ? (Large *)pages_remap(space->pages, region_of(old), sizeof(Large) + size).start
            : realloc(old, sizeof(Large) + size);
    if (!large) {
        return NULL;
    }
    if (bytes) {
        large->previous->next = large->next->previous = large;
    } else {
        *large = (Large){.young = true};
        ring_insert(&space->young, large);
    }
    if (large->cards) {
        size_t had = large_card_count(large->size), count = large_card_count(size);
        large->cards = must_have(realloc(large->cards, count));
        memset(large->cards + had, 0, count - had);
    }
    space->bytes += size - large->size;
    large->size = size;
    return large->bytes;
}

void large_free(LargeSpace *space, Large *large) {
    ring_remove(large);
    space->bytes -= large->size;
    free(large->cards);
    if (space->pages->counted) {
        pages_unmap(space->pages, region_of(large));
    } else {
        free(large);
    }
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
    enum { WORK_TO_LOOK = 256, WORK_TO_FREE = 1024, BYTES_FREED_FOR_ONE = 16 };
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
    return WORK_TO_FREE + size / BYTES_FREED_FOR_ONE;
}

size_t large_pages_in_use(const LargeSpace *space, size_t page_size) {
    const Large *heads[] = {&space->young, &space->old, &space->unswept};
    size_t count = 0;
    for (size_t i = 0; i < sizeof heads / sizeof *heads; i++) {
        for (const Large *large = heads[i]->next; large != heads[i]; large = large->next) {
            count += (sizeof *large + large->size + page_size - 1) / page_size;
        }
    }
    return count;
}

void large_close(LargeSpace *space) {
    free_ring(space, &space->young);
    free_ring(space, &space->old);
    free_ring(space, &space->unswept);
}
