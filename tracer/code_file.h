// With --dump-instr=yes: the object file that holds a runtime's generated code.
#pragma once

#include "tracer/destination.h"
#include "tracer/output.h"

typedef struct {
    Destination destination;
    bool is_open;
    bool has_changed; // Since it was last written.
} CodeFile;

// Chooses "jit.NAME.so" beside the profile NAME: KCachegrind would load any "NAME*" as a part.
bool code_file_open(CodeFile *file, const TraceOutput *output, QuernError *error);
// Writes it whole if it has changed. Safe in a signal handler.
bool code_file_update(CodeFile *file, const QuernRuntime *runtime, QuernError *error);
