// What the collector, the tracer and the JIT need to know of a function's control flow.
#pragma once

#include "vm/bytecode/prototype.h"

enum {
    STARTS_BLOCK = 1,
    IS_MERGE = 2,       // More than one instruction leads here.
    IS_LOOP_HEADER = 4, // A backward jump leads here.
};

typedef struct Analysis {
    size_t words;   // In each set of registers.
    uint8_t *marks; // One for each instruction.
    uint64_t kept[];
} Analysis;

Analysis *analysis_build(const Prototype *prototype);

static inline const Analysis *analysis_of(Prototype *prototype) {
    if (UNLIKELY(!prototype->analysis)) {
        prototype->analysis = analysis_build(prototype);
    }
    return prototype->analysis;
}

// The registers that hold a value when the instruction starts: those that will be read, and the
// locals in scope. All others hold stale bits.
static inline const uint64_t *analysis_kept(const Analysis *analysis, size_t index) {
    return analysis->kept + index * analysis->words;
}

// The instructions of the basic block that starts at `index`.
static inline size_t analysis_block_length(Prototype *prototype, size_t index) {
    const uint8_t *marks = analysis_of(prototype)->marks;
    size_t end = index + 1;
    while (end < prototype->code_size && !(marks[end] & STARTS_BLOCK)) {
        end++;
    }
    return end - index;
}

static inline bool registers_have(const uint64_t *registers, size_t index) {
    return registers[index / 64] >> (index % 64) & 1;
}

// The registers from `first` up to `end`.
typedef struct {
    unsigned first;
    unsigned end;
} RegisterRange;

// Those that an instruction overwrites or leaves undefined, beside a METHOD's R[a+2].
RegisterRange instruction_results(const Prototype *prototype, const Instruction *instruction);
