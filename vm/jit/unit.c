#include "vm/jit/unit.h"

#include "vm/jit/compiler.h"
#include "vm/jit/report.h"
#include "vm/jit/stubs.h"
#include "vm/runtime/level.h"

typedef struct Assumption {
    Dependency dependency;
    Unit *unit;
    struct Assumption *next_of_unit;
    struct Assumption *next;
    struct Assumption **link;
} Assumption;

typedef struct ArenaBlock {
    struct ArenaBlock *previous;
    size_t size;
    size_t used;
    alignas(8) char bytes[];
} ArenaBlock;

enum {
    // A draft lasts for this many calls and loop rounds, and so many more for each instruction.
    DRAFT_WARMTH = 4000,
    DRAFT_WARMTH_FACTOR = 100,
    EAGER_DRAFT_WARMTH = 6,
    MAX_REPEAT_SEARCH = 16,
    FIRST_ARENA_SIZE = 2048,
    MAX_ARENA_SIZE = 16384,
    MAX_CONSTANTS = (DATA_SIZE - sizeof(Data)) / sizeof(Payload) - 65536,
};

// ---- What a unit owns ----

Unit *unit_of(Vm *vm, Prototype *prototype) {
    if (!prototype->unit) {
        Jit *jit = vm->jit;
        Unit *unit = prototype->unit = must_have(malloc(sizeof *unit));
        *unit = (Unit){.next = jit->units,
                       .prototype = prototype,
                       .birth = ++vm->units_born,
                       .hot = {.owner = unit},
                       .cold = {.owner = unit, .is_cold = true},
                       .extent = prototype->frame_size};
        jit->units = unit;
        jit->unit_count++;
        unit_constant(jit, unit, object_value(prototype, TAG_PROTOTYPE));
        if (!prototype->is_very_hot) {
            uint64_t warmth =
                vm->options.jit_eager
                    ? EAGER_DRAFT_WARMTH
                    : DRAFT_WARMTH + DRAFT_WARMTH_FACTOR * (uint64_t)prototype->code_size;
            unit->warmth =
                unit_constant(jit, unit, make_value((Payload){.bits = warmth}, TAG_POINTER));
        }
        report_birth(jit, unit);
    }
    return prototype->unit;
}

void *unit_allocate(Unit *unit, size_t size) {
    size = (size + 7) & ~(size_t)7;
    ArenaBlock *block = unit->arena;
    if (!block || block->used + size > block->size) {
        size_t room = !block                         ? FIRST_ARENA_SIZE
                      : block->size < MAX_ARENA_SIZE ? 2 * block->size
                                                     : MAX_ARENA_SIZE;
        room = room > size ? room : size;
        block = must_have(malloc(sizeof *block + room));
        *block = (ArenaBlock){unit->arena, room, 0};
        unit->arena = block;
    }
    block->used += size;
    return memset(block->bytes + block->used - size, 0, size);
}

Constant unit_constant(Jit *jit, Unit *unit, Value value) {
    Payload *pool = jit->data->pool;
    for (size_t i = unit->constants.count; i--;) {
        Constant known = unit->constants.items[i];
        if (pool[known].bits == value.as.bits && jit->pool_tags.items[known] == value.tag) {
            return known;
        }
    }
    Constant constant = (Constant)jit->pool_tags.count;
    if (jit->free_constants.count) {
        constant = jit->free_constants.items[--jit->free_constants.count];
    } else {
        LIST_PUSH(jit->pool_tags, TAG_NIL);
    }
    pool[constant] = value.as;
    jit->pool_tags.items[constant] = (uint8_t)value.tag;
    LIST_PUSH(unit->constants, constant);
    if (is_object(value) && value.as.object->flags & OBJECT_YOUNG) {
        LIST_PUSH(jit->young_constants, constant);
    }
    return constant;
}

void unit_uses_shape(Unit *unit, uint32_t shape) {
    for (size_t i = unit->shapes.count; i--;) {
        if (unit->shapes.items[i] == shape) {
            return;
        }
    }
    LIST_PUSH(unit->shapes, shape);
}

// ---- Assumptions ----

