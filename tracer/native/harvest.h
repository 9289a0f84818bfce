// Turns a bank's counters into rows of a profile, by function and line.
#pragma once

#include "tracer/native/thread.h"

// All that has been read so far.
extern uint64_t harvested_blocks;

// Adds the account's counts to the profile, or drops them if that is nullptr, and clears them. The
// world must be stopped.
void harvest(Account *account, FlatProfile *profile);
// Call it before the profile is written.
void harvest_finish(FlatProfile *profile);
