#include "vm/lab/touched.h"

#include "vm/gc/pages.h"
#include "vm/lab/support.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool fail(QuernError *error, const char *what) {
    return lab_fail(error, "cannot count pages: %s: %s", what, strerror(errno));
}

static void end_child(const PageWatch *watch) {
    close(watch->pipe);
    TEMP_FAILURE_RETRY(waitpid(watch->child, NULL, 0));
}

static bool clear_accessed_bits(void) {
    int file = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
    bool cleared = file >= 0 && write(file, "1", 1) == 1;
    if (file >= 0) {
        close(file);
    }
    return cleared;
}

bool page_watch_begin(PageWatch *watch, QuernError *error) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return fail(error, "pipe");
    }
    // This also flushes the translations that the processor has cached, which would hide accesses.
    *watch = (PageWatch){fork(), ends[1]};
    if (watch->child == 0) {
        close(ends[1]);
        _exit(TEMP_FAILURE_RETRY(read(ends[0], &(char){0}, 1)) != 0);
    }
    close(ends[0]);
    if (watch->child < 0) {
        close(ends[1]);
        return fail(error, "fork");
    }
    if (!clear_accessed_bits()) {
        fail(error, "/proc/self/clear_refs");
        end_child(watch);
        return false;
    }
    return true;
}

static size_t kilobytes_of(const char *line, const char *field) {
    size_t length = strlen(field);
    return strncmp(line, field, length) == 0 ? strtoull(line + length, NULL, 10) : 0;
}

static bool read_touched(TouchedPages *touched) {
    FILE *maps = fopen("/proc/self/smaps", "re");
    if (!maps) {
        return false;
    }
    size_t page = (size_t)getpagesize() / KILOBYTE, capacity = 0;
    char *line = NULL;
    TouchedPages mapping = *touched = (TouchedPages){0};
    while (getline(&line, &capacity, maps) > 0) {
        mapping.accessed += kilobytes_of(line, "Referenced:") / page;
        mapping.dirtied += kilobytes_of(line, "Private_Dirty:") / page;
        // The last line of each mapping.
        if (strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0) {
            if (strstr(line, " rr") && strstr(line, " dd")) {
                touched->accessed += mapping.accessed;
                touched->dirtied += mapping.dirtied;
            }
            mapping = (TouchedPages){0};
        }
    }
    free(line);
    fclose(maps);
    return true;
}

bool page_watch_end(PageWatch *watch, TouchedPages *touched, QuernError *error) {
    bool has_counts = read_touched(touched) || fail(error, "/proc/self/smaps");
    end_child(watch);
    return has_counts;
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
    PageWatch watch;
    TouchedPages touched = {0};
    bool works = page_watch_begin(&watch, error);
    for (size_t i = 0; works && i < READ; i++) {
        volatile char *byte = region.start + i * STRIDE * page;
        if (*byte && i < WRITTEN) {
            *byte = 2;
        }
    }
    works = works && page_watch_end(&watch, &touched, error);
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
