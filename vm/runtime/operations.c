#include "vm/runtime/operations.h"

#include "vm/runtime/call.h"
#include "vm/runtime/number.h"
#include "vm/runtime/table.h"

enum { MAX_INDEX_CHAIN = 2000, CONCAT_BUFFER_SIZE = 256 };

bool values_raw_equal(Value left, Value right) {
    if (left.tag != right.tag) {
        return is_number(left) && is_number(right) && numbers_equal(left, right);
    }
    switch (left.tag) {
    case TAG_FLOAT:
        return left.as.number == right.as.number;
    case TAG_STRING:
        return strings_equal(left.as.string, right.as.string);
    default:
        return !tag_has_payload(left.tag) || left.as.bits == right.as.bits;
    }
}

// ---- Indexing ----

static Value required_handler(Thread *thread, Value object, Metamethod event, Origin origin) {
    Value handler = metamethod_of(thread->vm, object, event);
    if (is_nil(handler)) {
        raise_type_error(thread, (Operand){object, origin}, "index");
    }
    return handler;
}

Value resolve_index(Thread *thread, Value *object, Value key, Origin origin, Value *result) {
    Vm *vm = thread->vm;
    Value holder = value_load(object);
    for (int links = 0; links < MAX_INDEX_CHAIN; links++, origin = ORIGIN_UNKNOWN) {
        Value handler;
        if (holder.tag == TAG_TABLE) {
            Value found = table_get(vm, holder.as.table, key);
            if (!is_nil(found) ||
                is_nil(handler = metatable_lookup(vm, holder.as.table->metatable, META_INDEX))) {
                *result = found;
                return nil_value();
            }
        } else {
            handler = required_handler(thread, holder, META_INDEX, origin);
        }
        if (is_function(handler)) {
            *object = holder;
            return handler;
        }
        holder = handler;
    }
    raise_error(thread, "'__index' chain too long; possible loop");
}

Value resolve_assignment(Thread *thread, Value store[3], bool key_is_literal, Origin origin) {
    Vm *vm = thread->vm;
    Value key = value_load(&store[1]);
    for (int links = 0; links < MAX_INDEX_CHAIN; links++, origin = ORIGIN_UNKNOWN) {
        Value handler;
        if (store[0].tag == TAG_TABLE) {
            Table *table = store[0].as.table;
            handler = table->metatable ? metatable_lookup(vm, table->metatable, META_NEWINDEX)
                                       : nil_value();
            if (is_nil(handler) || !is_nil(table_get(vm, table, key))) {
                if (key_is_literal && is_short_string(key)) {
                    table_set_field(thread, table, key.as.string, value_load(&store[2]));
                } else {
                    table_set(thread, table, key, value_load(&store[2]));
                }
                return nil_value();
            }
        } else {
            handler = required_handler(thread, store[0], META_NEWINDEX, origin);
        }
        if (is_function(handler)) {
            return handler;
        }
        store[0] = handler;
    }
    raise_error(thread, "'__newindex' chain too long; possible loop");
}

// ---- Arithmetic, comparison and length ----

static Value binary_handler(Vm *vm, Value left, Value right, Metamethod event) {
    Value handler = metamethod_of(vm, left, event);
    return is_nil(handler) ? metamethod_of(vm, right, event) : handler;
}

Value resolve_arithmetic(Thread *thread, int operation, Operand left, Operand right,
                         Value *result) {
    if (number_arithmetic(operation, left.value, right.value, result)) {
        return nil_value();
    }
    bool divides_by_zero = left.value.tag == TAG_INTEGER && right.value.tag == TAG_INTEGER;
    Value handler = binary_handler(thread->vm, left.value, right.value, META_ADD + operation);
    if (is_nil(handler) || divides_by_zero) {
        raise_arithmetic_error(thread, operation, left, right);
    }
    return handler;
}

Value resolve_comparison(Thread *thread, int comparison, Value left, Value right, bool *result) {
    if (comparison == LUA_OPEQ) {
        *result = values_raw_equal(left, right);
        bool may_differ =
            left.tag == right.tag && (left.tag == TAG_TABLE || left.tag == TAG_USERDATA);
        return *result || !may_differ ? nil_value()
                                      : binary_handler(thread->vm, left, right, META_EQ);
    }
    if (is_number(left) && is_number(right)) {
        *result = (comparison == LUA_OPLT ? numbers_less : numbers_less_equal)(left, right);
        return nil_value();
    }
    if (left.tag == TAG_STRING && right.tag == TAG_STRING) {
        *result = strings_compare(left.as.string, right.as.string) < (comparison == LUA_OPLE);
        return nil_value();
    }
    Value handler =
        binary_handler(thread->vm, left, right, comparison == LUA_OPLT ? META_LT : META_LE);
    if (is_nil(handler)) {
        raise_compare_error(thread, left, right);
    }
    return handler;
}

Value resolve_length(Thread *thread, Operand operand, Value *result) {
    Value value = operand.value;
    if (value.tag == TAG_STRING) {
        *result = integer_value((int64_t)value.as.string->length);
        return nil_value();
    }
    Value handler = metamethod_of(thread->vm, value, META_LEN);
    if (is_nil(handler)) {
        if (value.tag != TAG_TABLE) {
            raise_type_error(thread, operand, "get length of");
        }
        *result = integer_value(table_length(value.as.table));
    }
    return handler;
}

