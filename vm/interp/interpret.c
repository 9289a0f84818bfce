// The interpreter: fast paths in one threaded loop, over the slow paths of slow.c.
//
// A traced or hooked thread dispatches through a second table, whose every entry leads to the
// instrumentation. So the plain loop tests for neither. A third only counts down to a count hook.
#include "vm/interp/interpret.h"

#include "vm/interp/fields.h"
#include "vm/interp/slow.h"
#include "vm/runtime/function.h"
#include "vm/runtime/meter.h"
#include "vm/runtime/number.h"
#include "vm/runtime/operations.h"
#include "vm/trace/hooks.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
// clang-format off
#define A (&base[pc->a])
#define B (&base[pc->b])
#define C (&base[pc->c])
#define DISPATCH() goto *dispatch[pc->opcode]
#define NEXT() do { pc++; DISPATCH(); } while (0)
#define JUMP() do { pc += pc->x; DISPATCH(); } while (0)
#define JUMP_IF(truth) do { if ((truth) == pc->b) { JUMP(); } NEXT(); } while (0)
#define SLOW(path) do { slow = (path); goto slow_path; } while (0)
// Before anything that can collect or raise.
#define SAVE() (thread->pc = pc, thread->top = base + frame_closure(base)->prototype->frame_size)
// Hot code that hooks watch has no other tier to go to.
#define MUST_STAY() (dispatch != plain && thread_is_hooked(thread) && !vm->interrupted)

#define LOOP_BACK()                                                                                \
    do {                                                                                           \
        if (UNLIKELY(pc->heat >= vm->heat_limit)) { goto hot_loop; }                               \
        pc->heat++;                                                                                \
        JUMP();                                                                                    \
    } while (0)

#define REGISTER_OPERAND ((Source){&C->as, C->tag})
#define CONSTANT_OPERAND ((Source){&pc->constant, pc->c})

#define ARITHMETIC(operand, integers_apply, on_integers, on_floats)                                \
    {                                                                                              \
        Source first = {&B->as, B->tag}, second = operand;                                         \
        double x, y;                                                                               \
        if (LIKELY(first.tag == TAG_INTEGER && second.tag == TAG_INTEGER)) {                       \
            Value left = fetch(first), right [[maybe_unused]] = fetch(second);                     \
            if (LIKELY(integers_apply)) {                                                          \
                value_store(A, on_integers);                                                       \
                NEXT();                                                                            \
            }                                                                                      \
        } else if (LIKELY(as_floats(first, second, &x, &y))) {                                     \
            value_store(A, float_value(on_floats));                                                \
            NEXT();                                                                                \
        }                                                                                          \
        SLOW(slow_arithmetic);                                                                     \
    }
#define BITWISE(operand, result)                                                                   \
    {                                                                                              \
        Value left = value_load(B), right = fetch(operand);                                        \
        if (LIKELY(left.tag == TAG_INTEGER && right.tag == TAG_INTEGER)) {                         \
            value_store(A, integer_value(result));                                                 \
            NEXT();                                                                                \
        }                                                                                          \
        SLOW(slow_arithmetic);                                                                     \
    }
