// Weak tables, ephemerons and the choice of objects to finalize, for any kind of collection.
#include "vm/gc/heap.h"
#include "vm/runtime/dictionary.h"

static RangeList *weak_ranges(Vm *vm, const Pass *pass) {
    return &worklist_of(vm->heap, pass->is_minor)->weak;
}

static size_t first_finalizable(const Heap *heap, const Pass *pass) {
    return pass->is_minor || heap->cycle.finalizer_choice == CHOICE_MADE ? heap->old_finalizable
                                                                         : 0;
}

static bool is_half_weak(Range range) {
    return range.part == PART_DICTIONARY &&
           (range.weakness == WEAK_KEYS || range.weakness == WEAK_VALUES);
}

static bool is_reached(Vm *vm, const Pass *pass, Payload *edge, unsigned tag) {
    return !(tag & TAG_OBJECT_BIT) || pass->survives(vm, edge, tag);
}

// A minor collection is about to look at this value, if it lies in the nursery.
static inline void fetch_if_young(const Vm *vm, Value value) {
    if (is_object(value)) {
        __builtin_prefetch(in_nursery(vm->heap, value.as.pointer) ? value.as.pointer : vm);
    }
}

enum { AHEAD = 12 };

// Strings count as values: a weak table does not lose them.
static bool holds(Vm *vm, const Pass *pass, Payload *edge, unsigned tag) {
    if (tag == TAG_STRING) {
        pass->keep(vm, edge, tag);
    }
    return is_reached(vm, pass, edge, tag);
}

static bool revive(Vm *vm, const Pass *pass, Payload *edge, unsigned tag) {
    if (is_reached(vm, pass, edge, tag)) {
        return false;
    }
    pass->keep(vm, edge, tag);
    pass->drain(vm);
    return true;
}

// Keeps the strong half of each entry of a half-weak dictionary. True if that reached anything.
static bool propagate_range(Vm *vm, const Pass *pass, Range range, bool backwards) {
    bool reached = false;
    for (uint32_t step = 0; step < range.end - range.begin; step++) {
        uint32_t index = backwards ? range.end - 1 - step : range.begin + step;
        Entry *entry = &range.table->dictionary->entries[index];
        if (step + AHEAD < range.end - range.begin) {
            fetch_if_young(vm, entry_key(&entry[backwards ? -AHEAD : AHEAD]));
        }
        if (entry->value_tag == TAG_NIL) {
            continue;
        }
        if (range.weakness == WEAK_VALUES) {
            reached |=
                entry->key_tag != TAG_STRING && revive(vm, pass, &entry->key, entry->key_tag);
        } else if (holds(vm, pass, &entry->key, entry->key_tag)) {
            reached |= revive(vm, pass, &entry->value, entry->value_tag);
        }
    }
    return reached;
}

// Turning round each time settles a chain that was inserted in either order in two rounds.
static void propagate(Vm *vm, const Pass *pass) {
    const RangeList *weak = weak_ranges(vm, pass);
    for (bool reached = true, backwards = false; reached; backwards = !backwards) {
        reached = false;
        for (size_t step = 0, count = weak->count; step < count; step++) {
            Range range = weak->items[backwards ? count - 1 - step : step];
            if (is_half_weak(range)) {
                reached |= propagate_range(vm, pass, range, backwards);
            }
        }
    }
}

// Calls `action` for each value of a range.
ALWAYS_INLINE void for_values(Vm *vm, const Pass *pass, Range range,
                              void (*action)(Vm *, const Pass *, Payload *, uint8_t *tag)) {
    Table *table = range.table;
    for (uint32_t i = range.begin; i < range.end; i++) {
        if (range.part == PART_DICTIONARY) {
            Entry *entry = &table->dictionary->entries[i];
            fetch_if_young(vm, entry_value(&entry[i + AHEAD < range.end ? AHEAD : 0]));
            action(vm, pass, &entry->value, &entry->value_tag);
        } else {
            Payload *vector = range.part == PART_ARRAY ? table->array : table->slots;
            fetch_if_young(vm, vector_get(vector, i + AHEAD < range.end ? i + AHEAD : i));
            action(vm, pass, &vector[i], vector_tag(vector, i));
        }
    }
}

static inline void clear_if_dead(Vm *vm, const Pass *pass, Payload *edge, uint8_t *tag) {
    if (!holds(vm, pass, edge, *tag)) {
        *tag = TAG_NIL;
    }
}

// Compiled code may have taken them for constants before the table became weak.
static void release_assumed_fields(Vm *vm, Range range) {
    Shape *shape = vm->shapes.by_id[range.table->shape];
    for (uint32_t slot = range.begin; shape->unique && slot < range.end; slot++) {
        shape_field_changes(vm, shape, (int)slot, false);
    }
}

static void clear_values(Vm *vm, const Pass *pass, size_t first_range) {
    const RangeList *weak = weak_ranges(vm, pass);
    for (size_t i = first_range; i < weak->count; i++) {
        if (weak->items[i].weakness & WEAK_VALUES) {
            if (weak->items[i].part == PART_SLOTS) {
                release_assumed_fields(vm, weak->items[i]);
            }
            for_values(vm, pass, weak->items[i], clear_if_dead);
        }
    }
}

