#include "tracer/tracer.h"

#include <string.h>

enum { FIRST_CAPACITY = 4, MAX_COUNTER_BYTES = 4 * 1024 * 1024 };

typedef struct Path {
    TracerLink link;
    const QuernFunction *function;
    uint32_t index;
    uint32_t step_count;
    QuernStep steps[];
} Path;

typedef struct PathCounters {
    struct PathCounters *next;
    QuernNode *node;
    uint64_t counts[];
} PathCounters;

size_t quern_take_steps(QuernTracer *tracer, QuernNode **stack, const QuernStep *steps,
                        size_t count, uint64_t times) {
    size_t depth = 0;
    for (const QuernStep *step = steps; step < steps + count; step++) {
        QuernNode *node = stack[depth];
        if (step->kind == QUERN_STEP_COUNT) {
            node->counters[step->counter] += times * step->amount;
        } else if (step->kind == QUERN_STEP_RETURN) {
            depth--;
        } else {
            depth += step->kind == QUERN_STEP_CALL;
            stack[depth] = context_step(tracer, node, place_kind(step->place), step->place.number,
                                        step->callee, times);
        }
    }
    return depth;
}

static void take_path(QuernTracer *tracer, QuernNode *node, uint32_t index, uint64_t times) {
    const Path *path = traced(node->function)->paths.items[index];
    QuernNode *stack[QUERN_MAX_STEP_DEPTH + 1];
    stack[0] = node;
    quern_take_steps(tracer, stack, path->steps, path->step_count, times);
}

// ---- Settling ----

static void settle_function(QuernTracer *tracer, FunctionPaths *paths) {
    for (; paths->counters; paths->counters = paths->counters->next) {
        const PathCounters *counters = paths->counters;
        for (uint32_t index = 0; index < paths->count; index++) {
            if (counters->counts[index] && ~counters->counts[index]) {
                take_path(tracer, counters->node, index, ~counters->counts[index]);
            }
        }
        counters->node->paths = tracer->paths.zeros;
    }
}

void paths_settle(QuernTracer *tracer) {
    Paths *all = &tracer->paths;
    for (; all->unsettled; all->unsettled = all->unsettled->paths.next_unsettled) {
        settle_function(tracer, &all->unsettled->paths);
        all->unsettled->paths.is_unsettled = false;
    }
    tracer_arena_free(&all->counters);
}

void paths_free(Paths *paths) {
    tracer_table_free(&paths->known);
    tracer_arena_free(&paths->counters);
}

// ---- Running ----

static void give_counters(QuernTracer *tracer, QuernNode *node) {
    Paths *all = &tracer->paths;
    if (all->counters.used > MAX_COUNTER_BYTES) {
        paths_settle(tracer);
    }
    FunctionPaths *paths = &traced(node->function)->paths;
    PathCounters *counters = tracer_arena_allocate(
        &all->counters, sizeof *counters + paths->capacity * sizeof *counters->counts);
    counters->node = node;
    counters->next = paths->counters;
    paths->counters = counters;
    node->paths = counters->counts;
    if (!paths->is_unsettled) {
        paths->is_unsettled = true;
        paths->next_unsettled = all->unsettled;
        all->unsettled = traced(node->function);
    }
}

void quern_path_starts(QuernTracer *tracer, QuernNode *node, uint32_t path) {
    tracer_enter(tracer);
    tracer->paths.zeros[path] = 0;
    if (node->paths == tracer->paths.zeros) {
        give_counters(tracer, node);
    }
    node->paths[path] = UINT64_MAX;
    take_path(tracer, node, path, 1);
    tracer_leave(tracer);
}

// ---- Describing ----

static bool same_step(const QuernStep *left, const QuernStep *right) {
    return left->kind == right->kind && left->counter == right->counter &&
           left->amount == right->amount && left->place.is_site == right->place.is_site &&
           left->place.number == right->place.number && left->callee == right->callee;
}

static const Path *find_path(const Paths *all, uint64_t hash, const QuernFunction *function,
                             const QuernStep *steps, size_t count) {
    for (TracerLink *link = tracer_table_chain(&all->known, hash); link; link = link->next) {
        const Path *path = (Path *)link;
        bool is_same = path->function == function && path->step_count == count;
        for (size_t index = 0; is_same && index < count; index++) {
            is_same = same_step(&path->steps[index], &steps[index]);
        }
        if (is_same) {
            return path;
        }
    }
    return nullptr;
}

// No node keeps counters of the old size.
static void make_room_for_path(QuernTracer *tracer, FunctionPaths *paths) {
    if (paths->count == paths->capacity) {
        settle_function(tracer, paths);
        paths->capacity = paths->capacity ? 2 * paths->capacity : FIRST_CAPACITY;
        const Path **items =
            tracer_arena_allocate(&tracer->functions.arena, paths->capacity * sizeof *items);
        for (uint32_t index = 0; index < paths->count; index++) {
            items[index] = paths->items[index];
        }
        paths->items = items;
    }
}

int quern_path(QuernTracer *tracer, QuernFunction *function, const QuernStep *steps, size_t count) {
    uint64_t hash = tracer_hash(0, function->id);
    for (const QuernStep *step = steps; step < steps + count; step++) {
        hash = tracer_hash(hash, step->callee ? step->callee->id : step->counter);
    }
    const Path *known = find_path(&tracer->paths, hash, function, steps, count);
    FunctionPaths *paths = &traced(function)->paths;
    if (known || paths->count == MAX_PATHS) {
        return known ? (int)known->index : -1;
    }
    tracer_enter(tracer);
    make_room_for_path(tracer, paths);
    Path *path =
        tracer_arena_allocate(&tracer->functions.arena, sizeof *path + count * sizeof *steps);
    *path = (Path){.function = function, .index = paths->count, .step_count = count};
    memcpy(path->steps, steps, count * sizeof *steps);
    tracer_table_insert(&tracer->paths.known, &path->link, hash);
    paths->items[paths->count++] = path;
    tracer_leave(tracer);
    return (int)path->index;
}