#define WRAPPING(operator) integer_value((int64_t)(left.as.bits operator right.as.bits))
#define INTEGERS(function) function(left.as.integer, right.as.integer)
#define OPERATORS(suffix, operand)                                                                 \
    ADD##suffix: ARITHMETIC(operand, true, WRAPPING(+), x + y)                                     \
    SUBTRACT##suffix: ARITHMETIC(operand, true, WRAPPING(-), x - y)                                \
    MULTIPLY##suffix: ARITHMETIC(operand, true, WRAPPING(*), x * y)                                \
    MODULO##suffix: ARITHMETIC(operand, right.as.integer != 0,                                     \
                               integer_value(INTEGERS(integer_modulo)), float_modulo(x, y))        \
    POWER##suffix: ARITHMETIC(operand, true, float_value(INTEGERS(float_power)), float_power(x, y)) \
    DIVIDE##suffix: ARITHMETIC(operand, true,                                                      \
                               float_value((double)left.as.integer / (double)right.as.integer),    \
                               x / y)                                                              \
    FLOOR_DIVIDE##suffix: ARITHMETIC(operand, right.as.integer != 0,                               \
                                     integer_value(INTEGERS(integer_floor_divide)), floor(x / y))  \
    BIT_AND##suffix: BITWISE(operand, left.as.integer & right.as.integer)                          \
    BIT_OR##suffix: BITWISE(operand, left.as.integer | right.as.integer)                           \
    BIT_XOR##suffix: BITWISE(operand, left.as.integer ^ right.as.integer)                          \
    SHIFT_LEFT##suffix: BITWISE(operand, INTEGERS(integer_shift_left))                             \
    SHIFT_RIGHT##suffix: BITWISE(operand,                                                          \
                                 integer_shift_left(left.as.integer, (int64_t)(0 - right.as.bits)))

#define COMPARISON(operand, operator)                                                              \
    {                                                                                              \
        Source left = {&A->as, A->tag}, right = operand;                                           \
        if (LIKELY(left.tag == TAG_INTEGER && right.tag == TAG_INTEGER)) {                         \
            JUMP_IF(left.as->integer operator right.as->integer);                                  \
        }                                                                                          \
        double x, y;                                                                               \
        if (LIKELY(as_floats(left, right, &x, &y) && is_exact(left) && is_exact(right))) {         \
            JUMP_IF(x operator y);                                                                 \
        }                                                                                          \
        SLOW(slow_compare);                                                                        \
    }
// clang-format on

// An operand whose payload is still in memory, so that a float is loaded straight into a float
// register.
typedef struct {
    const Payload *as;
    uint64_t tag;
} Source;

ALWAYS_INLINE Value fetch(Source source) {
    return (Value){{.bits = source.as->bits}, source.tag};
}

ALWAYS_INLINE bool as_float(Source source, double *number) {
    if (LIKELY(source.tag == TAG_FLOAT)) {
        *number = source.as->number;
        return true;
    }
    *number = (double)source.as->integer;
    return source.tag == TAG_INTEGER;
}

ALWAYS_INLINE bool as_floats(Source left, Source right, double *x, double *y) {
    return as_float(left, x) && as_float(right, y);
}

// Whether the number keeps its value as a float.
ALWAYS_INLINE bool is_exact(Source number) {
    return number.tag == TAG_FLOAT || number.as->bits + ((uint64_t)1 << 53) <= (uint64_t)1 << 54;
}

// The usual step of a loop over `next` or ipairs: to an element that is not nil.
ALWAYS_INLINE bool step_through_array(const Vm *vm, Value *loop) {
    bool has_position = loop[LOOP_POSITION].tag == TAG_INTEGER;
    if (loop[LOOP_STATE].tag != TAG_TABLE ||
        !(has_position || (loop[LOOP_ITERATOR].tag == TAG_NATIVE &&
                           loop[LOOP_ITERATOR].as.native == vm->builtins[BUILTIN_IPAIRS_STEP] &&
                           loop[LOOP_CONTROL].tag == TAG_INTEGER))) {
        return false;
    }
    const Table *table = loop[LOOP_STATE].as.table;
    uint64_t index = loop[has_position ? LOOP_POSITION : LOOP_CONTROL].as.bits;
    if (index >= table->array_length || *vector_tag(table->array, index) == TAG_NIL) {
        return false;
    }
    loop[LOOP_POSITION].as.bits += has_position;
    value_store(&loop[LOOP_VARIABLES], integer_value((int64_t)index + 1));
    value_store(&loop[LOOP_VARIABLES + 1], vector_get(table->array, index));
    return true;
}

