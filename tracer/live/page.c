#include "tracer/live/page.h"

#include "tracer/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { SHOWN_PAUSES = 4, DEEPEST_INDENT = 16, NAME_WIDTH = 40 };
static const double half_life_ns = 1e9;

bool live_page_open(LivePage *page, const char *process, QuernError *error) {
    if (!live_attach(&page->viewer, process, error)) {
        return false;
    }
    page->ranking = live_ranking_new();
    live_page_refresh(page);
    return true;
}

void live_page_close(LivePage *page) {
    live_ranking_free(page->ranking);
    live_detach(&page->viewer);
}

void live_page_refresh(LivePage *page) {
    if (page->status.finished) {
        return;
    }
    const LiveBoard *board = page->viewer.board;
    uint64_t now = live_clock();
    double kept = exp2(-(double)(now - page->read_at) / half_life_ns);
    page->status = live_status(&page->viewer);
    live_ranking_update(page->ranking, board, &page->status, kept);
    if (!page->read_at && !page->status.finished) {
        // All that came before the first reading weighs as much as one half-life does.
        live_ranking_update(page->ranking, board, &page->status,
                            fmin(1, half_life_ns / (double)(now - board->started)));
    }
    page->read_at = now;
}

// The board's texts may lack their end, and must not steer the terminal. Returns the length shown.
static int write_text(FILE *stream, const char *text, size_t room) {
    static TracerBuffer escaped;
    char copy[1024];
    snprintf(copy, sizeof copy, "%.*s", (int)(room < sizeof copy ? room : sizeof copy - 1), text);
    escaped.size = 0;
    tracer_escape(&escaped, copy);
    return fprintf(stream, "%s", escaped.data);
}

static const char *state_of(const LiveStatus *status) {
    if (status->finished) {
        return "ended";
    }
    if (!status->instrumented) {
        return "instrumentation off";
    }
    return status->collecting ? "collecting" : "collection off";
}

static void write_shares(const LivePage *page, FILE *stream) {
    double shares[LIVE_SHARES];
    live_ranking_shares(page->ranking, page->recent, shares);
    fputs("Time:    ", stream);
    for (int share = 0; share < LIVE_SHARES; share++) {
        fprintf(stream, "%s%s %.1f%%", share ? ", " : "", tracer_share_names[share],
                shares[share] * 100);
    }
    fputs("\n", stream);
}

static void write_heap(const LiveStatus *status, FILE *stream) {
    fprintf(stream, "Heap:    %.1f MB\nPauses:  %" PRIu64, (double)status->heap_bytes / 1e6,
            status->pause_count);
    for (uint64_t age = 1; age <= SHOWN_PAUSES && age <= status->pause_count; age++) {
        LivePause pause = status->pauses[(status->pause_count - age) % LIVE_PAUSES];
        fprintf(stream, "%s %s %.2f ms", age == 1 ? "; last" : ",",
                pause.event == QUERN_MAJOR_NS ? "major" : "minor", (double)pause.nanoseconds / 1e6);
    }
    fputs("\n", stream);
}

void live_page_write_status(const LivePage *page, FILE *stream) {
    const LiveBoard *board = page->viewer.board;
    const LiveStatus *status = &page->status;
    fprintf(stream, "Process: %ld, ", page->viewer.pid);
    write_text(stream, board->command, sizeof board->command);
    fprintf(stream, "\nState:   %s, %.1f s, %u part%s written to ", state_of(status),
            (double)(page->read_at - board->started) / 1e9, status->parts,
            status->parts == 1 ? "" : "s");
    write_text(stream, board->path, sizeof board->path);
    fputs("\n", stream);
    if (board->unit == LIVE_NANOSECONDS) {
        write_shares(page, stream);
        write_heap(status, stream);
    } else {
        fprintf(stream, "Ir:      %" PRIu64 "\n", status->costs[0]);
    }
}

static void write_row(const LiveBoard *board, const LiveRow *row, LiveView view, FILE *stream) {
    bool is_caller = view == LIVE_INVERTED_TREE && row->depth;
    if (is_caller) {
        fprintf(stream, "%6s %5.1f%%  ", "", row->total * 100);
    } else {
        fprintf(stream, "%5.1f%% %5.1f%%  ", row->self * 100, row->total * 100);
    }
    int indent = row->depth < DEEPEST_INDENT ? (int)row->depth : DEEPEST_INDENT;
    int width = fprintf(stream, "%*s%s", indent * 2, "", is_caller ? "< " : "");
    const char *name = board->names + row->name, *end = board->names + LIVE_NAME_BYTES;
    width += write_text(stream, name, end - name);
    const char *file = name + strnlen(name, end - name) + 1;
    if (file < end && *file) {
        fprintf(stream, "%*s ", width < NAME_WIDTH ? NAME_WIDTH - width : 0, "");
        const char *slash = memrchr(file, '/', strnlen(file, end - file));
        file = slash ? slash + 1 : file;
        write_text(stream, file, end - file);
    }
    fputs("\n", stream);
}

void live_page_write_rows(const LivePage *page, FILE *stream) {
    static const char *const titles[] = {"Hottest functions", "Call tree", "Inverted call tree"};
    fprintf(stream, "  Self  Total  %s, %s\n", titles[page->view],
            page->recent ? "last seconds" : "whole run");
    size_t count;
    const LiveRow *rows = live_ranking_rows(page->ranking, page->view, page->recent, &count);
    for (size_t index = 0; index < count; index++) {
        write_row(page->viewer.board, &rows[index], page->view, stream);
    }
}
