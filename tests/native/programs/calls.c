// Recursion, indirect calls, tail calls, jump tables, callbacks and string instructions.
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION [[gnu::noinline]] static

FUNCTION long fibonacci(long n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

FUNCTION long is_odd(long n);

FUNCTION long is_even(long n) {
    return n ? is_odd(n - 1) : 1;
}

FUNCTION long is_odd(long n) {
    return n ? is_even(n - 1) : 0;
}

FUNCTION long choose(long n) {
    switch (n % 7) {
    case 0:
        return fibonacci(n % 9);
    case 1:
        return n * n;
    case 2:
        return is_even(n) + 3;
    case 3:
        return n / 3;
    case 4:
        return labs(n - 50);
    default:
        return strtol("12", nullptr, 10);
    }
}

static long (*volatile operations[])(long) = {fibonacci, is_even, choose};

FUNCTION long forward(long n) {
    return operations[n % 3](n % 20);
}

FUNCTION int compare(const void *left, const void *right) {
    return *(const int *)left - *(const int *)right;
}

FUNCTION long scan(long size) {
    static char one[100], other[100] = {[40] = 1};
    char *to = one, *from = other;
    long count = size;
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(0) : "memory");
    to = one;
    __asm__ volatile("repe cmpsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory", "cc");
    return size;
}

int main(void) {
    int numbers[100];
    long sum = fibonacci(18) + is_even(1001);
    for (int index = 0; index < 100; index++) {
        numbers[index] = index * 37 % 101;
        sum += forward(index) + choose(index) + scan(index);
    }
    qsort(numbers, 100, sizeof *numbers, compare);
    printf("%ld %d\n", sum, numbers[50]);
    return 0;
}
