// Library functions, compiled inline for their usual arguments. In every other case the C function
// is called, so it stays the definition.
#include "vm/jit/lookup.h"

#include "vm/lib/functions.h"
#include "vm/lib/library.h"
#include "vm/runtime/number.h"
#include "vm/runtime/table.h"

enum { MAX_UNPACKED = 8, MAX_COMPARED = 4 };

// Once its guards are through, a builtin leaves its results in slots, and says which.
typedef struct {
    Builtin builtin;
    int arguments;
    int count;
    int results; // At first the slot after the function's, which is free.
    int result_count;
} Call;

typedef Outcome Inliner(Compiler *self, Call *call);

unsigned constant_builtin(Compiler *self, int slot) {
    return tag_of(self, slot) == TAG_NATIVE && is_constant(self, slot)
               ? ((const Native *)slot_at(self, slot)->constant)->builtin
               : BUILTIN_NONE;
}

static Outcome expect(Compiler *self, const Call *call, int index, unsigned tag) {
    if (index >= call->count) {
        return GIVE_UP;
    }
    TRY(know_tag(self, call->arguments + index));
    return tag_of(self, call->arguments + index) == tag ? GO_ON : GIVE_UP;
}

static Outcome expect_table(Compiler *self, const Call *call, int index) {
    TRY(expect(self, call, index, TAG_TABLE));
    return can_inspect(self, call->arguments + index) ? GO_ON : defer(self);
}

static Outcome expect_number(Compiler *self, const Call *call, int index) {
    Outcome outcome = expect(self, call, index, TAG_FLOAT);
    return outcome == GIVE_UP ? expect(self, call, index, TAG_INTEGER) : outcome;
}

static Outcome expect_lack(Compiler *self, int object, Metamethod event) {
    return is_nil(metamethod_of(self->vm, self->witnesses[object], event))
               ? know_lack(self, object, event)
               : GIVE_UP;
}

static Outcome give_arguments(Call *call, int first, int count) {
    call->results = call->arguments + first;
    call->result_count = count;
    return GO_ON;
}

// ---- The basic library ----

static Outcome inline_assert(Compiler *self, Call *call) {
    if (call->count < 1 || tag_of(self, call->arguments) <= TAG_FALSE) {
        return GIVE_UP;
    }
    if (tag_of(self, call->arguments) == TAG_UNKNOWN) {
        emit_immediate(self->code, CMP_8, tag_place(call->arguments), TAG_FALSE);
        rule_out_if(self, IF_BELOW_EQUAL, TRIED_FAST_PATH);
    }
    return give_arguments(call, 0, call->count);
}

static Outcome inline_type(Compiler *self, Call *call) {
    TRY(call->count < 1 ? GIVE_UP : know_tag(self, call->arguments));
    define_constant(self, call->results,
                    string_value(self->vm->type_names[tag_type(tag_of(self, call->arguments))]));
    return GO_ON;
}

static Outcome inline_tonumber(Compiler *self, Call *call) {
    TRY(call->count == 1 ? expect_number(self, call, 0) : GIVE_UP);
    return give_arguments(call, 0, 1);
}

static Outcome inline_select(Compiler *self, Call *call) {
    int selector = call->arguments;
    TRY(call->count < 1 ? GIVE_UP : know_tag(self, selector));
    if (!has_witness(self, selector)) {
        return defer(self);
    }
    Value witness = self->witnesses[selector];
    if (witness.tag == TAG_STRING && witness.as.string == self->vm->characters['#']) {
        know_identity(self, selector);
        define_constant(self, call->results, integer_value(call->count - 1));
        return GO_ON;
    }
    int64_t first = witness.as.integer < 0 ? call->count + witness.as.integer : witness.as.integer;
    if (witness.tag != TAG_INTEGER || first < 1) {
        return GIVE_UP;
    }
    know_identity(self, selector);
    first = first < call->count ? first : call->count;
    return give_arguments(call, (int)first, call->count - (int)first);
}

