// Patterns, compiled once to a list of steps and kept in a cache.
//
// A pattern has no alternatives and repeats only single bytes, so its steps run in one order, and
// each capture's number is known beforehand. A malformed part becomes a step that raises: as in
// the reference, the error shows only if matching gets that far.
#pragma once

#include "vm/lib/library.h"

enum { MAX_CAPTURES = 32 };

// 256 flags, one for each byte.
typedef const uint8_t *ByteSet;

typedef enum {
    STEP_ONE,       // A byte of `set`.
    STEP_LITERAL,   // `length` bytes at `bytes`.
    STEP_RUN,       // All following bytes of `set`, at least `minimum`: giving back cannot help.
    STEP_GREEDY,    // The same, giving bytes back until the rest matches.
    STEP_LAZY,      // As few bytes of `set` as let the rest match.
    STEP_OPTIONAL,  // A byte of `set`, if the rest matches after it.
    STEP_SKIP_ONE,  // The same, where leaving the byte cannot help.
    STEP_OPEN,      // These three set the capture `capture`.
    STEP_CLOSE,     //
    STEP_POSITION,  //
    STEP_REPEAT,    // The text of `capture` again.
    STEP_BALANCED,  // From bytes[0] to the matching bytes[1].
    STEP_FRONTIER,  // Between a byte outside `set` and one in it.
    STEP_AT_END,    //
    STEP_MALFORMED, // Raises the format `bytes`, with `capture` as its number.
    STEP_DONE,
} StepKind;

typedef struct {
    uint8_t kind;
    uint8_t minimum;
    uint8_t capture;
    bool may_start_at_end; // An exception to `start`.
    int16_t outsider;      // The only byte that a repeated `set` lacks, or one of the two below.
    int16_t start_byte;    // The only byte in `start`, or SEVERAL_BYTES.
    uint32_t length;
    union {
        ByteSet set;
        const char *bytes;
    };
    ByteSet start; // If not nullptr, matching from this step on needs a first byte in this set.
} Step;

enum { SEVERAL_BYTES = -1, NO_BYTE = -2 };

typedef struct {
    const char *text;
    size_t length;
    bool may_anchor;
    bool anchored;
    bool repeats_captures;
    int capture_count;
    uint32_t positions;  // A bit for each capture of a position,
    uint32_t unfinished; // and for each that is never closed.
    const Step *first;   // The first step that is no capture.
    Step steps[];
} Pattern;

enum { PATTERN_CACHE_SIZE = 1024, PATTERN_CACHE_WAYS = 4 };

typedef struct PatternCache {
    Pattern *entries[PATTERN_CACHE_SIZE];
    Pattern *large; // The latest one that is too long to keep among the others.
    uint32_t ready_classes;
    uint8_t classes[32][256];
} PatternCache;

// The result is valid until the next call, so fetch it again after running Lua code. A leading '^'
// is an anchor if `may_anchor`. Never collects.
const Pattern *pattern_fetch(Thread *thread, String *text, bool may_anchor);
// Empties the cache. Call it when the locale, and so the classes, change.
void patterns_forget(LibraryState *library);

// ---- Matching ----

typedef struct {
    const char *start;
    const char *end;
} Span;

typedef struct {
    Thread *thread;
    Span subject; // The bytes of a string, so a zero byte follows.
    Span whole;
    Span captures[MAX_CAPTURES];
} Match;

// Finds the first match that starts at `from` or, unless the pattern is anchored, later. It is not
// one that ends at `last_end`, which may be nullptr.
bool pattern_search(const Pattern *pattern, Match *match, const char *from, const char *last_end);
// The first place in `haystack` that holds the bytes, or nullptr.
const char *find_bytes(Span haystack, const char *bytes, size_t length);
