// A growable array for the VM's own bookkeeping. Running out of memory here is fatal, as it
// happens where no error can be raised.
#pragma once

#include "vm/runtime/value.h"

#include <stdlib.h>

#define LIST(Item)                                                                                 \
    struct {                                                                                       \
        Item *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

#define LIST_PUSH(list, ...)                                                                       \
    do {                                                                                           \
        if (UNLIKELY((list).count == (list).capacity)) {                                           \
            (list).items = list_grow((list).items, &(list).capacity, sizeof *(list).items);        \
        }                                                                                          \
        (list).items[(list).count++] = (__VA_ARGS__);                                              \
    } while (0)

void *list_grow(void *items, size_t *capacity, size_t item_size);

// Returns what an allocator returned, or ends the process if that is nullptr.
void *must_have(void *memory);
