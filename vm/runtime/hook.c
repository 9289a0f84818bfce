// Debug hooks. Only the interpreter runs the code that they watch; they themselves may be compiled.
#include "vm/debug/activation.h"
#include "vm/runtime/step.h"

void thread_set_hook(Thread *thread, lua_Hook hook, int mask, int count) {
    thread->hook = mask ? hook : nullptr;
    thread->hook_interval = thread->hook_countdown = count;
    thread->hook_mask = hook ? mask : 0;
    vm_interrupt(thread->vm);
}

static void run_hook(Thread *thread, int event, int line, ptrdiff_t first, size_t count) {
    lua_Hook hook = thread->hook;
    if (!hook) {
        return;
    }
    lua_Debug record;
    activation_refer(&record, thread, thread->base);
    record.event = event;
    record.currentline = line;
    ptrdiff_t top = thread->top - thread->stack;
    stack_reserve(thread, LUA_MINSTACK);
    thread->transfer_first = (uint16_t)first;
    thread->transfer_count = (uint16_t)count;
    thread->hook_frame = (uint32_t)(thread->base - thread->stack);
    thread->in_hook = true;
    hook(thread, &record);
    thread->in_hook = false;
    thread->hook_frame = 0;
    thread->top = thread->stack + top;
}

void hook_call(Thread *thread) {
    if (!(thread->hook_mask & LUA_MASKCALL)) {
        return;
    }
    const Prototype *prototype = frame_prototype(thread->base);
    bool is_tail_call = frame_running(thread).link->flags & FRAME_TAIL_CALLED;
    run_hook(thread, is_tail_call ? LUA_HOOKTAILCALL : LUA_HOOKCALL, -1, 1,
             prototype ? prototype->parameter_count : (size_t)(thread->top - thread->base));
}

const Value *hook_return(Thread *thread, const Value *results, size_t count) {
    ptrdiff_t first = results - thread->base;
    if (thread->hook_mask & LUA_MASKRET &&
        frame_header(thread->base)->function != (Object *)thread->vm->protector) {
        run_hook(thread, LUA_HOOKRET, -1, first + 1, count);
    }
    thread->hooked_pc = frame_running(thread).link->caller_pc;
    return thread->base + first;
}

static bool starts_line(const Prototype *prototype, const Instruction *pc,
                        const Instruction *last) {
    // The last instruction is later in a loop, and elsewhere in a function just entered.
    if ((uintptr_t)last - (uintptr_t)prototype->code >=
        (uintptr_t)pc - (uintptr_t)prototype->code) {
        return true;
    }
    return prototype_line(prototype, pc) != prototype_line(prototype, last);
}

bool hook_instruction(Thread *thread) {
    // After a yield, the hooks have already run for this instruction.
    if (thread->hook_yielded) {
        thread->hook_yielded = false;
        return true;
    }
    frame_settle(thread);
    if (thread->hook_mask & LUA_MASKCOUNT && --thread->hook_countdown == 0) {
        thread->hook_countdown = thread->hook_interval;
        run_hook(thread, LUA_HOOKCOUNT, -1, 0, 0);
    }
    const Prototype *prototype = frame_prototype(thread->base);
    if (thread->hook_mask & LUA_MASKLINE && starts_line(prototype, thread->pc, thread->hooked_pc)) {
        run_hook(thread, LUA_HOOKLINE, prototype_line(prototype, thread->pc), 0, 0);
    }
    thread->hooked_pc = thread->pc;
    return !thread->hook_yielded;
}
