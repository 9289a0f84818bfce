// The table library, but for sorting.
#include "vm/lib/buffer.h"
#include "vm/lib/functions.h"
#include "vm/lib/sequence.h"

void check_imitation(Thread *thread, int position, unsigned needs) {
    for (; needs != 0; needs &= needs - 1) {
        if (is_nil(metamethod_of(thread->vm, argument(thread, position), __builtin_ctz(needs)))) {
            argument_type_error(thread, position, "table");
        }
    }
}

void elements_changed(Vm *vm, Table *table, size_t first, size_t count) {
    if (!(table->flags & OBJECT_BARRIER)) {
        return;
    }
    // Visiting the whole table once is cheaper than looking at much of it now.
    if (count > table->array_length / 16) {
        gc_remember(vm, (Object *)table);
        return;
    }
    for (size_t index = first; index < first + count; index++) {
        table_store_element(vm, table, index, vector_get(table->array, index));
    }
}

// Whether the `count` keys from `first` on lie in the array part, out of sight of metamethods.
static bool is_dense(Value list, int64_t first, uint64_t count) {
    if (list.tag != TAG_TABLE) {
        return false;
    }
    Table *table = list.as.table;
    if (first < 1 || count > table->array_length ||
        (uint64_t)first - 1 > table->array_length - count) {
        return false;
    }
    return !table->metatable ||
           !memchr(vector_tag(table->array, (size_t)first + count - 2), TAG_NIL, count);
}

// Copies `count` elements, at least one, between the arguments at two positions.
static void move_elements(Thread *thread, int source, int64_t from, int target, int64_t to,
                          uint64_t count, bool backwards) {
    if (is_dense(argument(thread, source), from, count) &&
        is_dense(argument(thread, target), to, count)) {
        Payload *origin = payload_at(thread, source).table->array;
        Table *table = payload_at(thread, target).table;
        memmove(table->array + to - 1, origin + from - 1, count * sizeof *origin);
        memmove(vector_tag(table->array, (size_t)to + count - 2),
                vector_tag(origin, (size_t)from + count - 2), count);
        elements_changed(thread->vm, table, (size_t)to - 1, count);
        return;
    }
    for (uint64_t step = 0; step < count; step++) {
        uint64_t offset = backwards ? count - 1 - step : step;
        Value value = sequence_get(thread, source, (int64_t)((uint64_t)from + offset));
        sequence_set(thread, target, (int64_t)((uint64_t)to + offset), value);
    }
}

static int table_insert(lua_State *thread) {
    int64_t length = sequence_length(thread, NEEDS_READING | NEEDS_WRITING);
    int64_t end = (int64_t)((uint64_t)length + 1);
    if (LIKELY(argument_count(thread) == 2)) {
        sequence_set(thread, 1, end, argument(thread, 2));
        return 0;
    }
    if (argument_count(thread) != 3) {
        library_error(thread, "wrong number of arguments to 'insert'");
    }
    int64_t key = check_integer(thread, 2);
    check_argument(thread, (uint64_t)key - 1 < (uint64_t)end, 2, "position out of bounds");
    if (key < end) {
        // The first move makes the list longer, so that the others stay inside it.
        sequence_set(thread, 1, end, sequence_get(thread, 1, length));
        if (key < length) {
            move_elements(thread, 1, key, 1, key + 1, (uint64_t)length - (uint64_t)key, true);
        }
    }
    sequence_set(thread, 1, key, argument(thread, 3));
    return 0;
}

static int table_remove(lua_State *thread) {
    int64_t length = sequence_length(thread, NEEDS_READING | NEEDS_WRITING);
    int64_t key = optional_integer(thread, 2, length);
    check_argument(thread, key == length || (uint64_t)key - 1 <= (uint64_t)length, 2,
                   "position out of bounds");
    stack_push(thread, sequence_get(thread, 1, key));
    if (key < length) {
        move_elements(thread, 1, key + 1, 1, key, (uint64_t)length - (uint64_t)key, false);
        key = length;
    }
    sequence_set(thread, 1, key, nil_value());
    return 1;
}

static int table_move(lua_State *thread) {
    int64_t first = check_integer(thread, 2);
    int64_t last = check_integer(thread, 3);
    int64_t to = check_integer(thread, 4);
    int target = is_nil(argument(thread, 5)) ? 1 : 5;
    check_sequence(thread, 1, NEEDS_READING);
    check_sequence(thread, target, NEEDS_WRITING);
    if (first <= last) {
        uint64_t span = (uint64_t)last - (uint64_t)first;
        check_argument(thread, span < INT64_MAX, 3, "too many elements to move");
        check_argument(thread, to <= INT64_MAX - (int64_t)span, 4, "destination wrap around");
        bool backwards =
            to > first && to <= last && (target == 1 || lua_compare(thread, 1, target, LUA_OPEQ));
        move_elements(thread, 1, first, target, to, span + 1, backwards);
    }
    return give(thread, argument(thread, target));
}

