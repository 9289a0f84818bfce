#include "export/support.h"

#include <stdarg.h>
#include <stdio.h>

static void (*exhaustion_handler)(void) = abort;

bool export_fail(Failure *failure, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->message, sizeof failure->message, format, arguments);
    va_end(arguments);
    return false;
}

void export_on_exhaustion(void (*handler)(void)) {
    exhaustion_handler = handler;
}

void *export_check(void *memory) {
    if (!memory) {
        exhaustion_handler();
        abort();
    }
    return memory;
}

void *export_zeroed(size_t count, size_t size) {
    return export_check(calloc(count ? count : 1, size));
}

void *export_resize(void *memory, size_t count, size_t size) {
    return export_check(reallocarray(memory, count ? count : 1, size));
}

Id *export_no_ids(size_t count) {
    return memset(export_resize(nullptr, count, sizeof(Id)), 0xff, count * sizeof(Id));
}

char *export_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return export_check(length < 0 ? nullptr : text);
}

void export_sort(void *items, size_t count, size_t size,
                 int (*compare)(const void *, const void *, void *), void *context) {
    if (count > 1) {
        qsort_r(items, count, size, compare, context);
    }
}

static int compare_costs(const void *left, const void *right, void *context) {
    const Cost *keys = context;
    Id a = *(const Id *)left, b = *(const Id *)right;
    return keys[a] != keys[b] ? COMPARE(keys[b], keys[a]) : COMPARE(a, b);
}

static int compare_weights(const void *left, const void *right, void *context) {
    const double *keys = context;
    Id a = *(const Id *)left, b = *(const Id *)right;
    return keys[a] != keys[b] ? COMPARE(keys[b], keys[a]) : COMPARE(a, b);
}

// A stable radix sort, a byte at a time, for many ids that rise and whose keys fit in 64 bits.
static bool sort_many_ids(Id *ids, size_t count, const Cost *keys) {
    typedef struct {
        uint64_t key;
        Id id;
    } Entry;
    Entry *memory = export_resize(nullptr, 2 * count, sizeof *memory), *from = memory,
          *to = from + count;
    uint64_t used = 0;
    bool fit = true;
    for (size_t i = 0; fit && i < count; i++) {
        from[i] = (Entry){(uint64_t)keys[ids[i]], ids[i]};
        used |= from[i].key;
        fit = keys[ids[i]] == from[i].key && (!i || ids[i - 1] < ids[i]);
    }
    for (unsigned shift = 0; fit && shift < 64 && used >> shift; shift += 8) {
        size_t starts[257] = {};
        for (size_t i = 0; i < count; i++) {
            starts[(~from[i].key >> shift & 255) + 1]++;
        }
        for (size_t digit = 1; digit < 256; digit++) {
            starts[digit] += starts[digit - 1];
        }
        for (size_t i = 0; i < count; i++) {
            to[starts[~from[i].key >> shift & 255]++] = from[i];
        }
        Entry *sorted = to;
        to = from;
        from = sorted;
    }
    for (size_t i = 0; fit && i < count; i++) {
        ids[i] = from[i].id;
    }
    free(memory);
    return fit;
}

void sort_ids_by_cost(Id *ids, size_t count, const Cost *keys) {
    if (count < 256 || !sort_many_ids(ids, count, keys)) {
        export_sort(ids, count, sizeof *ids, compare_costs, (void *)keys);
    }
}

void sort_ids_by_weight(Id *ids, size_t count, const double *keys) {
    export_sort(ids, count, sizeof *ids, compare_weights, (void *)keys);
}
