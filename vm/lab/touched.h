// Counts the pages that a piece of work touches in heaps made with the option count_pages. It needs
// no privilege and no signal handler, and sees what system calls touch too.
//
// Accessed pages: /proc/self/clear_refs clears the processor's accessed bits, and smaps adds them
// up afterwards. Dirtied pages: a child process that only waits shares every page, so the pages
// that are private afterwards are those that were written.
#pragma once

#include <quern/vm.h>
#include <sys/types.h>

typedef struct {
    pid_t child;
    int pipe; // The child waits for its end.
} PageWatch;

typedef struct {
    size_t accessed; // Includes the next.
    size_t dirtied;
} TouchedPages;

// Tries the method on a known number of pages. Call it while there is no such heap.
bool touched_pages_work(QuernError *error);

bool page_watch_begin(PageWatch *watch, QuernError *error);
bool page_watch_end(PageWatch *watch, TouchedPages *touched, QuernError *error);
