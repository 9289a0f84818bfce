#include "tracer/stale.h"

#include "tracer/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { HEADER_LINES = 24 };

// Reads "SEPARATOR DIGITS" if it is there; else gives 0 and stays.
static unsigned long take_number(const char **text, char separator) {
    if ((*text)[0] != separator || !isdigit((unsigned char)(*text)[1])) {
        return 0;
    }
    char *end;
    unsigned long number = strtoul(*text + 1, &end, 10);
    if (number) {
        *text = end;
    }
    return number;
}

// A `part` of 0 stands for the last part, whatever its number.
static bool holds_part(int folder, const char *name, unsigned long part, unsigned long thread) {
    int descriptor = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    gzFile file = descriptor < 0 ? nullptr : gzdopen(descriptor, "r");
    if (!file) {
        return false;
    }
    char line[256];
    unsigned long found_part = 0, found_thread = 0;
    bool is_profile = gzgets(file, line, sizeof line) && strcmp(line, "# callgrind format\n") == 0;
    bool at_line_start = true, is_last = false;
    for (int lines = 0; is_profile && lines < HEADER_LINES && gzgets(file, line, sizeof line);
         lines += at_line_start) {
        if (at_line_start && strncmp(line, "part: ", 6) == 0 && !found_part) {
            found_part = strtoul(line + 6, nullptr, 10);
        } else if (at_line_start && strncmp(line, "thread: ", 8) == 0 && !found_thread) {
            found_thread = strtoul(line + 8, nullptr, 10);
        } else if (at_line_start && strncmp(line, "events:", 7) == 0) {
            break;
        }
        is_last |= at_line_start && strcmp(line, "desc: Trigger: Program termination\n") == 0;
        at_line_start = strchr(line, '\n') != nullptr;
    }
    gzclose(file);
    // A last part under a numbered name is the whole of a run that was given that name.
    return is_profile && (!part || (found_part == part && !is_last)) &&
           (!thread || found_thread == thread);
}

static bool is_stale(int folder, const char *name, const char *series) {
    size_t length = strlen(series);
    if (name[0] == '.' && strncmp(name + 1, series, length) == 0) {
        const char *rest = name + 1 + length;
        unsigned long pid = take_number(&rest, '.');
        if (pid && pid <= INT_MAX && strcmp(rest, ".tmp") == 0) {
            return kill((pid_t)pid, 0) != 0 && errno == ESRCH;
        }
    }
    if (strncmp(name, series, length) != 0) {
        return false;
    }
    const char *rest = name + length;
    unsigned long part = take_number(&rest, '.');
    unsigned long thread = take_number(&rest, '-');
    struct stat status;
    return !*rest && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status.st_mode) && holds_part(folder, name, part, thread);
}

bool tracer_remove_stale_series(const char *path, QuernError *error) {
    const char *series = strrchr(path, '/') + 1;
    char folder_path[PATH_MAX];
    snprintf(folder_path, sizeof folder_path, "%.*s", (int)(series - path), path);
    DIR *folder = opendir(folder_path);
    if (!folder) {
        return tracer_fail_system(error, "list", folder_path);
    }
    bool removed = true;
    for (struct dirent *entry; removed && (entry = readdir(folder));) {
        if (is_stale(dirfd(folder), entry->d_name, series) &&
            unlinkat(dirfd(folder), entry->d_name, 0) != 0 && errno != ENOENT) {
            removed = tracer_fail_system(error, "remove the earlier profile", entry->d_name);
        }
    }
    closedir(folder);
    return removed;
}
