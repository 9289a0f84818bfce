#include "vm/gc/visit.h"

unsigned metatable_weakness(Vm *vm, const Table *metatable) {
    Value mode = metatable_lookup(vm, metatable, META_MODE);
    if (mode.tag != TAG_STRING) {
        return 0;
    }
    return (strchr(mode.as.string->bytes, 'k') ? WEAK_KEYS : 0) |
           (strchr(mode.as.string->bytes, 'v') ? WEAK_VALUES : 0);
}

size_t skip_plain_values(Payload *vector, size_t index, size_t end) {
    enum { FETCHED_AHEAD = 8 * CARD_SIZE };
    for (; index + CARD_SIZE <= end; index += CARD_SIZE) {
        const uint8_t *tags = vector_tag(vector, index + CARD_SIZE - 1);
        __builtin_prefetch(vector_tag(vector, smaller(index + FETCHED_AHEAD, end - 1)));
        uint64_t seen = 0;
#pragma GCC unroll 8
        for (size_t offset = 0; offset < CARD_SIZE; offset += sizeof seen) {
            uint64_t word;
            memcpy(&word, tags + offset, sizeof word);
            seen |= word;
        }
        if (seen & EACH_OBJECT_BIT) {
            break;
        }
    }
    return index;
}

void defer_dirty_cards(Heap *heap, Range part, Large *large) {
    RangeList *pending = &heap->minor_work.pending;
    // A table whose barrier is still set has reported every store into a large part.
    if (!(part.table->flags & OBJECT_BARRIER)) {
        LIST_PUSH(*pending, part);
    } else if (large->cards) {
        // Backwards, as the latest range is visited first.
        const uint8_t *cards = large->cards, *last;
        size_t length = part.end;
        for (size_t card = (length + CARD_SIZE - 1) / CARD_SIZE;
             (last = memrchr(cards, 1, card));) {
            card = (size_t)(last - cards);
            part.end = (uint32_t)smaller((card + 1) * CARD_SIZE, length);
            while (card && cards[card - 1]) {
                card--;
            }
            part.begin = (uint32_t)(card * CARD_SIZE);
            LIST_PUSH(*pending, part);
        }
    }
    free(large->cards);
    large->cards = nullptr;
}

static void visit_function_of(const Visitor *visitor, Vm *vm, FrameHeader *header) {
    if (header->function) {
        visitor->edge(vm, (Payload *)&header->function, header->function->tag);
    }
}

static void visit_frame(const Visitor *visitor, Vm *vm, const Frame *frame) {
    FrameHeader *header = frame_header(frame->base);
    visit_function_of(visitor, vm, header);
    Prototype *prototype = frame_prototype(frame->base);
    if (!prototype) {
        visit_values(visitor, vm, frame->base, frame->end);
        return;
    }
    if (header != frame->link) {
        visit_function_of(visitor, vm, frame->link);
        visit_values(visitor, vm, frame_below(frame->base) + prototype->parameter_count,
                     (Value *)header);
    }
    const uint64_t *kept = analysis_kept(analysis_of(prototype), frame->pc - prototype->code);
    Value *dense = frame->base + frame_dense_start(prototype, frame->pc);
    Value *end = dense < frame->end ? dense : frame->end;
    for (size_t index = 0; frame->base + index < end; index++) {
        Value *slot = frame->base + index;
        if (registers_have(kept, index) && is_object(*slot)) {
            visitor->edge(vm, &slot->as, (unsigned)slot->tag);
        }
    }
    visit_values(visitor, vm, dense, frame->end);
}

static void visit_thread(const Visitor *visitor, Vm *vm, Thread *thread) {
    VISIT_POINTER(visitor, vm, thread->resumer, TAG_THREAD);
    if (!thread->stack) {
        return;
    }
    vm->heap->counters.work += (size_t)(thread->top - thread->stack) * sizeof(Value);
    for (Frame frame = frame_running(thread);; frame = frame_caller(&frame)) {
        visit_frame(visitor, vm, &frame);
        if (frame_is_root(&frame)) {
            return;
        }
    }
}

