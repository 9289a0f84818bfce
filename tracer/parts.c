// What ends a stretch of counting: dumps, zeroing and changes of mode.
#include "tracer/text.h"
#include "tracer/tracer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Harvests, and holds the tracer and its clock until end_work(). The program's errno survives.
static bool begin_work(QuernTracer *tracer, bool last, int *saved_errno) {
    if (tracer->finished || getpid() != tracer->pid) {
        return false;
    }
    *saved_errno = errno;
    tracer_enter(tracer);
    timing_pause(tracer);
    if (last) {
        timing_stop(tracer);
    }
    harvest_counts(tracer, last);
    return true;
}

static void end_work(QuernTracer *tracer, int saved_errno) {
    steering_publish_status(tracer);
    timing_resume(tracer);
    tracer_leave(tracer);
    errno = saved_errno;
}

// While instrumentation is off, the runtime's countdown is too high to run out.
void tracer_restart_countdown(QuernTracer *tracer) {
    tracer->held_blocks_left = quern_block_interval(tracer);
    if (tracer->runtime.blocks_left) {
        *tracer->runtime.blocks_left = tracer->instrumented ? tracer->held_blocks_left : INT64_MAX;
    }
}

static bool write_part(QuernTracer *tracer, const char *trigger, const char *label, bool last,
                       QuernError *error) {
    harvest_unsampled_time(tracer);
    char period[48];
    const char *descriptions[2];
    PartHeader header = {.command = tracer->runtime.command,
                         .has_timerange = true,
                         .first_block = tracer->part_first_block,
                         .last_block = tracer->harvest.blocks,
                         .trigger = trigger,
                         .label = label,
                         .descriptions = descriptions};
    if (tracer->runtime.locate) {
        snprintf(period, sizeof period, "Sample period: %d ns", tracer->timing.period);
        descriptions[header.description_count++] = period;
    }
    if (tracer->tree.overflowed) {
        descriptions[header.description_count++] =
            "Contexts: over the memory limit; inclusive costs are lower bounds";
    }
    trace_output_begin_dump(tracer->output, last);
    if (!trace_output_write(tracer->output, tracer->profile, header, error)) {
        return false;
    }
    for (size_t event = 0; event < QUERN_STANDARD_EVENTS; event++) {
        tracer->summary.totals[event] += tracer->profile->totals[event];
    }
    tracer->summary.parts = trace_output_parts(tracer->output);
    tracer->part_first_block = tracer->harvest.blocks;
    return true;
}

bool tracer_dump(QuernTracer *tracer, const char *trigger, const char *label, QuernError *error) {
    int saved_errno;
    if (!begin_work(tracer, false, &saved_errno)) {
        return tracer_fail(error, "this process is no longer traced");
    }
    code_file_update(&tracer->code_file, &tracer->runtime, nullptr); // The last part tries again.
    bool written = write_part(tracer, trigger, label, false, error);
    tracer_restart_countdown(tracer);
    end_work(tracer, saved_errno);
    return written;
}

void tracer_finish(QuernTracer *tracer) {
    int saved_errno;
    if (!begin_work(tracer, true, &saved_errno)) {
        return;
    }
    write_part(tracer, "Program termination", nullptr, true, nullptr);
    snprintf(tracer->summary.path, sizeof tracer->summary.path, "%s",
             trace_output_path(tracer->output));
    tracer->failed = !trace_output_close(tracer->output, &tracer->error) ||
                     !code_file_update(&tracer->code_file, &tracer->runtime, &tracer->error);
    tracer->output = nullptr;
    tracer->finished = true;
    end_work(tracer, saved_errno);
}

void tracer_zero(QuernTracer *tracer) {
    int saved_errno;
    if (begin_work(tracer, false, &saved_errno)) {
        harvest_unsampled_time(tracer);
        flat_profile_clear(tracer->profile);
        tracer_restart_countdown(tracer);
        tracer->part_first_block = tracer->harvest.blocks;
        end_work(tracer, saved_errno);
    }
}

void tracer_set_mode(QuernTracer *tracer, bool instrumented, bool collecting) {
    int saved_errno;
    if (begin_work(tracer, false, &saved_errno)) {
        uint64_t *blocks_left = tracer->runtime.blocks_left;
        if (blocks_left && instrumented != tracer->instrumented) {
            uint64_t held = tracer->held_blocks_left;
            tracer->held_blocks_left = *blocks_left;
            *blocks_left = instrumented ? held : INT64_MAX;
        }
        tracer->instrumented = instrumented;
        tracer->collecting = collecting;
        end_work(tracer, saved_errno);
    }
}

uint64_t quern_block_interval(const QuernTracer *tracer) {
    return tracer->options->dump_every_blocks;
}

void quern_interval_elapsed(QuernTracer *tracer) {
    if (tracer->instrumented) {
        char trigger[48];
        snprintf(trigger, sizeof trigger, "--dump-every-bb=%" PRIu64, quern_block_interval(tracer));
        // Here the runtime restarts its own countdown, before or after.
        uint64_t *blocks_left = tracer->runtime.blocks_left;
        tracer->runtime.blocks_left = nullptr;
        tracer_dump(tracer, trigger, nullptr, nullptr);
        tracer->runtime.blocks_left = blocks_left;
    }
}

static void dump_for(QuernTracer *tracer, const char *option, const TracedFunction *function) {
    char trigger[1024];
    snprintf(trigger, sizeof trigger, "%s=%s", option, function->name.flat->name.text);
    tracer_dump(tracer, trigger, nullptr, nullptr);
}

// As in Callgrind, only the outermost activation of a recursion fires.
void quern_watched_entering(QuernTracer *tracer, QuernFunction *function) {
    TracedFunction *watched = traced(function);
    if (watched->activations++ > 0 || !tracer->instrumented) {
        return;
    }
    if (watched->rules & RULE_DUMP_BEFORE) {
        dump_for(tracer, "--dump-before", watched);
    } else if (watched->rules & RULE_ZERO_BEFORE) {
        tracer_zero(tracer);
    }
}

void quern_watched_suspended(QuernFunction *function, bool suspended) {
    traced(function)->activations += suspended ? -1 : 1;
}

void quern_watched_left(QuernTracer *tracer, QuernFunction *function) {
    TracedFunction *watched = traced(function);
    if (watched->activations > 0 && --watched->activations == 0 && tracer->instrumented &&
        (watched->rules & RULE_DUMP_AFTER)) {
        dump_for(tracer, "--dump-after", watched);
    }
}
