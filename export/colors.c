#include "export/colors.h"

#include <math.h>
#include <stdio.h>

ClassColor class_color(ClassId class_id) {
    static const ClassColor colors[] = {
        {"#3b74b8", "34"}, {"#2f9160", "32"}, {"#c98a00", "33"},
        {"#8a56c7", "35"}, {"#cf3f3f", "31"}, {"#12929c", "36"},
        {"#8c6239", "93"}, {"#cc4f9c", "95"}, {"#76851a", "92"},
    };
    size_t spare = COUNT_OF(colors) - BUILTIN_CLASSES;
    return colors[class_id < BUILTIN_CLASSES
                      ? class_id
                      : BUILTIN_CLASSES + (class_id - BUILTIN_CLASSES) % spare];
}

void tint(char fill[8], const char *color, double strength) {
    unsigned long strong = strtoul(color + 1, nullptr, 16), mixed = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        double channel = 255 - (double)(255 - (strong >> shift & 255)) * fmin(1, fmax(0, strength));
        mixed |= (unsigned long)channel << shift;
    }
    snprintf(fill, 8, "#%06lx", mixed & 0xffffff);
}
