// libFuzzer's target: any bytes are read as results to compare and as a timeline, and shown if they
// are taken. tests/export/fuzz builds and runs it.
#include "export/comparison.h"
#include "export/timeline.h"

#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct {
    int descriptor;
    char path[32];
} MemoryFile;

static MemoryFile store(const uint8_t *data, size_t size) {
    MemoryFile file = {memfd_create("csv", 0), ""};
    if (pwrite(file.descriptor, data, size, 0) != (ssize_t)size) {
        abort();
    }
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

static void compare(const char *first, const char *other, size_t choice, FILE *sink) {
    Comparison comparison;
    Failure failure;
    if (comparison_read(&(TextList){(const char *[]){first, other}, 2, 2}, &comparison, &failure)) {
        Page page = {sink, (SheetFormat)(choice % 3), .width = choice % 101};
        page_begin(&page);
        comparison_report(&comparison, &page);
        page_end(&page);
        comparison_plot(&comparison, sink);
    }
    comparison_free(&comparison);
}

static void show_timeline(const char *path, bool labelled, FILE *sink) {
    Timeline timeline = {};
    Failure failure;
    if (timeline_read(&timeline, path, labelled, &failure)) {
        JsonOut json = out_json(sink);
        out_open(&json, nullptr, '{');
        timeline_write(&timeline, &json);
        out_close(&json, '}');
        out_finish(&json);
    } else {
        assert(strncmp(failure.message, path, strlen(path)) == 0);
    }
    timeline_free(&timeline);
}

// A form feed divides the input into two files. Without one, the file is compared with itself.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static FILE *sink;
    sink = sink ? sink : fopen("/dev/null", "w");
    const uint8_t *divide = memchr(data, '\f', size);
    MemoryFile first = store(data, divide ? (size_t)(divide - data) : size);
    MemoryFile other = divide ? store(divide + 1, data + size - divide - 1) : store(data, size);
    compare(first.path, other.path, size, sink);
    show_timeline(first.path, size & 1, sink);
    close(first.descriptor);
    close(other.descriptor);
    return 0;
}
