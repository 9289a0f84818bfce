// Names for addresses in the running process.
#pragma once

#include "quern/quern.h"

// A program or library. It outlives dlclose().
typedef struct CodeObject CodeObject;

// nullptr for generated code. Otherwise turns the address into the object's own. Safe in a signal
// handler.
CodeObject *code_object_at(uintptr_t *address);

typedef struct {
    QuernFunction *function;
    uint32_t line; // 0 if unknown, or in code from another file.
} CodePlace;

CodePlace code_place(QuernTracer *tracer, CodeObject *object, uintptr_t address);
void code_objects_release(void);
