#include "vm/debug/errors.h"

#include "vm/debug/names.h"
#include "vm/runtime/call.h"
#include "vm/runtime/number.h"

#include <stdio.h>

void chunk_id(char text[CHUNK_ID_SIZE], const String *source) {
    static const char ellipsis[] = "...";
    enum { ROOM = CHUNK_ID_SIZE - 1 };
    if (!source) {
        snprintf(text, CHUNK_ID_SIZE, "?");
        return;
    }
    const char *bytes = source->bytes;
    if (bytes[0] == '=' || (bytes[0] == '@' && source->length - 1 <= ROOM)) {
        snprintf(text, CHUNK_ID_SIZE, "%.*s", (int)ROOM, bytes + 1);
    } else if (bytes[0] == '@') {
        int kept = ROOM - (int)strlen(ellipsis);
        snprintf(text, CHUNK_ID_SIZE, "%s%.*s", ellipsis, kept, bytes + source->length - kept);
    } else {
        size_t limit = ROOM - strlen("[string \"...\"]");
        const char *line_end = memchr(bytes, '\n', source->length < limit ? source->length : limit);
        bool is_whole = !line_end && source->length < limit;
        snprintf(text, CHUNK_ID_SIZE, "[string \"%.*s%s\"]",
                 (int)(line_end ? (size_t)(line_end - bytes) : limit), bytes,
                 is_whole ? "" : ellipsis);
    }
}

void raise_error(Thread *thread, const char *format, ...) {
    char text[256];
    size_t start = 0;
    const Prototype *prototype = frame_prototype(thread->base);
    if (prototype) {
        char chunk[CHUNK_ID_SIZE];
        chunk_id(chunk, prototype->source);
        start = (size_t)snprintf(text, sizeof text, "%s:%d: ", chunk,
                                 prototype_line(prototype, thread->pc));
    }
    va_list arguments;
    va_start(arguments, format);
    size_t length = start + (size_t)vsnprintf(text + start, sizeof text - start, format, arguments);
    va_end(arguments);

    String *message;
    if (length < sizeof text) {
        message = string_new(thread, text, length);
    } else {
        // The arguments may lie in strings that nothing keeps alive any more.
        gc_pause(thread->vm);
        message = string_new_long(thread, length);
        gc_unpause(thread->vm);
        memcpy(message->bytes, text, start);
        va_start(arguments, format);
        vsnprintf(message->bytes + start, length - start + 1, format, arguments);
        va_end(arguments);
    }
    stack_push(thread, string_value(message));
    raise_value(thread);
}

static Name origin_name(const Thread *thread, Origin origin) {
    const Prototype *prototype = frame_prototype(thread->base);
    const Instruction *pc = thread->pc;
    if (!prototype || origin == ORIGIN_UNKNOWN) {
        return (Name){nullptr, nullptr};
    }
    if (origin == ORIGIN_UPVALUE) {
        return upvalue_name(prototype, pc->opcode == OP_SET_GLOBAL ? pc->a : pc->b);
    }
    return register_name(prototype, pc, origin);
}

[[noreturn]] static void raise_named(Thread *thread, Value culprit, const char *action, Name name) {
    const char *type = value_type_name(thread->vm, culprit);
    if (name.kind) {
        raise_error(thread, "attempt to %s a %s value (%s '%s')", action, type, name.kind,
                    name.text);
    }
    raise_error(thread, "attempt to %s a %s value", action, type);
}

void raise_type_error(Thread *thread, Operand culprit, const char *action) {
    raise_named(thread, culprit.value, action, origin_name(thread, culprit.origin));
}

void raise_call_error(Thread *thread, Value callee) {
    const Prototype *prototype = frame_prototype(thread->base);
    raise_named(thread, callee, "call",
                prototype ? callee_name(thread->vm, prototype, thread->pc)
                          : (Name){nullptr, nullptr});
}

void raise_arithmetic_error(Thread *thread, int operation, Operand left, Operand right) {
    bool is_bitwise = operation >= LUA_OPBAND && operation != LUA_OPUNM;
    if (!is_number(left.value) || !is_number(right.value)) {
        raise_type_error(thread, is_number(left.value) ? right : left,
                         is_bitwise ? "perform bitwise operation on" : "perform arithmetic on");
    }
    if (!is_bitwise) {
        raise_error(thread, "attempt to %s",
                    operation == LUA_OPMOD ? "perform 'n%0'" : "divide by zero");
    }
    int64_t ignored;
    Name name =
        origin_name(thread, (number_to_integer(left.value, &ignored) ? right : left).origin);
    if (name.kind) {
        raise_error(thread, "number (%s '%s') has no integer representation", name.kind, name.text);
    }
    raise_error(thread, "number has no integer representation");
}

void raise_concat_error(Thread *thread, Operand left, Operand right) {
    bool left_is_fine = left.value.tag == TAG_STRING || is_number(left.value);
    raise_type_error(thread, left_is_fine ? right : left, "concatenate");
}

void raise_compare_error(Thread *thread, Value left, Value right) {
    const char *left_type = value_type_name(thread->vm, left);
    const char *right_type = value_type_name(thread->vm, right);
    if (strcmp(left_type, right_type) == 0) {
        raise_error(thread, "attempt to compare two %s values", left_type);
    }
    raise_error(thread, "attempt to compare %s with %s", left_type, right_type);
}

void raise_for_error(Thread *thread, Value culprit, const char *what) {
    raise_error(thread, "bad 'for' %s%s (number expected, got %s)", what,
                strcmp(what, "initial") == 0 ? " value" : "", value_type_name(thread->vm, culprit));
}

void raise_close_error(Thread *thread, const Value *slot) {
    const Prototype *prototype = frame_prototype(thread->base);
    const char *name =
        prototype ? local_name(prototype, thread->pc, (int)(slot - thread->base)) : "(C temporary)";
    raise_error(thread, "variable '%s' got a non-closable value", name ? name : "(temporary)");
}
