// The VM's command-line options.
#include <quern/vm.h>
#include <stdckdint.h>

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool quern_parse_size(const char *text, uint64_t *size) {
    static const char units[] = "KMG";
    char *end;
    errno = 0;
    *size = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : nullptr;
    if (unit && ckd_mul(size, *size, (uint64_t)1 << 10 * (unit - units + 1))) {
        return false;
    }
    end += unit != nullptr;
    end += toupper((unsigned char)*end) == 'B';
    return isdigit((unsigned char)*text) && errno == 0 && *end == '\0' && *size > 0;
}

// The text after "NAME=", or nullptr for another option.
static const char *value_of(const char *argument, const char *name) {
    size_t length = strlen(name);
    if (strncmp(argument, name, length) != 0 || (argument[length] && argument[length] != '=')) {
        return nullptr;
    }
    return argument + length + (argument[length] == '=');
}

static QuernOptionResult expect(bool valid, const char *argument, const char *expected,
                                QuernError *error) {
    if (!valid) {
        snprintf(error->message, sizeof error->message, "'%s': expected %s", argument, expected);
    }
    return valid ? QUERN_OPTION_TAKEN : QUERN_OPTION_INVALID;
}

const char *quern_collector_name(QuernCollector collector) {
    static const char *const names[QUERN_GC_COUNT] = {"generational", "incremental", "copying",
                                                      "compacting"};
    return names[collector];
}

static bool parse_collector(const char *text, QuernCollector *collector) {
    for (QuernCollector known = 0; known < QUERN_GC_COUNT; known++) {
        if (strcmp(text, quern_collector_name(known)) == 0) {
            *collector = known;
            return true;
        }
    }
    return false;
}

static QuernOptionResult parse_collector_option(QuernVmOptions *options, const char *argument,
                                                QuernError *error) {
    const char *value = value_of(argument, "--gc");
    if (value) {
        return expect(parse_collector(value, &options->collector), argument,
                      "generational, incremental, copying or compacting", error);
    }
    const char *nursery = value_of(argument, "--gc-nursery");
    value = nursery ? nursery : value_of(argument, "--gc-slice");
    if (value) {
        uint64_t size;
        bool valid = quern_parse_size(value, &size) && size >= 16 << 10 && size <= 1 << 30;
        *(nursery ? &options->gc_nursery : &options->gc_slice) = size;
        return expect(valid, argument, "a size from 16K to 1G", error);
    }
    value = value_of(argument, "--gc-growth");
    if (value) {
        char *end;
        unsigned long percent = strtoul(value, &end, 10);
        options->gc_growth = (unsigned)percent;
        return expect(percent >= 110 && percent <= 1000 && end[*end == '%'] == '\0', argument,
                      "a percentage from 110 to 1000", error);
    }
    value = value_of(argument, "--gc-callgrind");
    if (value) {
        options->gc_requests = strcmp(value, "toggle") == 0 ? QUERN_GC_TOGGLES
                               : strcmp(value, "dump") == 0 ? QUERN_GC_DUMPS
                                                            : QUERN_GC_NO_REQUESTS;
        return expect(options->gc_requests != QUERN_GC_NO_REQUESTS, argument, "toggle or dump",
                      error);
    }
    return QUERN_OPTION_UNKNOWN;
}

QuernOptionResult quern_vm_options_parse(QuernVmOptions *options, const char *argument,
                                         QuernError *error) {
    const struct {
        const char *name;
        bool *flag;
    } flags[] = {
        {"--no-jit", &options->no_jit},
        {"--jit-eager", &options->jit_eager},
        {"--jit-log", &options->jit_log},
        {"--perf-map", &options->perf_map},
        {"--no-method-caches", &options->no_method_caches},
        {"--gc-stress", &options->gc_stress},
    };
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        if (strcmp(argument, flags[i].name) == 0) {
            *flags[i].flag = true;
            return QUERN_OPTION_TAKEN;
        }
    }
    const char *value = value_of(argument, "--max-heap");
    if (value) {
        uint64_t size;
        bool valid = quern_parse_size(value, &size);
        options->max_heap = size;
        return expect(valid, argument, "a size, such as 512M", error);
    }
    value = value_of(argument, "--fail-allocation");
    if (value) {
        return expect(quern_parse_size(value, &options->fail_allocation), argument,
                      "a number from 1 up", error);
    }
    return parse_collector_option(options, argument, error);
}

const char *quern_vm_options_help(void) {
    return "  --no-jit                 only interpret\n"
           "  --jit-eager              compile every function before it first runs\n"
           "  --jit-log                print compiled code on standard error\n"
           "  --no-method-caches       search for the method at every call\n"
           "  --perf-map               name compiled code for perf, in /tmp/perf-PID.map\n"
           "  --gc=NAME                generational (default), incremental, copying or compacting\n"
           "  --gc-nursery=SIZE        allocate this much between collections (it adapts)\n"
           "  --gc-growth=PERCENT      how far the heap grows after a major collection (200)\n"
           "  --gc-slice=SIZE          the work in one incremental slice (1M)\n"
           "  --gc-callgrind=ACTION    toggle Callgrind's collection, or dump, around each pause\n"
           "  --gc-stress              collect at every allocation, and check the heap\n"
           "  --max-heap=SIZE          raise a memory error past SIZE, such as 512M\n"
           "  --fail-allocation=N      raise a memory error at the Nth allocation\n";
}
