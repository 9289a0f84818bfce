#include "tracer/tracer.h"

enum {
    NODE_LIMIT = 30 * 1024 * 1024,
    // Most nodes have no more. These tend to lie near it, while a bucket is rarely in the cache.
    MAX_UNHASHED_ENTRIES = 4,
    ORDERED_EDGES = 8, // A site's first callees keep their order; the hottest tend to come first.
};

static QuernFunction no_function;

static QuernNode *new_node(ContextTree *tree, QuernFunction *function) {
    size_t size = sizeof(NodeDetails) + quern_site_offset(function, function->site_count);
    NodeDetails *details = tracer_arena_allocate(&tree->arena, size);
    QuernNode *node = (QuernNode *)(details + 1);
    node->function = function;
    node->details = details;
    node->paths = tree->no_paths;
    return node;
}

void context_tree_start(ContextTree *tree, uint64_t *no_paths) {
    tree->no_paths = no_paths;
    tree->node_limit = NODE_LIMIT;
    tree->root = tree->last_created = new_node(tree, &no_function);
    details_of(tree->root)->marked = true;
}

void context_tree_free(ContextTree *tree) {
    tracer_table_free(&tree->entries);
    tracer_buffer_free(&tree->steps);
    tracer_arena_free(&tree->arena);
}

static size_t bytes_used(const ContextTree *tree) {
    return tree->arena.used + tree->entries.bucket_count * sizeof(TracerLink *);
}

// Shared nodes always have room: what they hold is bounded by the program's text.
static bool has_room_for_entry(const ContextTree *tree, QuernNode *node) {
    return !details_of(node)->incoming ||
           bytes_used(tree) < tree->node_limit + tree->node_limit / 4;
}

static inline uint64_t entry_key(uint32_t subject, PlaceKind kind, uint32_t number) {
    return (uint64_t)subject << 34 | (uint64_t)kind << 32 | number;
}

static inline uint64_t entry_hash(const QuernNode *owner, uint64_t key) {
    return tracer_hash(tracer_hash(0, (uintptr_t)owner), key);
}

static inline void *find_entry(const ContextTree *tree, QuernNode *owner, uint64_t key) {
    const NodeDetails *details = details_of(owner);
    TracerLink *link = details->entry_count <= MAX_UNHASHED_ENTRIES
                           ? details->entries
                           : tracer_table_chain(&tree->entries, entry_hash(owner, key));
    for (; link; link = link->next) {
        NodeEntry *entry = (NodeEntry *)link;
        if (__builtin_expect(entry->owner == owner && entry->key == key, true)) {
            break;
        }
    }
    return link;
}

static void *new_entry(ContextTree *tree, QuernNode *owner, uint64_t key, size_t size) {
    NodeEntry *entry = tracer_arena_allocate(&tree->arena, size);
    entry->owner = owner;
    entry->key = key;
    NodeDetails *details = details_of(owner);
    entry->link.next = details->entries;
    details->entries = &entry->link;
    details->entry_count += details->entry_count <= MAX_UNHASHED_ENTRIES;
    while (details->entry_count > MAX_UNHASHED_ENTRIES && details->entries) {
        NodeEntry *moved = (NodeEntry *)details->entries;
        details->entries = moved->link.next;
        tracer_table_insert(&tree->entries, &moved->link, entry_hash(owner, moved->key));
    }
    return entry;
}

static QuernNode *find_on_path(QuernNode *node, QuernFunction *function) {
    if (!traced(function)->has_nodes) {
        return nullptr;
    }
    while (node && node->function != function) {
        node = details_of(node)->parent;
    }
    return node;
}

// `earlier` is the nearest node of the same function on the path, if any.
static QuernNode *new_child(QuernTracer *tracer, QuernNode *parent, QuernFunction *function,
                            QuernNode *earlier) {
    ContextTree *tree = &tracer->tree;
    QuernNode *node = new_node(tree, function);
    NodeDetails *details = details_of(node);
    details->parent = parent;
    details->name = earlier
                        ? function_set_deeper_name(&tracer->functions, details_of(earlier)->name)
                        : &traced(function)->name;
    details->toggles = !earlier && (traced(function)->rules & RULE_TOGGLE_COLLECT);
    details->flips = details_of(parent)->flips + details->toggles;
    traced(function)->has_nodes = true;
    details_of(tree->last_created)->next_created = node;
    tree->last_created = node;
    return node;
}

