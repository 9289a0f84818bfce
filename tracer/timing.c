#include "tracer/text.h"
#include "tracer/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SAMPLE_SIGNAL = SIGPROF,
    // A short run needs dense samples; a long one has enough, and in a virtual machine each costs
    // up to 35 us. No round numbers, so that they do not beat with a program's own rhythm.
    EARLY_PERIOD_NS = 499000,
    EARLY_TICKS = 100,
    MIDDLE_PERIOD_NS = 997000,
    MIDDLE_TICKS = 1000,
    LATE_PERIOD_NS = 1999000,
    POLL_PERIOD_NS = 50000000, // Without sampling, the timer only looks for requests.
};

typedef struct {
    QuernNode *node;
    QuernEvent event;
    uint64_t start;
    uint64_t own; // Not yet added to the node.
} Span;

static Span *innermost_span(const Timing *timing) {
    return timing->spans.size ? (Span *)(timing->spans.data + timing->spans.size) - 1 : nullptr;
}

// How long the thread has waited for a processor since the last call; 0 if the kernel does not say.
static uint64_t take_queue_time(Timing *timing) {
    char text[80] = "";
    int saved_errno = errno;
    int descriptor = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) {
        (void)!read(descriptor, text, sizeof text - 1);
        close(descriptor);
    }
    uint64_t total = strtoull(strchrnul(text, ' '), nullptr, 10), before = timing->queue_time;
    errno = saved_errno;
    timing->queue_time = total > before ? total : before;
    return timing->queue_time - before;
}

static uint64_t advance_clock(QuernTracer *tracer) {
    Timing *timing = &tracer->timing;
    uint64_t now = live_clock(), elapsed = now - timing->accounted_until;
    // A late tick suggests that other programs had the processor. Their time would all land on
    // whatever line they happened to interrupt.
    if (tracer->runtime.locate && elapsed > (uint64_t)timing->period * 3 / 2) {
        uint64_t queued = take_queue_time(timing);
        queued = queued < elapsed - timing->period ? queued : elapsed - timing->period;
        elapsed -= queued;
        timing->last_tick += queued;
    }
    Span *span = innermost_span(timing);
    *(span ? &span->own : &timing->unsampled[tracer_mode(tracer)].nanoseconds) += elapsed;
    return timing->accounted_until = now;
}

static void add_span_time(QuernTracer *tracer, Span *span) {
    quern_add(tracer, span->node, 0, QUERN_NS, (int64_t)span->own);
    if (span->event != QUERN_NS) {
        quern_add(tracer, span->node, 0, span->event, (int64_t)span->own);
    }
    span->own = 0;
}

void quern_span_begin(QuernTracer *tracer, QuernNode *node, QuernEvent event) {
    tracer_enter(tracer);
    uint64_t now = advance_clock(tracer);
    *(Span *)tracer_buffer_push(&tracer->timing.spans, sizeof(Span)) = (Span){node, event, now, 0};
    tracer_leave(tracer);
}

void quern_span_end(QuernTracer *tracer) {
    Span *span = innermost_span(&tracer->timing);
    if (!span) {
        return;
    }
    tracer_enter(tracer);
    uint64_t now = advance_clock(tracer);
    add_span_time(tracer, span);
    bool is_phase = span > (Span *)tracer->timing.spans.data && span[-1].event == span->event;
    if (!is_phase && (span->event == QUERN_MINOR_NS || span->event == QUERN_MAJOR_NS)) {
        LiveStatus *status = &tracer->status;
        status->pauses[status->pause_count++ % LIVE_PAUSES] =
            (LivePause){now - span->start, span->event};
    }
    tracer->timing.spans.size -= sizeof *span;
    tracer_leave(tracer);
}

void timing_pause(QuernTracer *tracer) {
    advance_clock(tracer);
    Span *spans = (Span *)tracer->timing.spans.data;
    for (size_t index = 0; index < tracer->timing.spans.size / sizeof *spans; index++) {
        add_span_time(tracer, &spans[index]);
    }
}

void timing_resume(QuernTracer *tracer) {
    Timing *timing = &tracer->timing;
    uint64_t now = live_clock();
    timing->last_tick += now - timing->accounted_until;
    timing->accounted_until = now;
}

static TimeSample *sample_at(QuernTracer *tracer, QuernLocation location) {
    Timing *timing = &tracer->timing;
    const NativeStack *stack =
        tracer->options->stacks ? tracer->options->stacks->capture() : nullptr;
    uint64_t hash = tracer_hash(tracer_hash(0, (uintptr_t)stack), (uintptr_t)location.node);
    hash = tracer_hash(hash, (uintptr_t)location.callee);
    hash = tracer_hash(hash, (uint64_t)location.event << 32 | location.line);
    hash = tracer_hash(hash, location.address);
    for (TracerLink *link = tracer_table_chain(&timing->table, hash); link; link = link->next) {
        TimeSample *sample = (TimeSample *)link;
        if (sample->location.node == location.node && sample->location.line == location.line &&
            sample->location.callee == location.callee &&
            sample->location.event == location.event && sample->location.layer == location.layer &&
            sample->location.address == location.address && sample->stack == stack) {
            sample->count++;
            return sample;
        }
    }
    TimeSample *sample = tracer_arena_allocate(&timing->arena, sizeof *sample);
    *sample =
        (TimeSample){.location = location, .stack = stack, .count = 1, .next = timing->samples};
    timing->samples = sample;
    tracer_table_insert(&timing->table, &sample->link, hash);
    return sample;
}

