// A program made of cases: its argument names the one to run, and without one it lists them.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTION [[gnu::noinline]] static
#define REQUIRE(condition) ((condition) ? (void)0 : fail_at(__LINE__, #condition))
#define CASE(name) {#name, name}

typedef struct {
    const char *name;
    void (*run)(void);
} Case;

static inline void fail_at(int line, const char *condition) {
    fprintf(stderr, "line %d: not %s\n", line, condition);
    _Exit(99);
}

static inline int run_case(const Case *cases, const char *name) {
    for (; cases->name; cases++) {
        if (!name) {
            puts(cases->name);
        } else if (strcmp(name, cases->name) == 0) {
            cases->run();
            return 0;
        }
    }
    return name ? 99 : 0;
}
