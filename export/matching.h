// Finds which function of a new profile is which of an old one.
#pragma once

#include "export/analysis.h"

enum { OLD, NEW, SIDES };

// NO_ID on one side for a function that is new or has vanished.
typedef struct {
    Id function[SIDES];
} FunctionPair;

typedef VECTOR(FunctionPair) PairList;

// Every function of both is in one pair. The new profile's come first, in their order.
PairList match_functions(const Analysis *const sides[SIDES]);