static void set_period(Timing *timing, int nanoseconds) {
    struct timespec period = {0, nanoseconds};
    timing->period = nanoseconds;
    timer_settime(timing->timer, 0, &(struct itimerspec){period, period}, nullptr);
}

static void take_sample(QuernTracer *tracer, const void *signal_context) {
    Timing *timing = &tracer->timing;
    if (++timing->ticks == EARLY_TICKS) {
        set_period(timing, MIDDLE_PERIOD_NS);
    } else if (timing->ticks == MIDDLE_TICKS) {
        set_period(timing, LATE_PERIOD_NS);
    }
    uint64_t now = advance_clock(tracer);
    Span *span = innermost_span(timing);
    QuernLocation location = {.node = tracer->tree.root, .event = QUERN_NS};
    if (span) {
        location.node = span->node;
        location.event = span->event;
    } else {
        tracer->runtime.locate(tracer->runtime.data, signal_context, &location);
    }
    location.address = tracer->options->dump_instructions ? location.address : 0;
    if (location.is_counting) {
        timing->unsampled[tracer_mode(tracer)].nanoseconds = 0;
        timing->last_tick = now;
        return;
    }
    if (!location.node || (location.node == tracer->tree.root && !location.callee)) {
        return;
    }
    if (!span) {
        uint64_t *unsampled = &timing->unsampled[tracer_mode(tracer)].nanoseconds;
        timing->last_sample = sample_at(tracer, location);
        timing->last_sample->nanoseconds += *unsampled;
        *unsampled = 0;
    } else if (tracer->options->stacks) {
        // The node's time stays exact. Its samples only divide it among the C functions below.
        uint64_t earlier = context_take_added(&tracer->tree, span->node, span->event, INT64_MAX);
        if (span->event != QUERN_NS) {
            context_take_added(&tracer->tree, span->node, QUERN_NS, (int64_t)earlier);
        }
        sample_at(tracer, location)->nanoseconds += earlier + span->own;
        span->own = 0;
    }
    steering_publish_sample(tracer, location, now - timing->last_tick);
    timing->last_tick = now;
}

static void on_tick(int, siginfo_t *information, void *signal_context) {
    QuernTracer *tracer = tracer_current;
    if (!tracer || information->si_code != SI_TIMER || information->si_value.sival_ptr != tracer ||
        tracer->busy) {
        return;
    }
    int saved_errno = errno;
    tracer_enter(tracer);
    if (tracer->runtime.locate) {
        take_sample(tracer, signal_context);
    }
    steering_poll(tracer, signal_context);
    tracer_leave_handler(tracer, signal_context);
    errno = saved_errno;
}

bool timing_start(QuernTracer *tracer, QuernError *error) {
    Timing *timing = &tracer->timing;
    if (tracer->runtime.locate || tracer->runtime.request_safe_point) {
        struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                                 .sigev_signo = SAMPLE_SIGNAL,
                                 .sigev_value.sival_ptr = tracer};
        event._sigev_un._tid = tracer->thread;
        if (timer_create(CLOCK_MONOTONIC, &event, &timing->timer) != 0) {
            return tracer_fail_system(error, "create", "the sampling timer");
        }
        timing->has_timer = true;
        struct sigaction action = {.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART};
        sigfillset(&action.sa_mask);
        sigaction(SAMPLE_SIGNAL, &action, &timing->previous_action);
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, SAMPLE_SIGNAL);
        pthread_sigmask(SIG_UNBLOCK, &wanted, nullptr);
        set_period(timing, tracer->runtime.locate ? EARLY_PERIOD_NS : POLL_PERIOD_NS);
    }
    take_queue_time(timing);
    timing->accounted_until = timing->last_tick = live_clock();
    return true;
}

void timing_stop(QuernTracer *tracer) {
    Timing *timing = &tracer->timing;
    if (!timing->has_timer) {
        return;
    }
    // A child inherits no timer, and may have made its own under the same id.
    if (getpid() == tracer->pid) {
        timer_delete(timing->timer);
    }
    // Ignoring a signal drops it if it is still pending.
    signal(SAMPLE_SIGNAL, SIG_IGN);
    sigaction(SAMPLE_SIGNAL, &timing->previous_action, nullptr);
    timing->has_timer = false;
}

void timing_attach_samples(QuernTracer *tracer) {
    Timing *timing = &tracer->timing;
    for (TimeSample *sample = timing->samples, *next; sample; sample = next) {
        next = sample->next;
        QuernLocation *location = &sample->location;
        if (location->callee) {
            location->node =
                quern_call_from_line(tracer, location->node, location->line, location->callee, 0);
            location->line = 0;
        }
        if (sample->stack) {
            tracer->options->stacks->descend(tracer, sample->stack, location);
        }
        context_mark(location->node);
        sample->next = details_of(location->node)->samples;
        details_of(location->node)->samples = sample;
    }
    if (timing->last_sample) {
        UnsampledTime *unsampled = &timing->unsampled[tracer_mode(tracer)];
        unsampled->heir = timing->last_sample->location;
        unsampled->heir_claim = UINT64_MAX;
    }
}

void timing_clear_samples(QuernTracer *tracer) {
    Timing *timing = &tracer->timing;
    if (tracer->options->stacks) {
        tracer->options->stacks->clear();
    }
    tracer_table_free(&timing->table);
    tracer_arena_free(&timing->arena);
    timing->samples = timing->last_sample = nullptr;
}

void timing_free(QuernTracer *tracer) {
    timing_clear_samples(tracer);
    tracer_buffer_free(&tracer->timing.spans);
    if (tracer->options->stacks) {
        tracer->options->stacks->release();
    }
}
