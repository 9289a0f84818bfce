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
