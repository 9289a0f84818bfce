#include "tracer/code_file.h"

#include "tracer/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool code_file_open(CodeFile *file, const TraceOutput *output, QuernError *error) {
    const char *profile = trace_output_path(output), *name = basename(profile);
    char path[PATH_MAX + 16];
    if (trace_output_is_stream(output)) {
        snprintf(path, sizeof path, "jit.%d.so", getpid());
    } else {
        snprintf(path, sizeof path, "%.*sjit.%s.so", (int)(name - profile), profile, name);
    }
    file->is_open =
        destination_resolve(&file->destination, path) && destination_open(&file->destination);
    if (!file->is_open) {
        return tracer_fail_system(error, "write", path);
    }
    destination_discard(&file->destination);
    return true;
}

bool code_file_update(CodeFile *file, const QuernRuntime *runtime, QuernError *error) {
    Destination *destination = &file->destination;
    if (!file->has_changed) {
        return true;
    }
    // Without O_APPEND, the runtime can seek.
    if (!destination_open(destination) || fcntl(destination->descriptor, F_SETFL, 0) != 0 ||
        !runtime->write_code(runtime->data, destination->descriptor) ||
        !destination_commit(destination, destination->path)) {
        destination_discard(destination);
        return tracer_fail_system(error, "write", destination->path);
    }
    file->has_changed = false;
    return true;
}
