// Running finalizers. A collection only lists them; they run at the next safe point.
#include "vm/gc/heap.h"
#include "vm/runtime/call.h"
#include "vm/runtime/frame.h"
#include "vm/trace/hooks.h"

void gc_register_finalizer(Vm *vm, Object *object) {
    Heap *heap = vm->heap;
    if (object->flags & OBJECT_FINALIZED || heap->closing) {
        return;
    }
    object->flags |= OBJECT_FINALIZED;
    objects_add(&heap->finalizable, object);
    if (object->tag == TAG_USERDATA) {
        gc_count_handle(vm);
    }
}

bool gc_is_finalizing(Vm *vm) {
    return vm->heap->finalizing;
}

static void warn_of_error(Vm *vm, Value error) {
    if (vm->warn) {
        vm->warn(vm->warn_data, "error in __gc (", true);
        vm->warn(vm->warn_data,
                 error.tag == TAG_STRING ? error.as.string->bytes : "error object is not a string",
                 true);
        vm->warn(vm->warn_data, ")", false);
    }
}

static void finalize(Thread *thread, Object *object) {
    object->flags &= (uint8_t)~OBJECT_FINALIZED;
    Value value = object_value(object, object->tag);
    Value finalizer = metamethod_of(thread->vm, value, META_GC);
    if (is_nil(finalizer)) {
        return;
    }
    bool in_hook = thread->in_hook;
    thread->in_hook = true; // Hooks do not see finalizers.
    stack_push(thread, finalizer);
    stack_push(thread, value);
    if (call_protected_flagged(thread, 1, 0, FRAME_BY_COLLECTOR) != LUA_OK) {
        warn_of_error(thread->vm, thread->top[-1]);
        thread->top--;
    }
    thread->in_hook = in_hook;
}

void gc_run_finalizers(Thread *thread) {
    enum { AHEAD = 8 };
    Heap *heap = thread->vm->heap;
    if (heap->finalizing || heap->next_due == heap->due.count ||
        !stack_try_grow(thread, LUA_MINSTACK)) {
        return;
    }
    heap->finalizing = true;
    QuernLocation interrupted = trace_finalizers_begin(thread->vm);
    // Those that fall due meanwhile wait, or a finalizer that renews itself could run for ever.
    for (size_t end = heap->due.count; heap->next_due < end;) {
        __builtin_prefetch(heap->due.items[smaller(heap->next_due + AHEAD, end - 1)]);
        finalize(thread, heap->due.items[heap->next_due++]);
    }
    trace_finalizers_end(thread->vm, interrupted);
    heap->due.count -= heap->next_due;
    memmove(heap->due.items, heap->due.items + heap->next_due, heap->due.count * sizeof(Object *));
    heap->next_due = 0;
    heap->finalizing = false;
}

void gc_finalize_everything(Thread *thread) {
    Heap *heap = thread->vm->heap;
    heap->closing = true;
    heap->finalizing = false; // A finalizer may be closing the state.
    while (heap->finalizable.count) {
        Object *object = heap->finalizable.items[--heap->finalizable.count];
        if (object) {
            objects_add(&heap->due, object);
        }
    }
    heap->old_finalizable = heap->cycle.next_finalizable = heap->cycle.kept_finalizable = 0;
    gc_run_finalizers(thread);
}
