#include "vm/runtime/shape.h"

#include "vm/jit/jit.h"
#include "vm/runtime/list.h"
#include "vm/runtime/state.h"

// Past these, keys are taken for those of a map. Shapes for them would never be shared.
enum {
    MAX_CHILDREN = 2048,
    MAX_COMPUTED_FIELDS = 32,
    MAX_COMPUTED_CHILDREN = 6,
    MAX_COMPUTED_ROOTS = 128,
    MAX_COMPUTED_SHAPES = 4096,
};

// Unique shapes belong to compiled code, and are no part of the heap's size.
static size_t shape_bytes(const Shape *shape) {
    return shape->unique ? 0 : sizeof *shape + shape->count * sizeof(String *);
}

// The keys follow the shape in one allocation.
static Shape *new_shape(Vm *vm, String *const *keys, uint32_t count, uint32_t capacity) {
    Shapes *shapes = &vm->shapes;
    while (shapes->first_free < shapes->capacity && shapes->by_id[shapes->first_free]) {
        shapes->first_free++;
    }
    if (shapes->first_free == shapes->capacity) {
        size_t old = shapes->capacity, grown = old;
        shapes->by_id = list_grow(shapes->by_id, &grown, sizeof(Shape *));
        memset(shapes->by_id + old, 0, (grown - old) * sizeof(Shape *));
        shapes->capacity = (uint32_t)grown;
    }
    Shape *shape = must_have(malloc(sizeof *shape + capacity * sizeof(String *)));
    *shape = (Shape){.id = shapes->first_free, .count = count, .keys = (String **)(shape + 1)};
    if (count) {
        memcpy(shape->keys, keys, count * sizeof(String *));
    }
    return shapes->by_id[shape->id] = shape;
}

static void note_key(Vm *vm, Shape *shape, String *key) {
    gc_tenure_string(key);
    for (unsigned event = 0; key->bytes[0] == '_' && event < META_NONE; event++) {
        shape->metamethods |= (uint32_t)(key == vm->metamethod_names[event]) << event;
    }
}

static void append_key(Vm *vm, Shape *shape, String *key) {
    note_key(vm, shape, key);
    vm->shapes.slots[shape_cache_hash(shape->id, key) % SLOT_CACHE_SIZE] =
        (ShapeCacheEntry){key, shape->id, (int32_t)shape->count};
    shape->keys[shape->count++] = key;
}

int shape_search(Shapes *shapes, uint32_t id, const String *key) {
    int slot = shape_scan(shapes->by_id[id], key);
    shapes->slots[shape_cache_hash(id, key) % SLOT_CACHE_SIZE] = (ShapeCacheEntry){key, id, slot};
    return slot;
}

static bool may_branch(const Shapes *shapes, const Shape *shape, bool key_is_literal) {
    if (key_is_literal) {
        return shape->count < MAX_SHARED_FIELDS && shape->child_count < MAX_CHILDREN;
    }
    return shape->count < MAX_COMPUTED_FIELDS && shapes->computed_count < MAX_COMPUTED_SHAPES &&
           shape->computed_child_count <
               (shape->count ? MAX_COMPUTED_CHILDREN : MAX_COMPUTED_ROOTS);
}

static void count_child(Shapes *shapes, const Shape *child, uint32_t change) {
    child->parent->child_count += change;
    child->parent->computed_child_count += child->computed ? change : 0;
    shapes->computed_count += child->computed ? change : 0;
}

static Shape *new_child(Vm *vm, Shape *parent, String *key, bool key_is_literal) {
    Shape *child = new_shape(vm, parent->keys, parent->count, parent->count + 1);
    child->metamethods = parent->metamethods;
    child->computed = !key_is_literal;
    child->parent = parent;
    child->next_sibling = parent->first_child;
    parent->first_child = child;
    count_child(&vm->shapes, child, 1);
    append_key(vm, child, key);
    gc_account(vm, (ptrdiff_t)shape_bytes(child));
    return child;
}

static void break_assumptions(Vm *vm, Shape *shape) {
    Assumptions *assumptions = shape->unique;
    jit_invalidate(vm, (Dependency){ON_SHAPE, shape->id, ANY_FIELD});
    assumptions->absent_count = 0;
    assumptions->metatable_assumed = false;
    assumptions->broken_count += assumptions->broken_count < UINT8_MAX;
}

static uint32_t add_to_unique(Vm *vm, Shape *shape, String *key) {
    if (shape->count == MAX_UNIQUE_FIELDS) {
        return SHAPE_DICTIONARY;
    }
    for (size_t i = 0; i < shape->unique->absent_count; i++) {
        if (shape->unique->absent_keys[i] == key) {
            break_assumptions(vm, shape);
        }
    }
    append_key(vm, shape, key);
    return shape->id;
}

