#include "tracer/native/descriptors.h"

#include "tracer/native/base.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HIGHEST = 1024, ROOM = 8 };

static int *hidden[3];
static TraceOutput *hidden_output;
static int output_descriptor = -1;

static int lowest_number(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    int end = limit.rlim_cur < HIGHEST ? (int)limit.rlim_cur : HIGHEST;
    return end > ROOM + STDERR_FILENO ? end - ROOM : STDERR_FILENO + 1;
}

static void move_up(int *descriptor) {
    if (descriptor == &output_descriptor) {
        *descriptor = trace_output_move_descriptor(hidden_output, lowest_number());
        return;
    }
    int moved = fcntl(*descriptor, F_DUPFD_CLOEXEC, lowest_number());
    if (moved >= 0) {
        close(*descriptor);
        *descriptor = moved;
    }
}

void descriptor_hide(int *descriptor) {
    move_up(descriptor);
    for (size_t index = 0; index < COUNT_OF(hidden); index++) {
        if (!hidden[index]) {
            hidden[index] = descriptor;
            return;
        }
    }
}

void descriptor_forget(const int *descriptor) {
    for (size_t index = 0; index < COUNT_OF(hidden); index++) {
        hidden[index] = hidden[index] == descriptor ? nullptr : hidden[index];
    }
}

void descriptor_hide_output(TraceOutput *output) {
    descriptor_forget(&output_descriptor);
    hidden_output = output;
    if (output) {
        descriptor_hide(&output_descriptor);
    }
}

// The lowest hidden descriptor in a range.
static int *find_hidden(unsigned first, unsigned last) {
    int *found = nullptr;
    for (size_t index = 0; index < COUNT_OF(hidden); index++) {
        int *entry = hidden[index];
        if (entry && *entry >= 0 && (unsigned)*entry >= first && (unsigned)*entry <= last) {
            found = entry;
            last = *entry;
        }
    }
    return found;
}

bool descriptor_is_hidden(int descriptor) {
    return find_hidden(descriptor, descriptor) != nullptr;
}

void descriptor_vacate(int descriptor) {
    int *found = find_hidden(descriptor, descriptor);
    if (found) {
        move_up(found);
    }
}

long descriptors_close_range(unsigned first, unsigned last, int flags) {
    for (const int *found; (found = find_hidden(first, last)); first = *found + 1) {
        long result = (unsigned)*found > first
                          ? raw_syscall(SYS_close_range, first, *found - 1, flags, 0)
                          : 0;
        if (result || (unsigned)*found == last) {
            return result;
        }
    }
    return raw_syscall(SYS_close_range, first, last, flags, 0);
}
