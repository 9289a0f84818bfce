// The collector's lists of objects. They can have millions of entries, and copying those would be
// the longest pause of an incremental cycle. So each has a mapping of its own, which grows in
// place.
#pragma once

#include "vm/runtime/list.h"

typedef LIST(Object *) ObjectList;

void objects_grow(ObjectList *list);
void objects_free(ObjectList *list);

static inline void objects_add(ObjectList *list, Object *object) {
    if (UNLIKELY(list->count == list->capacity)) {
        objects_grow(list);
    }
    list->items[list->count++] = object;
}
