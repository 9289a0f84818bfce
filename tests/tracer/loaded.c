// Reads what the tracer writes, with line positions and compressed names, and nothing else.
#include "tests/tracer/support.h"

#include <ctype.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAMES = 1 << 14 };

// Equal names get equal pointers, for as long as the process runs.
static const char *intern(const char *name) {
    static void *names;
    char *copy = strdup(name);
    char *kept = *(char **)tsearch(copy, &names, (int (*)(const void *, const void *))strcmp);
    if (kept != copy) {
        free(copy);
    }
    return kept;
}

static const char *read_name(const char **names, const char *text) {
    char *end;
    assert_int_equal(text[0], '(');
    unsigned long id = strtoul(text + 1, &end, 10);
    assert_in_range(id, 1, MAX_NAMES - 1);
    if (end[1]) {
        names[id] = intern(end + 2);
    }
    assert_non_null(names[id]);
    return names[id];
}

static void read_costs(char *text, uint64_t *costs) {
    for (int event = 0; *text; event++) {
        assert_in_range(event, 0, MAX_EVENTS - 1);
        assert_true(text[0] == ' ' && isdigit((unsigned char)text[1]));
        costs[event] = strtoull(text, &text, 10);
        assert_true(costs[event] < (uint64_t)1 << 62);
    }
}

static void add_record(Loaded *loaded, Record record) {
    if ((loaded->count & (loaded->count - 1)) == 0) {
        Record *larger = realloc(loaded->records, (loaded->count + 1) * 2 * sizeof record);
        assert_non_null(larger);
        loaded->records = larger;
    }
    loaded->records[loaded->count++] = record;
}

void load_into(Loaded *loaded, const char *path) {
    static const char *names[MAX_NAMES];
    char *text = strdup(read_text(path));
    assert_memory_equal(text, "# callgrind format\n", 19);
    Record record = {};
    uint64_t sums[MAX_EVENTS] = {}, stated[MAX_EVENTS] = {};
    bool whole = false;
    for (char *rest, *line = strtok_r(text, "\n", &rest); line;
         line = strtok_r(nullptr, "\n", &rest)) {
        whole = strncmp(line, "totals:", 7) == 0;
        if (whole) {
            assert_memory_equal(sums, stated, sizeof sums);
            read_costs(line + 7, stated);
            assert_memory_equal(sums, stated, sizeof sums);
            loaded->parts++;
        } else if (strncmp(line, "summary:", 8) == 0) {
            memset(names, 0, sizeof names);
            memset(sums, 0, sizeof sums);
            read_costs(line + 8, stated);
        } else if (strncmp(line, "fn=", 3) == 0) {
            record.function = read_name(names, line + 3);
        } else if (strncmp(line, "cfn=", 4) == 0) {
            record.callee = read_name(names, line + 4);
        } else if (strncmp(line, "calls=", 6) == 0) {
            record.calls = strtoull(line + 6, nullptr, 10);
        } else if (isdigit((unsigned char)line[0])) {
            record.line = strtoul(line, &line, 10);
            read_costs(line, record.costs);
            for (int event = 0; !record.callee && event < MAX_EVENTS; event++) {
                sums[event] += record.costs[event];
            }
            add_record(loaded, record);
            record = (Record){.function = record.function};
        }
    }
    assert_true(whole);
    free(text);
}

const Loaded *load(const char *path) {
    static Loaded loaded;
    unload(&loaded);
    load_into(&loaded, path);
    return &loaded;
}

void unload(Loaded *loaded) {
    free(loaded->records);
    *loaded = (Loaded){};
}

static Record sum_records(const Loaded *loaded, bool edges, const char *function,
                          const char *callee, unsigned line) {
    function = function ? intern(function) : nullptr;
    callee = callee ? intern(callee) : nullptr;
    Record sum = {};
    for (size_t index = 0; index < loaded->count; index++) {
        const Record *record = &loaded->records[index];
        if (edges == (record->callee != nullptr) && (!function || record->function == function) &&
            (!callee || record->callee == callee) && (!line || record->line == line)) {
            sum.calls += record->calls;
            for (int event = 0; event < MAX_EVENTS; event++) {
                sum.costs[event] += record->costs[event];
            }
        }
    }
    return sum;
}

uint64_t self_cost(const Loaded *loaded, const char *function, unsigned line, QuernEvent event) {
    return sum_records(loaded, false, function, nullptr, line).costs[event];
}

uint64_t edge_cost(const Loaded *loaded, const char *caller, const char *callee, QuernEvent event) {
    return sum_records(loaded, true, caller, callee, 0).costs[event];
}

uint64_t edge_calls(const Loaded *loaded, const char *caller, const char *callee) {
    return sum_records(loaded, true, caller, callee, 0).calls;
}

void assert_inclusive_within_total(const Loaded *loaded) {
    Record total = sum_records(loaded, false, nullptr, nullptr, 0);
    for (size_t index = 0; index < loaded->count; index++) {
        const char *function = loaded->records[index].function;
        if (index && function == loaded->records[index - 1].function) {
            continue;
        }
        Record self = sum_records(loaded, false, function, nullptr, 0);
        Record incoming = sum_records(loaded, true, nullptr, function, 0);
        Record outgoing = sum_records(loaded, true, function, nullptr, 0);
        for (int event = 0; event < MAX_EVENTS; event++) {
            uint64_t inclusive = self.costs[event] + outgoing.costs[event];
            assert_true(incoming.costs[event] <= inclusive && inclusive <= total.costs[event]);
        }
    }
}
