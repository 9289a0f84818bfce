// The few descriptors that the engine keeps open. They have high numbers, so that the program gets
// the numbers that it would get alone, and the program cannot close them.
#pragma once

#include "tracer/output.h"

// Moves the descriptor up, and keeps the variable up to date.
void descriptor_hide(int *descriptor);
// The same for the output's, if it has one; nullptr once the output is closed.
void descriptor_hide_output(TraceOutput *output);
// Call it before the descriptor is closed.
void descriptor_forget(const int *descriptor);

bool descriptor_is_hidden(int descriptor);
// The program is about to use this number.
void descriptor_vacate(int descriptor);
long descriptors_close_range(unsigned first, unsigned last, int flags);
