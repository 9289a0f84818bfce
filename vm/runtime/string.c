// Strings, and the table that interns the short ones.
#include "vm/runtime/string.h"

#include "vm/runtime/call.h"
#include "vm/runtime/list.h"

#include <locale.h>
#include <sys/auxv.h>

static bool collation_is_plain = true;

// ---- Hashing ----

ALWAYS_INLINE uint64_t load_word(const char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

ALWAYS_INLINE uint64_t load_half(const char *bytes) {
    uint32_t half;
    memcpy(&half, bytes, sizeof half);
    return half;
}

ALWAYS_INLINE uint64_t fold_multiply(uint64_t left, uint64_t right) {
    unsigned __int128 product = (unsigned __int128)left * right;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// Reads every byte, and none outside the string, which has at least two.
ALWAYS_INLINE uint32_t hash_bytes(uint64_t seed, const char *bytes, size_t length) {
    const char *end = bytes + length;
    uint64_t state = seed + length, first, last;
    if (length < 4) {
        first = (uint8_t)bytes[0] << 16 | (uint8_t)bytes[1] << 8 | (uint8_t)end[-1];
        last = first;
    } else if (length <= 8) {
        first = load_half(bytes);
        last = load_half(end - 4);
    } else {
        for (; end - bytes > 16; bytes += 16) {
            state = fold_multiply(load_word(bytes) ^ seed, load_word(bytes + 8) ^ state);
        }
        first = load_word(length < 16 ? bytes : end - 16);
        last = load_word(end - 8);
    }
    uint64_t mixed = fold_multiply(first ^ seed ^ 0xc2b2ae3d27d4eb4fu, last ^ state);
    return (uint32_t)(mixed * 0x9e3779b97f4a7c15u >> 32);
}

uint32_t string_hash_long(Vm *vm, String *string) {
    string->hashed = true;
    return string->hash = hash_bytes(vm->strings.seed, string->bytes, string->length);
}

// ---- The intern table ----
// Strings lie in groups of seven. Each group has one word in a dense array: a byte for each place,
// 0 or a mark made of the string's hash, and a byte that counts the strings that found the group
// full and went on. So making or dropping a string reads one word, which is likely to be cached.

enum { GROUP_SIZE = 7, MAX_GROUP_LOAD = 4, MIN_GROUPS = 256, MAX_PASSED = 255 };
constexpr uint64_t EACH_PLACE = 0x01010101010101u;
constexpr uint64_t ONE_PASSED = (uint64_t)1 << 56;

static inline uint64_t mark_of(uint32_t hash) {
    return hash >> 25 | 0x80;
}

// The top bit of each place that has the mark, and rarely of another that is in use.
static inline uint64_t places_marked(uint64_t word, uint32_t hash) {
    uint64_t difference = word ^ mark_of(hash) * EACH_PLACE;
    return (difference - EACH_PLACE) & ~difference & 0x80 * EACH_PLACE;
}

static inline uint64_t places_used(uint64_t word) {
    return word & 0x80 * EACH_PLACE;
}

// The first of the places.
static inline String **string_in(const InternTable *table, size_t group, uint64_t places) {
    String **strings = (String **)(table->entries + table->mask + 1);
    return strings + group * GROUP_SIZE + (unsigned)__builtin_ctzll(places) / 8;
}

ALWAYS_INLINE void intern_insert(InternTable *table, String *string, uint32_t hash) {
    for (size_t group = hash & table->mask;; group = (group + 1) & table->mask) {
        uint64_t *word = &table->entries[group];
        uint64_t vacant = places_used(~*word);
        if (LIKELY(vacant)) {
            *word |= mark_of(hash) << (__builtin_ctzll(vacant) - 7);
            *string_in(table, group, vacant) = string;
            table->count++;
            return;
        }
        // A count that reaches its limit stays there.
        *word += *word / ONE_PASSED < MAX_PASSED ? ONE_PASSED : 0;
    }
}

static bool intern_resize(InternTable *table, size_t group_count) {
    enum { AHEAD = 4, GROUP_BYTES = sizeof(uint64_t) + GROUP_SIZE * sizeof(String *) };
    InternTable old = *table;
    uint64_t *words =
        group_count <= UINT32_MAX / MAX_GROUP_LOAD ? calloc(group_count, GROUP_BYTES) : nullptr;
    if (!words) {
        return false;
    }
    gc_prefer_huge_pages(words, group_count * GROUP_BYTES);
    *table = (InternTable){words, (uint32_t)group_count - 1, 0, old.seed};
    for (size_t group = 0; old.entries && group <= old.mask; group++) {
        size_t later = (group + AHEAD) & old.mask;
        for (uint64_t places = places_used(old.entries[later]); places; places &= places - 1) {
            __builtin_prefetch(*string_in(&old, later, places));
        }
        for (uint64_t places = places_used(old.entries[group]); places; places &= places - 1) {
            String *string = *string_in(&old, group, places);
            intern_insert(table, string, string->hash);
        }
    }
    free(old.entries);
    return true;
}

void intern_table_remove(InternTable *table, const String *string) {
    table->count--;
    for (size_t group = string->hash & table->mask;; group = (group + 1) & table->mask) {
        uint64_t *word = &table->entries[group];
        for (uint64_t places = places_marked(*word, string->hash); places; places &= places - 1) {
            bool is_last_hope = (places & (places - 1)) == 0 && *word < ONE_PASSED;
            if (LIKELY(is_last_hope) || *string_in(table, group, places) == string) {
                *word &= ~((uint64_t)0xFF << (__builtin_ctzll(places) - 7));
                return;
            }
        }
        *word -= *word / ONE_PASSED < MAX_PASSED ? ONE_PASSED : 0;
    }
}

bool intern_table_sweep(Vm *vm, InternSweep *sweep, size_t count,
                        bool (*is_live)(Vm *vm, Object *object)) {
    enum { AHEAD = 8 };
    InternTable *table = &vm->strings;
    if (sweep->mask != table->mask) {
        *sweep = (InternSweep){.mask = table->mask, .count = table->count};
    }
    for (; count && sweep->next <= table->mask; count--) {
        size_t group = sweep->next++, later = (group + AHEAD) & table->mask;
        for (uint64_t places = places_used(table->entries[later]); places; places &= places - 1) {
            __builtin_prefetch(*string_in(table, later, places));
        }
        for (uint64_t places = places_used(table->entries[group]); places; places &= places - 1) {
            String *string = *string_in(table, group, places);
            if (!is_live(vm, (Object *)string)) {
                intern_table_remove(table, string);
            }
        }
    }
    if (sweep->next <= table->mask) {
        return false;
    }
    // Young strings fill much of it between collections, so it shrinks only when far too large.
    if (table->mask >= 256 * MIN_GROUPS && sweep->count < table->mask / 2) {
        intern_resize(table, ((size_t)table->mask + 1) / 2);
    }
    return true;
}

// ---- Making strings ----

static inline String *start_string(String *string, size_t length, uint32_t hash) {
    string->hashed = length <= SHORT_STRING_LIMIT;
    string->user_byte = 0;
    string->hash = hash;
    string->length = length;
    string->bytes[length] = '\0';
    return string;
}

String *string_new_long(Thread *thread, size_t length) {
    if (UNLIKELY(length > PTRDIFF_MAX / 2)) {
        raise_memory_error(thread);
    }
    return start_string(gc_alloc_fixed(thread, TAG_STRING, string_size(length)), length, 0);
}

NEVER_INLINE static String *intern_new(Thread *thread, const char *bytes, size_t length,
                                       uint32_t hash) {
    InternTable *table = &thread->vm->strings;
    if (table->count / MAX_GROUP_LOAD > table->mask &&
        !intern_resize(table, 2 * ((size_t)table->mask + 1))) {
        raise_memory_error(thread);
    }
    String *string = gc_alloc_fixed(thread, TAG_STRING, string_size(length));
    copy_bytes(start_string(string, length, hash)->bytes, bytes, length);
    intern_insert(table, string, hash);
    return string;
}

String *string_new(Thread *thread, const char *bytes, size_t length) {
    Vm *vm = thread->vm;
    if (length <= 1) {
        return length ? vm->characters[(uint8_t)bytes[0]] : vm->empty_string;
    }
    if (length > SHORT_STRING_LIMIT) {
        String *string = string_new_long(thread, length);
        memcpy(string->bytes, bytes, length);
        return string;
    }
    const InternTable *table = &vm->strings;
    uint32_t hash = hash_bytes(table->seed, bytes, length);
    size_t home = hash & table->mask, group = home;
    uint64_t word;
    __builtin_prefetch(string_in(table, home, 1));
    do {
        word = table->entries[group];
        for (uint64_t places = places_marked(word, hash); places; places &= places - 1) {
            String *string = *string_in(table, group, places);
            if (LIKELY(string->length == length && same_bytes(string->bytes, bytes, length))) {
                return string;
            }
        }
        group = (group + 1) & table->mask;
    } while (UNLIKELY(word >= ONE_PASSED) && group != home);
    return intern_new(thread, bytes, length, hash);
}

static String *start_permanent(String *string, const char *bytes, size_t length, uint32_t hash) {
    string->tag = TAG_STRING;
    string->flags = OBJECT_PERMANENT;
    memcpy(start_string(string, length, hash)->bytes, bytes, length);
    return string;
}

String *string_new_permanent(Vm *vm, const char *text) {
    size_t length = strlen(text);
    uint32_t hash = hash_bytes(vm->strings.seed, text, length);
    String *string = vm_permanent_memory(vm, string_size(length));
    intern_insert(&vm->strings, start_permanent(string, text, length, hash), hash);
    return string;
}

void strings_open(Vm *vm) {
    // The kernel gives every process sixteen random bytes.
    const char *random = (const char *)getauxval(AT_RANDOM);
    vm->strings.seed = 0x165667b19e3779f9u;
    if (!vm->options.repeatable) {
        vm->strings.seed ^= fold_multiply(load_word(random), load_word(random + 8));
    }
    if (!intern_resize(&vm->strings, MIN_GROUPS)) {
        raise_memory_error(vm->running);
    }
    enum { TINY_SIZE = sizeof(String) + 8 };
    char *memory = vm_permanent_memory(vm, 257 * TINY_SIZE);
    for (uint32_t byte = 0; byte < 256; byte++, memory += TINY_SIZE) {
        vm->characters[byte] = start_permanent((String *)memory, &(char){(char)byte}, 1, byte + 1);
    }
    vm->empty_string = start_permanent((String *)memory, "", 0, 0);
    strings_locale_changed();
}

// ---- Ordering ----

void strings_locale_changed(void) {
    const char *name = setlocale(LC_COLLATE, nullptr);
    __atomic_store_n(&collation_is_plain, !name || !strcmp(name, "C") || !strcmp(name, "POSIX"),
                     __ATOMIC_RELAXED);
}

// strcoll() stops at a zero byte, so it is given one piece at a time.
static int collate(const String *left, const String *right) {
    for (size_t left_at = 0, right_at = 0;;) {
        int order = strcoll(left->bytes + left_at, right->bytes + right_at);
        if (order != 0) {
            return order;
        }
        left_at += strlen(left->bytes + left_at) + 1;
        right_at += strlen(right->bytes + right_at) + 1;
        if (left_at > left->length || right_at > right->length) {
            return (left_at <= left->length) - (right_at <= right->length);
        }
    }
}

int strings_compare(const String *left, const String *right) {
    if (UNLIKELY(!__atomic_load_n(&collation_is_plain, __ATOMIC_RELAXED))) {
        return collate(left, right);
    }
    size_t shared = left->length < right->length ? left->length : right->length;
    // Most strings differ early, and then a call to memcmp costs more than the comparison.
    for (size_t offset = 0; offset < shared && offset < 8; offset++) {
        if (left->bytes[offset] != right->bytes[offset]) {
            return (uint8_t)left->bytes[offset] - (uint8_t)right->bytes[offset];
        }
    }
    int order = shared > 8 ? memcmp(left->bytes, right->bytes, shared) : 0;
    return order != 0 ? order : (left->length > shared) - (right->length > shared);
}
