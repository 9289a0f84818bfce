// A harvest walks the marked nodes depth first, marking more as it meets edges that were called.
// Going down it takes a node's counters; coming back it takes the added costs, and then knows the
// inclusive cost of the incoming edge. Counters are added up by name first, so lines are looked at
// once for each function, not once for each context.
#include "tracer/tracer.h"

#include <string.h>

typedef struct {
    QuernNode *node;
    bool is_active; // It or a node below it was listed.
    bool collects;
    bool is_leaf;
    bool has_collected_call; // At or below this node.
    uint64_t inclusive[];
} Level;

typedef struct {
    QuernNode *node;
    uint32_t line;
    QuernEvent event;
    int64_t amount;
} Withheld;

static bool collects(const NodeDetails *details, TraceMode mode) {
    return mode != MODE_NOT_INSTRUMENTED && details->flips % 2 != (mode == MODE_COLLECTING);
}

static FlatPosition position_in(const TracedName *name, uint32_t line) {
    return (FlatPosition){.line = line ? line : name->function->info.line};
}

static FlatRow *cost_row(FlatProfile *profile, const TracedName *name, uint32_t line) {
    return flat_profile_cost(profile, name->flat, position_in(name, line));
}

static FlatRow *sample_row(FlatProfile *profile, const TracedName *name, QuernLocation location) {
    FlatPosition position = position_in(name, location.line);
    position.address = location.address;
    return flat_profile_cost(profile, name->flat, position);
}

static FlatRow *call_row(FlatProfile *profile, const TracedName *caller, uint32_t line,
                         const TracedName *callee) {
    return flat_profile_edge(profile, FLAT_CALL, caller->flat, position_in(caller, line),
                             callee->flat, position_in(callee, 0));
}

// nullptr where there is no caller to write.
static FlatRow *incoming_row(FlatProfile *profile, NodeDetails *details) {
    if (!details->incoming_row && details->incoming && details_of(details->parent)->name) {
        details->incoming_row = call_row(profile, details_of(details->parent)->name,
                                         incoming_line(details), details->name);
    }
    return details->incoming_row;
}

static void add_time(uint64_t *costs, QuernLocation location, uint64_t nanoseconds) {
    costs[QUERN_NS] += nanoseconds;
    costs[location.event] += location.event == QUERN_NS ? 0 : nanoseconds;
    costs[location.layer] += location.layer == QUERN_NS ? 0 : nanoseconds;
}

static uint64_t *sums_of(QuernTracer *tracer, TracedName *name) {
    if (!name->sums) {
        const QuernFunctionInfo *info = &name->function->info;
        TracerArena *arena = &tracer->functions.arena;
        name->sums = tracer_arena_allocate(arena, info->counter_count * sizeof *name->sums);
        name->rows = tracer_arena_allocate(arena, info->cost_count * sizeof *name->rows);
    }
    if (!name->summed) {
        name->summed = true;
        name->next_summed = tracer->harvest.summed;
        tracer->harvest.summed = name;
    }
    return name->sums;
}

// The slow way, for a node whose static costs must meet a debt, or whose leaves may fold or
// toggle: each becomes an added cost in the node where it belongs.
static void spell_out_counters(QuernTracer *tracer, QuernNode *node) {
    const QuernFunctionInfo *info = &traced(node->function)->info;
    for (size_t index = 0; index < info->cost_count; index++) {
        const QuernStaticCost *cost = &info->costs[index];
        uint64_t count = node->counters[cost->counter];
        if (!count) {
            continue;
        }
        int64_t amount = (int64_t)(count * cost->amount);
        if (cost->callee) {
            QuernNode *leaf = quern_call_from_line(tracer, node, cost->line, cost->callee,
                                                   cost->counts_call ? count : 0);
            quern_add(tracer, leaf, 0, cost->event, amount);
        } else {
            quern_add(tracer, node, cost->line, cost->event, amount);
        }
    }
}

static void sum_counters(QuernTracer *tracer, Level *level) {
    QuernNode *node = level->node;
    const TracedFunction *function = traced(node->function);
    const QuernStaticCost *costs = function->info.costs;
    uint64_t *sums = level->collects ? sums_of(tracer, details_of(node)->name) : nullptr;
    for (uint32_t counter = 0; counter < function->head.counter_count; counter++) {
        uint64_t count = node->counters[counter];
        if (!count) {
            continue;
        }
        if (sums) {
            sums[counter] += count;
        }
        const QuernStaticCost *end = &costs[function->first_cost[counter + 1]];
        for (const QuernStaticCost *cost = &costs[function->first_cost[counter]]; cost < end;
             cost++) {
            level->inclusive[cost->event] += count * cost->amount;
        }
    }
}

