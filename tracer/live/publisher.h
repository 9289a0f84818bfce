// The traced process's side of the board. All calls are safe in a signal handler, never block, and
// are for one thread at a time. A forked child may only close the publisher.
#pragma once

#include "tracer/live/board.h"
#include "tracer/memory.h"
#include "tracer/table.h"

// A zeroed publisher has no board, and its calls do nothing.
typedef struct {
    LiveBoard *board;
    int descriptor;
    uint32_t node_count, name_bytes, request_number;
    TracerArena arena;
    TracerTable children;
} LivePublisher;

// Makes the calling process the one to name in `quern top PID`. If the system grants no board,
// the program is still traced but cannot be watched.
void live_publisher_open(LivePublisher *publisher, long pid, const char *command, const char *path,
                         LiveUnit unit);
void live_publisher_close(LivePublisher *publisher);

// Call it once for each function, and keep the result. 0 when the board is full.
uint32_t live_publish_name(LivePublisher *publisher, const char *name, const char *file);
// The child of `parent` (0 is the root) with this name. When the board is full it is a child of
// the root instead, and at the very last the parent itself.
uint32_t live_publish_node(LivePublisher *publisher, uint32_t parent, uint32_t name);
void live_publish_cost(LivePublisher *publisher, uint32_t node, uint64_t cost);
void live_publish_status(LivePublisher *publisher, const LiveStatus *status);

bool live_request_waits(const LivePublisher *publisher);
// After true, do what is asked, publish the status, and answer: nullptr for success.
bool live_take_request(LivePublisher *publisher, LiveRequest *request);
void live_answer(LivePublisher *publisher, const QuernError *error);