static Outcome inline_getmetatable(Compiler *self, Call *call) {
    TRY(call->count < 1 ? GIVE_UP : know_tag(self, call->arguments));
    TRY(can_inspect(self, call->arguments) ? GO_ON : defer(self));
    TRY(find_metamethod(self, call->arguments, META_METATABLE));
    int protection = scratch_slot(self);
    define_copy(self, call->results,
                protection + (tag_of(self, protection) == TAG_NIL ? SCRATCH_METATABLE : 0));
    return GO_ON;
}

// Only for a table that has no metatable yet, and has a shared shape.
static Outcome inline_setmetatable(Compiler *self, Call *call) {
    int table = call->arguments, metatable = table + 1;
    TRY(expect(self, call, 0, TAG_TABLE));
    TRY(expect(self, call, 1, TAG_TABLE));
    const Slot *known = slot_at(self, table), *meta = slot_at(self, metatable);
    if (known->kind != NO_METATABLE || !known->shape) {
        TRY(expect_table(self, call, 0));
        if (self->witnesses[table].as.table->metatable) {
            return GIVE_UP;
        }
        know_no_metatable(self, table);
    }
    if (know_shape(self, table)->unique) {
        return GIVE_UP;
    }
    const Shape *shape = self->vm->shapes.by_id[meta->shape];
    bool is_settled = meta->shape > SHAPE_DICTIONARY && !shape->unique;
    if (!is_settled || shape->metamethods >> META_GC & 1) {
        TRY(expect_table(self, call, 1));
        if (!is_nil(metatable_lookup(self->vm, self->witnesses[metatable].as.table, META_GC))) {
            return GIVE_UP;
        }
        TRY(know_metatable_lacks(self, metatable, META_GC));
    }
    store_payload(self, metatable, FIELD(use(self, table), Table, metatable));
    escape(self, metatable);
    emit_barrier(self, table, metatable, STORED_FIELD, 0);
    bool lacks_newindex = is_settled && !(shape->metamethods >> META_NEWINDEX & 1);
    Constant kind = is_constant(self, metatable) ? (Constant)meta->constant : KIND_UNKNOWN;
    bool is_private = known->flags & IS_PRIVATE;
    for (int other = 0; other < (int)self->state.end; other++) {
        Slot *slot = slot_at(self, other);
        if (are_aliases(&self->state, table, other)) {
            slot->kind = kind;
            slot->flags =
                (slot->flags & (uint8_t)~LACKS_NEWINDEX) | (lacks_newindex ? LACKS_NEWINDEX : 0);
        } else if (slot->tag == TAG_TABLE && !is_private && !(slot->flags & IS_PRIVATE)) {
            slot->kind = slot->kind == NO_METATABLE ? KIND_UNKNOWN : slot->kind;
            slot->flags &= (uint8_t)~LACKS_NEWINDEX;
        }
    }
    self->heap_is_stale = true;
    return give_arguments(call, 0, 1);
}

static Outcome inline_pairs(Compiler *self, Call *call) {
    bool is_ipairs = call->builtin == BUILTIN_IPAIRS;
    TRY(is_ipairs ? expect(self, call, 0, TAG_TABLE) : expect_table(self, call, 0));
    TRY(is_ipairs ? GO_ON : expect_lack(self, call->arguments, META_PAIRS));
    Native *iterator = self->vm->builtins[is_ipairs ? BUILTIN_IPAIRS_STEP : BUILTIN_NEXT];
    define_constant(self, call->results, object_value(iterator, TAG_NATIVE));
    define_constant(self, call->arguments + 1, is_ipairs ? integer_value(0) : nil_value());
    call->result_count = 3;
    return GO_ON;
}

static Outcome inline_rawget(Compiler *self, Call *call) {
    int key = call->arguments + 1;
    Found found;
    TRY(expect_table(self, call, 0));
    TRY(call->count < 2 ? GIVE_UP : know_tag(self, key));
    TRY(has_witness(self, key) ? GO_ON : defer(self));
    TRY(locate(self, call->arguments, key, false, &found));
    load_found(self, call->results, &found, 0);
    return GO_ON;
}

