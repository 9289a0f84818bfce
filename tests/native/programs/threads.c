// Waves of threads that run the same code at once, each with work of its own.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#define FUNCTION [[gnu::noinline]] static

enum { WAVES = 3, THREADS = 4 };

static _Atomic long sum;
static thread_local long own;

FUNCTION long fibonacci(long n) {
    own++;
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

FUNCTION void *work(void *size) {
    sum += fibonacci((long)size);
    sum += own;
    return nullptr;
}

int main(void) {
    for (int wave = 0; wave < WAVES; wave++) {
        pthread_t threads[THREADS];
        for (long index = 0; index < THREADS; index++) {
            pthread_create(&threads[index], nullptr, work, (void *)(18 + index));
        }
        for (int index = 0; index < THREADS; index++) {
            pthread_join(threads[index], nullptr);
        }
    }
    printf("%ld\n", sum);
    return 0;
}
