#include "vm/lab/breaking_point.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_STEP = 8, MAX_CLOSE_PROBES = 4, MIN_GARBAGE = 64 };

// A frame's time is nearly in proportion to its garbage, so each probe scales the amount by how far
// it missed. Once probes fall on both sides, the next stays between them. Leaves the result in the
// workload: 0 if even the least garbage is too much, and SIZE_MAX if the most is not enough.
static bool search_once(Workload *workload, BreakingSearch search, QuernError *error) {
    double low = 0, high = INFINITY;
    for (int close_probes = 0;;) {
        uint64_t time;
        if (!frames_median_time(workload, &time, error)) {
            return false;
        }
        double garbage = (double)workload->garbage;
        double ratio = (double)search.frame_time / (double)(time + 1);
        if (ratio > 1 ? workload->garbage >= search.max_garbage : garbage <= MIN_GARBAGE) {
            workload->garbage = ratio > 1 ? SIZE_MAX : 0;
            return true;
        }
        *(ratio > 1 ? &low : &high) = garbage;
        bool is_bracketed = low > 0 && high < INFINITY, is_close = fabs(ratio - 1) < 0.1;
        double next = garbage * fmax(fmin(ratio, MAX_STEP), 1.0 / MAX_STEP);
        next = next > low && next < high ? next : sqrt(low * high);
        workload->garbage = (size_t)fmax(fmin(next, (double)search.max_garbage), MIN_GARBAGE);
        if (is_close || (is_bracketed && ++close_probes == MAX_CLOSE_PROBES)) {
            return true;
        }
    }
}

static int ascending(const void *left, const void *right) {
    size_t first = *(const size_t *)left, second = *(const size_t *)right;
    return (first > second) - (first < second);
}

bool breaking_point_find(Workload workload, BreakingSearch search, BreakingPoint *point,
                         QuernError *error) {
    size_t found[MAX_SEARCHES];
    workload.garbage =
        workload.garbage < search.max_garbage ? workload.garbage : search.max_garbage;
    for (size_t i = 0; i < search.searches; i++) {
        if (!search_once(&workload, search, error)) {
            return false;
        }
        if (workload.garbage == 0 || workload.garbage == SIZE_MAX) {
            *point = (BreakingPoint){.is_reached = workload.garbage == 0};
            return true;
        }
        found[i] = workload.garbage;
    }
    qsort(found, search.searches, sizeof *found, ascending);
    *point =
        (BreakingPoint){true, found[search.searches / 2], found[0], found[search.searches - 1]};
    return true;
}
