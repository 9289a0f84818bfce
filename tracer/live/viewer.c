#include "tracer/live/viewer.h"

#include "tracer/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STATUS_ATTEMPTS = 1000, WAIT_STEP_US = 1000 };

static bool find_link(LiveViewer *viewer, QuernError *error) {
    static const char wanted[] = "/memfd:" LIVE_FILE_NAME " (deleted)";
    snprintf(viewer->link, sizeof viewer->link, "/proc/%ld/fd", viewer->pid);
    DIR *folder = opendir(viewer->link);
    if (!folder) {
        return tracer_fail(
            error, errno == ENOENT ? "there is no process %ld" : "process %ld is another user's",
            viewer->pid);
    }
    bool found = false;
    for (struct dirent *entry; !found && (entry = readdir(folder));) {
        char target[sizeof wanted + 1] = "";
        found = readlinkat(dirfd(folder), entry->d_name, target, sizeof wanted) > 0 &&
                strcmp(target, wanted) == 0;
        snprintf(viewer->link, sizeof viewer->link, "/proc/%ld/fd/%.20s", viewer->pid,
                 entry->d_name);
    }
    closedir(folder);
    return found || tracer_fail(error,
                                "process %ld is not traced: start it with 'quern run' or "
                                "'quern record' of this version",
                                viewer->pid);
}

static bool map_board(LiveViewer *viewer, QuernError *error) {
    struct stat status;
    viewer->descriptor = open(viewer->link, O_RDWR | O_CLOEXEC);
    if (viewer->descriptor < 0 || fstat(viewer->descriptor, &status) != 0) {
        return tracer_fail_system(error, "open", viewer->link);
    }
    viewer->inode = status.st_ino;
    // The seals come last, and keep the mapping valid whatever the process does.
    int seals = fcntl(viewer->descriptor, F_GET_SEALS);
    if (seals >= 0 && (seals & F_SEAL_SHRINK) && status.st_size == sizeof(LiveBoard)) {
        void *board = mmap(nullptr, sizeof(LiveBoard), PROT_READ | PROT_WRITE, MAP_SHARED,
                           viewer->descriptor, 0);
        if (board == MAP_FAILED) {
            return tracer_fail_system(error, "map", viewer->link);
        }
        viewer->board = board;
    }
    if (!viewer->board || !atomic_load(&viewer->board->node_count)) {
        return tracer_fail(error, "process %ld is only just starting", viewer->pid);
    }
    return viewer->board->pid == viewer->pid ||
           tracer_fail(error, "process %ld is not traced itself; it is a child of process %ld",
                       viewer->pid, (long)viewer->board->pid);
}

bool live_attach(LiveViewer *viewer, const char *process, QuernError *error) {
    char *end;
    *viewer = (LiveViewer){.descriptor = -1, .pid = strtol(process, &end, 10)};
    if (*end || viewer->pid <= 0) {
        return tracer_fail(error, "'%s' is not a process id", process);
    }
    if (!find_link(viewer, error) || !map_board(viewer, error)) {
        live_detach(viewer);
        return false;
    }
    return true;
}

void live_detach(LiveViewer *viewer) {
    tracer_unmap(viewer->board, sizeof *viewer->board);
    if (viewer->descriptor >= 0) {
        close(viewer->descriptor);
    }
    *viewer = (LiveViewer){.descriptor = -1};
}

LiveStatus live_status(const LiveViewer *viewer) {
    // A process that is stopped in the middle of a write leaves a mix of two close readings.
    LiveStatus status;
    for (int attempt = 0; attempt < STATUS_ATTEMPTS; attempt++) {
        uint32_t version = atomic_load(&viewer->board->status_version);
        status = viewer->board->status;
        atomic_thread_fence(memory_order_acquire);
        if (version % 2 == 0 && version == atomic_load(&viewer->board->status_version)) {
            break;
        }
    }
    struct stat file;
    status.finished |= stat(viewer->link, &file) != 0 || file.st_ino != viewer->inode;
    return status;
}

static bool is_answered(const LiveViewer *viewer) {
    return atomic_load(&viewer->board->answered) == atomic_load(&viewer->board->asked);
}

static bool takes_turn(const LiveViewer *viewer) {
    return flock(viewer->descriptor, LOCK_EX | LOCK_NB) == 0 && is_answered(viewer);
}

static bool wait_until(const LiveViewer *viewer, bool (*holds)(const LiveViewer *),
                       uint64_t deadline, const char *outcome, QuernError *error) {
    for (;;) {
        bool finished = live_status(viewer).finished;
        if (holds(viewer)) {
            return true;
        }
        if (finished) {
            return tracer_fail(error, "process %ld has ended", viewer->pid);
        }
        if (live_clock() > deadline) {
            return tracer_fail(error, "process %ld is stopped or in a long native call; %s",
                               viewer->pid, outcome);
        }
        usleep(WAIT_STEP_US);
    }
}

bool live_ask(LiveViewer *viewer, LiveAction action, const char *label, double seconds,
              QuernError *error) {
    LiveBoard *board = viewer->board;
    if (!live_status(viewer).takes_requests) {
        return tracer_fail(error, "process %ld can be watched but takes no requests", viewer->pid);
    }
    if (strlen(label) >= sizeof board->request.label) {
        return tracer_fail(error, "a label has at most %zu bytes", sizeof board->request.label - 1);
    }
    uint64_t deadline = live_clock() + (uint64_t)(seconds * 1e9);
    bool done = wait_until(viewer, takes_turn, deadline, "an earlier request still waits", error);
    if (done) {
        board->request.action = action;
        snprintf(board->request.label, sizeof board->request.label, "%s", label);
        atomic_fetch_add(&board->asked, 1);
        done = wait_until(viewer, is_answered, deadline, "it will obey when it goes on", error);
    }
    if (done && board->answer.message[0]) {
        done = tracer_fail(error, "%.*s", (int)sizeof board->answer.message - 1,
                           board->answer.message);
    }
    flock(viewer->descriptor, LOCK_UN);
    return done;
}
