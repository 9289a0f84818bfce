// Shared by the tracer's tests: a scratch folder, a toy runtime, and a plain reader of the files
// that is independent of the product's.
#pragma once

#include "quern/quern.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <cmocka.h>

// Each test runs in an empty working directory of its own.
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);
#define SCRATCH_TEST(test)                                                                         \
    cmocka_unit_test_setup_teardown(test, enter_scratch_folder, leave_scratch_folder)

// The working directory's files, hidden ones too, sorted and joined by spaces.
const char *list_folder(void);
void write_text(const char *path, const char *text);
// Unpacks gzip. Valid until the next call.
const char *read_text(const char *path);
// Runs a shell command that must succeed, and returns what it printed.
const char *command_output(const char *command);
uint64_t now_ns(void);

// ---- A runtime whose stack is an array ----

enum { TOY_DEPTH = 256 };

typedef struct {
    QuernTracer *tracer;
    QuernNode *stack[TOY_DEPTH];
    volatile int depth;
    volatile QuernLocation place; // All but the node, for samples.
    volatile bool wants_safe_point;
} Toy;

extern Toy toy;

typedef enum { UNSAMPLED, SAMPLED } Sampling;

QuernOptions *parse_options(const char *arguments);
QuernRuntime toy_runtime(Sampling sampling);
// `arguments` are separated by spaces. The output is "out" unless they name another.
void toy_open(const char *arguments, Sampling sampling);
void toy_open_with(const char *arguments, const QuernRuntime *runtime);
QuernSummary toy_close(void);
// It starts at line 10 of "toy.src". Counter 0 is one block of one operation on line 11, and
// counter 1 one of two operations on line 12. Its two sites are on lines 13 and 14.
QuernFunctionInfo toy_info(const char *name);
QuernFunction *toy_function(const char *name);
QuernNode *toy_top(void);
void toy_push(QuernNode *node);
// Calls from site 0 and counts one operation.
void toy_call(QuernFunction *function);
void toy_return(void);
void toy_spin(uint64_t nanoseconds);

// ---- Reading ----

enum { MAX_EVENTS = 12 };

typedef struct {
    const char *function;
    const char *callee; // nullptr for a self cost.
    unsigned line;
    uint64_t calls;
    uint64_t costs[MAX_EVENTS];
} Record;

typedef struct {
    Record *records;
    size_t count;
    unsigned parts;
} Loaded;

// Adds a file's records. Checks that it is whole and that its totals are the sums of self costs.
void load_into(Loaded *loaded, const char *path);
// Valid until the next call.
const Loaded *load(const char *path);
void unload(Loaded *loaded);

// A nullptr name stands for any function, and a line of 0 for any line.
uint64_t self_cost(const Loaded *loaded, const char *function, unsigned line, QuernEvent event);
uint64_t edge_cost(const Loaded *loaded, const char *caller, const char *callee, QuernEvent event);
uint64_t edge_calls(const Loaded *loaded, const char *caller, const char *callee);
// By incoming and by outgoing edges, for each function and event.
void assert_inclusive_within_total(const Loaded *loaded);