static void take_counters(QuernTracer *tracer, Level *level) {
    QuernNode *node = level->node;
    uint32_t counter_count = node->function->counter_count;
    uint64_t all_bits = 0;
    for (uint32_t counter = 0; counter < counter_count; counter++) {
        all_bits |= node->counters[counter];
    }
    if (!all_bits) {
        return;
    }
    if ((int64_t)all_bits < 0 || details_of(node)->in_debt || tracer->harvest.open_leaves ||
        traced(node->function)->has_toggling_leaf) {
        spell_out_counters(tracer, node);
    } else {
        sum_counters(tracer, level);
    }
    memset(node->counters, 0, counter_count * sizeof(uint64_t));
}

// Marks the callee. The calls of a node's incoming edge wait until that node is left.
static inline void follow_edge(QuernTracer *tracer, const Level *level, QuernEdge *edge,
                               uint32_t line) {
    NodeDetails *callee = details_of(edge->node);
    context_mark(edge->node);
    if (callee->incoming == edge) {
        return;
    }
    const TracedName *caller = details_of(level->node)->name;
    if (caller && collects(callee, tracer_mode(tracer))) {
        FlatRow *row = call_row(tracer->profile, caller, line, callee->name);
        flat_profile_open(tracer->profile, row);
        row->target->count += edge->calls;
    }
    edge->calls = 0;
}

static void follow_edges(QuernTracer *tracer, const Level *level) {
    QuernNode *node = level->node;
    QuernEdge *sites = sites_of(node);
    for (uint32_t site = 0; site < node->function->site_count; site++) {
        for (QuernEdge *edge = &sites[site]; edge; edge = edge->next) {
            if ((int64_t)edge->calls > 0) {
                follow_edge(tracer, level, edge, traced(node->function)->info.site_lines[site]);
            }
        }
    }
    for (QuernEdge *edge = details_of(node)->line_edges; edge; edge = edge->next) {
        if ((int64_t)edge->calls > 0) {
            follow_edge(tracer, level, edge, line_of_edge(edge));
        }
    }
}

static void claim_unsampled_time(QuernTracer *tracer, QuernNode *node, uint64_t claim) {
    UnsampledTime *unsampled = &tracer->timing.unsampled[tracer_mode(tracer)];
    if (claim > unsampled->heir_claim || !unsampled->heir.node) {
        unsampled->heir = (QuernLocation){.node = node, .event = QUERN_NS};
        unsampled->heir_claim = claim;
    }
}

static void enter_node(QuernTracer *tracer, Level *level, QuernNode *node) {
    NodeDetails *details = details_of(node);
    size_t cost_size = tracer->profile->event_count * sizeof(uint64_t);
    *level = (Level){.node = node, .collects = collects(details, tracer_mode(tracer))};
    memset(level->inclusive, 0, cost_size);
    if (details->name) {
        level->is_leaf = traced(node->function)->is_leaf;
        tracer->harvest.open_leaves += level->is_leaf;
        take_counters(tracer, level);
        claim_unsampled_time(tracer, node,
                             level->inclusive[QUERN_OPS] + level->inclusive[QUERN_BLOCKS]);
    }
    if (tracer_mode(tracer) != MODE_NOT_INSTRUMENTED) {
        tracer->harvest.blocks += level->inclusive[QUERN_BLOCKS];
    }
    if (!level->collects) {
        memset(level->inclusive, 0, cost_size);
    }
    details->in_debt = false;
    follow_edges(tracer, level);
}