static Outcome inline_rawset(Compiler *self, Call *call) {
    TRY(call->count == 3 ? expect_table(self, call, 0) : GIVE_UP);
    TRY(assign_raw(self, call->arguments, call->arguments + 1, call->arguments + 2));
    return give_arguments(call, 0, 1);
}

static Outcome inline_rawequal(Compiler *self, Call *call) {
    int left = call->arguments, right = left + 1;
    TRY(call->count < 2 ? GIVE_UP : know_tag(self, left));
    TRY(know_tag(self, right));
    unsigned tag = tag_of(self, left);
    bool are_equal = tag == tag_of(self, right);
    if (is_number_tag(tag) ? is_number_tag(tag_of(self, right)) : are_equal && tag == TAG_STRING) {
        return GIVE_UP;
    }
    if (are_equal && tag_has_payload(tag)) {
        TRY(has_witness(self, left) && has_witness(self, right) ? GO_ON : defer(self));
        are_equal = self->witnesses[left].as.bits == self->witnesses[right].as.bits;
        Place other = use_place(self, right);
        encode(self->code, CMP, use(self, left), other);
        fail_if(self, are_equal ? IF_NOT_EQUAL : IF_EQUAL);
    }
    define_constant(self, call->results, boolean_value(are_equal));
    return GO_ON;
}

static Outcome inline_rawlen(Compiler *self, Call *call) {
    TRY(expect_table(self, call, 0));
    return load_length(self, call->results, call->arguments);
}

// ---- Mathematics ----

static Outcome inline_math_type(Compiler *self, Call *call) {
    TRY(expect_number(self, call, 0));
    Word word = tag_of(self, call->arguments) == TAG_INTEGER ? WORD_INTEGER : WORD_FLOAT;
    define_constant(self, call->results, string_value(self->vm->library->words[word]));
    return GO_ON;
}

static Outcome inline_round(Compiler *self, Call *call) {
    TRY(expect_number(self, call, 0));
    if (tag_of(self, call->arguments) == TAG_INTEGER) {
        return give_arguments(call, 0, 1);
    }
    Register number = use(self, call->arguments), result = take_register(self, false);
    emit_round(self->code, XMM0, number,
               call->builtin == BUILTIN_MATH_FLOOR ? ROUND_DOWN : ROUND_UP);
    encode(self->code, FLOAT_TO_INTEGER, result, in(XMM0));
    // What does not fit becomes the lowest integer, from which alone subtracting 1 overflows.
    emit_immediate(self->code, CMP, in(result), 1);
    rule_out_if(self, IF_OVERFLOW, TRIED_FAST_PATH);
    define(self, call->results, TAG_INTEGER, result, no_witness());
    return GO_ON;
}

static Outcome inline_abs(Compiler *self, Call *call) {
    TRY(expect_number(self, call, 0));
    unsigned tag = tag_of(self, call->arguments);
    Register number = use(self, call->arguments), result = take_register(self, tag == TAG_FLOAT);
    emit_move(self->code, result, number);
    if (tag == TAG_FLOAT) {
        encode(self->code, AND_FLOAT, result, DATA(other_bits));
    } else {
        emit_unary(self->code, NEG, in(result));
        encode(self->code, MOVE_IF + IF_NEGATIVE, result, in(number));
    }
    define(self, call->results, tag, result, no_witness());
    return GO_ON;
}

// The answer's tag depends on which of the two it is, so each gets a path.
static Outcome extreme_of_mixed(Compiler *self, Call *call) {
    int first = call->arguments, second = first + 1;
    bool is_max = call->builtin == BUILTIN_MATH_MAX;
    TRY(has_witness(self, first) && has_witness(self, second) ? GO_ON : defer(self));
    int lower = is_max ? first : second, upper = is_max ? second : first;
    bool takes_second = numbers_less(self->witnesses[lower], self->witnesses[upper]);
    TRY(compare_floats(self, upper, lower));
    fail_if(self, takes_second ? IF_BELOW_EQUAL : IF_ABOVE);
    return give_arguments(call, takes_second, 1);
}

