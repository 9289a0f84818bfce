// Strings. They never move, so their bytes stay valid for as long as the string is reachable.
#pragma once

#include "vm/runtime/object.h"

#include <stdarg.h>
#include <string.h>

typedef struct {
    uint64_t *entries; // A word for each group, and then the strings.
    uint32_t mask;
    uint32_t count;
    uint64_t seed;
} InternTable;

// Most pieces are a few bytes long, and a call to memcpy costs more than they do.
ALWAYS_INLINE char *copy_bytes(char *to, const char *from, size_t count) {
    if (count > 32) {
        memcpy(to, from, count);
    } else if (count > 16) {
        memcpy(to, from, 16);
        memcpy(to + count - 16, from + count - 16, 16);
    } else if (count >= 8) {
        memcpy(to, from, 8);
        memcpy(to + count - 8, from + count - 8, 8);
    } else if (count >= 4) {
        memcpy(to, from, 4);
        memcpy(to + count - 4, from + count - 4, 4);
    } else if (count > 0) {
        to[0] = from[0];
        to[count / 2] = from[count / 2];
        to[count - 1] = from[count - 1];
    }
    return to + count;
}

// The same goes for memcmp.
ALWAYS_INLINE bool same_bytes(const char *left, const char *right, size_t count) {
    if (count < 4) {
        return count == 0 || (left[0] == right[0] && left[count / 2] == right[count / 2] &&
                              left[count - 1] == right[count - 1]);
    }
    if (count < 8) {
        return memcmp(left, right, 4) == 0 && memcmp(left + count - 4, right + count - 4, 4) == 0;
    }
    for (size_t offset = 0; offset + 8 < count; offset += 8) {
        if (memcmp(left + offset, right + offset, 8) != 0) {
            return false;
        }
    }
    return memcmp(left + count - 8, right + count - 8, 8) == 0;
}

// Collects; `bytes` must lie in C memory or in a string that is reachable.
String *string_new(Thread *thread, const char *bytes, size_t length);
// Collects. For more than SHORT_STRING_LIMIT bytes, which the caller fills in.
String *string_new_long(Thread *thread, size_t length);

static inline String *string_from_text(Thread *thread, const char *text) {
    return string_new(thread, text, strlen(text));
}
static inline bool string_is_short(const String *string) {
    return string->length <= SHORT_STRING_LIMIT;
}
static inline bool is_short_string(Value value) {
    return value.tag == TAG_STRING && string_is_short(value.as.string);
}
static inline size_t string_size(size_t length) {
    return sizeof(String) + length + 1;
}
static inline bool strings_equal(const String *left, const String *right) {
    return left == right || (!string_is_short(left) && left->length == right->length &&
                             memcmp(left->bytes, right->bytes, left->length) == 0);
}
// Orders as `<` does, by the locale's collation.
int strings_compare(const String *left, const String *right);
// Call after setlocale(): while collation is that of "C", comparison skips strcoll.
void strings_locale_changed(void);

uint32_t string_hash_long(Vm *vm, String *string);
static inline uint32_t string_hash(Vm *vm, String *string) {
    return string->hashed ? string->hash : string_hash_long(vm, string);
}

// For the VM's own words, before anything else is interned. It is never collected.
String *string_new_permanent(Vm *vm, const char *text);
void strings_open(Vm *vm);

// For the collector: the intern table holds its strings weakly.
void intern_table_remove(InternTable *table, const String *string);

// Starts as all zero. The program may run between its steps.
typedef struct {
    uint32_t mask;
    uint32_t count; // Of the strings when it started.
    size_t next;
} InternSweep;

// Drops the dead strings among `count` more groups. True if it has reached the end.
bool intern_table_sweep(Vm *vm, InternSweep *sweep, size_t count,
                        bool (*is_live)(Vm *vm, Object *object));
