// A timeline is a CSV file with a row for each pause, and for each frame of a benchmark.
#pragma once

#include "vm/gc/gc.h"

#include <stdio.h>

void timeline_write_header(FILE *stream);
// `run` names the series that the row belongs to. Of a frame, `kind` is not used.
void timeline_write_row(FILE *stream, const char *run, const GcPause *row, bool is_frame);