static Outcome inline_extreme(Compiler *self, Call *call) {
    bool is_max = call->builtin == BUILTIN_MATH_MAX;
    TRY(call->count <= MAX_COMPARED ? expect_number(self, call, 0) : GIVE_UP);
    unsigned tag = tag_of(self, call->arguments);
    for (int i = 1; i < call->count; i++) {
        TRY(expect_number(self, call, i));
        if (tag_of(self, call->arguments + i) != tag) {
            return call->count == 2 ? extreme_of_mixed(self, call) : GIVE_UP;
        }
    }
    Register result = take_register(self, tag == TAG_FLOAT);
    load_payload(self, result, call->arguments);
    for (int i = 1; i < call->count; i++) {
        if (tag == TAG_FLOAT) {
            load_payload(self, XMM0, call->arguments + i);
            encode(self->code, is_max ? MAX_FLOAT : MIN_FLOAT, XMM0, in(result));
            emit_move(self->code, result, XMM0);
        } else {
            Place other = use_place(self, call->arguments + i);
            encode(self->code, CMP, result, other);
            encode(self->code, MOVE_IF + (is_max ? IF_LESS : IF_GREATER), result, other);
        }
    }
    define(self, call->results, tag, result, no_witness());
    return GO_ON;
}

static Outcome inline_sqrt(Compiler *self, Call *call) {
    TRY(expect_number(self, call, 0));
    Place number = use_as_float(self, call->arguments, XMM0);
    Register result = take_register(self, true);
    encode(self->code, XOR_FLOAT, result, in(result));
    encode(self->code, SQRT_FLOAT, result, number);
    define(self, call->results, TAG_FLOAT, result, no_witness());
    return GO_ON;
}

static Outcome inline_elementary(Compiler *self, Call *call) {
    static double (*const functions[BUILTIN_COUNT])(double) = {[BUILTIN_MATH_COS] = cos,
                                                               [BUILTIN_MATH_EXP] = exp,
                                                               [BUILTIN_MATH_LOG] = log,
                                                               [BUILTIN_MATH_SIN] = sin};
    TRY(call->count == 1 ? expect_number(self, call, 0) : GIVE_UP);
    call_float_function(self, call->results, functions[call->builtin], call->arguments,
                        call->arguments);
    return GO_ON;
}

static Outcome inline_random(Compiler *self, Call *call) {
    int high = call->arguments + call->count - 1, low = high - 1;
    for (int i = 0; i < call->count; i++) {
        TRY(i < 2 ? expect(self, call, i, TAG_INTEGER) : GIVE_UP);
    }
    if (call->count == 1) {
        low = scratch_slot(self);
        define_constant(self, low, integer_value(1));
    }
    if (call->count) {
        load_payload(self, RAX, low);
        load_payload(self, RCX, high);
        encode(self->code, CMP, RAX, in(RCX));
        rule_out_if(self, IF_GREATER, TRIED_FAST_PATH);
    }
    prepare_pure_call(self);
    if (call->count) {
        emit_move(self->code, RSI, RAX);
        emit_move(self->code, RDX, RCX);
    }
    emit_constant(self->code, RDI, (uintptr_t)self->vm->library->random);
    finish_pure_call(self, call->count ? (void *)random_between : (void *)random_float);
    Register result = take_register(self, !call->count);
    emit_move(self->code, result, call->count ? RAX : XMM0);
    define(self, call->results, call->count ? TAG_INTEGER : TAG_FLOAT, result, no_witness());
    return GO_ON;
}

// ---- Strings ----

// Loads the byte at a position from 1 on into EAX, if that lies within the string.
static void load_byte(Compiler *self, int string, int position) {
    Register holder = use(self, string);
    load_payload(self, RAX, position);
    emit_immediate(self->code, SUB, in(RAX), 1);
    encode(self->code, CMP, RAX, FIELD(holder, String, length));
    rule_out_if(self, IF_ABOVE_EQUAL, TRIED_FAST_PATH);
    encode(self->code, LOAD_8, RAX, at_index(holder, RAX, 0, offsetof(String, bytes)));
}

