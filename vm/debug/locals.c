// lua_getlocal() and lua_setlocal().
#include "vm/debug/activation.h"

#include "vm/debug/names.h"
#include "vm/jit/jit.h"
#include "vm/runtime/function.h"

typedef struct {
    const char *name; // nullptr if there is no such variable.
    Value *slot;      // nullptr for a temporary that holds nothing now: it reads as nil.
} Place;

static Place find_vararg(const Frame *frame, const Prototype *prototype, size_t index) {
    size_t count = prototype->is_vararg ? frame_vararg_count(frame->base, prototype) : 0;
    if (index >= count) {
        return (Place){nullptr, nullptr};
    }
    return (Place){"(vararg)", frame->base - HEADER_SLOTS - count + index};
}

static bool is_transferred(const Thread *thread, const Frame *frame, int number) {
    return activation_is_hooked(thread, frame) && number >= thread->transfer_first &&
           number < thread->transfer_first + thread->transfer_count;
}

static Place find_variable(const Thread *thread, const lua_Debug *record, int number) {
    Frame frame = activation_frame(thread, record);
    const Prototype *prototype = frame_prototype(frame.base);
    if (prototype && number < 0) {
        return find_vararg(&frame, prototype, (size_t)-(number + 1));
    }
    const LocalInfo *local = prototype ? local_by_number(prototype, frame.pc, number) : nullptr;
    if (local) {
        return (Place){local->name ? local->name->bytes : "(temporary)", frame.base + local->slot};
    }
    if (number <= 0 || number > frame.end - frame.base) {
        return (Place){nullptr, nullptr};
    }
    Value *slot = frame.base + number - 1;
    if (!prototype) {
        return (Place){"(C temporary)", slot};
    }
    bool holds_value = is_transferred(thread, &frame, number) ||
                       frame_register_is_valid(&frame, (unsigned)number - 1);
    return (Place){"(temporary)", holds_value ? slot : nullptr};
}

static const char *parameter_name(Value function, int number) {
    if (function.tag != TAG_CLOSURE) {
        return nullptr;
    }
    const Prototype *prototype = function.as.closure->prototype;
    if (number <= 0 || number > prototype->parameter_count) {
        return nullptr;
    }
    const String *name = prototype->locals[number - 1].name;
    return name ? name->bytes : nullptr;
}

const char *lua_getlocal(lua_State *thread, const lua_Debug *record, int number) {
    if (!record) {
        return parameter_name(thread->top[-1], number);
    }
    Place place = find_variable(thread, record, number);
    if (place.name) {
        Value value = place.slot ? *place.slot : nil_value();
        // Compiled code may count on a new table being out of everyone else's reach.
        jit_frames_changed(thread->vm);
        thread_touch(thread);
        stack_push(thread, value.tag == TAG_CELL ? cell_get(value.as.cell) : value);
    }
    return place.name;
}

const char *lua_setlocal(lua_State *thread, const lua_Debug *record, int number) {
    Place place = find_variable(thread, record, number);
    if (place.slot) {
        thread_touch(thread);
        frame_set_variable(thread->vm, place.slot, thread->top[-1]);
    }
    thread->top -= place.name != nullptr;
    return place.name;
}
