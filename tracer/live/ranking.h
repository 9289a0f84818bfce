// Turns the board's calling contexts into the rows that `quern top` shows.
#pragma once

#include "tracer/live/board.h"

typedef enum { LIVE_FUNCTIONS, LIVE_CALL_TREE, LIVE_INVERTED_TREE } LiveView;

typedef struct {
    uint32_t name; // As in LiveNode.
    uint32_t depth;
    // Shares of the whole. In the inverted tree, `total` is how much of the top row's self cost
    // came by this chain of callers.
    double self, total;
} LiveRow;

typedef struct LiveRanking LiveRanking;

LiveRanking *live_ranking_new(void);
void live_ranking_free(LiveRanking *ranking);

// Reads the board. In the recent costs, what was read before keeps the weight `kept`.
void live_ranking_update(LiveRanking *ranking, const LiveBoard *board, const LiveStatus *status,
                         double kept);
// As LiveStatus.costs, adding up to 1 or to 0.
void live_ranking_shares(const LiveRanking *ranking, bool recent, double shares[LIVE_SHARES]);
// Dearest first. Trees leave out what is under half a percent. Valid until the next call.
const LiveRow *live_ranking_rows(LiveRanking *ranking, LiveView view, bool recent, size_t *count);
