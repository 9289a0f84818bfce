// The text that `quern top` and `quern control PID status` show.
#pragma once

#include "tracer/live/ranking.h"
#include "tracer/live/viewer.h"

#include <stdio.h>

typedef struct {
    LiveViewer viewer;
    LiveRanking *ranking;
    LiveStatus status;
    uint64_t read_at;
    LiveView view;
    bool recent; // The last few seconds, or else the whole run.
} LivePage;

// Attaches and reads for the first time.
bool live_page_open(LivePage *page, const char *process, QuernError *error);
void live_page_close(LivePage *page);
// Keeps the last reading once the process has ended.
void live_page_refresh(LivePage *page);

// Process, state, shares, heap and pauses, a line each.
void live_page_write_status(const LivePage *page, FILE *stream);
// A line of headings, then a line for each row.
void live_page_write_rows(const LivePage *page, FILE *stream);
