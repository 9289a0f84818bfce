// The viewer's side of the board: `quern top` and `quern control`.
#pragma once

#include "tracer/live/board.h"

#include <sys/types.h>

typedef struct {
    LiveBoard *board;
    int descriptor;
    long pid;
    char link[64]; // "/proc/PID/fd/N", which leads to `inode` while the process is traced.
    ino_t inode;
} LiveViewer;

// `process` is a process id as the user typed it.
bool live_attach(LiveViewer *viewer, const char *process, QuernError *error);
void live_detach(LiveViewer *viewer);

// `finished` is set too if the process died without saying so.
LiveStatus live_status(const LiveViewer *viewer);
// Waits at most `seconds` for the answer. A request that was made stays made.
bool live_ask(LiveViewer *viewer, LiveAction action, const char *label, double seconds,
              QuernError *error);
