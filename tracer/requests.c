// Callgrind's six client requests.
#include "tracer/text.h"
#include "tracer/tracer.h"

#include <unistd.h>
#include <valgrind/callgrind.h>

// A tracer belongs to one thread; requests from others do not reach it.
static QuernTracer *own_tracer(void) {
    QuernTracer *tracer = tracer_current;
    return tracer && gettid() == tracer->thread ? tracer : nullptr;
}

void quern_dump(void) {
    quern_dump_at(nullptr);
}

void quern_dump_at(const char *label) {
    QuernTracer *tracer = own_tracer();
    if (tracer) {
        tracer_dump(tracer, "Client Request", label, nullptr);
    } else if (label) {
        // Callgrind would copy a newline into its header.
        TracerBuffer escaped = {};
        if (RUNNING_ON_VALGRIND) {
            tracer_escape(&escaped, label);
            CALLGRIND_DUMP_STATS_AT(escaped.data);
        }
        tracer_buffer_free(&escaped);
    } else {
        CALLGRIND_DUMP_STATS;
    }
}

void quern_zero(void) {
    QuernTracer *tracer = own_tracer();
    if (tracer) {
        tracer_zero(tracer);
    } else {
        CALLGRIND_ZERO_STATS;
    }
}

void quern_toggle_collect(void) {
    QuernTracer *tracer = own_tracer();
    if (tracer) {
        tracer_set_mode(tracer, tracer->instrumented, !tracer->collecting);
    } else {
        CALLGRIND_TOGGLE_COLLECT;
    }
}

void quern_start_instrumentation(void) {
    QuernTracer *tracer = own_tracer();
    if (!tracer) {
        CALLGRIND_START_INSTRUMENTATION;
    } else if (!tracer->instrumented) {
        tracer_set_mode(tracer, true, tracer->collecting);
    }
}

void quern_stop_instrumentation(void) {
    QuernTracer *tracer = own_tracer();
    if (!tracer) {
        CALLGRIND_STOP_INSTRUMENTATION;
    } else if (tracer->instrumented) {
        tracer_set_mode(tracer, false, tracer->collecting);
    }
}