static void give_character(Compiler *self, const Call *call) {
    Register result = take_register(self, false);
    encode(self->code, LOAD, result, at_index(VM, RAX, 3, offsetof(Vm, characters)));
    define(self, call->results, TAG_STRING, result, no_witness());
}

// string.byte and string.sub, for one byte.
static Outcome inline_slice(Compiler *self, Call *call) {
    int first = call->arguments + 1, last = first + 1;
    bool is_byte = call->builtin == BUILTIN_STRING_BYTE;
    TRY(expect(self, call, 0, TAG_STRING));
    if (is_byte && call->count == 1) {
        first = scratch_slot(self);
        define_constant(self, first, integer_value(1));
    } else {
        TRY(expect(self, call, 1, TAG_INTEGER));
    }
    if (!is_byte || call->count > 2) {
        TRY(expect(self, call, 2, TAG_INTEGER));
        if (!are_aliases(&self->state, first, last)) {
            TRY(has_witness(self, first) && has_witness(self, last) ? GO_ON : defer(self));
            if (self->witnesses[first].as.bits != self->witnesses[last].as.bits) {
                return GIVE_UP;
            }
            Place place = use_place(self, last);
            encode(self->code, CMP, use(self, first), place);
            rule_out_if(self, IF_NOT_EQUAL, TRIED_FAST_PATH);
        }
    }
    load_byte(self, call->arguments, first);
    if (is_byte) {
        Register result = take_register(self, false);
        emit_move(self->code, result, RAX);
        define(self, call->results, TAG_INTEGER, result, no_witness());
    } else {
        give_character(self, call);
    }
    return GO_ON;
}

static Outcome inline_char(Compiler *self, Call *call) {
    TRY(call->count == 1 ? expect(self, call, 0, TAG_INTEGER) : GIVE_UP);
    load_payload(self, RAX, call->arguments);
    emit_immediate(self->code, CMP, in(RAX), UINT8_MAX);
    rule_out_if(self, IF_ABOVE, TRIED_FAST_PATH);
    give_character(self, call);
    return GO_ON;
}

static Outcome inline_len(Compiler *self, Call *call) {
    TRY(expect(self, call, 0, TAG_STRING));
    load_string_length(self, call->results, call->arguments);
    return GO_ON;
}

// ---- Tables ----

// Leaves the length of the first argument in a scratch slot.
static Outcome expect_sequence(Compiler *self, const Call *call, int count, int *length) {
    TRY(call->count == count ? expect_table(self, call, 0) : GIVE_UP);
    TRY(expect_lack(self, call->arguments, META_LEN));
    TRY(call->builtin == BUILTIN_TABLE_INSERT ? expect_lack(self, call->arguments, META_NEWINDEX)
                                              : GO_ON);
    TRY(call->builtin == BUILTIN_TABLE_UNPACK ? expect_lack(self, call->arguments, META_INDEX)
                                              : GO_ON);
    *length = scratch_slot(self) + SCRATCH_KEY;
    return load_length(self, *length, call->arguments);
}

static Outcome inline_insert(Compiler *self, Call *call) {
    int value = call->arguments + 1, key;
    TRY(call->count == 2 && !(self->tried & TRIED_ARRAY) ? know_tag(self, value) : GIVE_UP);
    TRY(tag_of(self, value) == TAG_NIL ? GIVE_UP : expect_sequence(self, call, 2, &key));
    emit_immediate(self->code, ADD, in(use(self, key)), 1);
    call->result_count = 0;
    return append_element(self, call->arguments, key, value);
}

