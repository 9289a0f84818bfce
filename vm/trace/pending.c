// A block is counted when it starts, so a frame that is in the middle of one has been charged for
// operations that have yet to run. They are kept out of a part or a context that they will not run
// in, and an error takes them back for good.
#include "vm/bytecode/analysis.h"
#include "vm/trace/hooks.h"

// A switch of coroutines must not take time in proportion to their depth.
enum { SWITCHED_FRAMES = 8 };

typedef enum { TAKE_BACK, GIVE, WITHHOLD } Correction;

static void correct(QuernTracer *tracer, const Frame *frame, QuernNode *context,
                    Correction correction, uint32_t times) {
    Prototype *prototype = frame_prototype(frame->base);
    if (!prototype || !context) {
        return;
    }
    const uint8_t *marks = analysis_of(prototype)->marks;
    size_t end = (size_t)(frame->pc - prototype->code) + 1;
    while (end < prototype->code_size && !(marks[end] & STARTS_BLOCK)) {
        size_t start = end;
        uint32_t line = trace_line(prototype, &prototype->code[start]);
        while (++end < prototype->code_size && !(marks[end] & STARTS_BLOCK) &&
               trace_line(prototype, &prototype->code[end]) == line) {
        }
        int64_t amount = (int64_t)(end - start) * times;
        if (correction == WITHHOLD) {
            quern_withhold(tracer, context, line, QUERN_OPS, amount);
        } else {
            quern_add(tracer, context, line, QUERN_OPS, correction == GIVE ? amount : -amount);
        }
    }
}

QuernNode *trace_take_back(Thread *thread, const Value *base) {
    QuernNode *context = thread->vm->context;
    for (Frame frame = frame_running(thread); frame.base > base; frame = frame_caller(&frame)) {
        correct(thread->vm->tracing->tracer, &frame, context, TAKE_BACK, 1);
        context = frame.link->caller_context;
    }
    return context;
}

void trace_switch_pending(Thread *thread, bool resumes) {
    if (resumes && !thread->yielded_in_block) {
        return;
    }
    thread->yielded_in_block = false;
    QuernNode *context = thread->context;
    Frame frame = frame_running(thread);
    bool is_between_blocks = !thread->hook_yielded;
    for (int count = 0; count < SWITCHED_FRAMES && !frame_is_root(&frame); count++) {
        if (!is_between_blocks) {
            correct(thread->vm->tracing->tracer, &frame, context, resumes ? GIVE : TAKE_BACK, 1);
            thread->yielded_in_block = true;
        }
        is_between_blocks = frame.link->kind != FRAME_METAMETHOD;
        context = frame.link->caller_context;
        frame = frame_caller(&frame);
    }
}

void trace_withhold_pending(const Thread *thread, QuernNode *context) {
    uint32_t times = 1;
    for (Frame frame = frame_running(thread); !frame_is_root(&frame);) {
        Frame caller = frame_caller(&frame);
        // The frames of a recursion are handled as one.
        if (context && context == frame.link->caller_context && caller.pc == frame.pc &&
            frame_prototype(caller.base) == frame_prototype(frame.base)) {
            times++;
        } else {
            correct(thread->vm->tracing->tracer, &frame, context, WITHHOLD, times);
            times = 1;
        }
        context = frame.link->caller_context;
        frame = caller;
    }
}
