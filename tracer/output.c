#include "tracer/output.h"

#include "tracer/destination.h"
#include "tracer/stale.h"
#include "tracer/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct TraceOutput {
    Destination destination;
    char shown_path[PATH_MAX];
    long pid;
    bool combines;
    bool plain_names, plain_positions;
    unsigned part;
    unsigned parts_written;
    bool last;
    bool part_written; // For at least one thread.
    bool last_write_failed;
    bool failed;
    QuernError first_error;
};

// Expands the pattern whose letter is at *pattern, and moves to its last character.
static const char *expand_one(const char **pattern, long pid, char scratch[PATH_MAX],
                              QuernError *error) {
    const char *letter = *pattern;
    if (*letter == '%' || *letter == 'n') {
        return *letter == '%' ? "%" : "1";
    }
    if (*letter == 'p') {
        snprintf(scratch, PATH_MAX, "%ld", pid);
        return scratch;
    }
    const char *end = strchr(letter, '}');
    if (*letter != 'q' || letter[1] != '{' || !end) {
        tracer_fail(error, "--callgrind-out-file: '%%%.1s' is none of %%p, %%q{VAR}, %%n and %%%%",
                    letter);
        return nullptr;
    }
    *pattern = end;
    snprintf(scratch, PATH_MAX, "%.*s", (int)(end - letter - 2), letter + 2);
    const char *value = getenv(scratch);
    if (!value) {
        tracer_fail(error, "--callgrind-out-file: the environment variable %.200s is not set",
                    scratch);
    }
    return value;
}

bool trace_output_expand(const char *pattern, long pid, char path[PATH_MAX], QuernError *error) {
    size_t length = 0;
    for (; *pattern; pattern++) {
        char scratch[PATH_MAX];
        const char *piece = pattern;
        size_t size = 1;
        if (*pattern == '%') {
            pattern++;
            piece = expand_one(&pattern, pid, scratch, error);
            if (!piece) {
                return false;
            }
            size = strlen(piece);
        }
        if (length + size >= PATH_MAX) {
            return tracer_fail(error, "--callgrind-out-file: the name is too long");
        }
        memcpy(path + length, piece, size);
        length += size;
    }
    path[length] = '\0';
    return length || tracer_fail(error, "--callgrind-out-file needs a name");
}

static bool prepare(TraceOutput *output, const QuernOptions *options, QuernError *error) {
    Destination *destination = &output->destination;
    if (!trace_output_expand(options->out_file, output->pid, output->shown_path, error)) {
        return false;
    }
    if (!destination_resolve(destination, output->shown_path) || !destination_open(destination)) {
        return tracer_fail_system(error, "write", output->shown_path);
    }
    output->combines = options->combine_dumps || destination->is_stream;
    bool ready = destination->is_stream || tracer_remove_stale_series(destination->path, error);
    if (!ready || !output->combines) {
        destination_discard(destination);
    }
    return ready;
}

TraceOutput *trace_output_open(const QuernOptions *options, long pid, QuernError *error) {
    TraceOutput *output = tracer_map(sizeof *output);
    output->pid = pid;
    output->plain_names = !options->compress_strings;
    output->plain_positions = !options->compress_positions;
    if (!prepare(output, options, error)) {
        tracer_unmap(output, sizeof *output);
        return nullptr;
    }
    return output;
}

static void name_part(const TraceOutput *output, unsigned thread, char path[PATH_MAX]) {
    char *end = stpcpy(path, output->destination.path);
    if (!output->last) {
        end += sprintf(end, ".%u", output->part);
    }
    if (thread) {
        sprintf(end, "-%02u", thread);
    }
}

// Stale parts are gone, so a file under a part's name is somebody else's: its number is skipped.
static bool number_is_taken(const TraceOutput *output) {
    char path[PATH_MAX];
    name_part(output, 0, path);
    return !output->combines && !output->last && access(path, F_OK) == 0;
}

void trace_output_begin_dump(TraceOutput *output, bool last) {
    output->last = last;
    if (output->part_written || !output->part) {
        output->part++;
    }
    output->part_written = false;
    while (number_is_taken(output)) {
        output->part++;
    }
}

static bool write_whole(Destination *destination, const char *path, FlatProfile *profile,
                        const PartHeader *header) {
    if (!destination_open(destination)) {
        return false;
    }
    if (!destination_append(destination, profile, header)) {
        destination_discard(destination);
        return false;
    }
    return destination_commit(destination, path);
}

static bool note_failure(TraceOutput *output, const char *path, QuernError *error) {
    if (!output->failed) {
        output->failed = true;
        tracer_fail_system(&output->first_error, "write", path);
    }
    return tracer_fail_system(error, "write", path);
}

bool trace_output_write(TraceOutput *output, FlatProfile *profile, PartHeader header,
                        QuernError *error) {
    Destination *destination = &output->destination;
    header.pid = output->pid;
    header.part = output->part;
    header.plain_names = output->plain_names;
    header.plain_positions = output->plain_positions;
    header.continues_file = output->combines && destination->size > 0;
    char path[PATH_MAX];
    name_part(output, header.thread, path);
    output->last_write_failed = output->combines
                                    ? !destination_append(destination, profile, &header)
                                    : !write_whole(destination, path, profile, &header);
    if (output->last_write_failed) {
        return note_failure(output, output->combines ? output->shown_path : path, error);
    }
    // Callgrind leaves an empty NAME beside the threads' files, to give to KCachegrind.
    if (!output->combines && output->last && header.thread && !output->part_written &&
        !(destination_open(destination) && destination_commit(destination, destination->path))) {
        note_failure(output, output->shown_path, nullptr);
    }
    output->parts_written += !output->part_written;
    output->part_written = true;
    flat_profile_clear(profile);
    return true;
}

const char *trace_output_path(const TraceOutput *output) {
    return output->shown_path;
}

bool trace_output_is_stream(const TraceOutput *output) {
    return output->destination.is_stream;
}

unsigned trace_output_parts(const TraceOutput *output) {
    return output->parts_written;
}

int trace_output_move_descriptor(TraceOutput *output, int lowest) {
    int *descriptor = &output->destination.descriptor;
    int moved = fcntl(*descriptor, F_DUPFD_CLOEXEC, lowest);
    if (moved >= 0) {
        close(*descriptor);
        *descriptor = moved;
    }
    return *descriptor;
}

bool trace_output_close(TraceOutput *output, QuernError *error) {
    Destination *destination = &output->destination;
    if (output->combines && (output->last_write_failed || !output->parts_written)) {
        destination_discard(destination);
    } else if (output->combines && !destination_commit(destination, destination->path)) {
        note_failure(output, output->shown_path, nullptr);
    }
    bool written = !output->failed || tracer_fail(error, "%s", output->first_error.message);
    trace_output_abandon(output);
    return written;
}

void trace_output_abandon(TraceOutput *output) {
    if (output->destination.descriptor >= 0) {
        close(output->destination.descriptor);
    }
    tracer_unmap(output, sizeof *output);
}
