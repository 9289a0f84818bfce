#include "vm/gc/objects.h"

#include <sys/mman.h>

enum { FIRST_CAPACITY = 8192 };

void objects_grow(ObjectList *list) {
    size_t old_size = list->capacity * sizeof(Object *);
    list->capacity = list->items ? 2 * list->capacity : FIRST_CAPACITY;
    size_t size = list->capacity * sizeof(Object *);
    void *items = list->items ? mremap(list->items, old_size, size, MREMAP_MAYMOVE)
                              : mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    list->items = must_have(items == MAP_FAILED ? nullptr : items);
}

void objects_free(ObjectList *list) {
    if (list->items) {
        munmap(list->items, list->capacity * sizeof(Object *));
    }
}
