// libquern: callgrind profiles for language runtimes.
//
// The runtime keeps one pointer, the current calling-context node. It counts in that node, steps
// to a child at a call, and takes its saved pointer back at a return. Everything else (lines,
// operations, inclusive costs) is derived from static costs when a part is written.
//
// A tracer and all that it returns belong to the thread that opened it, and live until
// quern_close(). Strings and arrays passed in are copied. A process has one tracer at a time, which
// takes SIGPROF while it samples; a forked child writes nothing.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct QuernOptions QuernOptions;
typedef struct QuernTracer QuernTracer;
typedef struct QuernNode QuernNode;

typedef struct {
    char message[512];
} QuernError;

// ---- Options, spelled as Callgrind spells them ----

typedef enum { QUERN_OPTION_TAKEN, QUERN_OPTION_UNKNOWN, QUERN_OPTION_INVALID } QuernOptionResult;

QuernOptions *quern_options_new(void);
void quern_options_free(QuernOptions *options);
// Takes one argument, such as "--dump-every-bb=1000".
QuernOptionResult quern_options_parse(QuernOptions *options, const char *argument,
                                      QuernError *error);
// The options' lines for a --help text.
const char *quern_options_help(void);

// ---- Events ----

typedef enum {
    QUERN_NS,
    QUERN_ALLOC_NS, // This and the next three are parts of QUERN_NS.
    QUERN_REALLOC_NS,
    QUERN_MINOR_NS,
    QUERN_MAJOR_NS,
    QUERN_OPS,
    QUERN_BLOCKS,
    QUERN_ALLOCS,
    QUERN_BYTES,
    QUERN_REALLOCS,
    QUERN_REALLOC_BYTES,
    QUERN_STANDARD_EVENTS, // A runtime's own events are numbered from here.
} QuernEvent;

typedef struct {
    const char *name;
    const char *description;
} QuernEventName;

// ---- Functions and calling contexts ----

// The part of a function that inline code reads.
typedef struct {
    uint32_t id; // Counts up from 1.
    uint32_t counter_count;
    uint32_t site_count;
    bool watched; // Matches --dump-before, --dump-after or --zero-before.
} QuernFunction;

// What one unit in a counter stands for.
typedef struct {
    uint32_t counter;
    uint32_t line;
    QuernEvent event;
    uint32_t amount;
    QuernFunction *callee; // If set, the cost lies in a call from `line` to this leaf,
    bool counts_call;      // and each unit is one such call.
} QuernStaticCost;

typedef struct {
    const char *name;
    const char *file;
    const char *object;
    uint32_t line;
    uint32_t counter_count;
    const QuernStaticCost *costs; // Ordered by counter.
    size_t cost_count;
    const uint32_t *site_lines; // The line of each call site.
    uint32_t site_count;
    // The function runs its callers' code (pcall, a sort, a resume). Entering it again further
    // down is not recursion: it gets a frame of its own, named "pcall'2".
    bool calls_back;
    // The outermost frame, which is none of the guest's functions. No option matches it. It is
    // written as "main", where KCachegrind opens, unless the guest has a main of its own.
    bool is_host;
} QuernFunctionInfo;

typedef struct QuernEdge {
    uint32_t function_id; // 0 while the edge is unused.
    uint64_t calls;
    QuernNode *node;
    struct QuernEdge *next; // The site's other callees.
} QuernEdge;

// One function in one calling context. One QuernEdge for each site follows the counters.
struct QuernNode {
    QuernFunction *function;
    struct QuernNodeDetails *details;
    uint64_t *paths; // See quern_path().
    uint64_t counters[];
};

// Where a sample fell.
typedef struct {
    QuernNode *node;
    uint32_t line;         // 0 for the function's own line.
    QuernFunction *callee; // If set, the time lies in a call from `line` to this leaf.
    QuernEvent event;      // QUERN_NS, or the part of it that the time also counts as.
    QuernEvent layer;      // Likewise, for a second division of the time by a runtime's own events.
    bool is_counting;      // The code is there only for tracing, so its time is left out.
    uint64_t address;      // Of the instruction in the function's object, or 0.
} QuernLocation;

