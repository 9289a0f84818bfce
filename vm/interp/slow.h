// The one complete definition of each instruction that can do more than move or compute a value.
// Both tiers add only fast paths, and come here when those do not apply.
//
// Each takes the instruction at thread->pc, with its registers in memory, and may collect and move
// the stack. It returns STEP_NEXT or STEP_JUMP, or STEP_ENTER once it has called a function.
#pragma once

#include "vm/runtime/step.h"

typedef Step SlowPath(Thread *thread);

SlowPath slow_index;
SlowPath slow_assign;
SlowPath slow_set_list;
SlowPath slow_arithmetic;
SlowPath slow_length;
SlowPath slow_concatenate;
SlowPath slow_compare;
SlowPath slow_for_prepare;
SlowPath slow_iterate_prepare;
SlowPath slow_iterate_call;
SlowPath slow_call;
SlowPath slow_tail_call;
SlowPath slow_vararg;
SlowPath slow_mark_close;
SlowPath slow_close;

// Finishes the instruction with what its metamethod returned. `pending` is from that one's header.
Step slow_finish(Thread *thread, Value result, unsigned pending);

// Turns STEP_NEXT and STEP_JUMP into STEP_RUN at the instruction that they lead to.
static inline Step slow_advance(Thread *thread, Step step) {
    if (step > STEP_JUMP) {
        return step;
    }
    thread->pc += step == STEP_JUMP ? thread->pc->x : 1;
    return STEP_RUN;
}

// The registers of a generic loop. A loop over `next` keeps its position where others have their
// closing value, and neither it nor a loop over ipairs makes calls.
enum { LOOP_ITERATOR, LOOP_STATE, LOOP_CONTROL, LOOP_POSITION, LOOP_VARIABLES };
// Those of a numeric loop. In an integer loop the limit becomes the counter's exact last value.
enum { LOOP_LIMIT, LOOP_STEP, LOOP_COUNTER };

// A field as `object[key]` finds it through tables alone; false if it takes more. Never collects.
bool field_find(Vm *vm, Value object, const String *key, Value *result);
// The same with no cache at all, for --no-method-caches.
bool method_look_up(Vm *vm, Value object, const String *key, Value *result);
