// One output file: written under a hidden name and renamed when whole, or else a device or a pipe,
// which is written directly. A name that ends in ".gz" compresses.
#pragma once

#include "tracer/writer.h"

#include <limits.h>
#include <sys/types.h>

typedef struct {
    char path[PATH_MAX];      // Absolute.
    char temporary[PATH_MAX]; // "FOLDER/.NAME.PID.tmp": KCachegrind loads every "NAME*".
    bool is_stream;
    bool compresses;
    int descriptor; // -1 while closed.
    off_t size;     // Of the whole parts in the open file.
} Destination;

// All return false with errno set. Only destination_resolve() calls malloc().
bool destination_resolve(Destination *destination, const char *path);
bool destination_open(Destination *destination);
// Adds a part. After a failure the file is as it was, unless it is a stream.
bool destination_append(Destination *destination, FlatProfile *profile, const PartHeader *header);
// Closes the file and names it `path`.
bool destination_commit(Destination *destination, const char *path);
// Closes and removes the file. Keeps errno.
void destination_discard(Destination *destination);

// Moves a descriptor past 0, 1 and 2: a program that starts with a standard stream closed must not
// print into the tracer's files. Passes -1 on.
int tracer_above_standard_streams(int descriptor);
