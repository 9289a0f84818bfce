// Handlers that nest, run on another stack, and end a wait.
#include <signal.h>
#include <stdio.h>

#define FUNCTION [[gnu::noinline]] static

static volatile long steps;

FUNCTION void count(int times) {
    for (int index = 0; index < times; index++) {
        steps++;
    }
}

FUNCTION void on_inner(int number) {
    count(number);
    steps++;
}

FUNCTION void on_outer(int number) {
    raise(SIGUSR2);
    steps += number;
}

FUNCTION void wait_for_signal(void) {
    sigset_t blocked, open;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigprocmask(SIG_BLOCK, &blocked, &open);
    raise(SIGUSR2);
    sigsuspend(&open);
    sigprocmask(SIG_SETMASK, &open, nullptr);
}

int main(void) {
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, nullptr);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_outer}, nullptr);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_inner, .sa_flags = SA_ONSTACK},
              nullptr);
    for (int round = 0; round < 20; round++) {
        raise(SIGUSR1);
        wait_for_signal();
        count(round);
    }
    printf("%ld\n", steps);
    return 0;
}