// A line that is in debt stays so, and other lines of the node hold back as much. So the node's
// sum is right at once, and each line's is as soon as that line has run again.
static void take_added_costs(QuernTracer *tracer, Level *level) {
    NodeDetails *details = details_of(level->node);
    uint64_t *debts = tracer->scratch_costs;
    bool in_debt = false;
    for (const AddedCost *cost = details->added; cost; cost = cost->next) {
        debts[added_event(cost)] = 0;
        in_debt |= cost->amount < 0;
    }
    for (const AddedCost *cost = details->added; in_debt && cost; cost = cost->next) {
        debts[added_event(cost)] += cost->amount < 0 ? -cost->amount : 0;
    }
    for (AddedCost *cost = details->added; cost; cost = cost->next) {
        QuernEvent event = added_event(cost);
        uint64_t amount = cost->amount > 0 ? cost->amount : 0;
        uint64_t held = amount < debts[event] ? amount : debts[event];
        debts[event] -= held;
        amount -= held;
        cost->amount = level->collects ? cost->amount - (int64_t)amount : 0;
        if (event == QUERN_BLOCKS && tracer_mode(tracer) != MODE_NOT_INSTRUMENTED) {
            tracer->harvest.blocks += amount;
        }
        if (amount && level->collects) {
            if (!cost->row) {
                cost->row = cost_row(tracer->profile, details->name, entry_number(&cost->entry));
            }
            flat_profile_open(tracer->profile, cost->row)[event] += amount;
            level->inclusive[event] += amount;
        }
    }
    details->in_debt |= in_debt;
    details_of(details->parent)->in_debt |= in_debt && level->is_leaf;
}

static void take_samples(QuernTracer *tracer, Level *level) {
    NodeDetails *details = details_of(level->node);
    for (const TimeSample *sample = details->samples; sample && level->collects;
         sample = sample->next) {
        FlatRow *row = sample_row(tracer->profile, details->name, sample->location);
        uint64_t *costs = flat_profile_open(tracer->profile, row);
        add_time(costs, sample->location, sample->nanoseconds);
        add_time(level->inclusive, sample->location, sample->nanoseconds);
        if (tracer->options->stacks) {
            costs[tracer->first_stack_event + STACK_SAMPLES] += sample->count;
            level->inclusive[tracer->first_stack_event + STACK_SAMPLES] += sample->count;
        }
    }
    details->samples = nullptr;
}

// A call counts if anything is collected inside it. For a call that is still open, that may only
// turn out in a later harvest.
static void take_incoming_edge(QuernTracer *tracer, Level *level, Level *parent) {
    NodeDetails *details = details_of(level->node);
    size_t event_count = tracer->profile->event_count;
    uint64_t calls = (int64_t)details->incoming->calls > 0 ? details->incoming->calls : 0;
    details->incoming->calls -= calls;
    level->has_collected_call |= level->collects && calls;
    uint64_t any_cost = level->has_collected_call;
    for (size_t event = 0; event < event_count; event++) {
        any_cost |= level->inclusive[event];
    }
    if (!any_cost) {
        details->owes_call = level->is_active && (details->owes_call || calls);
        return;
    }
    calls += details->owes_call;
    details->owes_call = false;
    parent->has_collected_call |= level->has_collected_call;
    FlatRow *row = incoming_row(tracer->profile, details);
    if (row) {
        uint64_t *costs = flat_profile_open(tracer->profile, row);
        row->target->count += calls;
        for (size_t event = 0; event < event_count; event++) {
            costs[event] += level->inclusive[event];
            parent->inclusive[event] += level->inclusive[event];
        }
    }
}

static void leave_node(QuernTracer *tracer, Level *level, Level *parent) {
    NodeDetails *details = details_of(level->node);
    if (details->listed) {
        level->is_active = true;
        *(QuernNode **)tracer_buffer_push(&tracer->harvest.listed, sizeof level->node) =
            level->node;
    }
    if (details->added) {
        take_added_costs(tracer, level);
    }
    take_samples(tracer, level);
    if (details->incoming) {
        take_incoming_edge(tracer, level, parent);
    }
    tracer->harvest.open_leaves -= level->is_leaf;
    parent->is_active |= level->is_active;
    details->listed = details->marked = false;
}

static void walk(QuernTracer *tracer) {
    TracerBuffer *levels = &tracer->harvest.levels;
    size_t size = sizeof(Level) + tracer->profile->event_count * sizeof(uint64_t);
    levels->size = 0;
    enter_node(tracer, tracer_buffer_push(levels, size), tracer->tree.root);
    for (;;) {
        Level *level = (Level *)(levels->data + levels->size - size);
        NodeDetails *details = details_of(level->node);
        QuernNode *child = details->first_marked;
        if (child) {
            details->first_marked = details_of(child)->next_marked;
            __builtin_prefetch(details->first_marked);
            enter_node(tracer, tracer_buffer_push(levels, size), child);
        } else if (details->parent) {
            leave_node(tracer, level, (Level *)((char *)level - size));
            levels->size -= size;
        } else {
            return;
        }
    }
}

