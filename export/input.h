// Hands out a file as runs of whole lines, unpacking gzip on the way. Memory
// stays at one buffer whatever the file's size, and pipes work like files.
#pragma once

#include "export/support.h"

enum { MAX_LINE_BYTES = 16 << 20 };

typedef struct LineInput LineInput;

typedef struct {
    const char *start, *end; // end[-1] is a newline
    bool unterminated;       // the file's last line, whose newline was supplied
} LineRun;

typedef enum { INPUT_LINES, INPUT_END, INPUT_FAILED } InputStatus;

// The descriptor stays the caller's.
LineInput *line_input_open(int descriptor);
void line_input_close(LineInput *input);

// The run is valid until the next call. Every whole line before a fault is
// handed out before the fault is. The failure names neither file nor line.
InputStatus line_input_next(LineInput *input, LineRun *run, Failure *failure);

// Bytes taken from the descriptor so far.
uint64_t line_input_consumed(const LineInput *input);
