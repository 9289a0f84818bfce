// Keeps ranges of memory inaccessible, and opens each page when it is first accessed. Unlike the
// processor's accessed bits, that never responds to speculation, so it repeats exactly.
//
// The kernel would fail a system call that is given such a page. So system calls are intercepted:
// a common one has its pages opened first, and any other opens all ranges for good. So does a
// system that cannot intercept them.
#pragma once

#include "vm/gc/pages.h"

// There is one guard at a time, and it borrows the ranges. It takes SIGSEGV and SIGSYS.
void guard_begin(const Region *ranges, size_t count);
// Ends the interception. True if the pages that are open are still just those that were accessed.
bool guard_stop(void);
// Opens all ranges.
void guard_end(void);