static void write_sums(FlatProfile *profile, TracedName *name) {
    const QuernFunctionInfo *info = &name->function->info;
    for (size_t index = 0; index < info->cost_count; index++) {
        const QuernStaticCost *cost = &info->costs[index];
        uint64_t count = name->sums[cost->counter];
        if (!count) {
            continue;
        }
        StaticRows *rows = &name->rows[index];
        if (!rows->self && cost->callee) {
            const TracedName *leaf = &traced(cost->callee)->name;
            *rows =
                (StaticRows){cost_row(profile, leaf, 0), call_row(profile, name, cost->line, leaf)};
        } else if (!rows->self) {
            rows->self = cost_row(profile, name, cost->line);
        }
        flat_profile_open(profile, rows->self)[cost->event] += count * cost->amount;
        if (rows->call) {
            flat_profile_open(profile, rows->call)[cost->event] += count * cost->amount;
            rows->call->target->count += cost->counts_call ? count : 0;
        }
    }
    memset(name->sums, 0, info->counter_count * sizeof *name->sums);
    name->summed = false;
}

void quern_withhold(QuernTracer *tracer, QuernNode *node, uint32_t line, QuernEvent event,
                    int64_t amount) {
    if (tracer->tree.listing) {
        quern_add(tracer, node, line, event, -amount);
        *(Withheld *)tracer_buffer_push(&tracer->harvest.withheld, sizeof(Withheld)) =
            (Withheld){node, line, event, amount};
    }
}

static void prepare_next_harvest(QuernTracer *tracer) {
    Harvest *harvest = &tracer->harvest;
    QuernNode **listed = (QuernNode **)harvest->listed.data;
    for (size_t index = 0; index < harvest->listed.size / sizeof *listed; index++) {
        context_mark(listed[index]);
    }
    harvest->listed.size = 0;
    if (harvest->in_handler) {
        context_mark_all(&tracer->tree);
    }
    const Withheld *withheld = (const Withheld *)harvest->withheld.data;
    for (size_t index = 0; index < harvest->withheld.size / sizeof *withheld; index++) {
        quern_add(tracer, withheld[index].node, withheld[index].line, withheld[index].event,
                  withheld[index].amount);
    }
    harvest->withheld.size = 0;
}

void harvest_counts(QuernTracer *tracer, bool last) {
    Harvest *harvest = &tracer->harvest;
    paths_settle(tracer);
    if (last || harvest->in_handler || !tracer->runtime.list_active) {
        context_mark_all(&tracer->tree);
    } else {
        tracer->tree.listing = true;
        tracer->runtime.list_active(tracer->runtime.data, tracer);
        tracer->tree.listing = false;
    }
    timing_attach_samples(tracer);
    walk(tracer);
    timing_clear_samples(tracer);
    for (; harvest->summed; harvest->summed = harvest->summed->next_summed) {
        write_sums(tracer->profile, harvest->summed);
    }
    prepare_next_harvest(tracer);
}

static void charge_path(FlatProfile *profile, QuernLocation location, uint64_t nanoseconds) {
    NodeDetails *details = details_of(location.node);
    FlatRow *row = sample_row(profile, details->name, location);
    for (; row; details = details_of(details->parent)) {
        add_time(flat_profile_open(profile, row), location, nanoseconds);
        row = incoming_row(profile, details);
    }
}

void harvest_unsampled_time(QuernTracer *tracer) {
    for (TraceMode mode = 0; tracer->runtime.locate && mode < MODE_COUNT; mode++) {
        UnsampledTime *unsampled = &tracer->timing.unsampled[mode];
        if (!unsampled->heir.node) {
            continue;
        }
        if (collects(details_of(unsampled->heir.node), mode)) {
            charge_path(tracer->profile, unsampled->heir, unsampled->nanoseconds);
        }
        unsampled->nanoseconds = unsampled->heir_claim = 0;
    }
}

void harvest_free(Harvest *harvest) {
    tracer_buffer_free(&harvest->levels);
    tracer_buffer_free(&harvest->listed);
    tracer_buffer_free(&harvest->withheld);
}
