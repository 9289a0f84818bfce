// Names compiled code for `quern record`.
#pragma once

#include "vm/jit/memory.h"

// Does nothing in any other run.
void record_name_run(const CodeMemory *memory, const Stream *stream, Address run);