typedef struct {
    const char *command; // For the profile's header.
    const QuernEventName *events;
    size_t event_count;
    void *data;
    // Called in a signal handler, with its ucontext_t. NULL turns sampling off.
    void (*locate)(void *data, const void *signal_context, QuernLocation *location);
    // Calls quern_mark_active() for each node that may be counted in without being entered again.
    // May run in a signal handler when the program is ending. NULL makes every dump visit every
    // node.
    void (*list_active)(void *data, QuernTracer *tracer);
    // Called in a signal handler: asks for a call to quern_safe_point() soon. With NULL,
    // `quern control` can only ask for the status.
    void (*request_safe_point)(void *data);
    // Optional: the runtime's countdown to quern_interval_elapsed(). The tracer restarts it with
    // each part, and holds it while instrumentation is off.
    uint64_t *blocks_left;
    // Optional, and not copied: the C functions that run guest code, with NULL after the last.
    const char *const *interpreter_functions;
    // Optional: writes all generated code as an ELF file, for --dump-instr=yes. May run in a signal
    // handler. False, with errno set, on failure.
    bool (*write_code)(void *data, int descriptor);
} QuernRuntime;

// Checks that the output can be written, removes an earlier series of that name, starts sampling.
QuernTracer *quern_open(const QuernOptions *options, const QuernRuntime *runtime,
                        QuernError *error);

typedef struct {
    char path[4096];
    unsigned parts;
    uint64_t totals[QUERN_STANDARD_EVENTS];
} QuernSummary;

// Writes the last part and frees the tracer. False if any part could not be written.
bool quern_close(QuernTracer *tracer, QuernSummary *summary, QuernError *error);

// The shares of time and the profile's path as lines of text, for standard error. Returns what
// snprintf() does; QUERN_SUMMARY_SIZE bytes are always enough. Safe in a signal handler.
enum { QUERN_SUMMARY_SIZE = 4608 };
int quern_summary_format(const QuernSummary *summary, char *text, size_t size);

// From now on SIGTERM, SIGHUP, SIGPIPE and SIGINT write the last part, call `report` and kill the
// process with that signal; exit() writes the last part and calls `report` too. `error` is NULL on
// success. `report` may be NULL, and must be safe in a signal handler. Signals that are ignored or
// handled stay so. The runtime may put its own handler over one of these and restore it later.
void quern_close_on_signals(QuernTracer *tracer,
                            void (*report)(const QuernSummary *summary, const QuernError *error));

// For the runtime's own handlers that lack SA_RESTART, with their ucontext_t. If the signal came
// together with a sample, the system call that it should have interrupted is about to be restarted;
// this makes it fail with EINTR after all.
void quern_interrupt_system_call(void *signal_context);

// Serves `quern control`. Call it where a dump could be taken; it is cheap if nothing waits.
void quern_safe_point(QuernTracer *tracer);
// Tells `quern top` the size of the heap, as after a collection.
void quern_note_heap(QuernTracer *tracer, uint64_t used_bytes);

// An equal description gives the same function, so code that is loaded again and again costs
// nothing more. Different functions with one name are told apart by a suffix.
QuernFunction *quern_function(QuernTracer *tracer, const QuernFunctionInfo *info);

// The context outside all functions. It has no counters and no sites, and is not written.
QuernNode *quern_root(QuernTracer *tracer);

static inline size_t quern_site_offset(const QuernFunction *function, uint32_t site) {
    return sizeof(QuernNode) + function->counter_count * sizeof(uint64_t) +
           site * sizeof(QuernEdge);
}

// The edge of the site's first callee.
static inline QuernEdge *quern_site(QuernNode *node, uint32_t site) {
    return (QuernEdge *)((char *)node + quern_site_offset(node->function, site));
}

QuernNode *quern_call_slow(QuernTracer *tracer, QuernNode *caller, uint32_t site,
                           QuernFunction *callee);

// Counts a call from a site and returns the callee's context. Compiled code does the same inline.
static inline QuernNode *quern_call(QuernTracer *tracer, QuernNode *caller, uint32_t site,
                                    QuernFunction *callee) {
    QuernEdge *edge = quern_site(caller, site);
    if (edge->function_id != callee->id) {
        return quern_call_slow(tracer, caller, site, callee);
    }
    edge->calls++;
    return edge->node;
}

// The same for a place that has no site; it adds `calls` calls, which may be 0.
QuernNode *quern_call_from_line(QuernTracer *tracer, QuernNode *caller, uint32_t line,
                                QuernFunction *callee, uint64_t calls);

// The edge that such calls have taken, or NULL. Compiled code may keep it, and count in it itself.
QuernEdge *quern_line_edge(QuernTracer *tracer, QuernNode *caller, uint32_t line,
                           const QuernFunction *callee);

