#include "vm/interp/slow.h"

#include "vm/runtime/call.h"
#include "vm/runtime/function.h"
#include "vm/runtime/number.h"
#include "vm/runtime/operations.h"
#include "vm/runtime/table.h"
#include "vm/trace/hooks.h"

static inline Operand register_operand(const Thread *thread, unsigned index) {
    return (Operand){value_load(&thread->base[index]), (Origin)index};
}

// The operand whose role is `role`, and whose field in the instruction is `index`.
static inline Operand operand_of(const Thread *thread, OperandRole role, unsigned index) {
    switch (role) {
    case ROLE_UPVALUE:
        return (Operand){cell_get(frame_closure(thread->base)->upvalues[index]), ORIGIN_UPVALUE};
    case ROLE_CONSTANT:
        return (Operand){instruction_constant(thread->pc), ORIGIN_UNKNOWN};
    default:
        return register_operand(thread, index);
    }
}

static inline Value key_of(const Thread *thread, const OpcodeInfo *info) {
    const Instruction *pc = thread->pc;
    if (info->x == ROLE_KEY) {
        return frame_closure(thread->base)->prototype->constants[pc->x];
    }
    return info->x == ROLE_NUMBER ? integer_value(pc->x) : value_load(&thread->base[pc->c]);
}

static Step finish_with_value(Thread *thread, Value result) {
    const Instruction *pc = thread->pc;
    Value *base = thread->base;
    if (pc->opcode == OP_METHOD) {
        value_copy(&base[pc->a + HEADER_SLOTS], &base[pc->b]);
    }
    base[pc->a] = result;
    return STEP_NEXT;
}

static inline Step finish_with_truth(const Thread *thread, bool truth) {
    return truth == thread->pc->b ? STEP_JUMP : STEP_NEXT;
}

// ---- Tables ----

Step slow_index(Thread *thread) {
    frame_settle(thread);
    const OpcodeInfo *info = &opcode_info[thread->pc->opcode];
    Operand object = operand_of(thread, info->b, thread->pc->b);
    Value key = key_of(thread, info), result;
    Value handler = resolve_index(thread, &object.value, key, object.origin, &result);
    return is_nil(handler) ? finish_with_value(thread, result)
                           : call_metamethod(thread, handler, (Value[]){object.value, key}, 2);
}

Step slow_assign(Thread *thread) {
    frame_settle(thread);
    const Instruction *pc = thread->pc;
    const Value *base = thread->base;
    // Maps and growing lists come here for every new key.
    if (pc->opcode == OP_SET_INDEX && base[pc->a].tag == TAG_TABLE &&
        !base[pc->a].as.table->metatable) {
        table_set(thread, base[pc->a].as.table, value_load(&base[pc->c]), value_load(&base[pc->b]));
        return STEP_NEXT;
    }
    const OpcodeInfo *info = &opcode_info[pc->opcode];
    Operand object = operand_of(thread, info->a, pc->a);
    Value store[] = {object.value, key_of(thread, info), value_load(&thread->base[thread->pc->b])};
    Value handler = resolve_assignment(thread, store, info->x == ROLE_KEY, object.origin);
    return is_nil(handler) ? STEP_NEXT : call_metamethod(thread, handler, store, 3);
}

Step slow_set_list(Thread *thread) {
    frame_settle(thread);
    const Instruction *pc = thread->pc;
    Value *table = thread->base + pc->a;
    // Only the debug interface can have put anything else there.
    if (table->tag != TAG_TABLE) {
        raise_type_error(thread, register_operand(thread, pc->a), "index");
    }
    table_set_list(thread, table->as.table, (uint32_t)pc->x, table + 1,
                   pc->b ? pc->b - 1u : (size_t)(thread->top - table - 1));
    return STEP_NEXT;
}

// ---- Operators ----

Step slow_arithmetic(Thread *thread) {
    frame_settle(thread);
    const Instruction *pc = thread->pc;
    const OpcodeInfo *info = &opcode_info[pc->opcode];
    Operand left = register_operand(thread, pc->b);
    Operand right = info->c == ROLE_NONE ? left : operand_of(thread, info->c, pc->c);
    if (info->x == ROLE_NUMBER && pc->x) {
        Operand written_first = right;
        right = left;
        left = written_first;
    }
    Value result, handler = resolve_arithmetic(thread, (int)info->metamethod, left, right, &result);
    return is_nil(handler)
               ? finish_with_value(thread, result)
               : call_metamethod(thread, handler, (Value[]){left.value, right.value}, 2);
}

Step slow_length(Thread *thread) {
    frame_settle(thread);
    Operand operand = register_operand(thread, thread->pc->b);
    Value result, handler = resolve_length(thread, operand, &result);
    return is_nil(handler)
               ? finish_with_value(thread, result)
               : call_metamethod(thread, handler, (Value[]){operand.value, operand.value}, 2);
}

