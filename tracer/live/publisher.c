#include "tracer/live/publisher.h"

#include "tracer/destination.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

// The last nodes are kept for children of the root, so that self costs stay right.
enum { DEEP_NODE_LIMIT = LIVE_NODES - LIVE_NODES / 8 };

typedef struct {
    TracerLink link; // Its hash is one to one with parent and name.
    uint32_t node;
} Child;

static LiveBoard *map_new_board(int descriptor) {
    // Growing a file past this limit would kill the process.
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof(LiveBoard) ||
        fchmod(descriptor, 0600) != 0 || ftruncate(descriptor, sizeof(LiveBoard)) != 0 ||
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
        return nullptr;
    }
    void *board =
        mmap(nullptr, sizeof(LiveBoard), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return board == MAP_FAILED ? nullptr : board;
}

void live_publisher_open(LivePublisher *publisher, long pid, const char *command, const char *path,
                         LiveUnit unit) {
    int descriptor = tracer_above_standard_streams(
        memfd_create(LIVE_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (descriptor < 0) {
        return;
    }
    LiveBoard *board = map_new_board(descriptor);
    if (!board) {
        close(descriptor);
        return;
    }
    *publisher =
        (LivePublisher){.board = board, .descriptor = descriptor, .node_count = 1, .name_bytes = 2};
    board->pid = pid;
    board->started = live_clock();
    board->unit = unit;
    snprintf(board->command, sizeof board->command, "%s", command);
    snprintf(board->path, sizeof board->path, "%s", path);
    atomic_store(&board->node_count, 1);
}

void live_publisher_close(LivePublisher *publisher) {
    if (publisher->board) {
        munmap(publisher->board, sizeof *publisher->board);
        close(publisher->descriptor);
    }
    tracer_table_free(&publisher->children);
    tracer_arena_free(&publisher->arena);
    *publisher = (LivePublisher){};
}

uint32_t live_publish_name(LivePublisher *publisher, const char *name, const char *file) {
    size_t size = strlen(name) + strlen(file) + 2;
    uint32_t offset = publisher->name_bytes;
    if (!publisher->board || size > LIVE_NAME_BYTES - offset) {
        return 0;
    }
    stpcpy(stpcpy(publisher->board->names + offset, name) + 1, file);
    publisher->name_bytes += size;
    return offset;
}

uint32_t live_publish_node(LivePublisher *publisher, uint32_t parent, uint32_t name) {
    if (!publisher->board || !name) {
        return parent;
    }
    uint64_t hash = tracer_hash(0, (uint64_t)parent << 32 | name);
    TracerLink *link = tracer_table_chain(&publisher->children, hash);
    for (; link; link = link->next) {
        if (link->hash == hash) {
            return ((Child *)link)->node;
        }
    }
    if (publisher->node_count == LIVE_NODES) {
        return parent;
    }
    if (parent && publisher->node_count >= DEEP_NODE_LIMIT) {
        return live_publish_node(publisher, 0, name);
    }
    Child *child = tracer_arena_allocate(&publisher->arena, sizeof *child);
    child->node = publisher->node_count++;
    tracer_table_insert(&publisher->children, &child->link, hash);
    publisher->board->nodes[child->node].parent = parent;
    publisher->board->nodes[child->node].name = name;
    atomic_store(&publisher->board->node_count, publisher->node_count);
    return child->node;
}

void live_publish_cost(LivePublisher *publisher, uint32_t node, uint64_t cost) {
    if (publisher->board) {
        atomic_fetch_add_explicit(&publisher->board->nodes[node].cost, cost, memory_order_relaxed);
    }
}

void live_publish_status(LivePublisher *publisher, const LiveStatus *status) {
    if (publisher->board) {
        atomic_fetch_add(&publisher->board->status_version, 1);
        publisher->board->status = *status;
        atomic_fetch_add(&publisher->board->status_version, 1);
    }
}

bool live_request_waits(const LivePublisher *publisher) {
    return publisher->board && atomic_load(&publisher->board->asked) != publisher->request_number;
}

bool live_take_request(LivePublisher *publisher, LiveRequest *request) {
    if (!live_request_waits(publisher)) {
        return false;
    }
    publisher->request_number = atomic_load(&publisher->board->asked);
    *request = publisher->board->request;
    request->label[sizeof request->label - 1] = '\0';
    return true;
}

void live_answer(LivePublisher *publisher, const QuernError *error) {
    QuernError *answer = &publisher->board->answer;
    snprintf(answer->message, sizeof answer->message, "%s", error ? error->message : "");
    atomic_store(&publisher->board->answered, publisher->request_number);
}
