#include "tracer/options.h"

#include "tracer/output.h"
#include "tracer/text.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef enum { TYPE_SWITCH, TYPE_NUMBER, TYPE_RULE, TYPE_NUMBERED_RULE, TYPE_OUT_FILE } Type;

typedef struct {
    const char *name;
    size_t detail; // The field's offset, or the kind of rule.
    Type type;
    bool native;
} Option;

#define FIELD(name) offsetof(QuernOptions, name)
static const Option known_options[] = {
    {"--callgrind-out-file", 0, TYPE_OUT_FILE, false},
    {"--dump-every-bb", FIELD(dump_every_blocks), TYPE_NUMBER, false},
    {"--combine-dumps", FIELD(combine_dumps), TYPE_SWITCH, false},
    {"--compress-strings", FIELD(compress_strings), TYPE_SWITCH, false},
    {"--compress-pos", FIELD(compress_positions), TYPE_SWITCH, false},
    {"--collect-atstart", FIELD(collect_at_start), TYPE_SWITCH, false},
    {"--instr-atstart", FIELD(instrument_at_start), TYPE_SWITCH, false},
    {"--dump-before", RULE_DUMP_BEFORE, TYPE_RULE, false},
    {"--dump-after", RULE_DUMP_AFTER, TYPE_RULE, false},
    {"--zero-before", RULE_ZERO_BEFORE, TYPE_RULE, false},
    {"--toggle-collect", RULE_TOGGLE_COLLECT, TYPE_RULE, false},
    {"--dump-instr", FIELD(dump_instructions), TYPE_SWITCH, false},
    {"--collect-jumps", FIELD(collect_jumps), TYPE_SWITCH, true},
    {"--separate-threads", FIELD(separate_threads), TYPE_SWITCH, true},
    {"--trace-children", FIELD(trace_children), TYPE_SWITCH, true},
    {"--host-cpu", FIELD(host_processor), TYPE_SWITCH, true},
    {"--skip-plt", FIELD(skip_plt), TYPE_SWITCH, true},
    {"--skip-direct-rec", FIELD(skip_direct_recursion), TYPE_SWITCH, true},
    {"--separate-callers", FIELD(separate_callers), TYPE_NUMBER, true},
    {"--separate-recs", FIELD(separate_recursions), TYPE_NUMBER, true},
    {"--separate-callers", RULE_SEPARATE_CALLERS, TYPE_NUMBERED_RULE, true},
    {"--separate-recs", RULE_SEPARATE_RECURSIONS, TYPE_NUMBERED_RULE, true},
    {"--fn-skip", RULE_SKIP, TYPE_RULE, true},
};
#undef FIELD

// Callgrind's options that Quern lacks. The value that asks for nothing is accepted.
static const struct {
    const char *name;
    const char *harmless_value;
    const char *reason;
} lacking_options[] = {
    {"--cache-sim", "no", "does not simulate caches"},
    {"--simulate-cache", "no", "does not simulate caches"},
    {"--simulate-wb", "no", "does not simulate caches"},
    {"--simulate-hwpref", "no", "does not simulate caches"},
    {"--cacheuse", "no", "does not simulate caches"},
    {"--I1", nullptr, "does not simulate caches"},
    {"--D1", nullptr, "does not simulate caches"},
    {"--LL", nullptr, "does not simulate caches"},
    {"--L2", nullptr, "does not simulate caches"},
    {"--branch-sim", "no", "does not simulate branch prediction"},
    {"--collect-bus", "no", "does not count bus events"},
    {"--collect-systime", "no", "does not time system calls apart"},
    {"--dump-line", "yes", "always writes source lines"},
};

static const QuernOptions defaults = {
    .out_file = "callgrind.out.%p",
    .compress_strings = true,
    .compress_positions = true,
    .collect_at_start = true,
    .instrument_at_start = true,
    .skip_plt = true,
    .skip_direct_recursion = true,
    .separate_recursions = 2,
};

static void add_rule(QuernOptions *options, OptionRuleKind kind, uint64_t number,
                     const char *pattern) {
    OptionRule rule = {kind, number, tracer_arena_string(&options->arena, pattern), nullptr};
    OptionRule **end = &options->rules;
    while (*end) {
        end = &(*end)->next;
    }
    *end = tracer_arena_copy(&options->arena, &rule, sizeof rule);
}

QuernOptions *tracer_options_copy(const QuernOptions *options) {
    TracerArena arena = {};
    QuernOptions *copy = tracer_arena_copy(&arena, options, sizeof *options);
    copy->out_file = tracer_arena_string(&arena, options->out_file);
    copy->arena = arena;
    copy->rules = nullptr;
    for (const OptionRule *rule = options->rules; rule; rule = rule->next) {
        add_rule(copy, rule->kind, rule->number, rule->pattern);
    }
    return copy;
}

QuernOptions *quern_options_new(void) {
    return tracer_options_copy(&defaults);
}

void quern_options_free(QuernOptions *options) {
    if (options) {
        tracer_arena_free(&options->arena);
    }
}

// Returns what follows the number, or nullptr if there is none or it is too large.
static const char *read_number(const char *text, uint64_t *number) {
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !errno && *number <= INT64_MAX ? end : nullptr;
}

// Returns what follows the option's name ("" or "=VALUE"), or nullptr for another option.
static const char *after_name(const char *argument, const char *name, uint64_t *number) {
    size_t length = strlen(name);
    if (strncmp(argument, name, length) != 0) {
        return nullptr;
    }
    const char *rest = number ? read_number(argument + length, number) : argument + length;
    return rest && (*rest == '=' || *rest == '\0') ? rest : nullptr;
}

