// What all of export/ shares: memory, growing arrays and the error value.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// Wide enough for any sum of 64-bit costs of either sign, so sums need no checks.
typedef __int128 Cost;

// A row in one of the model's tables.
typedef uint32_t Id;
#define NO_ID UINT32_MAX

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef struct {
    char message[4608];
} Failure;

// Fills in the message and returns false.
[[gnu::format(printf, 2, 3)]] bool export_fail(Failure *failure, const char *format, ...);

// Allocation never returns nullptr: it calls this handler, which must not return.
void export_on_exhaustion(void (*handler)(void));
[[gnu::returns_nonnull]] void *export_check(void *memory);
[[gnu::returns_nonnull]] void *export_zeroed(size_t count, size_t size);
[[gnu::returns_nonnull]] void *export_resize(void *memory, size_t count, size_t size);
[[gnu::returns_nonnull]] Id *export_no_ids(size_t count); // all NO_ID
[[gnu::format(printf, 1, 2)]] char *export_format(const char *format, ...);

// qsort_r, for arrays that may be empty and nullptr.
void export_sort(void *items, size_t count, size_t size,
                 int (*compare)(const void *, const void *, void *), void *context);
// Largest key first; equal keys in the order of their ids.
void sort_ids_by_cost(Id *ids, size_t count, const Cost *keys);
void sort_ids_by_weight(Id *ids, size_t count, const double *keys);

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

#define VECTOR(Type)                                                                               \
    struct {                                                                                       \
        typeof(Type) *items;                                                                       \
        size_t count, capacity;                                                                    \
    }

#define VECTOR_PUSH(vector, ...)                                                                   \
    ({                                                                                             \
        auto pushed_to = &(vector);                                                                \
        if (pushed_to->count == pushed_to->capacity) {                                             \
            pushed_to->capacity = pushed_to->capacity ? 2 * pushed_to->capacity : 16;              \
            pushed_to->items =                                                                     \
                export_resize(pushed_to->items, pushed_to->capacity, sizeof *pushed_to->items);    \
        }                                                                                          \
        pushed_to->items[pushed_to->count] = (__VA_ARGS__);                                        \
        pushed_to->count++;                                                                        \
    })

typedef VECTOR(Id) IdList;
typedef VECTOR(const char *) TextList;

static inline Cost cost_magnitude(Cost cost) {
    return cost < 0 ? -cost : cost;
}

// Converting 128 bits is a library call, and nearly every cost fits in 64.
static inline double cost_real(Cost cost) {
    return cost == (int64_t)cost ? (double)(int64_t)cost : (double)cost;
}

static inline Cost cost_rounded(double value) {
    value += value < 0 ? -0.5 : 0.5;
    return __builtin_fabs(value) < 0x1p63 ? (int64_t)value : (Cost)value;
}

static inline double cost_share(Cost part, Cost whole) {
    return whole ? cost_real(part) / cost_real(whole) : 0;
}
