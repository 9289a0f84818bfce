// What Quern's VM offers a C host beyond the Lua 5.4 API.
#pragma once

#include <lua.h>
#include <quern/quern.h>

typedef enum {
    QUERN_GC_GENERATIONAL,
    QUERN_GC_INCREMENTAL,
    QUERN_GC_COPYING,
    QUERN_GC_COMPACTING,
    QUERN_GC_COUNT,
} QuernCollector;

// As --gc spells it.
const char *quern_collector_name(QuernCollector collector);

// The client requests that are made around each collection.
typedef enum { QUERN_GC_NO_REQUESTS, QUERN_GC_TOGGLES, QUERN_GC_DUMPS } QuernGcRequests;

// All zero gives the defaults.
typedef struct {
    bool no_jit;
    bool jit_eager;           // Compile every function before it first runs.
    bool jit_log;             // Print each piece of compiled code on standard error.
    bool perf_map;            // Name compiled code in /tmp/perf-PID.map.
    bool no_method_caches;    // Search for the method at every call.
    bool gc_stress;           // Collect at every allocation, poison what moved, check the heap.
    bool repeatable;          // Fix the seeds of string hashes and math.random.
    size_t max_heap;          // In bytes; 0 for no limit.
    uint64_t fail_allocation; // Raise a memory error at this allocation, counting from 1.
    QuernCollector collector;
    size_t gc_nursery;  // The bytes allocated between two collections; 0 to adapt it.
    size_t gc_slice;    // The work in one slice of the incremental collector.
    unsigned gc_growth; // The heap may grow to this percentage of what a major collection left.
    QuernGcRequests gc_requests;
    bool count_pages; // Map the heap so that the pages it touches can be counted.
} QuernVmOptions;

// Takes one argument, such as "--no-jit".
QuernOptionResult quern_vm_options_parse(QuernVmOptions *options, const char *argument,
                                         QuernError *error);
// Reads a positive size, such as "512M": it takes a suffix K, M or G, and then a B.
bool quern_parse_size(const char *text, uint64_t *size);
// The options' lines for a --help text.
const char *quern_vm_options_help(void);

// As luaL_newstate(), without a panic or warning function. NULL if memory is short.
lua_State *quern_vm_new(const QuernVmOptions *options);
// The same, with the panic and warning functions of luaL_newstate().
lua_State *quern_vm_new_standard(const QuernVmOptions *options);

// Writes a row of CSV for each pause of the collector from now on, for `quern html --timeline`.
// `report` hears of a write that fails later.
bool quern_vm_record_timeline(lua_State *state, const char *path,
                              void (*report)(const QuernError *error), QuernError *error);

// Traces all that the state runs from now on. Call it while no function is running.
QuernTracer *quern_vm_trace(lua_State *state, const QuernOptions *options, const char *command,
                            QuernError *error);
// Stops tracing and writes the last part, as quern_close() does. If a traced state is closed
// without it, lua_close() does the same, and hands the outcome to the function given below.
bool quern_vm_finish_trace(lua_State *state, QuernSummary *summary, QuernError *error);
void quern_vm_on_trace_end(lua_State *state,
                           void (*report)(const QuernSummary *summary, const QuernError *error));