static Outcome inline_remove(Compiler *self, Call *call) {
    int table = call->arguments, key;
    TRY(expect_sequence(self, call, 1, &key));
    Value element =
        table_get_integer(self->witnesses[table].as.table, self->witnesses[key].as.integer);
    if (self->witnesses[key].as.integer == 0 || is_nil(element)) {
        encode(self->code, TEST, use(self, key), in(use(self, key)));
        fail_if(self, IF_NOT_EQUAL);
        return GIVE_UP;
    }
    Found found = locate_element(self, table, key);
    found.witness = element;
    load_found(self, call->results, &found, 0);
    emit_immediate(self->code, STORE_8, found.tag, TAG_NIL);
    emit_immediate(self->code, SUB_32, FIELD(use(self, table), Table, array_length), 1);
    self->heap_is_stale = true;
    return GO_ON;
}

static Outcome inline_unpack(Compiler *self, Call *call) {
    int length;
    TRY(expect_sequence(self, call, 1, &length));
    const Table *witness = self->witnesses[call->arguments].as.table;
    if (witness->array_length > MAX_UNPACKED || !claim_slots(self, call->results + MAX_UNPACKED)) {
        return GIVE_UP;
    }
    know_identity(self, length);
    encode(self->code, LOAD, RAX, FIELD(use(self, call->arguments), Table, array));
    call->result_count = (int)witness->array_length;
    for (int i = 0; i < call->result_count; i++) {
        encode(self->code, LOAD, RDX, at(RAX, i * (ptrdiff_t)sizeof(Payload)));
        encode(self->code, STORE, RDX, payload_place(call->results + i));
        encode(self->code, LOAD_8, RDX, at(RAX, -1 - i));
        encode(self->code, STORE, RDX, tag_place(call->results + i));
        define_in_memory(self, call->results + i, TAG_UNKNOWN,
                         vector_get(witness->array, (size_t)i));
    }
    return GO_ON;
}

static Inliner *const inliners[BUILTIN_COUNT] = {
    [BUILTIN_ASSERT] = inline_assert,       [BUILTIN_GETMETATABLE] = inline_getmetatable,
    [BUILTIN_IPAIRS] = inline_pairs,        [BUILTIN_PAIRS] = inline_pairs,
    [BUILTIN_RAWEQUAL] = inline_rawequal,   [BUILTIN_RAWGET] = inline_rawget,
    [BUILTIN_RAWLEN] = inline_rawlen,       [BUILTIN_RAWSET] = inline_rawset,
    [BUILTIN_SELECT] = inline_select,       [BUILTIN_SETMETATABLE] = inline_setmetatable,
    [BUILTIN_TONUMBER] = inline_tonumber,   [BUILTIN_TYPE] = inline_type,
    [BUILTIN_MATH_ABS] = inline_abs,        [BUILTIN_MATH_CEIL] = inline_round,
    [BUILTIN_MATH_COS] = inline_elementary, [BUILTIN_MATH_EXP] = inline_elementary,
    [BUILTIN_MATH_FLOOR] = inline_round,    [BUILTIN_MATH_LOG] = inline_elementary,
    [BUILTIN_MATH_MAX] = inline_extreme,    [BUILTIN_MATH_MIN] = inline_extreme,
    [BUILTIN_MATH_RANDOM] = inline_random,  [BUILTIN_MATH_SIN] = inline_elementary,
    [BUILTIN_MATH_SQRT] = inline_sqrt,      [BUILTIN_MATH_TYPE] = inline_math_type,
    [BUILTIN_STRING_BYTE] = inline_slice,   [BUILTIN_STRING_CHAR] = inline_char,
    [BUILTIN_STRING_LEN] = inline_len,      [BUILTIN_STRING_SUB] = inline_slice,
    [BUILTIN_TABLE_INSERT] = inline_insert, [BUILTIN_TABLE_REMOVE] = inline_remove,
    [BUILTIN_TABLE_UNPACK] = inline_unpack,
};

Outcome translate_builtin(Compiler *self, int function, int count) {
    Call call = {constant_builtin(self, function), function + HEADER_SLOTS, count, function + 1, 1};
    if (!inliners[call.builtin] || self->tried & TRIED_FAST_PATH) {
        return GIVE_UP;
    }
    TRY(inliners[call.builtin](self, &call));
    count_inlined_builtin(self, function);
    return deliver_results(self, call.results, call.result_count);
}
