#include "cli/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_WORD = 48 };

static size_t smaller(size_t left, size_t right) {
    return left < right ? left : right;
}

// Insertions, deletions, changes and swaps of neighbours, ignoring case.
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t table[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                table[i][j] = i + j;
                continue;
            }
            size_t change = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            table[i][j] = smaller(table[i - 1][j - 1] + change,
                                  smaller(table[i - 1][j], table[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                table[i][j] = smaller(table[i][j], table[i - 2][j - 2] + 1);
            }
        }
    }
    return table[a_length][b_length];
}

void suggestion_offer(Suggestion *suggestion, const char *candidate) {
    size_t typed = suggestion->length, length = strlen(candidate);
    if (typed > LONGEST_WORD || length > LONGEST_WORD) {
        return;
    }
    size_t distance = edit_distance(suggestion->typed, typed, candidate, length);
    size_t common = smaller(typed, length);
    if (common >= 3 && strncasecmp(suggestion->typed, candidate, common) == 0) {
        distance = smaller(distance, 2);
    }
    if (distance <= (typed + 3) / 3 && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

void suggest_option(const char *argument, const char *help) {
    const char *name = argument + strspn(argument, "-");
    Suggestion suggestion = {.typed = name, .length = strcspn(name, "=")};
    char *words = strdup(help), *rest = words;
    for (char *word; (word = strsep(&rest, " ,=[\n"));) {
        if (strncmp(word, "--", 2) == 0) {
            suggestion_offer(&suggestion, word + 2);
        }
    }
    if (suggestion.best && suggestion.length > 1) {
        fprintf(stderr, "Did you mean '--%s'?\n", suggestion.best);
    }
    free(words);
}
