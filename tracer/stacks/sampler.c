// Unwinds in the sampling handler, and names the frames only when a part is written.
//
// GCC's unwinder takes no lock and no memory, given glibc 2.35. It stops at generated code.
#include "tracer/stacks/symbols.h"
#include "tracer/tracer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

enum { MAX_FRAMES = 24 }; // The innermost are kept.

// The outermost frame of a stack.
struct NativeStack {
    TracerLink link;
    const NativeStack *inner;
    CodeObject *object; // nullptr in generated code.
    uintptr_t address;
};

static TracerArena arena;
static TracerTable stacks;

static const NativeStack *extend(const NativeStack *inner, CodeObject *object, uintptr_t address) {
    uint64_t hash = tracer_hash(tracer_hash(0, (uintptr_t)inner), (uintptr_t)object ^ address);
    for (TracerLink *link = tracer_table_chain(&stacks, hash); link; link = link->next) {
        const NativeStack *stack = (NativeStack *)link;
        if (stack->inner == inner && stack->object == object && stack->address == address) {
            return stack;
        }
    }
    NativeStack *stack = tracer_arena_allocate(&arena, sizeof *stack);
    *stack = (NativeStack){.inner = inner, .object = object, .address = address};
    tracer_table_insert(&stacks, &stack->link, hash);
    return stack;
}

typedef struct {
    const NativeStack *stack;
    int frames_left;
} Unwinding;

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *data) {
    Unwinding *unwinding = data;
    int was_interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
    if (!unwinding->stack && !was_interrupted) {
        return _URC_NO_REASON; // A frame of the handler.
    }
    address -= !was_interrupted; // Into the call instruction.
    CodeObject *object = code_object_at(&address);
    if (object || !unwinding->stack) {
        unwinding->stack = extend(unwinding->stack, object, object ? address : 0);
    }
    return object && --unwinding->frames_left ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static const NativeStack *unwind(int frames) {
    Unwinding unwinding = {nullptr, frames};
    _Unwind_Backtrace(take_frame, &unwinding);
    return unwinding.stack;
}

static const NativeStack *capture(void) {
    return unwind(MAX_FRAMES);
}

// A signal that comes inside malloc() finds its own library innermost.
static bool interrupted_c_library(void) {
    const NativeStack *innermost = unwind(1);
    return innermost && innermost->object == code_object_at(&(uintptr_t){(uintptr_t)malloc});
}

static bool interprets(const QuernRuntime *runtime, const char *name) {
    const char *const *known = runtime->interpreter_functions;
    while (known && *known && strcmp(*known, name) != 0) {
        known++;
    }
    return known && *known;
}

// A phase's node stands for its parent's function too.
static bool stands_for(QuernNode *node, const char *name) {
    for (int level = 0; level < 2 && details_of(node)->name; level++) {
        if (strcmp(traced(node->function)->info.name, name) == 0) {
            return true;
        }
        node = details_of(node)->parent;
    }
    return false;
}

static void descend(QuernTracer *tracer, const NativeStack *stack, QuernLocation *location) {
    if (!stack->object) {
        location->layer = tracer->first_stack_event + STACK_GENERATED_NS;
        return;
    }
    // Frames outside the interpreter belong to guest frames further out. So do those outside the
    // function that the node itself stands for, such as gc_mark_minor.
    CodePlace places[MAX_FRAMES];
    size_t count = 0;
    for (; stack; stack = stack->inner) {
        CodePlace place = code_place(tracer, stack->object, stack->address);
        const char *name = traced(place.function)->info.name;
        bool is_interpreter = interprets(&tracer->runtime, name);
        if (is_interpreter && !stack->inner) {
            places[0] = place;
            count = 1;
            location->layer = tracer->first_stack_event + STACK_INTERPRETER_NS;
        } else if (is_interpreter ||
                   (location->event != QUERN_NS && stands_for(location->node, name))) {
            count = 0;
        } else {
            places[count++] = place;
        }
    }
    for (size_t index = 0; index < count; index++) {
        location->node =
            quern_call_from_line(tracer, location->node, location->line, places[index].function, 0);
        location->line = places[index].line;
    }
}

static void clear(void) {
    tracer_table_free(&stacks);
    tracer_arena_free(&arena);
}

QuernOptionResult stacks_parse_option(QuernOptions *options, const char *argument,
                                      QuernError *error) {
    static const StackHooks hooks = {capture, interrupted_c_library, descend, clear,
                                     code_objects_release};
    if (strcmp(argument, "--native") != 0) {
        return quern_options_parse(options, argument, error);
    }
    // The unwinder sets itself up on its first use, which must not be in a handler.
    unwind(1);
    options->stacks = &hooks;
    return QUERN_OPTION_TAKEN;
}

const char *stacks_options_help(void) {
    static char text[2048];
    snprintf(text, sizeof text, "%s%s", quern_options_help(),
             "  --native                   sample the C functions beneath Lua's too\n");
    return text;
}
