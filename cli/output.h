// Where a command's result goes: standard output, or a file that gets its name only once it is
// whole. A name that ends in ".gz" compresses. Whatever fails has said why.
#pragma once

#include "export/sheet.h"
#include "tracer/destination.h"

typedef struct Output {
    const char *path; // nullptr or "-" for standard output
    bool keeps_existing;

    FILE *stream;
    Destination destination;
    struct Output *next_open;
} Output;

bool output_is_file(const Output *output);
// The place in the nullptr-ended `formats` of the one that the name ends in, before any ".gz"; 0
// for standard output; -1 if there is none. A `choice` that is not negative comes first.
int output_format(const Output *output, const char *const *formats, int choice);

// For use before the work, which may be long: whether the file can be written, and is none of the
// inputs.
bool output_check(Output *output, const TextList *inputs);
bool output_spares(const Output *output, const char *input);

// nullptr on failure.
FILE *output_open(Output *output);
// The same, for tables. `width` is SIZE_MAX for the terminal's.
Page output_page(Output *output, SheetFormat format, size_t width);
// Keeps the file if the work has `succeeded`, and returns whether all went well. The output need
// not be open.
bool output_close(Output *output, bool succeeded);

// Removes the unfinished files, says so and exits: for export_on_exhaustion().
void run_out_of_memory(void);
