#include "vm/lab/timeline.h"

#include "vm/lab/support.h"
#include "vm/runtime/list.h"
#include "vm/runtime/state.h"

#include <errno.h>
#include <inttypes.h>

void timeline_write_header(FILE *stream) {
    fputs("run,kind,start_ns,duration_ns,work,used_before_bytes,used_bytes,reserved_bytes,"
          "malloc_bytes,minor_threshold_bytes,major_threshold_bytes\n",
          stream);
}

void timeline_write_row(FILE *stream, const char *run, const GcPause *row, bool is_frame) {
    static const char *const kinds[] = {
        [PAUSE_MINOR] = "minor", [PAUSE_MAJOR] = "major", [PAUSE_SLICE] = "slice"};
    // A spreadsheet must not take the name for a formula.
    fputs(strchr("=+-@\t\r", *run) ? "\"'" : "\"", stream);
    for (; *run; run++) {
        fputs(*run == '"' ? "\"\"" : (char[]){*run, '\0'}, stream);
    }
    fprintf(stream, "\",%s,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%zu,%zu,%zu,%zu,%zu,%zu\n",
            is_frame ? "frame" : kinds[row->kind], row->start, row->duration, row->work,
            row->used_before, row->sizes.used, row->sizes.reserved, row->sizes.from_malloc,
            row->sizes.minor_threshold, row->sizes.major_threshold);
}

// ---- Recording a whole program ----

typedef struct {
    FILE *stream;
    const char *run;
    uint64_t origin;
    void (*report)(const QuernError *error);
    bool has_failed;
} Recording;

// Each row goes out at once, so that the file is whole however the program ends.
static void record(void *data, const GcPause *pause) {
    Recording *recording = data;
    GcPause row = *pause;
    row.start -= recording->origin;
    int saved_errno = errno;
    timeline_write_row(recording->stream, recording->run, &row, false);
    if (fflush(recording->stream) != 0 && !recording->has_failed) {
        QuernError error;
        lab_fail(&error, "cannot write the timeline: %s", strerror(errno));
        recording->has_failed = true;
        recording->report(&error);
    }
    errno = saved_errno;
}

static void finish(void *data) {
    fclose(((Recording *)data)->stream);
    free(data);
}

bool quern_vm_record_timeline(lua_State *state, const char *path,
                              void (*report)(const QuernError *error), QuernError *error) {
    FILE *stream = fopen(path, "we");
    if (stream) {
        timeline_write_header(stream);
    }
    if (!stream || fflush(stream) != 0) {
        lab_fail(error, "cannot write %s: %s", path, strerror(errno));
        if (stream) {
            fclose(stream);
        }
        return false;
    }
    Recording *recording = must_have(malloc(sizeof *recording));
    *recording = (Recording){stream, quern_collector_name(state->vm->options.collector), gc_clock(),
                             report, false};
    gc_set_listener(state->vm, (GcListener){record, finish, recording});
    return true;
}
