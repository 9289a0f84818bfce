// Each class has one colour in every kind of output.
#pragma once

#include "export/rules.h"

typedef struct {
    const char *strong;   // "#rrggbb"
    const char *terminal; // SGR parameters
} ClassColor;

ClassColor class_color(ClassId class_id);

// Sets `fill` to a colour between white and "#rrggbb".
void tint(char fill[8], const char *color, double strength);