// ---- Joining ----

// A run of strings in the array part is measured first, and then copied straight into the result.
static bool give_joined_strings(Thread *thread, const String *separator, size_t first, size_t end) {
    Payload *array = payload_at(thread, 1).table->array;
    size_t length = separator->length * (end - first - 1);
    for (size_t index = first; index < end; index++) {
        if (*vector_tag(array, index) != TAG_STRING) {
            return false;
        }
        length += array[index].string->length;
    }
    SizedResult result;
    char *next = sized_result_open(&result, thread, length);
    array = payload_at(thread, 1).table->array; // It may have moved.
    next = copy_bytes(next, array[first].string->bytes, array[first].string->length);
    for (size_t index = first + 1; index < end; index++) {
        next = copy_bytes(next, separator->bytes, separator->length);
        next = copy_bytes(next, array[index].string->bytes, array[index].string->length);
    }
    return sized_result_give(&result, thread);
}

static int table_concat(lua_State *thread) {
    int64_t length = sequence_length(thread, NEEDS_READING);
    const String *separator = optional_string(thread, 2);
    int64_t first = optional_integer(thread, 3, 1);
    int64_t last = optional_integer(thread, 4, length);
    if (first > last) {
        return give(thread, string_value(thread->vm->empty_string));
    }
    if (holds_element(argument(thread, 1), first) && holds_element(argument(thread, 1), last) &&
        give_joined_strings(thread, separator, (size_t)first - 1, (size_t)last)) {
        return 1;
    }
    Buffer buffer;
    buffer_open(&buffer, thread);
    stack_push(thread, nil_value());
    for (int64_t key = first;; key++) {
        Value element = sequence_get(thread, 1, key);
        thread->top[-1] = element;
        if (UNLIKELY(!buffer_add_value(&buffer, element))) {
            library_error(thread, "invalid value (%s) at index %I in table for 'concat'",
                          luaL_typename(thread, -1), (lua_Integer)key);
        }
        if (key == last) {
            return buffer_give(&buffer);
        }
        buffer_add_string(&buffer, separator);
    }
}

// ---- Lists of values ----

static int table_pack(lua_State *thread) {
    size_t count = (size_t)argument_count(thread);
    Table *table = table_new(thread, count, 1);
    table = table_set_list(thread, table, 0, thread->base, count);
    table = table_set_field(thread, table, word_value(thread, WORD_COUNT).as.string,
                            integer_value((int64_t)count));
    return give(thread, table_value(table));
}

static int table_unpack(lua_State *thread) {
    int64_t first = optional_integer(thread, 2, 1);
    int64_t last = !is_nil(argument(thread, 3))        ? check_integer(thread, 3)
                   : argument_is(thread, 1, TAG_TABLE) ? sequence_length(thread, 0)
                                                       : luaL_len(thread, 1);
    if (first > last) {
        return 0;
    }
    uint64_t span = (uint64_t)last - (uint64_t)first;
    if (span >= INT_MAX - 1 || !lua_checkstack(thread, (int)span + 2)) {
        library_error(thread, "too many results to unpack");
    }
    if (is_dense(argument(thread, 1), first, span + 1)) {
        Payload *array = payload_at(thread, 1).table->array;
        Value *results = thread->top;
#pragma GCC unroll 4
        for (size_t offset = 0; offset <= span; offset++) {
            results[offset] = vector_get(array, (size_t)first - 1 + offset);
        }
        thread->top += span + 1;
        return (int)span + 1;
    }
    for (uint64_t offset = 0; offset <= span; offset++) {
        stack_push(thread, sequence_get(thread, 1, first + (int64_t)offset));
    }
    return (int)span + 1;
}

int luaopen_table(lua_State *thread) {
    static const LibraryFunction functions[] = {
        {"concat", table_concat, BUILTIN_NONE},
        {"insert", table_insert, BUILTIN_TABLE_INSERT},
        {"move", table_move, BUILTIN_NONE},
        {"pack", table_pack, BUILTIN_NONE},
        {"remove", table_remove, BUILTIN_TABLE_REMOVE},
        {"sort", table_sort, BUILTIN_NONE},
        {"unpack", table_unpack, BUILTIN_TABLE_UNPACK},
    };
    library_push(thread, functions, COUNT_OF(functions), 0);
    return 1;
}
