#include "tracer/native/watcher.h"

#include "tracer/live/publisher.h"
#include "tracer/native/cache.h"
#include "tracer/native/descriptors.h"
#include "tracer/native/recording.h"
#include "tracer/native/settings.h"
#include "tracer/native/switch.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STACK_BYTES = 4 << 20,
    POLL_NS = 50000000,
    PUBLISH_NS = 250000000,
    PUBLISH_SHARE = 100, // Publishing takes at most one part in this many of the time.
};

static LivePublisher publisher;
static LiveStatus status;
static uint64_t *published; // The runs of each block since the last harvest.
static uint32_t generation; // Of the board, in the top byte of a function's node.
static uint8_t *stack;
static volatile int thread_id, pauses;

static uint32_t node_of(Function *function) {
    if (function->live_node >> 24 != generation) {
        const Object *object = function->entry.object;
        uint32_t name =
            live_publish_name(&publisher, function_name(function), object ? object->path : "");
        function->live_node = generation << 24 | live_publish_node(&publisher, 0, name);
    }
    return function->live_node & 0xFFFFFF;
}

// Threads may be running: what they add meanwhile shows the next time.
static void publish_costs(void) {
    for (uint32_t index = 0; index < block_count; index++) {
        const Block *block = &blocks[index];
        uint64_t runs = 0;
        for (const Account *account = accounts; account; account = account->next) {
            runs += __atomic_load_n(bank_counter(account->bank, block_counter(block)),
                                    __ATOMIC_RELAXED);
        }
        if (runs > published[index]) {
            const Site *charged = block->context->skipped_from;
            uint64_t cost = (runs - published[index]) * (block->count + block->folded);
            live_publish_cost(
                &publisher, node_of((charged ? charged->context : block->context)->function), cost);
            status.costs[0] += cost;
            published[index] = runs;
        }
    }
}

static void publish_status(void) {
    status.parts = recording_parts();
    status.instrumented = recording_instrumented;
    status.takes_requests = true;
    status.collecting = false;
    for (const Thread *thread = threads; thread; thread = thread->next) {
        status.collecting |= thread->collecting;
    }
    live_publish_status(&publisher, &status);
}

void watcher_before_harvest(void) {
    publish_costs();
    memset(published, 0, block_count * sizeof *published);
}

static bool has_toggle_rules(void) {
    for (const OptionRule *rule = settings.rules; rule; rule = rule->next) {
        if (rule->kind == RULE_TOGGLE_COLLECT) {
            return true;
        }
    }
    return false;
}

static bool obey(const LiveRequest *request, QuernError *error) {
    switch (request->action) {
    case LIVE_DUMP:
        return recording_dump("quern control", *request->label ? request->label : nullptr, error);
    case LIVE_ZERO:
        recording_zero();
        return true;
    default:
        recording_set_instrumented(request->action == LIVE_ON);
        for (Thread *thread = threads; thread && request->action == LIVE_ON;
             thread = thread->next) {
            thread->collecting |= !has_toggle_rules();
        }
        return true;
    }
}

static uint64_t raw_clock(void) {
    struct timespec now = {};
    raw_syscall(SYS_clock_gettime, CLOCK_MONOTONIC, (long)&now, 0, 0);
    return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void watch(void) {
    for (uint64_t due = raw_clock() + PUBLISH_NS; !pauses;) {
        raw_syscall(SYS_futex, (long)&pauses, FUTEX_WAIT_PRIVATE, 0,
                    (long)&(struct timespec){.tv_nsec = POLL_NS});
        if (pauses || (!live_request_waits(&publisher) && raw_clock() < due)) {
            continue;
        }
        engine_lock();
        LiveRequest request;
        QuernError error;
        bool asked = live_take_request(&publisher, &request);
        bool obeyed = asked && obey(&request, &error);
        uint64_t start = raw_clock();
        publish_costs();
        publish_status();
        uint64_t rest = (raw_clock() - start) * PUBLISH_SHARE;
        due = start + (rest > PUBLISH_NS ? rest : PUBLISH_NS);
        if (asked) {
            live_answer(&publisher, obeyed ? nullptr : &error);
        }
        engine_unlock();
    }
}

// If the system grants no thread, the program is still traced but cannot be watched.
static void start_thread(void) {
    enum {
        FLAGS = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID
    };
    SignalSet all = ~(SignalSet)0, previous;
    raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)&previous, sizeof all);
    clone_helper(FLAGS, stack + STACK_BYTES, watch, &thread_id);
    raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&previous, 0, sizeof all);
}

void watcher_start(const char *command, const char *path) {
    if (!stack) {
        stack = reserve(STACK_BYTES, PROT_READ | PROT_WRITE);
        published = reserve(RECORD_LIMIT * sizeof *published, PROT_READ | PROT_WRITE);
    }
    generation = generation % UINT8_MAX + 1;
    live_publisher_open(&publisher, getpid(), command, path, LIVE_INSTRUCTIONS);
    if (publisher.board) {
        descriptor_hide(&publisher.descriptor);
        publish_status();
        start_thread();
    }
}

void watcher_after_fork(void) {
    descriptor_forget(&publisher.descriptor);
    live_publisher_close(&publisher);
    wipe(published, block_count * sizeof *published);
    status = (LiveStatus){};
    thread_id = pauses = 0;
}

void watcher_pause(void) {
    int id = thread_id, process = getpid();
    pauses++;
    engine_unlock();
    raw_syscall(SYS_futex, (long)&pauses, FUTEX_WAKE_PRIVATE, 1, 0);
    while (id && raw_syscall(SYS_tgkill, process, id, 0, 0) == 0) {
        raw_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = 20000}, 0, 0, 0);
    }
    engine_lock();
}

void watcher_resume(void) {
    if (--pauses == 0 && publisher.board) {
        start_thread();
    }
}
