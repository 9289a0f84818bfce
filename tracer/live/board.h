// The shared memory through which a traced process is watched and steered.
//
// It is a memory file that the process keeps open. A viewer opens it again through /proc/PID/fd,
// which the kernel allows only to the same user. There is no socket, no thread and nothing to
// clean up, and the process never waits for a viewer. Neither side trusts what the other wrote.
#pragma once

#include "quern/quern.h"

#include <stdatomic.h>
#include <time.h>

// The digit is the layout's version.
#define LIVE_FILE_NAME "quern-live-1"

enum {
    LIVE_NODES = 1 << 17,
    LIVE_NAME_BYTES = 2 << 20,
    LIVE_PAUSES = 16,
    LIVE_SHARES = QUERN_MAJOR_NS + 1,
};

typedef enum { LIVE_NANOSECONDS, LIVE_INSTRUCTIONS } LiveUnit;
typedef enum { LIVE_DUMP, LIVE_ZERO, LIVE_ON, LIVE_OFF } LiveAction;

typedef struct {
    uint64_t nanoseconds;
    uint32_t event; // QUERN_MINOR_NS or QUERN_MAJOR_NS.
} LivePause;

typedef struct {
    // Since the start, by event. Here QUERN_NS holds only what is in none of the others.
    uint64_t costs[LIVE_SHARES];
    uint64_t heap_bytes;
    uint64_t pause_count;
    LivePause pauses[LIVE_PAUSES]; // A ring.
    uint32_t parts;
    uint8_t instrumented, collecting, takes_requests, finished;
} LiveStatus;

// A calling context. Node 0 is the root, and a parent comes before its children.
typedef struct {
    uint32_t parent;
    uint32_t name;         // An offset into `names`, where "NAME\0FILE\0" lies.
    _Atomic uint64_t cost; // Self cost since the start.
} LiveNode;

typedef struct {
    uint32_t action;
    char label[256];
} LiveRequest;

typedef struct {
    int64_t pid;
    uint64_t started; // By live_clock().
    uint32_t unit;
    char command[1024];
    char path[1024];

    _Atomic uint32_t status_version; // Odd while the status is being written.
    LiveStatus status;

    // A request waits while the two numbers differ. Viewers take turns by flock().
    _Atomic uint32_t asked, answered;
    LiveRequest request;
    QuernError answer; // Empty on success.

    _Atomic uint32_t node_count; // Set last of all when the board is made.
    LiveNode nodes[LIVE_NODES];
    char names[LIVE_NAME_BYTES];
} LiveBoard;

static inline uint64_t live_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
