#include "vm/lab/touched.h"

#include "vm/lab/guard.h"
#include "vm/lab/support.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static bool fail(QuernError *error, const char *what) {
    return lab_fail(error, "cannot count pages: %s: %s", what, strerror(errno));
}

static void end_child(const PageWatch *watch) {
    close(watch->pipe);
    TEMP_FAILURE_RETRY(waitpid(watch->child, nullptr, 0));
}

static bool clear_accessed_bits(void) {
    int file = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
    bool cleared = file >= 0 && write(file, "1", 1) == 1;
    if (file >= 0) {
        close(file);
    }
    return cleared;
}

// Sizes are in pages.
typedef struct {
    Region region;
    bool is_open;
    size_t resident;
    size_t referenced;
    size_t private_dirty;
} Mapping;

static void read_field(const char *line, const char *field, size_t *pages) {
    size_t length = strlen(field);
    if (strncmp(line, field, length) == 0) {
        *pages = strtoull(line + length, nullptr, 10) * KILOBYTE / (size_t)getpagesize();
    }
}

// Calls `action` for each mapping that belongs to a heap.
static bool for_mappings(void (*action)(void *data, const Mapping *mapping), void *data) {
    FILE *maps = fopen("/proc/self/smaps", "re");
    if (!maps) {
        return false;
    }
    char *line = nullptr, *end;
    size_t capacity = 0;
    Mapping mapping = {};
    while (getline(&line, &capacity, maps) > 0) {
        if (!mapping.region.size) {
            uintptr_t start = strtoull(line, &end, 16);
            mapping.region = (Region){(char *)start, strtoull(end + 1, &end, 16) - start};
            mapping.is_open = end[1] == 'r';
        }
        read_field(line, "Rss:", &mapping.resident);
        read_field(line, "Referenced:", &mapping.referenced);
        read_field(line, "Private_Dirty:", &mapping.private_dirty);
        // The last line of each mapping.
        if (strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0) {
            if (strstr(line, " rr") && strstr(line, " dd")) {
                action(data, &mapping);
            }
            mapping = (Mapping){};
        }
    }
    free(line);
    fclose(maps);
    return true;
}

static void add_range(void *data, const Mapping *mapping) {
    RegionList *ranges = data;
    Region *last = ranges->count ? &ranges->items[ranges->count - 1] : nullptr;
    if (last && last->start + last->size == mapping->region.start) {
        last->size += mapping->region.size;
    } else {
        LIST_PUSH(*ranges, mapping->region);
    }
}

// Reading smaps takes most of a small message's time, so what the last watch saw is used if it is
// all still mapped. This msync() only tests that.
static bool find_ranges(RegionList *ranges) {
    bool known = ranges->count;
    for (size_t i = 0; known && i < ranges->count; i++) {
        known = msync(ranges->items[i].start, ranges->items[i].size, MS_ASYNC) == 0;
    }
    ranges->count = known ? ranges->count : 0;
    return known || for_mappings(add_range, ranges);
}

bool page_watch_begin(PageWatch *watch, QuernError *error) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return fail(error, "pipe");
    }
    // This also flushes the translations that the processor has cached, which would hide accesses.
    watch->child = fork();
    watch->pipe = ends[1];
    if (watch->child == 0) {
        close(ends[1]);
        _exit(TEMP_FAILURE_RETRY(read(ends[0], &(char){}, 1)) != 0);
    }
    close(ends[0]);
    if (watch->child < 0) {
        close(ends[1]);
        return fail(error, "fork");
    }
    if (!clear_accessed_bits() || !find_ranges(&watch->ranges)) {
        fail(error, "/proc/self");
        end_child(watch);
        return false;
    }
    guard_begin(watch->ranges.items, watch->ranges.count);
    return true;
}

typedef struct {
    TouchedPages *touched;
    RegionList ranges;
} Survey;

static void add_mapping(void *data, const Mapping *mapping) {
    Survey *survey = data;
    TouchedPages *touched = survey->touched;
    add_range(&survey->ranges, mapping);
    size_t opened = mapping->is_open ? mapping->resident : 0;
    touched->accessed += touched->repeats ? opened : mapping->referenced;
    touched->dirtied += mapping->private_dirty;
}

bool page_watch_end(PageWatch *watch, TouchedPages *touched, QuernError *error) {
    *touched = (TouchedPages){.repeats = guard_stop()};
    Survey survey = {touched, {0}};
    bool has_counts = for_mappings(add_mapping, &survey) || fail(error, "/proc/self/smaps");
    guard_end();
    free(watch->ranges.items);
    watch->ranges = survey.ranges;
    end_child(watch);
    return has_counts;
}

void page_watch_free(PageWatch *watch) {
    free(watch->ranges.items);
}

bool touched_pages_work(QuernError *error) {
    enum { PAGES = 64, STRIDE = 4, READ = 9, WRITTEN = 5 };
    Pages pages;
    pages_open(&pages, true);
    size_t page = (size_t)getpagesize();
    Region region = pages_map(&pages, PAGES * page, 0);
    if (!region.start) {
        return fail(error, "mmap");
    }
    memset(region.start, 1, PAGES * page);
    PageWatch watch = {};
    TouchedPages touched = {};
    bool works = page_watch_begin(&watch, error);
    for (size_t i = 0; works && i < READ; i++) {
        volatile char *byte = region.start + i * STRIDE * page;
        if (*byte && i < WRITTEN) {
            *byte = 2;
        }
    }
    works = works && page_watch_end(&watch, &touched, error);
    page_watch_free(&watch);
    pages_unmap(&pages, region);
    pages_close(&pages);
    if (works &&
        (touched.accessed < READ || touched.accessed > READ + 2 || touched.dirtied != WRITTEN)) {
        return lab_fail(error,
                        "cannot count pages: this kernel reports %zu accessed and %zu dirtied "
                        "where there are %d and %d",
                        touched.accessed, touched.dirtied, READ, WRITTEN);
    }
    return works;
}
