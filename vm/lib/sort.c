// table.sort.
//
// A list of only integers, only floats or only strings, in their natural order, is sorted in place
// by its payloads, where no Lua code can watch. All else gets a median-of-three quicksort that
// fetches each element anew, since any comparison may change or move the list.
#include "vm/lib/functions.h"
#include "vm/lib/sequence.h"
#include "vm/runtime/call.h"

// Poor pivots in a row mean a pattern in the input. Scattered ones, from a fixed sequence, break
// it.
static size_t scatter(uint64_t *state, size_t count) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*state >> 33) % count;
}

static bool is_lopsided(size_t smaller, size_t whole) {
    return smaller < (whole - smaller) / 128;
}

// ---- Payloads ----

typedef void PayloadSorter(Payload *items, size_t count, const Payload *floor, uint64_t seed);

ALWAYS_INLINE bool precedes(Tag tag, Payload left, Payload right) {
    if (tag == TAG_STRING) {
        return strings_compare(left.string, right.string) < 0;
    }
    return tag == TAG_INTEGER ? left.integer < right.integer : left.number < right.number;
}

ALWAYS_INLINE void exchange(Payload *left, Payload *right) {
    Payload held = *left;
    *left = *right;
    *right = held;
}

ALWAYS_INLINE void sort_by_insertion(Tag tag, Payload *items, size_t count) {
    for (size_t next = 1; next < count; next++) {
        Payload item = items[next];
        size_t place = next;
        for (; place > 0 && precedes(tag, item, items[place - 1]); place--) {
            items[place] = items[place - 1];
        }
        items[place] = item;
    }
}

// Moves what precedes items[0] (or, with `equal`, does not follow it) before it, and returns its
// new index. No branch depends on a comparison.
ALWAYS_INLINE size_t split_payloads(Tag tag, Payload *items, size_t count, bool equal) {
    Payload pivot = items[0];
    size_t split = 1;
    for (size_t index = 1; index < count; index++) {
        Payload item = items[index];
        items[index] = items[split];
        items[split] = item;
        split += equal ? !precedes(tag, pivot, item) : precedes(tag, item, pivot);
    }
    exchange(items, items + split - 1);
    return split - 1;
}

// `floor`, unless nullptr, is an item that none of these precedes. `seed` is 0 until a pivot was
// poor.
ALWAYS_INLINE void sort_payloads(Tag tag, PayloadSorter *recurse, Payload *items, size_t count,
                                 const Payload *floor, uint64_t seed) {
    while (count > 16) {
        Payload *low = items + (seed ? scatter(&seed, count) : count / 4);
        Payload *middle = items + (seed ? scatter(&seed, count) : count / 2);
        Payload *high = items + (seed ? scatter(&seed, count) : count - count / 4);
        bool rising = precedes(tag, *low, *middle);
        if (rising != precedes(tag, *middle, *high)) {
            middle = rising == precedes(tag, *low, *high) ? high : low;
        }
        exchange(items, middle);
        bool repeats = floor && !precedes(tag, *floor, items[0]);
        size_t before = repeats ? split_payloads(tag, items, count, true)
                                : split_payloads(tag, items, count, false);
        size_t after = count - before - 1;
        seed += is_lopsided(before < after ? before : after, count);
        if (!repeats && before > after) {
            recurse(items + before + 1, after, items + before, seed);
            count = before;
            continue;
        }
        if (!repeats) {
            recurse(items, before, floor, seed);
        }
        floor = items + before;
        items += before + 1;
        count = after;
    }
    sort_by_insertion(tag, items, count);
}

static void sort_integers(Payload *items, size_t count, const Payload *floor, uint64_t seed) {
    sort_payloads(TAG_INTEGER, sort_integers, items, count, floor, seed);
}

static void sort_floats(Payload *items, size_t count, const Payload *floor, uint64_t seed) {
    sort_payloads(TAG_FLOAT, sort_floats, items, count, floor, seed);
}

static void sort_strings(Payload *items, size_t count, const Payload *floor, uint64_t seed) {
    sort_payloads(TAG_STRING, sort_strings, items, count, floor, seed);
}

static bool sort_if_uniform(Vm *vm, Table *table, size_t count) {
    Payload *items = table->array;
    Tag tag = *vector_tag(items, 0);
    for (size_t index = 0; index < count; index++) {
        if (*vector_tag(items, index) != tag || (tag == TAG_FLOAT && isnan(items[index].number))) {
            return false;
        }
    }
    if (tag == TAG_STRING) {
        sort_strings(items, count, nullptr, 0);
        elements_changed(vm, table, 0, count);
    } else if (tag == TAG_INTEGER || tag == TAG_FLOAT) {
        (tag == TAG_INTEGER ? sort_integers : sort_floats)(items, count, nullptr, 0);
    } else {
        return false;
    }
    return true;
}

