// Strings, and the table that interns the short ones: open addressing, with each hash beside its
// string so that a probe touches no string in vain.
#include "vm/runtime/string.h"

#include "vm/runtime/call.h"
#include "vm/runtime/list.h"

#include <locale.h>
#include <sys/auxv.h>

typedef struct InternEntry {
    String *string; // NULL if free.
    uint32_t hash;
} InternEntry;

enum { MIN_INTERN_CAPACITY = 1024 };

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

static void intern_insert(InternTable *table, InternEntry entry) {
    uint32_t index = entry.hash & table->mask;
    while (table->entries[index].string) {
        index = (index + 1) & table->mask;
    }
    table->entries[index] = entry;
    table->count++;
}

static bool intern_resize(InternTable *table, size_t capacity) {
    InternTable old = *table;
    InternEntry *entries = capacity <= UINT32_MAX ? calloc(capacity, sizeof *entries) : NULL;
    if (!entries) {
        return false;
    }
    *table = (InternTable){entries, (uint32_t)capacity - 1, 0, old.seed};
    for (size_t i = 0; old.entries && i <= old.mask; i++) {
        if (old.entries[i].string) {
            intern_insert(table, old.entries[i]);
        }
    }
    free(old.entries);
    return true;
}

// Later entries move up into the gap, so that no probe ends early.
static void intern_remove_at(InternTable *table, uint32_t gap) {
    InternEntry *entries = table->entries;
    uint32_t mask = table->mask;
    for (uint32_t index = (gap + 1) & mask; entries[index].string; index = (index + 1) & mask) {
        if (((index - entries[index].hash) & mask) >= ((index - gap) & mask)) {
            entries[gap] = entries[index];
            gap = index;
        }
    }
    entries[gap].string = NULL;
    table->count--;
}

void intern_table_remove(InternTable *table, const String *string) {
    uint32_t index = string->hash & table->mask;
    while (table->entries[index].string != string) {
        index = (index + 1) & table->mask;
    }
    intern_remove_at(table, index);
}

void intern_table_sweep(Vm *vm, bool (*is_live)(Vm *vm, Object *object)) {
    InternTable *table = &vm->strings;
    size_t before = table->count;
    for (uint32_t index = 0; index <= table->mask; index++) {
        const InternEntry *entry = &table->entries[index];
        while (entry->string && !is_live(vm, (Object *)entry->string)) {
            intern_remove_at(table, index);
        }
    }
    // Young strings fill much of it between collections, so it shrinks only when far too large.
    if (table->mask >= 256 * MIN_INTERN_CAPACITY && before < table->mask / 16) {
        intern_resize(table, ((size_t)table->mask + 1) / 2);
    }
}

// ---- Making strings ----

// Both have `length` bytes, which is at least two. Inline, as most strings are a word or two long.
ALWAYS_INLINE bool short_bytes_equal(const char *left, const char *right, size_t length) {
    if (length < 4) {
        return left[0] == right[0] && left[1] == right[1] && left[length - 1] == right[length - 1];
    }
    if (length <= 8) {
        return load_half(left) == load_half(right) &&
               load_half(left + length - 4) == load_half(right + length - 4);
    }
    for (size_t offset = 0; offset + 8 < length; offset += 8) {
        if (load_word(left + offset) != load_word(right + offset)) {
            return false;
        }
    }
    return load_word(left + length - 8) == load_word(right + length - 8);
}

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

static NEVER_INLINE String *intern_new(Thread *thread, const char *bytes, size_t length,
                                       uint32_t hash) {
    InternTable *table = &thread->vm->strings;
    if (table->count > table->mask / 2 && !intern_resize(table, 2 * ((size_t)table->mask + 1))) {
        raise_memory_error(thread);
    }
    String *string = gc_alloc_fixed(thread, TAG_STRING, string_size(length));
    memcpy(start_string(string, length, hash)->bytes, bytes, length);
    intern_insert(table, (InternEntry){string, hash});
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
    for (uint32_t index = hash & table->mask;; index = (index + 1) & table->mask) {
        const InternEntry *entry = &table->entries[index];
        String *string = entry->string;
        if (!string) {
            return intern_new(thread, bytes, length, hash);
        }
        if (entry->hash == hash && string->length == length &&
            short_bytes_equal(string->bytes, bytes, length)) {
            return string;
        }
    }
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
    intern_insert(&vm->strings, (InternEntry){start_permanent(string, text, length, hash), hash});
    return string;
}

void strings_open(Vm *vm) {
    // The kernel gives every process sixteen random bytes.
    const char *random = (const char *)getauxval(AT_RANDOM);
    vm->strings.seed = 0x165667b19e3779f9u;
    if (!vm->options.repeatable) {
        vm->strings.seed ^= fold_multiply(load_word(random), load_word(random + 8));
    }
    if (!intern_resize(&vm->strings, MIN_INTERN_CAPACITY)) {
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
    const char *name = setlocale(LC_COLLATE, NULL);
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
    int order = (uint8_t)left->bytes[0] - (uint8_t)right->bytes[0];
    if (order == 0) {
        order = memcmp(left->bytes, right->bytes, shared);
    }
    return order != 0 ? order : (left->length > shared) - (right->length > shared);
}
