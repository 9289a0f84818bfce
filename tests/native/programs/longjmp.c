// longjmp() out of recursion, to handlers at two depths.
#include <setjmp.h>
#include <stdio.h>

#define FUNCTION [[gnu::noinline]] static

static jmp_buf outer, inner;
static volatile long steps;

FUNCTION void descend(int depth, int round) {
    if (depth) {
        descend(depth - 1, round);
    } else if (round % 3) {
        longjmp(round % 3 == 1 ? inner : outer, 1);
    }
    steps++;
}

FUNCTION void recover(void) {
    steps += 100;
}

FUNCTION void attempt(int round) {
    if (setjmp(inner)) {
        recover();
    } else {
        descend(round % 10, round);
    }
}

int main(void) {
    for (volatile int round = 0; round < 100; round++) {
        if (setjmp(outer)) {
            recover();
        } else {
            attempt(round);
        }
    }
    printf("%ld\n", steps);
    return 0;
}
