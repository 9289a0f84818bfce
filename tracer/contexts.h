// The tree of calling contexts.
//
// Invariant: no written name is twice on a path. A call to a function that is already on the path
// leads back to that node. Such an edge counts calls but carries no inclusive cost, so inclusive
// costs never exceed the total, whether a reader adds up incoming or outgoing edges. A call
// never leads back out of a function that toggles collection: the callee gets a second name.
//
// Once the tree has used its memory, calls to new contexts lead to one shared node per function.
// Edges to shared nodes carry no inclusive cost either; self costs and calls stay exact.
#pragma once

#include "tracer/functions.h"

typedef enum { PLACE_SITE, PLACE_LINE, PLACE_SHARED, PLACE_COST } PlaceKind;

// Something of a node's that is found by hashing: key = subject << 34 | kind << 32 | number.
typedef struct {
    TracerLink link;
    QuernNode *owner;
    uint64_t key;
} NodeEntry;

// Any edge but the first of a site. Subject: the callee's id. Number: the site or the line.
typedef struct {
    NodeEntry entry;
    QuernEdge edge;
} HashedEdge;

// A cost that no counter stands for. Subject: the event. Number: the line.
typedef struct AddedCost {
    NodeEntry entry;
    int64_t amount;
    FlatRow *row;
    struct AddedCost *next;
} AddedCost;

// It lies just before its node.
typedef struct QuernNodeDetails {
    QuernNode *next_created;
    QuernNode *parent;
    TracedName *name;
    QuernEdge *incoming;   // The parent's edge to this node; nullptr for the root and shared nodes.
    FlatRow *incoming_row; // Found when first needed.
    QuernEdge *line_edges;
    AddedCost *added;
    struct TimeSample *samples;            // Only during a harvest.
    QuernNode *first_marked, *next_marked; // The marked children.
    TracerLink *entries;                   // Until there are enough to hash.
    uint32_t place;                        // The site or the line of `incoming`.
    uint32_t live_node;                    // 0 until it is published.
    uint32_t flips;                        // How many nodes on its path toggle.
    uint8_t entry_count;                   // It stops once they are hashed.
    bool from_site;
    bool toggles;   // Entering this node flips collection.
    bool marked;    // The next harvest visits it. Then its parent is marked too.
    bool listed;    // The runtime named it as active: it stays marked.
    bool in_debt;   // A negative cost waits here or in a leaf below.
    bool owes_call; // It is active, and its call was made while collection was off.
} NodeDetails;

typedef struct {
    TracerTable entries;
    TracerArena arena;
    QuernNode *root;
    QuernNode *last_created;
    uint64_t *no_paths; // What a new node has for its paths' counters.
    size_t node_limit;  // Bytes. Edges and added costs may use a quarter more.
    bool overflowed;
    bool listing; // Inside the runtime's list_active().
    TracerBuffer steps;
} ContextTree;

void context_tree_start(ContextTree *tree, uint64_t *no_paths);
void context_tree_free(ContextTree *tree);

static inline NodeDetails *details_of(QuernNode *node) {
    return (NodeDetails *)node - 1;
}

static inline QuernEdge *sites_of(QuernNode *node) {
    return (QuernEdge *)(node->counters + node->function->counter_count);
}

static inline PlaceKind place_kind(QuernCallPlace place) {
    return place.is_site ? PLACE_SITE : PLACE_LINE;
}

static inline uint32_t entry_number(const NodeEntry *entry) {
    return (uint32_t)entry->key;
}

static inline QuernEvent added_event(const AddedCost *cost) {
    return (QuernEvent)(cost->entry.key >> 34);
}

static inline uint32_t line_of_edge(const QuernEdge *line_edge) {
    return entry_number((const NodeEntry *)((const char *)line_edge - offsetof(HashedEdge, edge)));
}

// The line of the call that leads from the node's parent to it.
static inline uint32_t incoming_line(const NodeDetails *details) {
    return details->from_site ? traced(details->parent->function)->info.site_lines[details->place]
                              : details->place;
}

static inline void context_mark(QuernNode *node) {
    // The root is always marked.
    for (NodeDetails *details = details_of(node); !details->marked; details = details_of(node)) {
        NodeDetails *parent = details_of(details->parent);
        details->marked = true;
        details->next_marked = parent->first_marked;
        parent->first_marked = node;
        node = details->parent;
    }
}

// Marks every node, whatever state an interrupted context_mark() has left.
void context_mark_all(ContextTree *tree);

// Where such a call has led before, or nullptr.
QuernNode *context_target(const ContextTree *tree, QuernNode *caller, PlaceKind kind,
                          uint32_t place, const QuernFunction *callee);
// Takes back up to `most` of what was added to the node's own line since the last harvest.
uint64_t context_take_added(const ContextTree *tree, QuernNode *node, QuernEvent event,
                            int64_t most);

// quern_call() or quern_call_from_line(), by `kind`.
QuernNode *context_step(QuernTracer *tracer, QuernNode *caller, PlaceKind kind, uint32_t place,
                        QuernFunction *callee, uint64_t calls);
