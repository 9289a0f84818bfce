// A thread of the engine's own that serves `quern top` and `quern control`, also while the program
// waits in a system call. It has every signal blocked.
#pragma once

void watcher_start(const char *command, const char *path);
// Forgets the parent's board and thread.
void watcher_after_fork(void);
// Publishes what the counters hold, as they are about to be cleared.
void watcher_before_harvest(void);

// Ends the thread, and starts it again. The lock is released meanwhile.
void watcher_pause(void);
void watcher_resume(void);
