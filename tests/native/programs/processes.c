// Children, exec, descriptors, and what a process can learn about itself.
#include "cases.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

static int status_of(pid_t child) {
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
}

static void *busy(void *stop) {
    while (!*(_Atomic int *)stop) {
        free(malloc(100));
    }
    return nullptr;
}

FUNCTION void only_in_child(int status) {
    _exit(status);
}

static void forks(void) {
    pthread_t thread;
    _Atomic int stop = 0;
    pthread_create(&thread, nullptr, busy, &stop);
    for (int round = 0; round < 2; round++) {
        pid_t child = fork();
        if (child == 0) {
            only_in_child(round + 3);
        }
        printf("%x\n", status_of(child));
    }
    stop = 1;
    pthread_join(thread, nullptr);
    REQUIRE(wait(nullptr) == -1 && errno == ECHILD);
}

static void spawns(void) {
    char *arguments[] = {(char *)"other name", (char *)"identity", nullptr};
    char *environment[] = {(char *)"ONLY=this", nullptr};
    pid_t child;
    REQUIRE(posix_spawn(&child, "/no/such/file", nullptr, nullptr, arguments, environment) ==
            ENOENT);
    REQUIRE(posix_spawn(&child, "/proc/self/exe", nullptr, nullptr, arguments, environment) == 0);
    REQUIRE(status_of(child) == 0);
    printf("%x\n", system("kill -TERM $$"));
}

static void replaced(void) {
    char *arguments[] = {(char *)"sh", (char *)"-c", (char *)"kill -INT $$; exit 9", nullptr};
    signal(SIGINT, SIG_IGN);
    REQUIRE(execv("/etc/passwd", arguments) == -1 && errno == EACCES);
    fexecve(open("/bin/sh", O_RDONLY | O_CLOEXEC), arguments, environ);
}

static void descriptors(void) {
    printf("%d\n", open("/dev/null", O_RDONLY));
    for (int number = 1000; number < 1024; number++) {
        printf("%d", dup2(STDIN_FILENO, number) == number);
    }
    for (int number = 3; number < 1100; number++) {
        close(number);
    }
    closefrom(2);
}

static void identity(void) {
    char path[PATH_MAX] = "";
    pthread_attr_t attributes;
    void *stack;
    size_t size;
    REQUIRE(readlink("/proc/self/exe", path, sizeof path - 1) > 0);
    printf("%s %s %s %lu\n", path, program_invocation_name, getenv("ONLY") ? environ[0] : "",
           getauxval(AT_PAGESZ));
    REQUIRE(pthread_getattr_np(pthread_self(), &attributes) == 0);
    pthread_attr_getstack(&attributes, &stack, &size);
    REQUIRE(path > (char *)stack && path < (char *)stack + size);
    char *heap = sbrk(1 << 20);
    heap[(1 << 20) - 1] = 1;
    REQUIRE(sbrk(-(1 << 20)) == heap + (1 << 20));
}

static void on_tick(int) {}

static void *disturb(void *kind) {
    for (int round = 0; round < 4; round++) {
        pid_t child;
        switch ((long)kind) {
        case 0:
            REQUIRE(dlclose(dlopen("libz.so.1", RTLD_NOW)) == 0);
            break;
        case 1:
            CALLGRIND_DUMP_STATS;
            break;
        case 2:
            REQUIRE(system("exit 0") == 0);
            break;
        default:
            if ((child = fork()) == 0) {
                execl("/bin/true", "true", nullptr);
            }
            REQUIRE(status_of(child) == 0);
        }
    }
    return nullptr;
}

// Threads that empty the code cache, write parts and start children, under a timer.
static void everything_at_once(void) {
    pthread_t threads[5];
    _Atomic int stop = 0;
    signal(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, nullptr);
    pthread_create(&threads[4], nullptr, busy, &stop);
    for (long kind = 0; kind < 4; kind++) {
        pthread_create(&threads[kind], nullptr, disturb, (void *)kind);
    }
    for (int index = 0; index < 5; index++) {
        stop = index == 4;
        pthread_join(threads[index], nullptr);
    }
    CALLGRIND_DUMP_STATS;
}

int main(int count, char **arguments) {
    static const Case cases[] = {CASE(forks),
                                 CASE(spawns),
                                 CASE(replaced),
                                 CASE(descriptors),
                                 CASE(identity),
                                 CASE(everything_at_once),
                                 {0}};
    return run_case(cases, count > 1 ? arguments[1] : nullptr);
}
