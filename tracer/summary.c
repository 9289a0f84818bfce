// The lines that a traced program prints when it ends.
#include "tracer/text.h"

#include <inttypes.h>
#include <stdio.h>

// Integers only: formatting a double may call malloc().
static unsigned permille(uint64_t part, uint64_t whole) {
    return (unsigned)((double)part * 1000 / (double)whole + 0.5);
}

static void format_shares(const uint64_t *totals, char *text, size_t size) {
    uint64_t total = totals[QUERN_NS], own = total;
    for (int event = QUERN_ALLOC_NS; event <= QUERN_MAJOR_NS; event++) {
        own -= totals[event] < own ? totals[event] : own;
    }
    bool in_seconds = total >= 1000000000;
    uint64_t thousandths = total / (in_seconds ? 1000000 : 1000);
    size_t length = snprintf(text, size, "quern: %" PRIu64 ".%03" PRIu64 " %s:", thousandths / 1000,
                             thousandths % 1000, in_seconds ? "s" : "ms");
    for (int event = QUERN_NS; event <= QUERN_MAJOR_NS && length < size; event++) {
        unsigned share = permille(event == QUERN_NS ? own : totals[event], total);
        length += snprintf(text + length, size - length, " %s %u.%u%%%s", tracer_share_names[event],
                           share / 10, share % 10, event == QUERN_MAJOR_NS ? "\n" : ",");
    }
}

int quern_summary_format(const QuernSummary *summary, char *text, size_t size) {
    if (!summary->parts) {
        return snprintf(text, size, "%s", "");
    }
    char shares[256] = "", parts[32] = "";
    if (summary->totals[QUERN_NS]) {
        format_shares(summary->totals, shares, sizeof shares);
    }
    if (summary->parts > 1) {
        snprintf(parts, sizeof parts, " (%u parts)", summary->parts);
    }
    return snprintf(text, size, "%squern: profile written to %s%s\n", shares, summary->path, parts);
}
