// Faults, timers and fatal signals.
#include "cases.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

static _Atomic long caught;
static sigjmp_buf escape;
static char *page;

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags},
              nullptr);
}

static void set_timer(long microseconds) {
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, nullptr);
}

static void on_tick(int number, siginfo_t *details, void *) {
    volatile double disturbed = number * 1.5;
    caught += details->si_signo == number && disturbed > 0;
}

// Carries flags and the registers that the recorder borrows across calls, jumps and returns.
long juggle(long rounds);
__asm__(
    ".type juggle, @function\n"
    "juggle: xor %eax, %eax; mov $7, %r11d; lea 3f(%rip), %rdx; xorps %xmm1, %xmm1\n"
    "1: mov %rdi, %rcx; mov %rdi, -64(%rsp); bt $0, %rdi; call 4f; adc %r11, %rax; bt $1, %rdi\n"
    "   lea 4f(%rip), %rsi; call *%rsi; jmp *%rdx\n"
    "3: adc %rcx, %r11; add -64(%rsp), %rax; movq %rax, %xmm0; paddq %xmm0, %xmm1; dec %rdi\n"
    "   jnz 1b; movq %xmm1, %rax; ret\n"
    "4: adc $0, %rcx; bt $2, %rdi; ret\n"
    ".size juggle, . - juggle");

static void *churn(void *unused) {
    static thread_local char buffer[1 << 16];
    long sum = 0;
    for (int round = 0; round < 100; round++) {
        char *to = buffer;
        long size = sizeof buffer;
        __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(round) : "memory");
        sum += juggle(10000) % 1000 + buffer[round * 600];
    }
    printf("%ld\n", sum);
    return unused;
}

static void quiet(void) {
    churn(nullptr);
}

static void storm(void) {
    handle(SIGALRM, on_tick, SA_RESTART);
    set_timer(200);
    churn(nullptr);
    while (!caught) {
    }
    set_timer(0);
}

static void threaded_storm(void) {
    pthread_t threads[3];
    handle(SIGALRM, on_tick, SA_RESTART);
    handle(SIGUSR1, on_tick, SA_RESTART);
    set_timer(300);
    for (int index = 0; index < 3; index++) {
        pthread_create(&threads[index], nullptr, churn, nullptr);
    }
    for (int index = 0; index < 300; index++) {
        pthread_kill(threads[index % 3], SIGUSR1);
    }
    for (int index = 0; index < 3; index++) {
        pthread_join(threads[index], nullptr);
    }
    set_timer(0);
}

static void on_protected(int number, siginfo_t *details, void *data) {
    const greg_t *registers = ((ucontext_t *)data)->uc_mcontext.gregs;
    REQUIRE(number == SIGSEGV && details->si_addr == page && details->si_code == SEGV_ACCERR);
    REQUIRE(registers[REG_R11] == 1234 && registers[REG_RIP] == registers[REG_RCX]);
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

FUNCTION void store(void) {
    __asm__ volatile("mov $1234, %%r11; lea 1f(%%rip), %%rcx; test %0, %0\n"
                     "1: mov %%r11, (%0); inc %%r11; add %%r11, (%0)"
                     :
                     : "r"(page)
                     : "r11", "rcx", "memory", "cc");
}

static void repair(bool faults) {
    page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGSEGV, on_protected, 0);
    for (int round = 0; round < 50; round++) {
        mprotect(page, 4096, faults ? PROT_NONE : PROT_READ | PROT_WRITE);
        store();
        REQUIRE(*(long *)page == 2469);
    }
}

static void repaired_faults(void) {
    repair(true);
}

static void no_faults(void) {
    repair(false);
}

static void on_fault(int number, siginfo_t *details, void *data) {
    greg_t at = ((ucontext_t *)data)->uc_mcontext.gregs[REG_RIP];
    printf("%d %d %d\n", number, details->si_code, (greg_t)details->si_addr == at);
    siglongjmp(escape, 1);
}

FUNCTION long overflow(long depth) {
    volatile char frame[200];
    frame[0] = (char)depth;
    return depth < 0 ? 0 : overflow(depth + 1) + frame[0];
}