// ---- Any list, any order ----

// The stack's slots, counted from 1 as arguments are. Comparisons read the last three.
enum { LIST = 1, ORDER, PIVOT, LEFT, RIGHT };

ALWAYS_INLINE void fetch(Thread *thread, int slot, int64_t key) {
    Value element = sequence_get(thread, LIST, key);
    thread->base[slot - 1] = element;
}

ALWAYS_INLINE void put(Thread *thread, int slot, int64_t key) {
    sequence_set(thread, LIST, key, value_load(thread->base + slot - 1));
}

ALWAYS_INLINE bool slot_precedes(Thread *thread, int first, int second) {
    Value order = value_load(thread->base + ORDER - 1);
    Value left = value_load(thread->base + first - 1);
    Value right = value_load(thread->base + second - 1);
    if (is_nil(order)) {
        return is_number(left) && is_number(right) ? numbers_less(left, right)
                                                   : operate_compare(thread, LUA_OPLT, left, right);
    }
    Value *call = callback_begin(thread, order);
    stack_push(thread, left);
    stack_push(thread, right);
    return is_truthy(call_back(thread, call));
}

// True if the two had to change places.
static bool order_pair(Thread *thread, int64_t first, int64_t second) {
    fetch(thread, LEFT, first);
    fetch(thread, RIGHT, second);
    if (!slot_precedes(thread, RIGHT, LEFT)) {
        return false;
    }
    put(thread, RIGHT, first);
    put(thread, LEFT, second);
    return true;
}

// The ends are on their right sides already, so a consistent order stops both scans in time.
static int64_t split_list(Thread *thread, int64_t low, int64_t middle, int64_t high) {
    fetch(thread, PIVOT, middle);
    fetch(thread, RIGHT, high - 1);
    put(thread, RIGHT, middle);
    put(thread, PIVOT, high - 1);
    int64_t up = low;
    int64_t down = high - 1;
    for (bool consistent = true;;) {
        while (consistent && (fetch(thread, LEFT, ++up), slot_precedes(thread, LEFT, PIVOT))) {
            consistent = up < high - 1;
        }
        while (consistent && (fetch(thread, RIGHT, --down), slot_precedes(thread, PIVOT, RIGHT))) {
            consistent = down >= up;
        }
        if (!consistent) {
            library_error(thread, "invalid order function for sorting");
        }
        if (down < up) {
            put(thread, LEFT, high - 1);
            put(thread, PIVOT, up);
            return up;
        }
        put(thread, RIGHT, up);
        put(thread, LEFT, down);
    }
}

// Programs come to rely on the order of ties: it is that of the reference until a pivot is poor.
static void sort_list(Thread *thread, int64_t low, int64_t high, uint64_t seed) {
    while (low < high) {
        size_t span = (size_t)(high - low);
        order_pair(thread, low, high);
        if (span == 1) {
            return;
        }
        int64_t middle = low + (int64_t)(seed ? 1 + scatter(&seed, span - 1) : span / 2);
        if (!order_pair(thread, low, middle)) {
            order_pair(thread, middle, high);
        }
        if (span == 2) {
            return;
        }
        int64_t split = split_list(thread, low, middle, high);
        if (split - low < high - split) {
            seed += is_lopsided((size_t)(split - low), span);
            sort_list(thread, low, split - 1, seed);
            low = split + 1;
        } else {
            seed += is_lopsided((size_t)(high - split), span);
            sort_list(thread, split + 1, high, seed);
            high = split - 1;
        }
    }
}

int table_sort(lua_State *thread) {
    int64_t count = sequence_length(thread, NEEDS_READING | NEEDS_WRITING);
    if (count < 2) {
        return 0;
    }
    check_argument(thread, count < INT_MAX, LIST, "array too big");
    if (!is_nil(argument(thread, ORDER))) {
        check_function(thread, ORDER);
    } else if (holds_element(argument(thread, LIST), count) &&
               sort_if_uniform(thread->vm, payload_at(thread, LIST).table, (size_t)count)) {
        return 0;
    }
    lua_settop(thread, RIGHT);
    sort_list(thread, 1, count, 0);
    return 0;
}