// Does what hook_instruction() would, if it is plain that no hook is due.
ALWAYS_INLINE bool pass_hooks(Thread *thread, const Instruction *pc, const Value *base) {
    int mask = thread->hook_mask;
    if (thread->hook_yielded) {
        return false;
    }
    if (mask & LUA_MASKLINE) {
        const Prototype *prototype = frame_closure(base)->prototype;
        if (thread->hooked_pc != pc - 1 || pc == prototype->code ||
            prototype_line(prototype, pc) != prototype_line(prototype, pc - 1)) {
            return false;
        }
    }
    if (mask & LUA_MASKCOUNT) {
        if (thread->hook_countdown == 1) {
            return false;
        }
        thread->hook_countdown--;
    }
    thread->hooked_pc = pc;
    return true;
}

static inline bool only_counts_down(const Thread *thread) {
    return thread->hook_mask == LUA_MASKCOUNT && !thread->hook_yielded && !thread->vm->tracing &&
           !thread->vm->counts_operations;
}

// Moves results to where a call instruction wants them.
ALWAYS_INLINE void deliver(Thread *thread, const Instruction *call, Value *target,
                           const Value *results, size_t count) {
    if (LIKELY(call->c == 2 && call->opcode == OP_CALL && count)) {
        value_copy(target, results);
        return;
    }
    size_t wanted = call->opcode == OP_ITERATE_CALL ? call->c : call->c ? call->c - 1u : count;
    for (size_t i = 0; i < wanted; i++) {
        value_store(&target[i], i < count ? value_load(&results[i]) : nil_value());
    }
    thread->top = target + wanted;
}

