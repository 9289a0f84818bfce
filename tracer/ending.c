// Writes the last part when the process ends without quern_close(): by a signal or by exit().
//
// This happens right in the signal handler, since a program that is blocked or spins in C never
// reaches a safe point. It is safe because the tracer calls neither malloc() nor stdio's streams,
// and because a signal that finds the tracer busy waits for tracer_leave().
#include "tracer/tracer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { END_BY_EXIT = -1, EXIT_WAIT_MS = 5000, MAX_END_DELAYS = 1000 };

static const int closing_signals[] = {SIGTERM, SIGHUP, SIGPIPE, SIGINT};

static void die_of(int number) {
    signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
    raise(number);
    // The first process of a container is immune to the default action.
    _exit(128 + number);
}

void tracer_end_now(QuernTracer *tracer) {
    tracer_enter(tracer);
    tracer_finish(tracer);
    if (tracer->report && tracer->finished && !tracer->reported) {
        tracer->report(&tracer->summary, tracer->failed ? &tracer->error : nullptr);
    }
    tracer->reported = true;
    tracer->busy--;
    if (tracer->pending_end != END_BY_EXIT) {
        die_of(tracer->pending_end);
    }
}

bool tracer_waits_in_system_call(const void *signal_context) {
#ifdef __x86_64__
    // `syscall` is two bytes long and leaves its end in rcx. A call to be restarted is rewound.
    const greg_t *registers = ((const ucontext_t *)signal_context)->uc_mcontext.gregs;
    return registers[REG_RCX] == registers[REG_RIP] + 2 ||
           (registers[REG_RCX] == registers[REG_RIP] && registers[REG_RAX] == -EINTR);
#else
    (void)signal_context;
    return false;
#endif
}

void quern_interrupt_system_call(void *signal_context) {
#ifdef __x86_64__
    greg_t *registers = ((ucontext_t *)signal_context)->uc_mcontext.gregs;
    if (tracer_current && registers[REG_RCX] == registers[REG_RIP] + 2 &&
        memcmp((const void *)registers[REG_RIP], "\x0f\x05", 2) == 0 &&
        registers[REG_RAX] != SYS_rt_sigreturn && !tracer_current->busy) {
        registers[REG_RIP] = registers[REG_RCX];
        registers[REG_RAX] = -EINTR;
    }
#else
    (void)signal_context;
#endif
}

// --native is the exception: it names C functions with malloc(). So the end waits for a sample
// that falls outside the C library, though not for ever.
void tracer_leave_handler(QuernTracer *tracer, const void *signal_context) {
    const StackHooks *stacks = tracer->options->stacks;
    if (tracer->pending_end && tracer->busy == 1 && stacks && !tracer->finished &&
        !tracer_waits_in_system_call(signal_context) && stacks->interrupted_c_library() &&
        ++tracer->end_delays < MAX_END_DELAYS) {
        tracer->busy--;
    } else {
        tracer_leave(tracer);
    }
}

static void on_closing_signal(int number, siginfo_t *, void *signal_context) {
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
        tracer_leave_handler(tracer, signal_context);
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

static const struct sigaction by_default = {.sa_handler = SIG_DFL};
static const struct sigaction closing = {.sa_sigaction = on_closing_signal,
                                         .sa_flags = SA_SIGINFO | SA_RESTART};

static void replace_handlers(struct sigaction old, struct sigaction action) {
    sigfillset(&action.sa_mask);
    for (size_t index = 0; index < sizeof closing_signals / sizeof *closing_signals; index++) {
        struct sigaction current;
        if (sigaction(closing_signals[index], nullptr, &current) == 0 &&
            current.sa_handler == old.sa_handler) {
            sigaction(closing_signals[index], &action, nullptr);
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
    replace_handlers(by_default, closing);
}

void tracer_release_signals(QuernTracer *tracer) {
    if (tracer->closes_on_signals) {
        replace_handlers(closing, by_default);
    }
    if (tracer->pending_end) {
        tracer_end_now(tracer);
    }
}
