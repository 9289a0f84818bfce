// The record of collections and frames that --gc-timeline writes.
#pragma once

#include "export/json.h"

typedef enum { MOMENT_MINOR, MOMENT_MAJOR, MOMENT_SLICE, MOMENT_FRAME } MomentKind;

enum { MOMENT_NUMBERS = 8 };

typedef struct {
    MomentKind kind;
    double numbers[MOMENT_NUMBERS]; // in the order of web/timeline.js's Moment
} Moment;

typedef struct {
    char *name;
    VECTOR(Moment) moments;
} TimelineRun;

typedef VECTOR(TimelineRun) Timeline;

// Adds the file's runs. With `labelled`, their names start with the file's.
bool timeline_read(Timeline *timeline, const char *path, bool labelled, Failure *failure);
void timeline_free(Timeline *timeline);
void timeline_write(const Timeline *timeline, JsonOut *json);
