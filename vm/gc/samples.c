// Charges survivors to the lines that allocated them.
//
// Objects have no room for that, so a traced run lowers the nursery's limit to a point in the
// stream of allocated bytes, and notes the allocation that crosses it. The points follow a fixed
// sequence, which is irregular so that it cannot fall in step with a loop.
#include "vm/gc/visit.h"
#include "vm/trace/hooks.h"

// A sample costs as much as allocating a kilobyte does, so they thin out once there are plenty.
enum { FIRST_INTERVAL = 32 * KILOBYTE, LAST_INTERVAL = 256 * KILOBYTE, SAMPLES_AT_EACH = 2048 };

static void advance(Samples *samples) {
    if (samples->interval < LAST_INTERVAL && ++samples->taken % SAMPLES_AT_EACH == 0) {
        samples->interval *= 2;
    }
    samples->random = samples->random * 6364136223846793005u + 1442695040888963407u;
    samples->next_point += samples->interval / 2 + (samples->random >> 32) % samples->interval;
}

void gc_restart_sampling(Vm *vm) {
    Samples *samples = &vm->heap->samples;
    samples->list.count = samples->first_young = samples->random = samples->taken = 0;
    samples->interval = FIRST_INTERVAL;
    samples->next_point = allocated_bytes(vm);
    advance(samples);
    gc_set_limit(vm, 0);
}

// A sample starts with the nursery's top, where a movable object is about to be.
static Sample *unused_sample(Vm *vm) {
    Samples *samples = &vm->heap->samples;
    Sample *last = samples->list.count ? &samples->list.items[samples->list.count - 1] : nullptr;
    return last && (char *)last->object == vm->nursery.top ? last : nullptr;
}

void samples_drop_unused(Vm *vm) {
    vm->heap->samples.list.count -= unused_sample(vm) != nullptr;
}

void samples_take(Vm *vm, size_t size) {
    Samples *samples = &vm->heap->samples;
    uint64_t end = allocated_bytes(vm) + size;
    if (end <= samples->next_point) {
        return;
    }
    size_t weight = (end - samples->next_point) / samples->interval * samples->interval;
    for (samples->next_point += weight; samples->next_point < end; advance(samples)) {
        weight += samples->interval;
    }
    samples_drop_unused(vm);
    LIST_PUSH(samples->list, (Sample){(Object *)vm->nursery.top, 0, weight, vm->context, vm->line});
}

void samples_claim(Vm *vm, Object *object, size_t buffer_size) {
    Sample *sample = unused_sample(vm);
    if (sample) {
        sample->object = object;
        sample->buffer_size = buffer_size;
    }
}

// A buffer is given up when its table grows.
static bool has_buffer_of(const Table *table, size_t size) {
    return size == vector_bytes(table->array_capacity) ||
           size == (table->shape == SHAPE_DICTIONARY ? dictionary_bytes(table->dictionary->capacity)
                                                     : vector_bytes(table->slot_capacity));
}

void samples_report(Vm *vm, const Pass *pass) {
    Samples *samples = &vm->heap->samples;
    size_t count = pass->is_minor ? samples->first_young : 0;
    for (size_t i = count; i < samples->list.count; i++) {
        Sample sample = samples->list.items[i];
        if (!pass->survives(vm, (Payload *)&sample.object, sample.object->tag) ||
            (sample.buffer_size && !has_buffer_of((Table *)sample.object, sample.buffer_size))) {
            continue;
        }
        samples->list.items[count++] = sample;
        QuernTracer *tracer = vm->tracing->tracer;
        quern_add(tracer, sample.context, sample.line, (QuernEvent)EVENT_SURVIVED_BYTES,
                  (int64_t)sample.weight);
        if (pass->is_minor) {
            quern_add(tracer, sample.context, sample.line, (QuernEvent)EVENT_PROMOTED_BYTES,
                      (int64_t)sample.weight);
        }
    }
    samples->first_young = samples->list.count = count;
}
