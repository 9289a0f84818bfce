// Generated and changing code, coroutines, vectors, and stacks that are very deep.
#include "cases.h"
#include "quern/instructions.h"

#include <dlfcn.h>
#include <immintrin.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 4096, READ_WRITE = PROT_READ | PROT_WRITE, READ_EXECUTE = PROT_READ | PROT_EXEC };

typedef int Generated(void);

static uint8_t *map_code(void *address, int protection) {
    uint8_t *code = mmap(address, PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(code != MAP_FAILED);
    return code;
}

// Two instructions: mov eax, value; ret.
static void write_constant(uint8_t *code, int value) {
    code[0] = 0xB8;
    memcpy(code + 1, &value, sizeof value);
    code[5] = 0xC3;
}

static void rewritten_code(void) {
    uint8_t *open = map_code(nullptr, READ_WRITE | PROT_EXEC),
            *guarded = map_code(nullptr, READ_WRITE);
    int file = memfd_create("code", 0);
    REQUIRE(ftruncate(file, PAGE) == 0);
    uint8_t *alias = mmap(nullptr, PAGE, READ_WRITE, MAP_SHARED, file, 0);
    uint8_t *shared = mmap(nullptr, PAGE, READ_EXECUTE, MAP_SHARED, file, 0);
    for (int round = 0; round < 300; round++) {
        int value = round / 2;
        write_constant(open, value);
        write_constant(alias, value);
        if (round > 200) {
            VALGRIND_DISCARD_TRANSLATIONS(shared + 1, 4);
        }
        mprotect(guarded, PAGE, READ_WRITE);
        write_constant(guarded, value);
        mprotect(guarded, PAGE, READ_EXECUTE);
        uint8_t *fresh = map_code(nullptr, READ_WRITE);
        write_constant(fresh, value);
        mprotect(fresh, PAGE, READ_EXECUTE);
        REQUIRE(((Generated *)open)() == value && ((Generated *)shared)() == value);
        REQUIRE(((Generated *)guarded)() == value && ((Generated *)fresh)() == value);
        munmap(fresh, PAGE);
    }
}

// Far from all else, it also needs a long reach for its RIP-relative operand.
static void self_modifying_code(void) {
    // inc byte [rip + 1]; mov eax, 0; ret
    static const uint8_t bytes[] = {0xFE, 0x05, 1, 0, 0, 0, 0xB8, 0, 0, 0, 0, 0xC3};
    uint8_t *code = map_code((void *)0x200000000000, READ_WRITE | PROT_EXEC);
    memcpy(code, bytes, sizeof bytes);
    for (int round = 1; round < 100; round++) {
        REQUIRE(((Generated *)code)() == round);
    }
}

int patched(void);
__asm__(".type patched, @function\npatched: mov $0, %eax; ret\n.size patched, . - patched");

static void patched_text(void) {
    void *page = (void *)((uintptr_t)patched & -(uintptr_t)PAGE);
    for (int round = 0; round < 5; round++) {
        REQUIRE(patched() == round);
        REQUIRE(mprotect(page, 2 * PAGE, READ_WRITE | PROT_EXEC) == 0);
        write_constant((uint8_t *)patched, round + 1);
        mprotect(page, PAGE, READ_EXECUTE);
    }
}

static void named_code(void) {
    char path[40];
    uint8_t *code = map_code(nullptr, READ_WRITE | PROT_EXEC);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    for (int index = 0; index < 3; index++) {
        write_constant(code + 16 * index, index);
    }
    fprintf(map, "%lx 6 mapped early\n", (uintptr_t)code);
    fflush(map);
    quern_name_code(code + 32, 6, "requested", "guest.src", 12);
    for (int round = 0; round < 30; round++) {
        REQUIRE(((Generated *)(code + round % 3 * 16))() == round % 3);
    }
    fprintf(map, "%lx 6 mapped late\n", (uintptr_t)code + 16);
    fclose(map);
    quern_name_code(code + 32, 6, "successor", nullptr, 0);
    write_constant(code + 32, 5);
    REQUIRE(((Generated *)(code + 32))() == 5);
    fprintf(stderr, "map: %s\n", path);
}

static void live_count(void) {
    uint64_t counts[2];
    for (volatile int index = 0; index < 2; index++) {
        long rounds = 1000 + 500 * index;
        uint64_t before = quern_instructions();
        __asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds) : : "cc");
        counts[index] = quern_instructions() - before;
    }
    REQUIRE(counts[1] - counts[0] == (quern_is_recording() ? 1000 : 0));
}

