// Writes the last part when the process ends without quern_close(): by a signal or by exit().
//
// This happens right in the signal handler, since a program that is blocked or spins in C never
// reaches a safe point. It is safe because the tracer calls neither malloc() nor stdio's streams,
// and because a signal that finds the tracer busy waits for tracer_leave().
#include "tracer/tracer.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { END_BY_EXIT = -1, EXIT_WAIT_MS = 5000 };

static const int closing_signals[] = {SIGTERM, SIGHUP, SIGPIPE, SIGINT};

static void die_of(int number) {
    signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    // The first process of a container is immune to the default action.
    _exit(128 + number);
}

void tracer_end_now(QuernTracer *tracer) {
    tracer_enter(tracer);
    tracer_finish(tracer);
    if (tracer->report && tracer->finished && !tracer->reported) {
        tracer->report(&tracer->summary, tracer->failed ? &tracer->error : NULL);
    }
    tracer->reported = true;
    tracer->busy--;
    if (tracer->pending_end != END_BY_EXIT) {
        die_of(tracer->pending_end);
    }
}

static void on_closing_signal(int number) {
    int saved_errno = errno;
    QuernTracer *tracer = tracer_current;
    if (!tracer || getpid() != tracer->pid) {
        die_of(number);
    } else if (gettid() != tracer->thread) {
        tgkill(tracer->pid, tracer->thread, number);
    } else {
        tracer_enter(tracer);
        if (tracer->pending_end <= 0) {
            tracer->pending_end = number;
        }
        tracer_leave(tracer);
    }
    errno = saved_errno;
}

static void on_exit_call(void) {
    QuernTracer *tracer = tracer_current;
    if (!tracer || !tracer->closes_on_signals || getpid() != tracer->pid) {
        return;
    }
    if (!tracer->pending_end) {
        tracer->pending_end = END_BY_EXIT;
    }
    if (gettid() == tracer->thread) {
        if (!tracer->busy) {
            tracer_end_now(tracer);
        }
        return;
    }
    // The tracer's own thread does the writing, at its next sample.
    for (int waited = 0; !tracer->reported && (tracer->busy || waited < EXIT_WAIT_MS); waited++) {
        usleep(1000);
    }
}

static void replace_handlers(void (*old)(int), void (*new)(int)) {
    struct sigaction action = {.sa_handler = new, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    for (size_t index = 0; index < sizeof closing_signals / sizeof *closing_signals; index++) {
        struct sigaction current;
        if (sigaction(closing_signals[index], NULL, &current) == 0 && current.sa_handler == old) {
            sigaction(closing_signals[index], &action, NULL);
        }
    }
}

void quern_close_on_signals(QuernTracer *tracer,
                            void (*report)(const QuernSummary *summary, const QuernError *error)) {
    static bool exit_is_watched;
    if (!exit_is_watched) {
        exit_is_watched = atexit(on_exit_call) == 0;
    }
    tracer->report = report;
    tracer->closes_on_signals = true;
    replace_handlers(SIG_DFL, on_closing_signal);
}

void tracer_release_signals(QuernTracer *tracer) {
    if (tracer->closes_on_signals) {
        replace_handlers(on_closing_signal, SIG_DFL);
    }
    if (tracer->pending_end) {
        tracer_end_now(tracer);
    }
}
