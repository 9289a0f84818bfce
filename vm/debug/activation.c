// lua_getstack() and lua_getinfo(). A record keeps its frame's offset, because the stack may move.
#include "vm/debug/activation.h"

#include "vm/debug/errors.h"
#include "vm/debug/names.h"
#include "vm/runtime/table.h"

// ---- Finding frames ----

ALWAYS_INLINE Frame skip_hidden(const Thread *thread, Frame frame) {
    while (frame_header(frame.base)->function == (Object *)thread->vm->protector &&
           !frame_is_root(&frame)) {
        frame = frame_caller(&frame);
    }
    return frame;
}

int lua_getstack(lua_State *thread, int level, lua_Debug *record) {
    Frame frame = skip_hidden(thread, frame_running(thread));
    for (; level > 0 && !frame_is_root(&frame); level--) {
        frame = skip_hidden(thread, frame_caller(&frame));
    }
    if (level < 0 || frame_is_root(&frame)) {
        return 0;
    }
    activation_refer(record, thread, frame.base);
    return 1;
}

Frame activation_frame(const Thread *thread, const lua_Debug *record) {
    const Value *base = thread->stack + (uintptr_t)record->i_ci;
    Frame frame = frame_running(thread);
    while (frame.base > base) {
        frame = frame_caller(&frame);
    }
    return frame;
}

// ---- Describing them ----

static void describe_source(lua_Debug *record, const Prototype *prototype) {
    if (!prototype) {
        record->what = "C";
        record->source = "=[C]";
        record->srclen = strlen(record->source);
        record->linedefined = record->lastlinedefined = -1;
        memcpy(record->short_src, "[C]", sizeof "[C]");
        return;
    }
    const String *source = prototype->source;
    record->what = prototype->first_line ? "Lua" : "main";
    record->source = source ? source->bytes : "=?";
    record->srclen = source ? source->length : strlen(record->source);
    record->linedefined = prototype->first_line;
    record->lastlinedefined = prototype->last_line;
    chunk_id(record->short_src, source);
}

static void describe_variables(lua_Debug *record, Value function, const Prototype *prototype) {
    record->nups = prototype ? prototype->upvalue_count : function.as.native->upvalue_count;
    record->nparams = prototype ? prototype->parameter_count : 0;
    record->isvararg = (char)(!prototype || prototype->is_vararg);
}

// What the caller knows the function as. The flags of a hidden frame speak for the one above it.
static Name frame_name(const Thread *thread, const Frame *frame) {
    unsigned flags = frame->link->flags;
    if (flags & FRAME_TAIL_CALLED) {
        return (Name){nullptr, nullptr};
    }
    Frame caller = frame_caller(frame);
    if (frame_header(caller.base)->function == (Object *)thread->vm->protector) {
        flags |= caller.link->flags;
        caller = skip_hidden(thread, caller);
    }
    if (flags & FRAME_BY_HOOK) {
        return (Name){"hook", "?"};
    }
    if (flags & FRAME_BY_COLLECTOR) {
        return (Name){"metamethod", "__gc"};
    }
    const Prototype *prototype = frame_prototype(caller.base);
    return prototype ? callee_name(thread->vm, prototype, caller.pc) : (Name){nullptr, nullptr};
}

bool activation_is_hooked(const Thread *thread, const Frame *frame) {
    if (!thread->in_hook) {
        return false;
    }
    return frame->end == thread->top || ((const FrameHeader *)frame->end)->flags & FRAME_BY_HOOK;
}

// The function is on top, where it keeps the prototype alive.
static void push_active_lines(Thread *thread, const Prototype *prototype) {
    if (!prototype) {
        stack_push(thread, nil_value());
        return;
    }
    Table *lines = table_new(thread, 0, 0);
    for (uint32_t index = 0; prototype->lines && index < prototype->code_size; index++) {
        lines = table_set_integer(thread, lines, prototype->lines[index], boolean_value(true));
    }
    thread_touch(thread);
    stack_push(thread, table_value(lines));
}

// `frame` is nullptr for a function that is not described as running.
static bool describe(const Thread *thread, char option, lua_Debug *record, Value function,
                     const Frame *frame) {
    const Prototype *prototype =
        function.tag == TAG_CLOSURE ? function.as.closure->prototype : nullptr;
    switch (option) {
    case 'S':
        describe_source(record, prototype);
        return true;
    case 'l':
        record->currentline = frame && prototype ? prototype_line(prototype, frame->pc) : -1;
        return true;
    case 'u':
        describe_variables(record, function, prototype);
        return true;
    case 't':
        record->istailcall = (char)(frame && frame->link->flags & FRAME_TAIL_CALLED);
        return true;
    case 'n': {
        Name name = frame ? frame_name(thread, frame) : (Name){nullptr, nullptr};
        record->namewhat = name.kind ? name.kind : "";
        record->name = name.text;
        return true;
    }
    case 'r': {
        bool transfers = frame && activation_is_hooked(thread, frame);
        record->ftransfer = transfers ? thread->transfer_first : 0;
        record->ntransfer = transfers ? thread->transfer_count : 0;
        return true;
    }
    default:
        return option == 'f' || option == 'L';
    }
}

int lua_getinfo(lua_State *thread, const char *what, lua_Debug *record) {
    bool is_running = *what != '>';
    Frame frame = {};
    Value function;
    if (is_running) {
        frame = activation_frame(thread, record);
        Object *object = frame_header(frame.base)->function;
        function = object_value(object, object->tag);
    } else {
        function = *--thread->top;
        what++;
    }
    bool is_valid = true;
    for (const char *option = what; *option; option++) {
        is_valid &= describe(thread, *option, record, function, is_running ? &frame : nullptr);
    }
    bool wants_function = strchr(what, 'f');
    bool wants_lines = strchr(what, 'L');
    if (wants_function || wants_lines) {
        thread_touch(thread);
        stack_push(thread, function);
    }
    if (wants_lines) {
        push_active_lines(thread,
                          function.tag == TAG_CLOSURE ? function.as.closure->prototype : nullptr);
        if (!wants_function) {
            thread->top[-2] = thread->top[-1];
            thread->top--;
        }
    }
    return is_valid;
}