// Live entries go first: one of them may keep a string that is a deleted key elsewhere.
static void clear_keys(Vm *vm, const Pass *pass, bool of_deleted) {
    const RangeList *weak = weak_ranges(vm, pass);
    for (size_t i = 0; i < weak->count; i++) {
        Range range = weak->items[i];
        if (range.part != PART_DICTIONARY || (!of_deleted && !range.weakness)) {
            continue;
        }
        for (uint32_t index = range.begin; index < range.end; index++) {
            Entry *entry = &range.table->dictionary->entries[index];
            if (!(entry->key_tag & TAG_OBJECT_BIT) || (entry->value_tag == TAG_NIL) != of_deleted) {
                continue;
            }
            if (!(of_deleted ? pass->survives(vm, &entry->key, entry->key_tag)
                             : holds(vm, pass, &entry->key, entry->key_tag))) {
                entry->key_tag = entry->value_tag = TAG_NIL;
            }
        }
    }
}

// Moves the unreached finalizable objects to the due list, latest first, and revives them.
static bool select_for_finalizing(Vm *vm, const Pass *pass) {
    Heap *heap = vm->heap;
    size_t first = first_finalizable(heap, pass), first_due = heap->due.count, count = first;
    for (size_t i = heap->finalizable.count; i-- > first;) {
        Object **object = &heap->finalizable.items[i];
        __builtin_prefetch(object[i >= first + 2 * AHEAD ? -2 * AHEAD : 0]);
        if (!pass->survives(vm, (Payload *)object, (*object)->tag)) {
            objects_add(&heap->due, *object);
            *object = nullptr;
        }
    }
    for (size_t i = first; i < heap->finalizable.count; i++) {
        if (heap->finalizable.items[i]) {
            heap->finalizable.items[count++] = heap->finalizable.items[i];
        }
    }
    heap->old_finalizable = heap->finalizable.count = count;
    for (size_t i = first_due; i < heap->due.count; i++) {
        pass->keep(vm, (Payload *)&heap->due.items[i], heap->due.items[i]->tag);
        // Visit them while they are cached.
        __builtin_prefetch(heap->due.items[smaller(i + 2 * AHEAD, heap->due.count - 1)]);
        if (i % 256 == 0) {
            pass->drain(vm);
        }
    }
    pass->drain(vm);
    return heap->due.count > first_due;
}

void gc_clear_weak_values(Vm *vm, const Pass *pass) {
    propagate(vm, pass);
    clear_values(vm, pass, 0);
}

// An object that is about to be finalized has left weak values, but is still a weak key.
void gc_process_weak(Vm *vm, const Pass *pass) {
    gc_clear_weak_values(vm, pass);
    size_t cleared = weak_ranges(vm, pass)->count;
    if (select_for_finalizing(vm, pass)) {
        propagate(vm, pass);
        clear_values(vm, pass, cleared);
        vm->heap->has_revived |= !pass->is_minor;
        vm_interrupt(vm);
    }
    clear_keys(vm, pass, false);
    clear_keys(vm, pass, true);
}

static inline void keep_value(Vm *vm, const Pass *pass, Payload *edge, uint8_t *tag) {
    if (*tag & TAG_OBJECT_BIT) {
        pass->keep(vm, edge, *tag);
    }
}

void gc_keep_weak(Vm *vm, const Pass *pass) {
    Heap *heap = vm->heap;
    RangeList *weak = weak_ranges(vm, pass);
    for (size_t i = first_finalizable(heap, pass); i < heap->finalizable.count; i++) {
        pass->keep(vm, (Payload *)&heap->finalizable.items[i], heap->finalizable.items[i]->tag);
    }
    heap->old_finalizable = heap->finalizable.count;
    for (pass->drain(vm); weak->count; pass->drain(vm)) {
        Range range = weak->items[--weak->count];
        for_values(vm, pass, range, keep_value);
        for (uint32_t i = range.begin; range.part == PART_DICTIONARY && i < range.end; i++) {
            Entry *entry = &range.table->dictionary->entries[i];
            keep_value(vm, pass, &entry->key, &entry->key_tag);
        }
    }
}

bool gc_settle_weak(Vm *vm, const Pass *pass, Range range) {
    bool settled = true;
    if (range.part != PART_DICTIONARY) {
        Payload *vector = range.part == PART_ARRAY ? range.table->array : range.table->slots;
        for (uint32_t i = range.begin; settled && i < range.end; i++) {
            settled = holds(vm, pass, &vector[i], *vector_tag(vector, i));
        }
        return settled;
    }
    if (is_half_weak(range)) {
        propagate_range(vm, pass, range, false);
    }
    for (uint32_t i = range.begin; settled && i < range.end; i++) {
        Entry *entry = &range.table->dictionary->entries[i];
        settled = is_reached(vm, pass, &entry->key, entry->key_tag) &&
                  holds(vm, pass, &entry->value, entry->value_tag);
    }
    return settled;
}
