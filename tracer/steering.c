// The tracer's side of `quern top` and `quern control`.
#include "tracer/tracer.h"

#include <unistd.h>

// More locations than this are moved out of the sample table at the next safe point.
enum { SAMPLE_TABLE_LIMIT = 65536 };

static uint32_t published_name(QuernTracer *tracer, TracedName *name) {
    if (!name->live_name) {
        name->live_name =
            live_publish_name(&tracer->live, name->flat->name.text, name->flat->file->text);
    }
    return name->live_name;
}

static uint32_t published_node(QuernTracer *tracer, QuernNode *node) {
    TracerBuffer *path = &tracer->unpublished;
    NodeDetails *details = details_of(node);
    for (; details->parent && !details->live_node; details = details_of(details->parent)) {
        *(NodeDetails **)tracer_buffer_push(path, sizeof details) = details;
    }
    uint32_t published = details->live_node;
    while (path->size) {
        path->size -= sizeof details;
        details = *(NodeDetails **)(path->data + path->size);
        published =
            live_publish_node(&tracer->live, published, published_name(tracer, details->name));
        details->live_node = published;
    }
    return published;
}

void steering_publish_sample(QuernTracer *tracer, QuernLocation location, uint64_t nanoseconds) {
    uint32_t node = published_node(tracer, location.node);
    if (location.callee) {
        node = live_publish_node(&tracer->live, node,
                                 published_name(tracer, &traced(location.callee)->name));
    }
    live_publish_cost(&tracer->live, node, nanoseconds);
    tracer->status.costs[location.event <= QUERN_MAJOR_NS ? location.event : QUERN_NS] +=
        nanoseconds;
}

void steering_publish_status(QuernTracer *tracer) {
    LiveStatus *status = &tracer->status;
    status->parts = tracer->summary.parts;
    status->instrumented = tracer->instrumented;
    status->collecting = tracer->collecting != tracer->has_toggle_rules;
    status->takes_requests = tracer->runtime.request_safe_point != nullptr;
    status->finished = tracer->finished;
    live_publish_status(&tracer->live, status);
}

void steering_poll(QuernTracer *tracer, const void *signal_context) {
    steering_publish_status(tracer);
    if (!tracer->runtime.request_safe_point ||
        (!live_request_waits(&tracer->live) && tracer->timing.table.count <= SAMPLE_TABLE_LIMIT)) {
        return;
    }
    tracer->wants_safe_point = true;
    if (tracer_waits_in_system_call(signal_context)) {
        tracer->harvest.in_handler = true;
        quern_safe_point(tracer);
        tracer->harvest.in_handler = false;
    } else {
        tracer->runtime.request_safe_point(tracer->runtime.data);
    }
}

static bool obey(QuernTracer *tracer, const LiveRequest *request, QuernError *error) {
    switch (request->action) {
    case LIVE_DUMP:
        return tracer_dump(tracer, "quern control", *request->label ? request->label : nullptr,
                           error);
    case LIVE_ZERO:
        tracer_zero(tracer);
        break;
    case LIVE_ON:
        // With --toggle-collect, its functions still decide what is collected.
        tracer_set_mode(tracer, true, tracer->collecting || !tracer->has_toggle_rules);
        break;
    default:
        tracer_set_mode(tracer, false, tracer->collecting);
    }
    return true;
}

void quern_safe_point(QuernTracer *tracer) {
    if (!tracer->wants_safe_point) {
        return;
    }
    tracer_enter(tracer);
    tracer->wants_safe_point = false;
    LiveRequest request;
    if (getpid() == tracer->pid && live_take_request(&tracer->live, &request)) {
        QuernError error;
        live_answer(&tracer->live, obey(tracer, &request, &error) ? nullptr : &error);
    } else if (tracer->timing.table.count > SAMPLE_TABLE_LIMIT) {
        // Setting the mode harvests, which empties the sample table.
        tracer_set_mode(tracer, tracer->instrumented, tracer->collecting);
    }
    tracer_leave(tracer);
}

void quern_note_heap(QuernTracer *tracer, uint64_t used_bytes) {
    tracer->status.heap_bytes = used_bytes;
}
