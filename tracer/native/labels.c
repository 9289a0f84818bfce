#include "tracer/native/labels.h"

#include "tracer/native/index.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    Range range;
    Label *label;
} Labelled;

bool labels_replaced;

static RangeSet labelled;
static char map_path[40];
static struct stat map_seen;
static off_t map_offset;
static bool map_is_stale;

void label_add(Address start, size_t size, char *name, char *file, uint32_t line) {
    if (start + size <= start) {
        free(name);
        free(file);
        return;
    }
    const Label *old = label_at(start);
    labels_replaced |= old && old->function && strcmp(old->name, name) != 0;
    Labelled *entry = allocate(sizeof *entry);
    *entry = (Labelled){{start, start + size}, allocate(sizeof(Label))};
    *entry->label = (Label){.name = name, .file = file, .line = line};
    ranges_insert(&labelled, &entry->range);
}

Label *label_at(Address address) {
    Labelled *entry = (Labelled *)ranges_find(&labelled, address);
    return entry ? entry->label : nullptr;
}

void labels_follow_perf_map(void) {
    snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
    map_seen = (struct stat){};
    map_is_stale = stat(map_path, &map_seen) == 0;
    map_offset = map_seen.st_size;
}

// "START SIZE NAME", the numbers in hexadecimal.
static void parse_line(char *line) {
    char *rest;
    Address start = strtoull(line, &rest, 16);
    size_t size = strtoull(rest, &rest, 16);
    rest += strspn(rest, " \t");
    int length = (int)strcspn(rest, "\r\n");
    if (length) {
        label_add(start, size, format_text("%.*s", length, rest), nullptr, 0);
    }
}

void labels_refresh(void) {
    struct stat now;
    if (stat(map_path, &now) != 0 || !S_ISREG(now.st_mode) ||
        (now.st_size == map_seen.st_size && now.st_mtim.tv_sec == map_seen.st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == map_seen.st_mtim.tv_nsec)) {
        return;
    }
    // A program may have written over the earlier process's map, or added to it. Either way its
    // own lines are the last, and they win.
    if (map_is_stale || now.st_size < map_offset) {
        map_offset = 0;
    }
    map_is_stale = false;
    map_seen = now;
    FILE *map = fopen(map_path, "re");
    if (!map) {
        return;
    }
    fseeko(map, map_offset, SEEK_SET);
    char *line = nullptr;
    size_t capacity = 0;
    for (ssize_t length;
         (length = getline(&line, &capacity, map)) > 0 && line[length - 1] == '\n';) {
        map_offset += length;
        parse_line(line);
    }
    free(line);
    fclose(map);
}
