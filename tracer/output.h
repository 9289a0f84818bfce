// Where parts go. A series NAME is NAME.1, NAME.2, ... and NAME for the last part; a thread adds
// "-01". With --combine-dumps, or when NAME is a device or a pipe, all parts go to NAME.
//
// A file gets its final name only once it is whole. A later chdir() changes nothing. Only
// trace_output_open() calls malloc().
#pragma once

#include "tracer/options.h"
#include "tracer/writer.h"

#include <limits.h>

typedef struct TraceOutput TraceOutput;

// Expands %p, %q{VAR}, %n and %%.
bool trace_output_expand(const char *pattern, long pid, char path[PATH_MAX], QuernError *error);

// Fails if the output cannot be written. Removes the parts of an earlier series of this name.
// `pid` is that of the traced process.
TraceOutput *trace_output_open(const QuernOptions *options, long pid, QuernError *error);

// Starts a dump. Each dump is one trace_output_write(), or one for each thread.
void trace_output_begin_dump(TraceOutput *output, bool last);
// Sets the header's pid, part and style, writes the part, and clears the profile. After a failure
// the profile keeps its costs, so that the next part holds them.
bool trace_output_write(TraceOutput *output, FlatProfile *profile, PartHeader header,
                        QuernError *error);

// The series' name as the user would type it, and the number of dumps that were written.
const char *trace_output_path(const TraceOutput *output);
unsigned trace_output_parts(const TraceOutput *output);
bool trace_output_is_stream(const TraceOutput *output);

// Moves the descriptor that stays open between parts, if there is one, to `lowest` or above.
// Returns its number, or -1.
int trace_output_move_descriptor(TraceOutput *output, int lowest);

// Finishes and frees the output. False, with the first error, if anything could not be written.
bool trace_output_close(TraceOutput *output, QuernError *error);
// Frees the output and leaves its files alone: for the child after a fork().
void trace_output_abandon(TraceOutput *output);
