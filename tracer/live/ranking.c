#include "tracer/live/ranking.h"

#include "tracer/memory.h"

#include <stdlib.h>
#include <string.h>

enum { CALLER_DEPTH = 48 };
static const double smallest_branch = 0.005;

typedef struct {
    uint64_t all;
    double recent;
} Cost;

typedef struct {
    uint32_t parent, function;
    Cost cost;
    double self, total;
    uint32_t first_child, next_sibling;
} Context;

typedef struct {
    uint32_t name;
    uint32_t activations; // On the path that is being visited.
    double self, total;
} Function;

// A context with a cost; when inverted, `context` climbs towards the root.
typedef struct {
    uint32_t context;
    double cost;
    double group_cost; // Of all entries that are at this function.
    uint32_t function;
} Entry;

// Large, but the pages that stay untouched cost nothing.
struct LiveRanking {
    uint32_t context_count, function_count;
    Cost shares[LIVE_SHARES];
    TracerBuffer rows;
    Context contexts[LIVE_NODES];
    Function functions[LIVE_NODES];
    Entry entries[LIVE_NODES];
    uint32_t function_named[LIVE_NAME_BYTES];
};

LiveRanking *live_ranking_new(void) {
    LiveRanking *ranking = tracer_map(sizeof *ranking);
    ranking->context_count = ranking->function_count = 1;
    return ranking;
}

void live_ranking_free(LiveRanking *ranking) {
    tracer_buffer_free(&ranking->rows);
    tracer_unmap(ranking, sizeof *ranking);
}

static void update_cost(Cost *cost, uint64_t all, double kept) {
    *cost = (Cost){all, cost->recent * kept + (double)(all > cost->all ? all - cost->all : 0)};
}

static double cost_of(Cost cost, bool recent) {
    return recent ? cost.recent : (double)cost.all;
}

void live_ranking_update(LiveRanking *ranking, const LiveBoard *board, const LiveStatus *status,
                         double kept) {
    uint32_t count = atomic_load(&board->node_count);
    while (ranking->context_count < count && ranking->context_count < LIVE_NODES) {
        uint32_t index = ranking->context_count++;
        uint32_t parent = board->nodes[index].parent;
        uint32_t name = board->nodes[index].name % LIVE_NAME_BYTES;
        if (!ranking->function_named[name]) {
            ranking->functions[ranking->function_count].name = name;
            ranking->function_named[name] = ranking->function_count++;
        }
        ranking->contexts[index].parent = parent < index ? parent : 0;
        ranking->contexts[index].function = ranking->function_named[name];
    }
    for (uint32_t index = 0; index < ranking->context_count; index++) {
        update_cost(&ranking->contexts[index].cost, atomic_load(&board->nodes[index].cost), kept);
    }
    for (int share = 0; share < LIVE_SHARES; share++) {
        update_cost(&ranking->shares[share], status->costs[share], kept);
    }
}

void live_ranking_shares(const LiveRanking *ranking, bool recent, double shares[LIVE_SHARES]) {
    double sum = 0;
    for (int share = 0; share < LIVE_SHARES; share++) {
        sum += shares[share] = cost_of(ranking->shares[share], recent);
    }
    for (int share = 0; sum > 0 && share < LIVE_SHARES; share++) {
        shares[share] /= sum;
    }
}

static void add_row(LiveRanking *ranking, uint32_t function, uint32_t depth, double self,
                    double total) {
    double whole = ranking->contexts[0].total;
    *(LiveRow *)tracer_buffer_push(&ranking->rows, sizeof(LiveRow)) =
        (LiveRow){ranking->functions[function].name, depth, self / whole, total / whole};
}

static int descending(double left, double right) {
    return (left < right) - (left > right);
}

static int by_group(const void *left, const void *right) {
    const Entry *first = left, *second = right;
    int order = descending(first->group_cost, second->group_cost);
    return order ? order : descending(second->function, first->function);
}

static int by_self(const void *left, const void *right) {
    const LiveRow *first = left, *second = right;
    int order = descending(first->self, second->self);
    return order ? order : descending(first->total, second->total);
}