// The shared node for a call from `caller`. It hangs below the shared nodes of the functions on
// the caller's path that toggle collection, so --toggle-collect holds past the limit too.
static QuernNode *shared_node(QuernTracer *tracer, QuernNode *caller, QuernFunction *function) {
    ContextTree *tree = &tracer->tree;
    QuernNode *scope = tracer->has_toggle_rules ? caller : tree->root;
    while (scope != tree->root && !details_of(scope)->toggles) {
        scope = details_of(scope)->parent;
    }
    if (details_of(scope)->incoming) {
        scope = shared_node(tracer, details_of(scope)->parent, scope->function);
    }
    QuernNode *on_path = find_on_path(scope, function);
    if (on_path == scope) {
        return on_path;
    }
    uint64_t key = entry_key(function->id, PLACE_SHARED, 0);
    HashedEdge *found = find_entry(tree, scope, key);
    if (!found) {
        found = new_entry(tree, scope, key, sizeof *found);
        found->edge.node = new_child(tracer, scope, function, on_path);
        tree->overflowed = true;
    }
    return found->edge.node;
}

static QuernNode *shared_stand_in(QuernTracer *tracer, QuernNode *node) {
    QuernNode *shared = shared_node(tracer, details_of(node)->parent, node->function);
    context_mark(shared);
    return shared;
}

// `edge` becomes the incoming edge of a node that this makes.
static QuernNode *choose_target(QuernTracer *tracer, QuernNode *caller, QuernEdge *edge,
                                QuernFunction *callee) {
    QuernNode *earlier = find_on_path(caller, callee);
    if (earlier == caller || (earlier && !traced(callee)->info.calls_back &&
                              details_of(earlier)->flips == details_of(caller)->flips)) {
        return earlier;
    }
    if (bytes_used(&tracer->tree) >= tracer->tree.node_limit) {
        return shared_node(tracer, caller, callee);
    }
    QuernNode *node = new_child(tracer, caller, callee, earlier);
    details_of(node)->incoming = edge;
    return node;
}

static QuernEdge *new_edge(ContextTree *tree, QuernNode *caller, PlaceKind kind, uint32_t place,
                           uint32_t callee_id) {
    QuernEdge **link = &details_of(caller)->line_edges;
    if (kind == PLACE_SITE) {
        QuernEdge *first = &sites_of(caller)[place];
        if (!first->function_id) {
            return first;
        }
        link = &first->next;
        for (int passed = 1; *link && passed < ORDERED_EDGES; passed++) {
            link = &(*link)->next;
        }
    }
    if (!has_room_for_entry(tree, caller)) {
        return nullptr;
    }
    HashedEdge *added = new_entry(tree, caller, entry_key(callee_id, kind, place), sizeof *added);
    added->edge.next = *link;
    return *link = &added->edge;
}

[[gnu::noinline]] static QuernNode *first_call(QuernTracer *tracer, QuernNode *caller,
                                               PlaceKind kind, uint32_t place,
                                               QuernFunction *callee, uint64_t calls) {
    tracer_enter(tracer);
    QuernNode *node;
    QuernEdge *edge = new_edge(&tracer->tree, caller, kind, place, callee->id);
    if (edge) {
        node = choose_target(tracer, caller, edge, callee);
        if (details_of(node)->incoming == edge) {
            details_of(node)->place = place;
            details_of(node)->from_site = kind == PLACE_SITE;
        }
        *edge = (QuernEdge){callee->id, calls, node, edge->next};
    } else {
        node = context_step(tracer, shared_stand_in(tracer, caller), kind, place, callee, calls);
    }
    if (!calls) {
        context_mark(node);
    }
    tracer_leave(tracer);
    return node;
}

static inline QuernNode *step(QuernTracer *tracer, QuernNode *caller, PlaceKind kind,
                              uint32_t place, QuernFunction *callee, uint64_t calls) {
    QuernEdge *first = kind == PLACE_SITE ? &sites_of(caller)[place] : nullptr;
    if (first && first->function_id == callee->id) {
        first->calls += calls;
        return first->node;
    }
    HashedEdge *found = find_entry(&tracer->tree, caller, entry_key(callee->id, kind, place));
    if (!found) {
        return first_call(tracer, caller, kind, place, callee, calls);
    }
    found->edge.calls += calls;
    if (!calls) {
        context_mark(found->edge.node);
    }
    return found->edge.node;
}