static Assumption **bucket_of(Jit *jit, Dependency dependency) {
    uint64_t key = dependency.subject * 256 + (uint64_t)dependency.field + dependency.kind;
    return &jit->assumptions[(key * 0x9e3779b97f4a7c15u >> 40) % ASSUMPTION_BUCKETS];
}

static bool same_dependency(Dependency left, Dependency right) {
    return left.subject == right.subject && left.kind == right.kind && left.field == right.field;
}

void unit_assumes(Jit *jit, Unit *unit, Dependency dependency) {
    Assumption **bucket = bucket_of(jit, dependency);
    // A repeat is harmless, so only the latest entries are searched for one.
    const Assumption *known = *bucket;
    for (int step = 0; known && step < MAX_REPEAT_SEARCH; step++, known = known->next) {
        if (known->unit == unit && same_dependency(known->dependency, dependency)) {
            return;
        }
    }
    Assumption *added = unit_allocate(unit, sizeof *added);
    *added = (Assumption){dependency, unit, unit->assumptions, *bucket, bucket};
    if (added->next) {
        added->next->link = &added->next;
    }
    *bucket = unit->assumptions = added;
}

// ---- Death ----

static void retire(Vm *vm, Unit *unit) {
    if (unit->is_dead) {
        return;
    }
    Prototype *prototype = unit->prototype;
    unit->is_dead = vm->jit->has_new_dead = true;
    prototype->unit = nullptr;
    prototype->heat = 0;
    jit_prototype_made(vm, prototype);
    for (size_t i = 0; i < prototype->code_size; i++) {
        if (opcode_info[prototype->code[i].opcode].effects & (CALLS | LOOPS)) {
            prototype->code[i].heat = 0;
        }
    }
    levels_disturb(vm);
}

void unit_promote(Vm *vm, Unit *unit) {
    if (!unit->is_dead) {
        report_invalidation(vm, unit, "it is hot enough for better code");
        unit->prototype->is_very_hot = true;
        retire(vm, unit);
    }
}

static void break_unit(Vm *vm, Unit *unit, const char *reason) {
    if (!unit->is_dead) {
        report_invalidation(vm, unit, reason);
        report_broken(vm);
        unit->prototype->invalidations += unit->prototype->invalidations < UINT8_MAX;
        retire(vm, unit);
    }
}

void jit_invalidate(Vm *vm, Dependency broken) {
    static const char *const reasons[] = {
        [ON_SHAPE] = "a table that it took for constant has changed",
        [ON_SITE] = "its tables have come to need another size",
        [ON_ONLY_CLOSURE] = "a function has got a second closure",
        [ON_CELLS] = "the debug interface has changed a variable",
        [ON_TYPE_METATABLES] = "a type's metatable has changed",
    };
    for (Assumption *assumption = vm->jit ? *bucket_of(vm->jit, broken) : nullptr; assumption;
         assumption = assumption->next) {
        if (same_dependency(assumption->dependency, broken)) {
            break_unit(vm, assumption->unit, reasons[broken.kind]);
        }
    }
}

void jit_invalidate_all(Vm *vm) {
    for (Unit *unit = vm->jit ? vm->jit->units : nullptr; unit; unit = unit->next) {
        retire(vm, unit);
    }
}

void jit_frames_changed(Vm *vm) {
    levels_disturb(vm);
}

static void free_unit(Jit *jit, Unit *unit) {
    jit->unit_count--;
    for (Assumption *assumption = unit->assumptions; assumption;
         assumption = assumption->next_of_unit) {
        *assumption->link = assumption->next;
        if (assumption->next) {
            assumption->next->link = assumption->link;
        }
    }
    for (size_t i = 0; i < unit->constants.count; i++) {
        jit->pool_tags.items[unit->constants.items[i]] = TAG_NIL;
        LIST_PUSH(jit->free_constants, unit->constants.items[i]);
    }
    stream_release(&jit->memory, &unit->hot);
    stream_release(&jit->memory, &unit->cold);
    for (ArenaBlock *block = unit->arena, *previous; block; block = previous) {
        previous = block->previous;
        free(block);
    }
    free(unit->constants.items);
    free(unit->shapes.items);
    free(unit->marks.items);
    free(unit);
}