static void loaded_library(void) {
    for (int round = 0; round < 4; round++) {
        void *library = dlopen(round % 2 ? "libm.so.6" : "libz.so.1", RTLD_NOW);
        if (round % 2) {
            printf("%.6f\n", ((double (*)(double))dlsym(library, "cos"))(round));
        } else {
            puts(((const char *(*)(void))dlsym(library, "zlibVersion"))());
        }
        REQUIRE(dlclose(library) == 0);
    }
}

static ucontext_t contexts[3];
static volatile long steps;

FUNCTION void step(void) {
    steps++;
}

// Each coroutine goes on to the next, and the last one back to the scheduler.
FUNCTION void pass_on(int own) {
    swapcontext(&contexts[own], &contexts[(own + 1) % 3]);
    step();
}

FUNCTION void coroutine(int own) {
    for (int round = 0; round < 100; round++) {
        step();
        pass_on(own);
    }
}

static void coroutines(void) {
    static char heap_stack[1 << 16];
    char local_stack[1 << 16];
    for (int own = 1; own < 3; own++) {
        getcontext(&contexts[own]);
        contexts[own].uc_stack =
            (stack_t){.ss_sp = own == 1 ? heap_stack : local_stack, .ss_size = sizeof heap_stack};
        contexts[own].uc_link = &contexts[0];
        makecontext(&contexts[own], (void (*)(void))coroutine, 1, own);
    }
    for (int round = 0; round < 101; round++) {
        pass_on(0);
    }
    printf("%ld\n", steps);
}

static const int lanes[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};

[[gnu::target("avx2")]] static void add_256(void) {
    __m256i sum = _mm256_loadu_si256((const __m256i *)lanes);
    __asm__ volatile("mov $39, %%eax; syscall; vpaddd %1, %0, %0"
                     : "+x"(sum)
                     : "m"(lanes)
                     : "rax", "rcx", "r11");
    REQUIRE(_mm256_extract_epi32(sum, 7) == 16);
}

[[gnu::target("avx512f")]] static void add_512(void) {
    int result[16];
    __asm__ volatile("vmovdqu32 %1, %%zmm17; mov $0x8000, %%eax; kmovw %%eax, %%k1\n"
                     "mov $39, %%eax; syscall\n"
                     "vpaddd %1, %%zmm17, %%zmm17%{%%k1%}; vmovdqu32 %%zmm17, %0"
                     : "=m"(result)
                     : "m"(lanes)
                     : "rax", "rcx", "r11", "xmm17", "k1");
    REQUIRE(result[14] == 15 && result[15] == 32);
}

static void vectors(void) {
    printf("%d %d\n", !__builtin_cpu_supports("avx2"), !__builtin_cpu_supports("avx512f"));
    if (__builtin_cpu_supports("avx2")) {
        add_256();
    }
    if (__builtin_cpu_supports("avx512f")) {
        add_512();
    }
}

long ping(long rounds);
long sink(long depth);
long odd_returns(void);
__asm__(
    ".type ping, @function\nping: dec %rdi; jnz pong; mov %rdi, %rax; ret\n.size ping, . - ping\n"
    ".type pong, @function\npong: jmp ping\n.size pong, . - pong\n"
    ".type sink, @function\nsink: mov %rdi, %rax; dec %rdi; jz 1f; call sink; 1: ret\n"
    ".size sink, . - sink\n"
    // A callee that pops its argument, a retpoline, and the loop instruction.
    ".type odd_returns, @function\nodd_returns: push $5; call 2f; call 3f; ud2\n"
    "2: mov 8(%rsp), %rcx; ret $8\n"
    "3: lea 4f(%rip), %rax; mov %rax, (%rsp); xor %eax, %eax; stc; ret\n"
    "4: adc $2, %rax; loop 4b; ret\n.size odd_returns, . - odd_returns");

static void unusual_stacks(void) {
    REQUIRE(ping(2000000) == 0 && sink(500000) == 1);
    for (int round = 0; round < 3; round++) {
        REQUIRE(odd_returns() == 11);
    }
}

int main(int count, char **arguments) {
    static const Case cases[] = {CASE(rewritten_code), CASE(self_modifying_code),
                                 CASE(patched_text),   CASE(named_code),
                                 CASE(live_count),     CASE(loaded_library),
                                 CASE(coroutines),     CASE(vectors),
                                 CASE(unusual_stacks), {0}};
    if (count > 1 && strcmp(arguments[1], "--use-gs") == 0) {
        __asm__ volatile("mov %%gs:0, %%rax" : : : "rax");
    }
    return run_case(cases, count > 1 ? arguments[1] : nullptr);
}