static void visit_prototype(const Visitor *visitor, Vm *vm, Prototype *prototype) {
    VISIT_POINTER(visitor, vm, prototype->source, TAG_STRING);
    VISIT_POINTER(visitor, vm, prototype->name, TAG_STRING);
    VISIT_POINTER(visitor, vm, prototype->parent, TAG_PROTOTYPE);
    if (prototype->constant_count) {
        visit_values(visitor, vm, prototype->constants,
                     prototype->constants + prototype->constant_count);
    }
    for (size_t i = 0; i < prototype->child_count; i++) {
        VISIT_POINTER(visitor, vm, prototype->children[i], TAG_PROTOTYPE);
    }
    for (size_t i = 0; i < prototype->upvalue_count; i++) {
        VISIT_POINTER(visitor, vm, prototype->upvalues[i].name, TAG_STRING);
    }
    for (size_t i = 0; i < prototype->local_count; i++) {
        VISIT_POINTER(visitor, vm, prototype->locals[i].name, TAG_STRING);
    }
    vm->heap->counters.work += prototype->external_bytes;
    // An inline cache keeps its shape's id from being reused.
    for (size_t i = 0; visitor->shape && i < prototype->code_size; i++) {
        const Instruction *instruction = &prototype->code[i];
        if (opcode_info[instruction->opcode].x == ROLE_KEY && instruction->cache.shape) {
            visitor->shape(vm, instruction->cache.shape);
        }
    }
}

void visit_fixed(const Visitor *visitor, Vm *vm, Object *object) {
    if (object->tag == TAG_NATIVE) {
        Native *native = (Native *)object;
        visit_values(visitor, vm, native->upvalues, native->upvalues + native->upvalue_count);
    } else if (object->tag == TAG_USERDATA) {
        Userdata *userdata = (Userdata *)object;
        VISIT_POINTER(visitor, vm, userdata->metatable, TAG_TABLE);
        visit_values(visitor, vm, userdata->values, userdata->values + userdata->value_count);
    } else if (object->tag == TAG_THREAD) {
        visit_thread(visitor, vm, (Thread *)object);
    } else if (object->tag == TAG_PROTOTYPE) {
        visit_prototype(visitor, vm, (Prototype *)object);
    }
}

void for_threads_in_use(Thread *thread, void (*action)(const void *data, Thread *thread),
                        const void *data) {
    Vm *vm = thread->vm;
    action(data, thread);
    action(data, vm->main_thread);
    for (Thread *running = vm->running; running; running = running->resumer) {
        action(data, running);
    }
    for (const Level *level = vm->level; level; level = level->outer) {
        for (Thread *waiting = level->interrupted; waiting; waiting = waiting->resumer) {
            action(data, waiting);
            if (waiting->level != level->outer) {
                break;
            }
        }
    }
}

static void visit_thread_root(const void *visitor, Thread *thread) {
    ((const Visitor *)visitor)->edge(thread->vm, (Payload *)&thread, TAG_THREAD);
}

void gc_keep_string(Vm *vm, String *string) {
    objects_add(&vm->heap->kept_strings, (Object *)string);
}

void visit_roots(const Visitor *visitor, Thread *thread) {
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    for_threads_in_use(thread, visit_thread_root, visitor);
    visit_values(visitor, vm, &vm->registry, &vm->registry + 1);
    if (heap->kept_count) {
        visit_values(visitor, vm, heap->kept, heap->kept + heap->kept_count);
    }
    for (size_t i = 0; i < LUA_NUMTYPES; i++) {
        VISIT_POINTER(visitor, vm, vm->type_metatables[i], TAG_TABLE);
    }
    for (size_t i = 0; i < heap->kept_strings.count; i++) {
        visitor->edge(vm, (Payload *)&heap->kept_strings.items[i], TAG_STRING);
    }
    for (size_t i = heap->next_due; i < heap->due.count; i++) {
        visitor->edge(vm, (Payload *)&heap->due.items[i], heap->due.items[i]->tag);
    }
}