// Brackets each activation of a watched function; `entering` comes before its call is counted.
void quern_watched_entering(QuernTracer *tracer, QuernFunction *function);
void quern_watched_left(QuernTracer *tracer, QuernFunction *function);
// While its coroutine is suspended, an activation does not make later ones recursive.
void quern_watched_suspended(QuernFunction *function, bool suspended);

typedef struct {
    bool is_site;
    uint32_t number; // Of the site, or else of the line.
} QuernCallPlace;

// For each frame of a coroutine that is resumed from another context, outermost first: returns the
// frame's new context and marks it active, but counts no call.
QuernNode *quern_reenter(QuernTracer *tracer, QuernNode *caller, QuernCallPlace place,
                         QuernFunction *callee);
// The same for a frame that got from `old_caller` to `node` by a call and then tail calls.
QuernNode *quern_rebase(QuernTracer *tracer, QuernNode *node, QuernNode *old_caller,
                        QuernNode *new_caller, QuernCallPlace place);

// Says that a node will be counted in although no call to it was counted since the last dump.
void quern_mark_active(QuernTracer *tracer, QuernNode *node);

// Adds a cost that no counter stands for. A negative one takes back what an error skipped.
void quern_add(QuernTracer *tracer, QuernNode *node, uint32_t line, QuernEvent event,
               int64_t amount);

// Optional, for list_active(): moves a cost that was counted in advance, but has not happened yet,
// into the next part. If an error then skips it, the parts still add up line by line.
void quern_withhold(QuernTracer *tracer, QuernNode *node, uint32_t line, QuernEvent event,
                    int64_t amount);

// ---- Paths: for a compiler, many counts and inlined calls at the price of one ----

typedef enum {
    QUERN_STEP_COUNT,
    QUERN_STEP_CALL,
    QUERN_STEP_TAIL_CALL, // Only between a call and its return.
    QUERN_STEP_RETURN,
} QuernStepKind;

// What its kind does not use is zero.
typedef struct {
    QuernStepKind kind;
    uint32_t counter;
    uint32_t amount;
    QuernCallPlace place;
    QuernFunction *callee; // It is not watched.
} QuernStep;

enum { QUERN_MAX_STEP_DEPTH = 15 };

// Numbers a run of steps that starts and ends in the function; -1 if that has 1,024 others. To
// count one run, code decrements node->paths[number], and calls quern_path_starts() if that was 0.
int quern_path(QuernTracer *tracer, QuernFunction *function, const QuernStep *steps, size_t count);
void quern_path_starts(QuernTracer *tracer, QuernNode *node, uint32_t path);
// For code that leaves a path halfway: counts steps from the context stack[0], and returns how many
// calls stay open, with their contexts from stack[1] on. `times` may be -1, to take them back.
size_t quern_take_steps(QuernTracer *tracer, QuernNode **stack, const QuernStep *steps,
                        size_t count, uint64_t times);
// For `locate`: the context that such a call has led to before, or NULL.
QuernNode *quern_find_callee(QuernTracer *tracer, QuernNode *caller, QuernCallPlace place,
                             QuernFunction *callee);

// ---- Generated code ----

// Where write_code()'s file goes, for QuernFunctionInfo.object. NULL without --dump-instr=yes.
const char *quern_code_path(const QuernTracer *tracer);
// Bracket each change to what write_code() writes. It is not called in between.
void quern_code_change_begin(QuernTracer *tracer);
void quern_code_change_end(QuernTracer *tracer);

// ---- Exact time ----

// Time between these goes to `node` as QUERN_NS and as `event`, and is not sampled. Spans nest:
// an inner span's time is taken out of the outer one.
void quern_span_begin(QuernTracer *tracer, QuernNode *node, QuernEvent event);
void quern_span_end(QuernTracer *tracer);

// ---- Dumps every N blocks ----

// The N of --dump-every-bb, or 0. The runtime counts down, and calls quern_interval_elapsed()
// before it counts the first block past each N.
uint64_t quern_block_interval(const QuernTracer *tracer);
void quern_interval_elapsed(QuernTracer *tracer);

// ---- Client requests ----
// They reach the open tracer, or else Valgrind's Callgrind, and do nothing when neither runs.

void quern_dump(void);
void quern_dump_at(const char *label);
void quern_zero(void);
void quern_toggle_collect(void);
void quern_start_instrumentation(void);
void quern_stop_instrumentation(void);

#ifdef __cplusplus
}
#endif
