// What execve() does: finding the ELF file behind a path, mapping it, and building its stack.
#pragma once

#include "tracer/native/thread.h"

#include <limits.h>

enum { SCRIPT_NESTING = 5, SCRIPT_LINE = 256 };

typedef struct {
    const char *path; // Of the ELF file.
    // Why the kernel could perhaps run it although the engine cannot; else nullptr.
    const char *obstacle;
    // What `#!` lines put before the script's name, the innermost first.
    char *prefix[2 * SCRIPT_NESTING];
    int prefix_count;
    char lines[SCRIPT_NESTING][SCRIPT_LINE + 1];
} Image;

// Returns 0, or the errno that execve() would give.
int image_resolve(Image *image, const char *path);
// Maps the launch's program, and leaves the thread at its first instruction.
void image_load(const Image *image, Thread *thread);
