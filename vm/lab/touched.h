// Counts the pages that a piece of work touches in heaps made with the option count_pages. It needs
// no privilege, and sees what system calls touch too. /proc/self/smaps adds the pages up.
//
// Dirtied pages: a child process that only waits shares every page, so the pages that are private
// afterwards are those that were written. Accessed pages: those that the guard has opened; or, if
// it gave up, those whose accessed bits the processor has set.
#pragma once

#include "vm/gc/pages.h"

#include <quern/vm.h>
#include <sys/types.h>

typedef LIST(Region) RegionList;

// Starts out zeroed, and may be used again and again while no heap gets a mapping in between.
typedef struct {
    pid_t child;
    int pipe;          // The child waits for its end.
    RegionList ranges; // Of the heaps, when they were last seen.
} PageWatch;

typedef struct {
    size_t accessed; // Includes the next.
    size_t dirtied;
    bool repeats; // If not, speculation may have added to the accessed pages.
} TouchedPages;

// Tries the method on a known number of pages. Call it while there is no such heap.
bool touched_pages_work(QuernError *error);

bool page_watch_begin(PageWatch *watch, QuernError *error);
bool page_watch_end(PageWatch *watch, TouchedPages *touched, QuernError *error);
void page_watch_free(PageWatch *watch);
