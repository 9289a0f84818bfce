// Requests to `quern record`, from the program that it runs. There is nothing to link. In any
// other run, Valgrind's included, a request costs a few instructions and does nothing.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <valgrind/valgrind.h>

enum {
    QUERN_REQUEST_INSTRUCTIONS = VG_USERREQ_TOOL_BASE('Q', 'N'),
    QUERN_REQUEST_NAME_CODE,
};

// The machine instructions that the calling thread has executed, whether collected or not. It is
// 0 exactly when the program is not running under `quern record`.
static inline uint64_t quern_instructions(void) {
    return VALGRIND_DO_CLIENT_REQUEST_EXPR(0, QUERN_REQUEST_INSTRUCTIONS, 0, 0, 0, 0, 0);
}

static inline bool quern_is_recording(void) {
    return quern_instructions() != 0;
}

// Names generated code; call it before the code first runs. Ranges with the same name and file
// are one function. `file` may be NULL and `line` 0. The strings are copied.
static inline void quern_name_code(const void *start, size_t size, const char *name,
                                   const char *file, unsigned line) {
    VALGRIND_DO_CLIENT_REQUEST_STMT(QUERN_REQUEST_NAME_CODE, start, size, name, file, line);
}
