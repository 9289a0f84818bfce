// --native: the runtime's own C functions beneath its guest frames, from samples.
//
// It needs libdw, so it is a library of its own (stacks/) that the tracer reaches through hooks.
#pragma once

#include "quern/quern.h"

// These follow the runtime's events. The first two are parts of QUERN_NS.
typedef enum { STACK_GENERATED_NS, STACK_INTERPRETER_NS, STACK_SAMPLES, STACK_EVENTS } StackEvent;

typedef struct NativeStack NativeStack;

typedef struct StackHooks {
    // The first two run in a signal handler. Until clear(), equal stacks are one pointer.
    const NativeStack *(*capture)(void);
    bool (*interrupted_c_library)(void);
    // Moves a location down into the stack's functions, and sets its layer. Calls malloc().
    void (*descend)(QuernTracer *tracer, const NativeStack *stack, QuernLocation *location);
    void (*clear)(void);
    void (*release)(void);
} StackHooks;

// quern_options_parse() and quern_options_help(), with --native besides.
QuernOptionResult stacks_parse_option(QuernOptions *options, const char *argument,
                                      QuernError *error);
const char *stacks_options_help(void);