#if !defined(__clang__)
// Merging the handlers' tails would leave one jump for the processor to predict all dispatches by.
[[gnu::optimize("no-crossjumping", "no-gcse")]]
#endif
Step interpret(Thread *thread, bool counted) {
    static const void *const plain[] = {
#define OPCODE(name, ...) &&name,
#include "vm/bytecode/opcodes.def"
#undef OPCODE
    };
    static const void *const instrumented[] = {[0 ... OPCODE_COUNT - 1] = &&instrument};
    static const void *const counting[] = {[0 ... OPCODE_COUNT - 1] = &&count_down};

    Vm *const vm = thread->vm;
    Value *base = thread->base;
    Instruction *pc = (Instruction *)thread->pc;
    const void *const *dispatch = plain;
    SlowPath *slow;
    Value *slot, *top;
    if (LIKELY(!vm->tracing && !thread_is_hooked(thread) && !vm->counts_operations)) {
        DISPATCH();
    }
    dispatch = only_counts_down(thread) ? counting : instrumented;
    if (counted) {
        goto instrument_counted;
    }
    DISPATCH();

count_down:
    if (LIKELY(thread->hook_countdown > 1)) {
        thread->hook_countdown--;
        goto *plain[pc->opcode];
    }
instrument:
    if (!vm->tracing && !vm->counts_operations && pass_hooks(thread, pc, base)) {
        thread->pc = pc;
        goto execute;
    }
    vm->activity = ACTIVITY_COUNTING;
    thread->pc = pc;
    if (vm->tracing) {
        trace_block(thread, frame_closure(base)->prototype);
    }
    if (vm->counts_operations) {
        meter_block(thread, frame_closure(base)->prototype);
    }
instrument_counted:
    if (thread_is_hooked(thread)) {
        vm->activity = ACTIVITY_PROGRAM;
        if (!hook_instruction(thread)) {
            return coroutine_yield_from_hook(thread);
        }
        base = thread->base;
        dispatch = only_counts_down(thread) ? counting : instrumented;
    }
    if (vm->tracing) {
        trace_instruction(vm, frame_closure(base)->prototype, pc);
    }
    vm->activity = ACTIVITY_PROGRAM;
execute:
    switch (pc->opcode) {
    case OP_CALL:
        return slow_call(thread);
    case OP_TAIL_CALL:
        return slow_tail_call(thread);
    case OP_ITERATE_CALL:
        SLOW(slow_iterate_call);
    case OP_RETURN:
        frame_settle(thread);
        return frame_return(thread, A, pc->b ? pc->b - 1u : (size_t)(thread->top - A));
    default:
        goto *plain[pc->opcode];
    }

slow_path: {
    thread->pc = pc;
    Step step = slow(thread);
    base = thread->base;
    if (LIKELY(step == STEP_NEXT)) {
        NEXT();
    }
    if (step == STEP_JUMP) {
        JUMP();
    }
    return step;
}

hot_loop:
    if (MUST_STAY()) {
        JUMP();
    }
    vm->entry = &pc->resume;
    thread->pc = pc + pc->x;
    return STEP_COMPILED;

    // ---- Moves ----

MOVE:
    value_copy(A, B);
    NEXT();
LOAD_NIL:
    for (slot = A, top = slot + pc->b; slot < top; slot++) {
        slot->tag = TAG_NIL;
    }
    NEXT();
LOAD_CONSTANT:
    value_store(A, instruction_constant(pc));
    NEXT();
NEW_CELL:
    SAVE();
    value_store(A, object_value(cell_new(thread, A), TAG_CELL));
    NEXT();
GET_CELL:
    value_store(A, cell_get(B->as.cell));
    NEXT();
SET_CELL:
    cell_set(vm, A->as.cell, value_load(B));
    NEXT();
GET_UPVALUE:
    value_store(A, cell_get(frame_closure(base)->upvalues[pc->b]));
    NEXT();
SET_UPVALUE:
    cell_set(vm, frame_closure(base)->upvalues[pc->a], value_load(B));
    NEXT();
CLOSURE:
    SAVE();
    value_store(A,
                object_value(closure_new(thread, frame_closure(base)->prototype->children[pc->x]),
                             TAG_CLOSURE));
    NEXT();

    // ---- Tables ----

GET_GLOBAL:
    if (LIKELY(field_get(vm, pc, base, cell_get(frame_closure(base)->upvalues[pc->b]), A))) {
        NEXT();
    }
    SLOW(slow_index);
GET_FIELD:
    if (LIKELY(field_get(vm, pc, base, value_load(B), A))) {
        NEXT();
    }
    SLOW(slow_index);
METHOD: {
    Value object = value_load(B);
    if (LIKELY(field_get(vm, pc, base, object, A))) {
        value_store(A + HEADER_SLOTS, object);
        NEXT();
    }
    SLOW(slow_index);
}
GET_ELEMENT:
    if (LIKELY(element_get(vm, value_load(B), integer_value(pc->x), A))) {
        NEXT();
    }
    SLOW(slow_index);
GET_INDEX:
    if (LIKELY(element_get(vm, value_load(B), value_load(C), A))) {
        NEXT();
    }
    SLOW(slow_index);
SET_GLOBAL:
    if (LIKELY(field_set(vm, pc, base, cell_get(frame_closure(base)->upvalues[pc->a]), B))) {
        NEXT();
    }
    SLOW(slow_assign);
SET_FIELD:
    if (LIKELY(field_set(vm, pc, base, value_load(A), B))) {
        NEXT();
    }
    SLOW(slow_assign);
SET_ELEMENT:
    if (LIKELY(element_set(vm, value_load(A), integer_value(pc->x), value_load(B)))) {
        NEXT();
    }
    SLOW(slow_assign);
SET_INDEX:
    if (LIKELY(element_set(vm, value_load(A), value_load(C), value_load(B)))) {
        NEXT();
    }
    SLOW(slow_assign);
NEW_TABLE:
    SAVE();
    value_store(A, table_value(table_new_at(thread, (size_t)pc->x, pc->site)));
    NEXT();
SET_LIST:
    SLOW(slow_set_list);

    // ---- Operators ----

    // clang-format off
    OPERATORS(, REGISTER_OPERAND)
    OPERATORS(_CONSTANT, CONSTANT_OPERAND)
NEGATE: ARITHMETIC(first, true, integer_value((int64_t)(0 - left.as.bits)), -x)
BIT_NOT: BITWISE(((Source){&B->as, B->tag}), ~left.as.integer)
LESS: COMPARISON(REGISTER_OPERAND, <)
LESS_EQUAL: COMPARISON(REGISTER_OPERAND, <=)
LESS_CONSTANT: COMPARISON(CONSTANT_OPERAND, <)
LESS_EQUAL_CONSTANT: COMPARISON(CONSTANT_OPERAND, <=)
GREATER_CONSTANT: COMPARISON(CONSTANT_OPERAND, >)
GREATER_EQUAL_CONSTANT: COMPARISON(CONSTANT_OPERAND, >=)
    // clang-format on

NOT:
    value_store(A, boolean_value(!is_truthy(*B)));
    NEXT();
LENGTH:
    if (LIKELY(B->tag == TAG_TABLE && !B->as.table->metatable)) {
        value_store(A, integer_value(table_length(B->as.table)));
        NEXT();
    }
    if (B->tag == TAG_STRING) {
        value_store(A, integer_value((int64_t)B->as.string->length));
        NEXT();
    }
    SLOW(slow_length);
CONCAT:
    SLOW(slow_concatenate);

    // ---- Branches ----

JUMP:
    JUMP();
JUMP_BACK:
    LOOP_BACK();
TEST:
    JUMP_IF(is_truthy(*A));
EQUAL: {
    Value left = value_load(A), right = value_load(C);
    if (left.tag != right.tag) {
        JUMP_IF(is_number(left) && is_number(right) && numbers_equal(left, right));
    }
    if (left.tag == TAG_INTEGER) {
        JUMP_IF(left.as.integer == right.as.integer);
    }
    if (left.tag == TAG_USERDATA || (left.tag == TAG_TABLE && left.as.table != right.as.table &&
                                     (left.as.table->metatable || right.as.table->metatable))) {
        SLOW(slow_compare);
    }
    JUMP_IF(values_raw_equal(left, right));
}
EQUAL_CONSTANT:
    if (UNLIKELY(A->tag == TAG_FLOAT || pc->c == TAG_FLOAT)) {
        JUMP_IF(values_raw_equal(value_load(A), instruction_constant(pc)));
    }
    JUMP_IF(A->tag == pc->c && (!tag_has_payload(pc->c) || A->as.bits == pc->constant.bits));

    // ---- Loops ----

FOR_PREPARE:
    slot = A;
    if (LIKELY(slot[LOOP_LIMIT].tag == TAG_INTEGER && slot[LOOP_STEP].tag == TAG_INTEGER &&
               slot[LOOP_COUNTER].tag == TAG_INTEGER && slot[LOOP_STEP].as.integer == 1)) {
        if (slot[LOOP_COUNTER].as.integer > slot[LOOP_LIMIT].as.integer) {
            JUMP();
        }
        NEXT();
    }
    SLOW(slow_for_prepare);
FOR_LOOP:
    slot = A;
    if (LIKELY(slot[LOOP_STEP].tag == TAG_INTEGER)) {
        uint64_t counter = slot[LOOP_COUNTER].as.bits;
        if (counter == slot[LOOP_LIMIT].as.bits) {
            NEXT();
        }
        value_store(&slot[LOOP_COUNTER],
                    integer_value((int64_t)(counter + slot[LOOP_STEP].as.bits)));
        LOOP_BACK();
    } else {
        double step = slot[LOOP_STEP].as.number, limit = slot[LOOP_LIMIT].as.number;
        double counter = slot[LOOP_COUNTER].as.number + step;
        if (!(step > 0 ? counter <= limit : limit <= counter)) {
            NEXT();
        }
        value_store(&slot[LOOP_COUNTER], float_value(counter));
        LOOP_BACK();
    }
ITERATE_PREPARE:
    SLOW(slow_iterate_prepare);
ITERATE_CALL:
    slot = A;
    if (slot[LOOP_ITERATOR].tag != TAG_CLOSURE) {
        if (pc->c <= 2 && step_through_array(vm, slot)) {
            NEXT();
        }
        SLOW(slow_iterate_call);
    }
    value_copy(&slot[LOOP_VARIABLES], &slot[LOOP_ITERATOR]);
    value_copy(&slot[LOOP_VARIABLES + HEADER_SLOTS], &slot[LOOP_STATE]);
    value_copy(&slot[LOOP_VARIABLES + HEADER_SLOTS + 1], &slot[LOOP_CONTROL]);
    slot += LOOP_VARIABLES;
    top = slot + HEADER_SLOTS + 2;
    goto call_closure;
ITERATE_LOOP:
    slot = A;
    if (slot[LOOP_VARIABLES].tag == TAG_NIL) {
        NEXT();
    }
    value_copy(&slot[LOOP_CONTROL], &slot[LOOP_VARIABLES]);
    LOOP_BACK();

    // ---- Calls ----

TAIL_CALL:
    if (LIKELY(A->tag == TAG_CLOSURE)) {
        Value *argument = A + HEADER_SLOTS, *end = pc->b ? argument + pc->b - 1 : thread->top;
        Object *function = A->as.object;
        top = base = frame_origin(base);
        frame_header(base)->function = function;
        frame_header(base)->flags |= FRAME_TAIL_CALLED;
        while (argument < end) {
            value_copy(top++, argument++);
        }
        goto enter;
    }
    if (A->tag != TAG_NATIVE) {
        SLOW(slow_tail_call);
    }
CALL:
    slot = A;
    top = pc->b ? slot + HEADER_SLOTS + pc->b - 1 : thread->top;
    if (UNLIKELY(slot->tag != TAG_CLOSURE)) {
        goto call_other;
    }
call_closure:
    frame_link_call(slot + HEADER_SLOTS, base, pc);
    base = slot + HEADER_SLOTS;
enter: {
    Prototype *prototype = frame_closure(base)->prototype;
    bool has_room = top + frame_demand(prototype) <= thread->stack_limit;
    if (LIKELY(has_room && prototype->heat < vm->heat_limit)) {
        prototype->heat += CALL_HEAT;
    } else if (!has_room || !MUST_STAY()) {
        thread->base = base;
        thread->top = top;
        return STEP_ENTER;
    }
    thread->base = base = frame_arrange(base, top, prototype);
    pc = prototype->code;
    DISPATCH();
}
call_other: {
    if (UNLIKELY(slot->tag != TAG_NATIVE || top + LUA_MINSTACK > thread->stack_limit)) {
        SLOW(slow_call);
    }
    frame_link_call(slot + HEADER_SLOTS, base, pc);
    thread->base = slot + HEADER_SLOTS;
    thread->top = top;
    int count = slot->as.native->function(thread);
    if (UNLIKELY((count < 0) | thread->closing_count | thread->hook_mask)) {
        return native_return(thread, count);
    }
    slot = thread->base - HEADER_SLOTS;
    thread->base = base = slot - pc->a;
    deliver(thread, pc, slot, thread->top - count, (size_t)count);
    NEXT();
}
RETURN: {
    const Value *results = A;
    size_t count = pc->b ? pc->b - 1u : (size_t)(thread->top - results);
    Value *origin = frame_origin(base);
    const FrameHeader *link = frame_header(origin);
    if (UNLIKELY(link->kind != FRAME_CALL)) {
        thread->pc = pc;
        frame_settle(thread);
        return frame_return(thread, results, count);
    }
    pc = (Instruction *)link->caller_pc;
    thread->base = base = frame_below(origin);
    deliver(thread, pc, (Value *)link, results, count);
    if (UNLIKELY(pc->heat >= vm->heat_limit) && !MUST_STAY()) {
        vm->entry = &pc->resume;
        thread->pc = pc + 1;
        return STEP_COMPILED;
    }
    NEXT();
}
VARARG:
    SLOW(slow_vararg);
MARK_CLOSE:
    SLOW(slow_mark_close);
CLOSE:
    if (LIKELY(!closing_is_marked(thread, A))) {
        NEXT();
    }
    SLOW(slow_close);
}
// NOLINTEND(bugprone-macro-parentheses)
