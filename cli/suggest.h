// "Did you mean ...?"
#pragma once

#include <stddef.h>

typedef struct {
    const char *typed;
    size_t length;
    const char *best; // nullptr until a candidate is close enough
    size_t distance;
} Suggestion;

// Start with {typed, its length}, and offer each word that would have been right.
void suggestion_offer(Suggestion *suggestion, const char *candidate);

// Prints a line on standard error if `help` lists an option that is close to `argument`.
void suggest_option(const char *argument, const char *help);