QuernNode *context_step(QuernTracer *tracer, QuernNode *caller, PlaceKind kind, uint32_t place,
                        QuernFunction *callee, uint64_t calls) {
    return step(tracer, caller, kind, place, callee, calls);
}

QuernNode *context_target(const ContextTree *tree, QuernNode *caller, PlaceKind kind,
                          uint32_t place, const QuernFunction *callee) {
    if (kind == PLACE_SITE && place < caller->function->site_count &&
        sites_of(caller)[place].function_id == callee->id) {
        return sites_of(caller)[place].node;
    }
    HashedEdge *found = find_entry(tree, caller, entry_key(callee->id, kind, place));
    return found ? found->edge.node : nullptr;
}

QuernNode *quern_find_callee(QuernTracer *tracer, QuernNode *caller, QuernCallPlace place,
                             QuernFunction *callee) {
    return context_target(&tracer->tree, caller, place_kind(place), place.number, callee);
}

uint64_t context_take_added(const ContextTree *tree, QuernNode *node, QuernEvent event,
                            int64_t most) {
    AddedCost *cost = find_entry(tree, node, entry_key(event, PLACE_COST, 0));
    if (!cost || cost->amount <= 0) {
        return 0;
    }
    int64_t amount = cost->amount < most ? cost->amount : most;
    cost->amount -= amount;
    return amount;
}

QuernNode *quern_call_slow(QuernTracer *tracer, QuernNode *caller, uint32_t site,
                           QuernFunction *callee) {
    return step(tracer, caller, PLACE_SITE, site, callee, 1);
}

QuernNode *quern_call_from_line(QuernTracer *tracer, QuernNode *caller, uint32_t line,
                                QuernFunction *callee, uint64_t calls) {
    return step(tracer, caller, PLACE_LINE, line, callee, calls);
}

QuernEdge *quern_line_edge(QuernTracer *tracer, QuernNode *caller, uint32_t line,
                           const QuernFunction *callee) {
    HashedEdge *found = find_entry(&tracer->tree, caller, entry_key(callee->id, PLACE_LINE, line));
    return found ? &found->edge : nullptr;
}

QuernNode *quern_root(QuernTracer *tracer) {
    return tracer->tree.root;
}

void quern_mark_active(QuernTracer *tracer, QuernNode *node) {
    if (tracer->tree.listing) {
        details_of(node)->listed = true;
    }
    context_mark(node);
}

void context_mark_all(ContextTree *tree) {
    // Parents are made before their children.
    details_of(tree->root)->first_marked = nullptr;
    for (QuernNode *node = tree->root; (node = details_of(node)->next_created);) {
        details_of(node)->marked = false;
        details_of(node)->first_marked = nullptr;
        context_mark(node);
    }
}

[[gnu::noinline]] static void first_add(QuernTracer *tracer, QuernNode *node, uint32_t line,
                                        QuernEvent event, int64_t amount) {
    ContextTree *tree = &tracer->tree;
    if (node == tree->root || (size_t)event >= tracer->profile->event_count) {
        return;
    }
    tracer_enter(tracer);
    // A debt and the counts that pay it must meet in one node.
    if (amount < 0 || details_of(node)->in_debt || has_room_for_entry(tree, node)) {
        AddedCost *cost = new_entry(tree, node, entry_key(event, PLACE_COST, line), sizeof *cost);
        cost->next = details_of(node)->added;
        details_of(node)->added = cost;
    } else {
        node = shared_stand_in(tracer, node);
    }
    quern_add(tracer, node, line, event, amount);
    tracer_leave(tracer);
}

void quern_add(QuernTracer *tracer, QuernNode *node, uint32_t line, QuernEvent event,
               int64_t amount) {
    AddedCost *cost = find_entry(&tracer->tree, node, entry_key(event, PLACE_COST, line));
    if (!cost) {
        first_add(tracer, node, line, event, amount);
        return;
    }
    if (amount < 0) {
        // A leaf's static costs lie in its caller's counters.
        NodeDetails *details = details_of(node);
        details->in_debt = true;
        details_of(details->parent)->in_debt |= traced(node->function)->is_leaf;
    }
    cost->amount += amount;
    context_mark(node);
}