static Step concatenate(Thread *thread, size_t count) {
    Value *first = thread->base + thread->pc->a;
    Value handler =
        count > 1 ? resolve_concatenation(thread, first, &count, thread->pc->a) : nil_value();
    if (is_nil(handler)) {
        return STEP_NEXT;
    }
    Step step = call_metamethod(thread, handler, first + count - 2, 2);
    frame_header(thread->base)->pending = (uint16_t)(count - 1);
    return step;
}

Step slow_concatenate(Thread *thread) {
    thread->top = thread->base + frame_closure(thread->base)->prototype->frame_size;
    return concatenate(thread, thread->pc->b);
}

Step slow_compare(Thread *thread) {
    frame_settle(thread);
    const Instruction *pc = thread->pc;
    const OpcodeInfo *info = &opcode_info[pc->opcode];
    bool swapped = pc->opcode == OP_GREATER_CONSTANT || pc->opcode == OP_GREATER_EQUAL_CONSTANT;
    Value values[2];
    values[swapped] = value_load(&thread->base[pc->a]);
    values[!swapped] = operand_of(thread, info->c, pc->c).value;
    int comparison = info->metamethod == META_LT   ? LUA_OPLT
                     : info->metamethod == META_LE ? LUA_OPLE
                                                   : LUA_OPEQ;
    bool truth;
    Value handler = resolve_comparison(thread, comparison, values[0], values[1], &truth);
    return is_nil(handler) ? finish_with_truth(thread, truth)
                           : call_metamethod(thread, handler, values, 2);
}

Step slow_finish(Thread *thread, Value result, unsigned pending) {
    const OpcodeInfo *info = &opcode_info[thread->pc->opcode];
    if (info->metamethod == META_CONCAT) {
        thread->base[thread->pc->a + pending - 1] = result;
        return concatenate(thread, pending);
    }
    if (info->x == ROLE_JUMP) {
        return finish_with_truth(thread, is_truthy(result));
    }
    return info->a == ROLE_WRITE ? finish_with_value(thread, result) : STEP_NEXT;
}

// ---- Loops ----

static Value loop_number(Thread *thread, Value value, const char *what) {
    if (!is_number(value) &&
        !(value.tag == TAG_STRING &&
          number_from_text(value.as.string->bytes, value.as.string->length, &value))) {
        raise_for_error(thread, value, what);
    }
    return value;
}

// Rounds the limit towards the start. False if no integer lies on the loop's side of it.
static bool integer_limit(Value limit, int64_t step, int64_t *result) {
    if (limit.tag == TAG_INTEGER) {
        *result = limit.as.integer;
        return true;
    }
    double number = step > 0 ? floor(limit.as.number) : ceil(limit.as.number);
    if (float_to_integer(number, result)) {
        return true;
    }
    *result = step > 0 ? INT64_MAX : INT64_MIN;
    return step > 0 ? number > 0 : number < 0;
}

Step slow_for_prepare(Thread *thread) {
    frame_settle(thread);
    Value *loop = thread->base + thread->pc->a;
    if (loop[LOOP_COUNTER].tag == TAG_INTEGER && loop[LOOP_STEP].tag == TAG_INTEGER) {
        int64_t first = loop[LOOP_COUNTER].as.integer, step = loop[LOOP_STEP].as.integer, limit;
        if (step == 0) {
            raise_error(thread, "'for' step is zero");
        }
        if (!integer_limit(loop_number(thread, loop[LOOP_LIMIT], "limit"), step, &limit) ||
            (step > 0 ? first > limit : first < limit)) {
            return STEP_JUMP;
        }
        uint64_t from = (uint64_t)first, to = (uint64_t)limit, stride = (uint64_t)step;
        to = step > 0 ? to - (to - from) % stride : to + (from - to) % -stride;
        loop[LOOP_LIMIT] = integer_value((int64_t)to);
        return STEP_NEXT;
    }
    double limit = number_to_float(loop_number(thread, loop[LOOP_LIMIT], "limit"));
    double step = number_to_float(loop_number(thread, loop[LOOP_STEP], "step"));
    double first = number_to_float(loop_number(thread, loop[LOOP_COUNTER], "initial"));
    if (step == 0) {
        raise_error(thread, "'for' step is zero");
    }
    loop[LOOP_LIMIT] = float_value(limit);
    loop[LOOP_STEP] = float_value(step);
    loop[LOOP_COUNTER] = float_value(first);
    return (step > 0 ? limit < first : first < limit) ? STEP_JUMP : STEP_NEXT;
}

static inline bool is_builtin(const Vm *vm, Value value, Builtin builtin) {
    return value.tag == TAG_NATIVE && value.as.native == vm->builtins[builtin];
}

