// Names for generated code, from client requests and from /tmp/perf-PID.map.
#pragma once

#include "tracer/native/base.h"

// It is never freed.
typedef struct {
    char *name;
    char *file; // May be nullptr.
    uint32_t line;
    struct Function *function;
} Label;

// Set when code that has run gets another name: calls to it are still tied to the old one.
extern bool labels_replaced;

// From now on the process's own perf map is read; what is in it from an earlier process is not.
void labels_follow_perf_map(void);
// Takes in the lines that the perf map has gained.
void labels_refresh(void);
// Takes the strings, which come from allocate().
void label_add(Address start, size_t size, char *name, char *file, uint32_t line);
Label *label_at(Address address);
