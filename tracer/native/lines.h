// Source lines of machine code.
#pragma once

#include "tracer/native/objects.h"

typedef struct {
    const char *file; // nullptr if unknown. It is never freed.
    uint32_t line;
    Address end; // The answer holds up to here.
} SourceLine;

SourceLine source_line(Object *object, Address address);