Step slow_iterate_prepare(Thread *thread) {
    frame_settle(thread);
    Value *loop = thread->base + thread->pc->a;
    if (is_builtin(thread->vm, loop[LOOP_ITERATOR], BUILTIN_NEXT) &&
        loop[LOOP_STATE].tag == TAG_TABLE && is_nil(loop[LOOP_CONTROL]) &&
        is_nil(loop[LOOP_POSITION])) {
        loop[LOOP_POSITION] = integer_value(0);
    } else {
        closing_mark(thread, &loop[LOOP_POSITION]);
    }
    return STEP_JUMP;
}

// Steps a loop over `next` or ipairs. False for any other, and where a metamethod may apply.
static bool iterate_in_place(Vm *vm, Value *loop) {
    const Table *table = loop[LOOP_STATE].as.table;
    Value *variables = loop + LOOP_VARIABLES;
    if (loop[LOOP_STATE].tag != TAG_TABLE) {
        return false;
    }
    if (loop[LOOP_POSITION].tag == TAG_INTEGER) {
        int64_t position = table_next(vm, table, loop[LOOP_POSITION].as.integer, variables);
        loop[LOOP_POSITION].as.integer = position;
        if (position == 0) {
            variables[0].tag = variables[1].tag = TAG_NIL;
        }
        return true;
    }
    if (!is_builtin(vm, loop[LOOP_ITERATOR], BUILTIN_IPAIRS_STEP) ||
        loop[LOOP_CONTROL].tag != TAG_INTEGER) {
        return false;
    }
    int64_t index = (int64_t)(loop[LOOP_CONTROL].as.bits + 1);
    Value element = table_get_integer(table, index);
    variables[0] = is_nil(element) ? element : integer_value(index);
    variables[1] = element;
    return !is_nil(element) || is_nil(metatable_lookup(vm, table->metatable, META_INDEX));
}

Step slow_iterate_call(Thread *thread) {
    const Instruction *pc = thread->pc;
    Value *loop = thread->base + pc->a, *variables = loop + LOOP_VARIABLES;
    if (iterate_in_place(thread->vm, loop)) {
        for (size_t i = 2; i < pc->c; i++) {
            variables[i].tag = TAG_NIL;
        }
        return STEP_NEXT;
    }
    value_copy(&variables[0], &loop[LOOP_ITERATOR]);
    value_copy(&variables[HEADER_SLOTS], &loop[LOOP_STATE]);
    value_copy(&variables[HEADER_SLOTS + 1], &loop[LOOP_CONTROL]);
    thread->top = variables + HEADER_SLOTS + 2;
    return call_start(thread, variables, FRAME_CALL, 0);
}

// ---- Calls ----

static Value *call_slot(Thread *thread) {
    Value *slot = thread->base + thread->pc->a;
    if (thread->pc->b) {
        thread->top = slot + HEADER_SLOTS + thread->pc->b - 1;
    }
    return slot;
}

Step slow_call(Thread *thread) {
    return call_start(thread, call_slot(thread), FRAME_CALL, 0);
}

Step slow_tail_call(Thread *thread) {
    Value *slot = call_resolve(thread, call_slot(thread));
    if (slot->tag != TAG_CLOSURE) {
        return call_start(thread, slot, FRAME_CALL, 0);
    }
    Value *base = frame_origin(thread->base), *argument = slot + HEADER_SLOTS;
    FrameHeader *header = frame_header(base);
    if (thread->vm->tracing) {
        trace_call(thread, slot->as.object, header, true);
    }
    header->function = slot->as.object;
    header->flags |= FRAME_TAIL_CALLED;
    size_t count = (size_t)(thread->top - argument);
    memmove(base, argument, count * sizeof(Value));
    thread->base = base;
    thread->top = base + count;
    return STEP_ENTER;
}

Step slow_vararg(Thread *thread) {
    const Instruction *pc = thread->pc;
    size_t count = frame_vararg_count(thread->base, frame_closure(thread->base)->prototype);
    size_t wanted = pc->c ? pc->c - 1u : count;
    if (!pc->c) {
        frame_settle(thread);
        stack_reserve(thread, count);
    }
    const Value *source = (Value *)frame_header(thread->base) - count;
    Value *target = thread->base + pc->a;
    for (size_t i = 0; i < wanted; i++) {
        target[i] = i < count ? value_load(&source[i]) : nil_value();
    }
    thread->top = target + wanted;
    return STEP_NEXT;
}

// ---- Variables to be closed ----

Step slow_mark_close(Thread *thread) {
    frame_settle(thread);
    closing_mark(thread, thread->base + thread->pc->a);
    return STEP_NEXT;
}

Step slow_close(Thread *thread) {
    if (!closing_is_marked(thread, thread->base + thread->pc->a)) {
        return STEP_NEXT;
    }
    frame_settle(thread);
    Value value = closing_pop(thread);
    return call_metamethod(thread, metamethod_of(thread->vm, value, META_CLOSE),
                           (Value[]){value, nil_value()}, 2);
}