static void escaped_faults(void) {
    static char stack[1 << 16];
    static const int numbers[] = {SIGSEGV, SIGILL, SIGFPE, SIGTRAP};
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, nullptr);
    for (int index = 0; index < 4; index++) {
        handle(numbers[index], on_fault, SA_ONSTACK);
    }
    for (volatile int kind = 0; kind < 7; kind++) {
        if (sigsetjmp(escape, 1)) {
            continue;
        }
        switch (kind) {
        case 0: // NOLINT(bugprone-branch-clone): the instructions differ.
            __asm__ volatile("ud2");
            break;
        case 1:
            __asm__ volatile("int3");
            break;
        case 2:
            __asm__ volatile("xor %%ecx, %%ecx; div %%ecx" : : : "rax", "rcx", "rdx", "cc");
            break;
        case 3:
            __asm__ volatile("call *%0" : : "r"(stack));
            break;
        case 4:
            __asm__ volatile("call *(%0)" : : "r"(16L));
            break;
        case 5:
            __asm__ volatile(".byte 6"); // Not an instruction in 64-bit code.
            break;
        default:
            overflow(0);
        }
        REQUIRE(false);
    }
}

static int wake_pipe[2];

static void on_wake(int number, siginfo_t *details, void *context) {
    on_tick(number, details, context);
    if (caught == 3) {
        REQUIRE(write(wake_pipe[1], "x", 1) == 1);
    }
}

static void waits(void) {
    char byte;
    REQUIRE(pipe(wake_pipe) == 0);
    handle(SIGALRM, on_wake, SA_RESTART);
    set_timer(1000);
    REQUIRE(read(wake_pipe[0], &byte, 1) == 1);
    handle(SIGALRM, on_tick, 0);
    REQUIRE(read(wake_pipe[0], &byte, 1) == -1 && errno == EINTR);
    set_timer(0);
}

static void queued(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    sigaddset(&set, SIGBUS);
    handle(SIGRTMIN, on_tick, 0);
    handle(SIGBUS, on_tick, 0);
    sigprocmask(SIG_BLOCK, &set, nullptr);
    raise(SIGBUS);
    for (int index = 0; index < 10; index++) {
        sigqueue(getpid(), SIGRTMIN, (union sigval){index});
    }
    sigset_t waiting;
    sigpending(&waiting);
    REQUIRE(caught == 0 && sigismember(&waiting, SIGBUS) && sigismember(&waiting, SIGRTMIN));
    sigprocmask(SIG_UNBLOCK, &set, nullptr);
    REQUIRE(caught == 11);
}

static void *sleep_for_ever(void *unused) {
    while (pause()) {
    }
    return unused;
}

static void *spin(void *unused) {
    while (caught >= 0) {
    }
    return unused;
}

static void cancelled(void) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, nullptr, sleep_for_ever, nullptr);
    usleep(2000);
    pthread_cancel(thread);
    REQUIRE(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

static void exit_while_threads_run(void) {
    pthread_t thread;
    pthread_create(&thread, nullptr, spin, nullptr);
    pthread_create(&thread, nullptr, sleep_for_ever, nullptr);
    usleep(2000);
    exit(7);
}

static void leader_leaves_first(void) {
    pthread_t thread;
    pthread_create(&thread, nullptr, churn, nullptr);
    pthread_exit(nullptr);
}

static void crash(void) {
    *(volatile char *)page = 1;
}

static void aborted(void) {
    abort();
}

static void killed_by_timer(void) {
    set_timer(5000);
    spin(nullptr);
}

int main(int count, char **arguments) {
    static const Case cases[] = {CASE(quiet),
                                 CASE(storm),
                                 CASE(threaded_storm),
                                 CASE(repaired_faults),
                                 CASE(no_faults),
                                 CASE(escaped_faults),
                                 CASE(waits),
                                 CASE(queued),
                                 CASE(cancelled),
                                 CASE(exit_while_threads_run),
                                 CASE(leader_leaves_first),
                                 CASE(crash),
                                 CASE(aborted),
                                 CASE(killed_by_timer),
                                 {0}};
    return run_case(cases, count > 1 ? arguments[1] : nullptr);
}