uint32_t shape_add(Vm *vm, uint32_t id, String *key, bool key_is_literal) {
    Shapes *shapes = &vm->shapes;
    uint32_t known = shape_known_transition(shapes, id, key);
    if (known != SHAPE_NONE) {
        return known;
    }
    Shape *shape = shapes->by_id[id];
    if (shape->unique) {
        return add_to_unique(vm, shape, key);
    }
    // A young key is in no shape yet.
    Shape *child = key->flags & OBJECT_YOUNG ? nullptr : shape->first_child;
    while (child && child->keys[shape->count] != key) {
        child = child->next_sibling;
    }
    if (!child) {
        if (!may_branch(shapes, shape, key_is_literal)) {
            return SHAPE_DICTIONARY;
        }
        child = new_child(vm, shape, key, key_is_literal);
    }
    shapes->transitions[shape_cache_hash(id, key) % TRANSITION_CACHE_SIZE] =
        (ShapeCacheEntry){key, id, (int32_t)child->id};
    return child->id;
}

uint32_t shape_new_unique(Vm *vm, String *const *keys, uint32_t count) {
    Shape *shape = new_shape(vm, keys, count, MAX_UNIQUE_FIELDS);
    shape->unique = must_have(calloc(1, sizeof *shape->unique));
    for (size_t i = 0; i < count; i++) {
        note_key(vm, shape, keys[i]);
    }
    return shape->id;
}

void shape_field_changes(Vm *vm, Shape *shape, int slot, bool was_nil) {
    uint8_t *state = &shape->unique->states[slot];
    if (*state == FIELD_ASSUMED) {
        jit_invalidate(vm, (Dependency){ON_SHAPE, shape->id, slot});
    }
    if (*state == FIELD_ASSUMED || !was_nil) {
        *state = FIELD_MUTABLE;
    }
}

void shape_metatable_changes(Vm *vm, Shape *shape) {
    if (shape->unique->metatable_assumed) {
        break_assumptions(vm, shape);
    }
}

void shape_retires(Vm *vm, Shape *shape) {
    break_assumptions(vm, shape);
}

void shape_assume_absent(Shape *shape, String *key) {
    Assumptions *assumptions = shape->unique;
    for (size_t i = 0; i < assumptions->absent_count; i++) {
        if (assumptions->absent_keys[i] == key) {
            return;
        }
    }
    gc_tenure_string(key);
    assumptions->absent_keys = must_have(
        reallocarray(assumptions->absent_keys, assumptions->absent_count + 1, sizeof(String *)));
    assumptions->absent_keys[assumptions->absent_count++] = key;
}

void shapes_open(Vm *vm) {
    for (int id = SHAPE_NONE; id <= SHAPE_EMPTY; id++) {
        new_shape(vm, nullptr, 0, 0);
    }
    vm->shapes.by_id[SHAPE_DICTIONARY]->metamethods = UINT32_MAX;
}

static void free_shape(Shape *shape) {
    if (shape && shape->unique) {
        free(shape->unique->absent_keys);
        free(shape->unique);
    }
    free(shape);
}

static void unlink_dead_children(Shapes *shapes, Shape *shape) {
    for (Shape **link = &shape->first_child; *link;) {
        if ((*link)->marked) {
            link = &(*link)->next_sibling;
        } else {
            count_child(shapes, *link, UINT32_MAX);
            *link = (*link)->next_sibling;
        }
    }
}

void shapes_sweep(Vm *vm) {
    Shapes *shapes = &vm->shapes;
    for (uint32_t id = 0; id < shapes->capacity; id++) {
        if (shapes->by_id[id]) {
            shapes->by_id[id]->marked |= id <= SHAPE_EMPTY;
            unlink_dead_children(shapes, shapes->by_id[id]);
        }
    }
    bool freed_any = false;
    for (uint32_t id = shapes->capacity; id--;) {
        Shape *shape = shapes->by_id[id];
        if (shape && shape->marked) {
            shape->marked = false;
        } else if (shape) {
            gc_account(vm, -(ptrdiff_t)shape_bytes(shape));
            free_shape(shape);
            shapes->by_id[id] = nullptr;
            shapes->first_free = id < shapes->first_free ? id : shapes->first_free;
            freed_any = true;
        }
    }
    if (freed_any) {
        memset(shapes->slots, 0, sizeof shapes->slots);
        memset(shapes->transitions, 0, sizeof shapes->transitions);
    }
}

void shapes_close(Vm *vm) {
    for (uint32_t id = 0; id < vm->shapes.capacity; id++) {
        free_shape(vm->shapes.by_id[id]);
    }
    free(vm->shapes.by_id);
}
