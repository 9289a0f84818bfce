#include "tracer/native/naming.h"

#include "tracer/native/index.h"
#include "tracer/native/settings.h"
#include "tracer/output.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OPTION "--callgrind-out-file="
// Stands for %p while the other patterns are expanded.
#define SOME_PID 7391640528817364095
#define TEXT(value) TEXT_OF(value)
#define TEXT_OF(value) #value

static const char *anchored, *for_child;
static bool has_pid;

static const char *with_prefix(const char *prefix) {
    const char *name = strrchr(anchored, '/');
    bool is_device = strncmp(anchored, "/dev/", 5) == 0 && strncmp(anchored, "/dev/shm/", 9) != 0;
    if (!name || is_device) {
        return anchored;
    }
    return format_text("%.*s/%s%s", (int)(name - anchored), anchored, prefix, name + 1);
}

void naming_initialize(void) {
    char expanded[PATH_MAX] = "", folder[PATH_MAX] = "";
    trace_output_expand(settings.out_file, SOME_PID, expanded, nullptr);
    bool relative = *expanded != '/' && getcwd(folder, sizeof folder);
    char *path = format_text("%s%s%s", folder, relative ? "/" : "", expanded);
    char *end = allocate(2 * strlen(path) + 1);
    anchored = end;
    for (const char *next = path; *next;) {
        if (strncmp(next, TEXT(SOME_PID), sizeof TEXT(SOME_PID) - 1) == 0) {
            has_pid = true;
            end = stpcpy(end, "%p");
            next += sizeof TEXT(SOME_PID) - 1;
        } else if ((*end++ = *next++) == '%') {
            *end++ = '%';
        }
    }
    free(path);
    for_child = has_pid ? anchored : with_prefix("%p.");
}

const char *naming_anchored(void) {
    return launch.is_child && !has_pid ? for_child : anchored;
}

const char *naming_for_child(void) {
    return for_child;
}

const char *naming_after_exec(void) {
    anchored = naming_anchored();
    has_pid = true;
    return anchored = with_prefix("exec.");
}

char **naming_options(const char *pattern) {
    static Index made;
    char **options = index_get(&made, (uintptr_t)pattern, 0);
    if (options) {
        return options;
    }
    size_t count = 0;
    while (launch.options[count]) {
        count++;
    }
    char **end = options = allocate((count + 2) * sizeof *options);
    for (char **option = launch.options; *option; option++) {
        if (strncmp(*option, OPTION, strlen(OPTION)) != 0) {
            *end++ = *option;
        }
    }
    *end = format_text(OPTION "%s", pattern);
    index_put(&made, (uintptr_t)pattern, 0, options);
    return options;
}
