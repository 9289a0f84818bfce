// The parsed tracing options. quern_options_new() and quern_options_parse() make them.
#pragma once

#include "quern/quern.h"
#include "tracer/memory.h"

// What an option asks for the functions that match its pattern.
typedef enum {
    RULE_DUMP_BEFORE = 1 << 0,
    RULE_DUMP_AFTER = 1 << 1,
    RULE_ZERO_BEFORE = 1 << 2,
    RULE_TOGGLE_COLLECT = 1 << 3,
    RULE_SKIP = 1 << 4,
    RULE_SEPARATE_CALLERS = 1 << 5, // --separate-callersN=PATTERN
    RULE_SEPARATE_RECURSIONS = 1 << 6,
} OptionRuleKind;

typedef struct OptionRule {
    OptionRuleKind kind;
    uint64_t number; // The N of the last two kinds.
    const char *pattern;
    struct OptionRule *next;
} OptionRule;

struct QuernOptions {
    // Set before parsing by an engine that traces machine code. Without it, the options in the
    // last group are refused.
    bool native;

    const char *out_file; // Still with its % patterns.
    uint64_t dump_every_blocks;
    bool combine_dumps;
    bool compress_strings;
    bool compress_positions;
    bool collect_at_start; // --toggle-collect clears it; a later --collect-atstart sets it again.
    bool instrument_at_start;
    OptionRule *rules; // In the order given.

    const struct StackHooks *stacks; // Set by --native.

    bool dump_instructions;
    bool collect_jumps;
    bool separate_threads;
    bool trace_children;
    bool host_processor;
    bool skip_plt;
    bool skip_direct_recursion;
    uint64_t separate_callers;
    uint64_t separate_recursions;

    TracerArena arena;
};

QuernOptions *tracer_options_copy(const QuernOptions *options);
// The --help lines of the options that need `native`.
const char *tracer_options_native_help(void);

// `*` stands for any text and `?` for one byte; all else stands for itself.
bool tracer_pattern_matches(const char *pattern, const char *name);
// The kinds of all rules that match, ORed together.
unsigned tracer_options_match(const QuernOptions *options, const char *name);
