// math.random: Blackman and Vigna's xoshiro256**. A seed gives the same numbers as in the
// reference.
#include "vm/lib/functions.h"
#include "vm/lib/library.h"

#include <time.h>

static uint64_t rotate_left(uint64_t bits, int count) {
    return bits << count | bits >> (64 - count);
}

ALWAYS_INLINE uint64_t draw(uint64_t state[4]) {
    uint64_t result = rotate_left(state[1] * 5, 7) * 9;
    uint64_t shifted = state[1] << 17;
    state[2] ^= state[0];
    state[3] ^= state[1];
    state[1] ^= state[2];
    state[0] ^= state[3];
    state[2] ^= shifted;
    state[3] = rotate_left(state[3], 45);
    return result;
}

double random_float(uint64_t state[4]) {
    return (double)(draw(state) >> 11) * 0x1p-53;
}

// Drawing again until the masked bits fit keeps all results equally likely.
static int64_t project(uint64_t state[4], uint64_t bits, int64_t low, int64_t high) {
    uint64_t span = (uint64_t)high - (uint64_t)low;
    uint64_t mask = span == 0 ? 0 : UINT64_MAX >> __builtin_clzll(span);
    while ((bits & mask) > span) {
        bits = draw(state);
    }
    return (int64_t)((uint64_t)low + (bits & mask));
}

int64_t random_between(uint64_t state[4], int64_t low, int64_t high) {
    return project(state, draw(state), low, high);
}

int math_random(lua_State *thread) {
    uint64_t *state = thread->vm->library->random;
    int count = argument_count(thread);
    if (count == 0) {
        return give(thread, float_value(random_float(state)));
    }
    uint64_t bits = draw(state);
    if (count > 2) {
        library_error(thread, "wrong number of arguments");
    }
    int64_t low = count == 2 ? check_integer(thread, 1) : 1;
    int64_t high = check_integer(thread, count);
    if (count == 1 && high == 0) {
        return give(thread, integer_value((int64_t)bits));
    }
    check_argument(thread, low <= high, 1, "interval is empty");
    return give(thread, integer_value(project(state, bits, low, high)));
}

typedef struct {
    int64_t first;
    int64_t second;
} Seed;

static void plant(Thread *thread, Seed seed) {
    uint64_t *state = thread->vm->library->random;
    memcpy(state, (uint64_t[]){(uint64_t)seed.first, 0xFF, (uint64_t)seed.second, 0},
           4 * sizeof *state);
    for (int round = 0; round < 16; round++) {
        draw(state);
    }
}

static Seed fresh_seed(Thread *thread) {
    if (thread->vm->options.repeatable) {
        return (Seed){(int64_t)draw(thread->vm->library->random), 0};
    }
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (Seed){now.tv_sec * 1000000000 + now.tv_nsec, (int64_t)(uintptr_t)thread};
}

void random_open(lua_State *thread) {
    plant(thread, fresh_seed(thread));
}

int math_randomseed(lua_State *thread) {
    Seed seed;
    if (argument_count(thread) == 0) {
        seed = fresh_seed(thread);
    } else {
        seed.first = check_integer(thread, 1);
        seed.second = optional_integer(thread, 2, 0);
    }
    plant(thread, seed);
    stack_push(thread, integer_value(seed.first));
    stack_push(thread, integer_value(seed.second));
    return 2;
}
