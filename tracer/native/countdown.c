#include "tracer/native/countdown.h"

#include "tracer/native/recording.h"
#include "tracer/native/settings.h"

#include <inttypes.h>
#include <stdio.h>

// Each of several threads gets only this share of a part at a time, which bounds the overshoot.
enum { SHARES = 64 };

uint64_t countdown_blocks;
static uint64_t part_start;

void countdown_collect(Thread *thread) {
    for (int cell = 0; cell < COUNTDOWN_CELLS; cell++) {
        thread->granted -= thread->bank->countdown[cell];
        thread->bank->countdown[cell] = 0;
    }
    countdown_blocks += recording_instrumented && !thread->borrowed ? thread->granted : 0;
    thread->granted = 0;
}

void countdown_expired(Thread *thread, unsigned cell) {
    uint64_t interval = settings.dump_every_blocks;
    thread->bank->countdown[cell]++;
    countdown_collect(thread);
    while (countdown_blocks - part_start >= interval && !thread->borrowed) {
        char trigger[64];
        snprintf(trigger, sizeof trigger, "--dump-every-bb=%" PRIu64, interval);
        part_start = countdown_blocks - (countdown_blocks - part_start) % interval;
        recording_dump(trigger, nullptr, nullptr);
    }
    uint64_t grant = interval - (countdown_blocks - part_start) % interval;
    if (thread_has_siblings(thread) && grant > interval / SHARES) {
        grant = interval / SHARES + 1;
    }
    for (int other = 0; other < COUNTDOWN_CELLS; other++) {
        thread->bank->countdown[other] = (int64_t)(grant / COUNTDOWN_CELLS);
    }
    thread->bank->countdown[cell] += (int64_t)(grant % COUNTDOWN_CELLS);
    thread->granted = (int64_t)grant;
}

void countdown_restart(Thread *thread) {
    countdown_collect(thread);
    countdown_blocks = part_start = 0;
}
