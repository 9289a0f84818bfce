// All six of Callgrind's client requests.
#include <stdio.h>
#include <valgrind/callgrind.h>

#define FUNCTION [[gnu::noinline]] static

static volatile long steps;

FUNCTION void counted(int times) {
    for (int index = 0; index < times; index++) {
        steps++;
    }
}

FUNCTION void not_counted(void) {
    counted(1000);
    steps++;
}

int main(void) {
    not_counted();
    CALLGRIND_ZERO_STATS;
    counted(10);
    CALLGRIND_DUMP_STATS;
    counted(20);
    CALLGRIND_TOGGLE_COLLECT;
    not_counted();
    CALLGRIND_TOGGLE_COLLECT;
    CALLGRIND_DUMP_STATS_AT("second");
    CALLGRIND_STOP_INSTRUMENTATION;
    not_counted();
    CALLGRIND_START_INSTRUMENTATION;
    counted(30);
    printf("%ld\n", steps);
    return 0;
}