// ---- Concatenation ----

static inline bool is_text(Value value) {
    return value.tag == TAG_STRING || is_number(value);
}

NEVER_INLINE static String *join_long(Thread *thread, Value *first, const Value *end) {
    size_t length = 0;
    for (Value *part = first; part < end; part++) {
        if (part->tag != TAG_STRING) {
            char text[NUMBER_TEXT_SIZE];
            *part = string_value(string_new(thread, text, number_to_text(*part, text)));
        }
        length += part->as.string->length;
        if (length > PTRDIFF_MAX / 2) {
            raise_error(thread, "string length overflow");
        }
    }
    String *joined = string_new_long(thread, length);
    char *next = joined->bytes;
    for (const Value *part = first; part < end; part++) {
        next = copy_bytes(next, part->as.string->bytes, part->as.string->length);
    }
    return joined;
}

static String *join(Thread *thread, Value *first, const Value *end) {
    static_assert((int)CONCAT_BUFFER_SIZE > SHORT_STRING_LIMIT,
                  "what does not fit is a long string");
    char buffer[CONCAT_BUFFER_SIZE + NUMBER_TEXT_SIZE];
    size_t length = 0;
    bool has_numbers = false;
    for (const Value *part = first; part < end; part++) {
        has_numbers |= part->tag != TAG_STRING;
        length += part->tag == TAG_STRING ? part->as.string->length : 0;
    }
    if (length > SHORT_STRING_LIMIT && !has_numbers) {
        return join_long(thread, first, end);
    }
    length = 0;
    for (const Value *part = first; part < end; part++) {
        if (part->tag != TAG_STRING) {
            length += number_to_text(value_load(part), buffer + length);
        } else if ((length += part->as.string->length) <= CONCAT_BUFFER_SIZE) {
            const String *string = part->as.string;
            copy_bytes(buffer + length - string->length, string->bytes, string->length);
        }
        if (length > CONCAT_BUFFER_SIZE) {
            return join_long(thread, first, end);
        }
    }
    return string_new(thread, buffer, length);
}

Value resolve_concatenation(Thread *thread, Value *first, size_t *count, Origin origin) {
    Value *end = first + *count, *run = end;
    while (run > first && is_text(run[-1])) {
        run--;
    }
    if (end - run >= 2) {
        *run = string_value(join(thread, run, end));
        end = run + 1;
        *count = (size_t)(end - first);
    }
    if (*count == 1) {
        return nil_value();
    }
    Value handler = binary_handler(thread->vm, end[-2], end[-1], META_CONCAT);
    if (is_nil(handler)) {
        Origin left = origin == ORIGIN_UNKNOWN ? origin : origin + (Origin)*count - 2;
        raise_concat_error(thread, (Operand){end[-2], left},
                           (Operand){end[-1], left + (origin != ORIGIN_UNKNOWN)});
    }
    return handler;
}

// ---- Whole operators, for C code ----

static Value call_handler(Thread *thread, Value handler, const Value *values, int count) {
    stack_reserve(thread, (size_t)count + 2);
    Value *slot = callback_begin(thread, handler);
    for (int i = 0; i < count; i++) {
        stack_push(thread, value_load(&values[i]));
    }
    return call_back(thread, slot);
}

static Operand unnamed(Value value) {
    return (Operand){value, ORIGIN_UNKNOWN};
}

Value operate_index(Thread *thread, Value object, Value key) {
    Value result, handler = resolve_index(thread, &object, key, ORIGIN_UNKNOWN, &result);
    return is_nil(handler) ? result : call_handler(thread, handler, (Value[]){object, key}, 2);
}

void operate_assign(Thread *thread, Value object, Value key, Value value, bool key_is_literal) {
    Value store[] = {object, key, value};
    Value handler = resolve_assignment(thread, store, key_is_literal, ORIGIN_UNKNOWN);
    if (!is_nil(handler)) {
        call_handler(thread, handler, store, 3);
    }
}

Value operate_arithmetic(Thread *thread, int operation, Value left, Value right) {
    Value result;
    Value handler = resolve_arithmetic(thread, operation, unnamed(left), unnamed(right), &result);
    return is_nil(handler) ? result : call_handler(thread, handler, (Value[]){left, right}, 2);
}

bool operate_compare(Thread *thread, int comparison, Value left, Value right) {
    bool result;
    Value handler = resolve_comparison(thread, comparison, left, right, &result);
    return is_nil(handler) ? result
                           : is_truthy(call_handler(thread, handler, (Value[]){left, right}, 2));
}

Value operate_length(Thread *thread, Value value) {
    Value result, handler = resolve_length(thread, unnamed(value), &result);
    return is_nil(handler) ? result : call_handler(thread, handler, (Value[]){value, value}, 2);
}

void operate_concat(Thread *thread, int count) {
    for (size_t left = (size_t)count; left > 1; left--) {
        Value *first = thread->top - left;
        Value handler = resolve_concatenation(thread, first, &left, ORIGIN_UNKNOWN);
        thread->top = first + left;
        if (is_nil(handler)) {
            return;
        }
        thread->top -= 2;
        Value result = call_handler(thread, handler, (Value[]){thread->top[0], thread->top[1]}, 2);
        stack_push(thread, result);
    }
}
