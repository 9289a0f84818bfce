#include "vm/runtime/list.h"

#include <stdio.h>

void *must_have(void *memory) {
    if (!memory) {
        fputs("quern: the system has no memory left for the VM's own bookkeeping\n", stderr);
        abort();
    }
    return memory;
}

void *list_grow(void *items, size_t *capacity, size_t item_size) {
    *capacity = *capacity ? *capacity * 2 : 8;
    return must_have(reallocarray(items, *capacity, item_size));
}

// Copying a long list would be the longest pause of the incremental collector. Above 32 MB, malloc
// always gives a mapping of its own, which grows without a copy.
void *list_extend(void *items, size_t *capacity, size_t item_size) {
    enum { LONG_LIST = 256 * 1024, OWN_MAPPING = 32 * 1024 * 1024 };
    if (*capacity * item_size >= LONG_LIST && *capacity * item_size <= OWN_MAPPING / 2) {
        *capacity = OWN_MAPPING / item_size / 2 + 1;
    }
    return list_grow(items, capacity, item_size);
}
