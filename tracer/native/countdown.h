// --dump-every-bb. Each block takes one from a cell of its thread's bank, and leaves when the cell
// is empty. With one thread the cells never hold more than remains, so parts are exact.
#pragma once

#include "tracer/native/thread.h"

// Blocks that have run, as far as they have been collected.
extern uint64_t countdown_blocks;

// Takes back what a settled thread has not used.
void countdown_collect(Thread *thread);
// The block that was about to run found this cell empty. Writes a part if one is due.
void countdown_expired(Thread *thread, unsigned cell);
// Starts from 0, in a forked child.
void countdown_restart(Thread *thread);
