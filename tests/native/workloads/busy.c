// A fixed amount of work, shared among as many threads as the argument says.
#include <pthread.h>
#include <stdlib.h>

enum { ROUNDS = 120, MOST_THREADS = 8 };

static long thread_count;

[[gnu::noinline]] static long fibonacci(long n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static void *work(void *unused) {
    for (volatile long round = 0; round < ROUNDS / thread_count; round++) {
        volatile long result = fibonacci(28 + round % 2);
        (void)result;
    }
    return unused;
}

int main(int count, char **arguments) {
    pthread_t threads[MOST_THREADS];
    thread_count = count > 1 ? strtol(arguments[1], nullptr, 10) : 0;
    if (thread_count < 1 || thread_count > MOST_THREADS) {
        return 2;
    }
    for (long index = 0; index < thread_count; index++) {
        pthread_create(&threads[index], nullptr, work, nullptr);
    }
    for (long index = 0; index < thread_count; index++) {
        pthread_join(threads[index], nullptr);
    }
    return 0;
}
