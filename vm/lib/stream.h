// Reading and writing Lua values on C streams, for the io library.
#pragma once

#include "vm/lib/library.h"

// Reads by the formats at the positions first ... last, or a line if there are none. Pushes the
// results of file:read() and returns their number.
int stream_read(Thread *thread, FILE *stream, int first, int last);
// Writes the arguments at the positions first ... last. If it fails, errno tells why.
bool stream_write(Thread *thread, FILE *stream, int first, int last);