void units_reclaim(Vm *vm) {
    Jit *jit = vm->jit;
    // Compiled code further out waits in a unit that is older than the Level just inside it.
    uint64_t last_in_use = 0;
    for (const Level *level = vm->level; level->outer && !last_in_use; level = level->outer) {
        last_in_use = level->outer->native_limit ? level->units_born : 0;
    }
    for (Unit **link = &jit->units; *link && (*link)->birth > last_in_use;) {
        Unit *unit = *link;
        if (unit->is_dead) {
            *link = unit->next;
            free_unit(jit, unit);
        } else {
            link = &unit->next;
        }
    }
    jit->has_new_dead = false;
}

bool units_have_room(Vm *vm) {
    const Jit *jit = vm->jit;
    bool has_room = code_memory_has_room(&jit->memory) &&
                    jit->pool_tags.count - jit->free_constants.count < MAX_CONSTANTS;
    if (!has_room) {
        jit_invalidate_all(vm);
    }
    return has_room;
}

// ---- The collector's view ----

static void visit_constant(Vm *vm, Constant constant, void (*visit)(Vm *, Payload *, unsigned)) {
    unsigned tag = vm->jit->pool_tags.items[constant];
    if (tag & TAG_OBJECT_BIT) {
        visit(vm, &vm->jit->data->pool[constant], tag);
    }
}

void jit_visit_young_constants(Vm *vm, void (*keep)(Vm *vm, Payload *edge, unsigned tag)) {
    while (vm->jit && vm->jit->young_constants.count) {
        visit_constant(vm, vm->jit->young_constants.items[--vm->jit->young_constants.count], keep);
    }
}

void jit_visit_constants(Vm *vm, void (*update)(Vm *vm, Payload *edge, unsigned tag)) {
    for (Constant constant = 0; vm->jit && constant < vm->jit->pool_tags.count; constant++) {
        visit_constant(vm, constant, update);
    }
}

void jit_sweep(Vm *vm, bool (*is_marked)(Vm *vm, Object *object),
               void (*keep_shape)(Vm *vm, uint32_t id)) {
    Jit *jit = vm->jit;
    if (!jit) {
        return;
    }
    jit->young_constants.count = 0;
    for (Unit *unit = jit->units; unit; unit = unit->next) {
        for (size_t i = 0; i < unit->constants.count; i++) {
            Constant constant = unit->constants.items[i];
            uint8_t *tag = &jit->pool_tags.items[constant];
            if (*tag & TAG_OBJECT_BIT && !is_marked(vm, jit->data->pool[constant].object)) {
                break_unit(vm, unit, "an object that it refers to has been collected");
                *tag = TAG_NIL;
            }
        }
        for (size_t i = 0; !unit->is_dead && i < unit->shapes.count; i++) {
            keep_shape(vm, unit->shapes.items[i]);
        }
    }
}

// ---- The JIT as a whole ----

void jit_open(Vm *vm) {
    Jit *jit =
        vm->options.no_jit || !__builtin_cpu_supports("sse4.1") ? nullptr : calloc(1, sizeof *jit);
    if (!jit || !code_memory_open(&jit->memory)) {
        free(jit);
        return;
    }
    vm->jit = jit;
    jit->data = (Data *)(jit->memory.executable + CODE_SIZE);
    jit->data->sign_bit[0] = (uint64_t)1 << 63;
    jit->data->other_bits[0] = INT64_MAX;
    while (jit->pool_tags.count < FIRST_CONSTANT) {
        LIST_PUSH(jit->pool_tags, TAG_NIL);
    }
    stubs_generate(jit);
    reports_open(vm);
}

void jit_prototype_made(Vm *vm, Prototype *prototype) {
    if (vm->jit) {
        prototype->entry = code_pointer(vm->jit, vm->jit->stubs.leave_entering);
    }
}

void jit_close(Vm *vm) {
    Jit *jit = vm->jit;
    if (!jit) {
        return;
    }
    reports_close(vm);
    for (Unit *unit = jit->units, *next; unit; unit = next) {
        next = unit->next;
        free_unit(jit, unit);
    }
    free(jit->shared.runs.items);
    code_memory_close(&jit->memory);
    free(jit->pool_tags.items);
    free(jit->free_constants.items);
    free(jit->young_constants.items);
    free(jit->compiler);
    free(jit);
    vm->jit = nullptr;
}