static bool set_option(QuernOptions *options, const Option *option, uint64_t number,
                       const char *value, QuernError *error) {
    void *field = (char *)options + option->detail;
    bool turns_off = option->type == TYPE_SWITCH && strcmp(value, "no") == 0;
    if (option->native && !options->native && !turns_off) {
        return tracer_fail(error, "%s is only for 'quern record'", option->name);
    }
    switch (option->type) {
    case TYPE_SWITCH:
        if (!turns_off && strcmp(value, "yes") != 0) {
            return tracer_fail(error, "%s takes =yes or =no, not '%s'", option->name, value);
        }
        *(bool *)field = !turns_off;
        return true;
    case TYPE_NUMBER: {
        const char *end = read_number(value, &number);
        if (!end || *end) {
            return tracer_fail(error, "%s takes a whole number below 2^63, not '%s'", option->name,
                               value);
        }
        *(uint64_t *)field = number;
        return true;
    }
    case TYPE_OUT_FILE: {
        char path[PATH_MAX];
        if (!trace_output_expand(value, 1, path, error)) {
            return false;
        }
        options->out_file = tracer_arena_string(&options->arena, value);
        return true;
    }
    default:
        if (!*value) {
            return tracer_fail(error, "%s needs a function's name, as in %s=main", option->name,
                               option->name);
        }
        add_rule(options, option->detail, number, value);
        options->collect_at_start &= option->detail != RULE_TOGGLE_COLLECT;
        return true;
    }
}

QuernOptionResult quern_options_parse(QuernOptions *options, const char *argument,
                                      QuernError *error) {
    for (size_t index = 0; index < sizeof known_options / sizeof *known_options; index++) {
        const Option *option = &known_options[index];
        uint64_t number = 0;
        const char *rest = after_name(argument, option->name,
                                      option->type == TYPE_NUMBERED_RULE ? &number : nullptr);
        if (rest) {
            return set_option(options, option, number, rest + (*rest == '='), error)
                       ? QUERN_OPTION_TAKEN
                       : QUERN_OPTION_INVALID;
        }
    }
    for (size_t index = 0; index < sizeof lacking_options / sizeof *lacking_options; index++) {
        const char *rest = after_name(argument, lacking_options[index].name, nullptr);
        const char *harmless = lacking_options[index].harmless_value;
        if (rest && *rest && harmless && strcmp(rest + 1, harmless) == 0) {
            return QUERN_OPTION_TAKEN;
        }
        if (rest) {
            tracer_fail(error, "%s is not supported: Quern %s", lacking_options[index].name,
                        lacking_options[index].reason);
            return QUERN_OPTION_INVALID;
        }
    }
    tracer_fail(error, "unknown option '%s'", argument);
    return QUERN_OPTION_UNKNOWN;
}

const char *quern_options_help(void) {
    return "  --callgrind-out-file=NAME  where to write [callgrind.out.%p]; %p is the process id,\n"
           "                             %q{VAR} a variable; a name ending in .gz compresses\n"
           "  --dump-every-bb=N          write a part every N basic blocks [0: never]\n"
           "  --combine-dumps=no|yes     put all parts in one file [no]\n"
           "  --dump-before=FUNCTION     write a part on entering it; * and ? are wildcards\n"
           "  --dump-after=FUNCTION      write a part on leaving it\n"
           "  --zero-before=FUNCTION     clear all costs on entering it\n"
           "  --toggle-collect=FUNCTION  collect only inside it\n"
           "  --collect-atstart=no|yes   collect from the start [yes]\n"
           "  --instr-atstart=no|yes     with no, wait for a request to start [yes]\n"
           "  --dump-instr=no|yes        give the cost of each machine instruction [no]\n"
           "  --compress-strings=no|yes  write a repeated name as a number [yes]\n"
           "  --compress-pos=no|yes      write addresses as distances [yes]\n";
}

const char *tracer_options_native_help(void) {
    return "  --collect-jumps=no|yes     count jumps [no]\n"
           "  --separate-threads=no|yes  write a file for each thread [no]\n"
           "  --separate-recs=N          tell N levels of recursion apart [2]\n"
           "  --separate-callers=N       tell functions apart by N callers [0]\n"
           "  --fn-skip=FUNCTION         count it as a part of its callers\n"
           "  --skip-plt=no|yes          count PLT entries as a part of their callers [yes]\n"
           "  --host-cpu=no|yes          let the C library choose its string functions for this\n"
           "                             processor, not for the one that Valgrind shows [no]\n"
           "  --trace-children=no|yes    follow exec into other programs [no]\n";
}

// Not fnmatch(): Callgrind takes brackets and backslashes literally, as in `operator[]`.
bool tracer_pattern_matches(const char *pattern, const char *name) {
    // Only the last star ever needs to take more text.
    const char *after_star = nullptr, *star_end = nullptr;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = name;
        } else if (*pattern == '?' || *pattern == *name) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++star_end;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

unsigned tracer_options_match(const QuernOptions *options, const char *name) {
    unsigned kinds = 0;
    for (const OptionRule *rule = options->rules; rule; rule = rule->next) {
        if (tracer_pattern_matches(rule->pattern, name)) {
            kinds |= rule->kind;
        }
    }
    return kinds;
}