static void add_up_contexts(LiveRanking *ranking, bool recent) {
    Context *contexts = ranking->contexts;
    for (uint32_t index = 0; index < ranking->context_count; index++) {
        contexts[index].self = contexts[index].total = cost_of(contexts[index].cost, recent);
        contexts[index].first_child = 0;
    }
    for (uint32_t index = ranking->context_count - 1; index; index--) {
        contexts[contexts[index].parent].total += contexts[index].total;
    }
}

// Links the children that have a cost, dearest first.
static void link_children(LiveRanking *ranking) {
    size_t count = 0;
    for (uint32_t index = 1; index < ranking->context_count; index++) {
        const Context *context = &ranking->contexts[index];
        if (context->total > 0) {
            ranking->entries[count++] = (Entry){index, 0, context->total, context->function};
        }
    }
    qsort(ranking->entries, count, sizeof(Entry), by_group);
    while (count--) {
        Context *context = &ranking->contexts[ranking->entries[count].context];
        context->next_sibling = ranking->contexts[context->parent].first_child;
        ranking->contexts[context->parent].first_child = ranking->entries[count].context;
    }
}

// Adds up the functions, counting a recursion once, and may write the call tree's rows.
static void visit_contexts(LiveRanking *ranking, bool adds_rows) {
    const Context *contexts = ranking->contexts;
    for (uint32_t index = 0; index < ranking->function_count; index++) {
        ranking->functions[index].self = ranking->functions[index].total = 0;
    }
    uint32_t depth = 0;
    for (uint32_t index = contexts[0].first_child; index;) {
        const Context *context = &contexts[index];
        Function *function = &ranking->functions[context->function];
        function->self += context->self;
        function->total += function->activations++ ? 0 : context->total;
        if (adds_rows && context->total >= smallest_branch * contexts[0].total) {
            add_row(ranking, context->function, depth, context->self, context->total);
        }
        depth++;
        index = context->first_child;
        for (; !index && context != contexts; context = &contexts[context->parent]) {
            ranking->functions[context->function].activations--;
            depth--;
            index = context->next_sibling;
        }
    }
}

static void add_caller_rows(LiveRanking *ranking, Entry *entries, size_t count, uint32_t depth) {
    Function *functions = ranking->functions;
    for (size_t index = 0; index < count; index++) {
        entries[index].function = ranking->contexts[entries[index].context].function;
        functions[entries[index].function].total = 0;
    }
    for (size_t index = 0; index < count; index++) {
        functions[entries[index].function].total += entries[index].cost;
    }
    for (size_t index = 0; index < count; index++) {
        entries[index].group_cost = functions[entries[index].function].total;
    }
    qsort(entries, count, sizeof *entries, by_group);
    for (size_t start = 0, end = 0; start < count; start = end) {
        Entry first = entries[start];
        for (; end < count && entries[end].function == first.function; end++) {
            entries[end].context = ranking->contexts[entries[end].context].parent;
        }
        if (first.function && first.group_cost >= smallest_branch * ranking->contexts[0].total) {
            add_row(ranking, first.function, depth, depth ? 0 : first.group_cost, first.group_cost);
            if (depth < CALLER_DEPTH) {
                add_caller_rows(ranking, entries + start, end - start, depth + 1);
            }
        }
    }
}

const LiveRow *live_ranking_rows(LiveRanking *ranking, LiveView view, bool recent, size_t *count) {
    ranking->rows.size = 0;
    add_up_contexts(ranking, recent);
    if (view == LIVE_INVERTED_TREE) {
        size_t entry_count = 0;
        for (uint32_t index = 1; index < ranking->context_count; index++) {
            if (ranking->contexts[index].self > 0) {
                ranking->entries[entry_count++] =
                    (Entry){.context = index, .cost = ranking->contexts[index].self};
            }
        }
        add_caller_rows(ranking, ranking->entries, entry_count, 0);
    } else {
        link_children(ranking);
        visit_contexts(ranking, view == LIVE_CALL_TREE);
    }
    for (uint32_t index = 1; view == LIVE_FUNCTIONS && index < ranking->function_count; index++) {
        const Function *function = &ranking->functions[index];
        if (function->total > 0) {
            add_row(ranking, index, 0, function->self, function->total);
        }
    }
    *count = ranking->rows.size / sizeof(LiveRow);
    if (view == LIVE_FUNCTIONS && *count) {
        qsort(ranking->rows.data, *count, sizeof(LiveRow), by_self);
    }
    return (const LiveRow *)ranking->rows.data;
}
