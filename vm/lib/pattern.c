// Compiles patterns, and caches them.
#include "vm/lib/pattern.h"

#include "vm/runtime/call.h"

#include <ctype.h>
#include <stdlib.h>

enum { SET_SIZE = 256, MAX_CACHED_LENGTH = 256, MAX_UNIONS = 8 };

// Every set of one byte is a window on this array.
static const uint8_t lone_flag[2 * SET_SIZE - 1] = {[SET_SIZE - 1] = 1};
static const uint8_t no_byte[SET_SIZE];
static const uint8_t every_byte[SET_SIZE] = {[0 ... SET_SIZE - 1] = 1};

static ByteSet set_of_byte(char byte) {
    return lone_flag + SET_SIZE - 1 - (uint8_t)byte;
}

typedef struct {
    PatternCache *cache;
    Pattern *pattern;
    const char *next;
    const char *end;
    Step *step;        // The next free one.
    uint8_t *free_set; // Room for a set for each '[' in the text, and for the unions.
    size_t unions_left;
    char *free_bytes; // Room for the literals, without their escapes.
} Compiler;

// ---- Sets ----

// nullptr if the letter names no class. Its capital names the complement.
static ByteSet class_set(PatternCache *cache, char letter) {
    static const char letters[] = "acdglpsuwxzACDGLPSUWXZ";
    static int (*const tests[])(int) = {isalpha, iscntrl, isdigit, isgraph,  islower, ispunct,
                                        isspace, isupper, isalnum, isxdigit, nullptr};
    const char *found = letter != '\0' ? strchr(letters, letter) : nullptr;
    if (!found) {
        return nullptr;
    }
    size_t index = (size_t)(found - letters);
    if (!(cache->ready_classes & 1U << index)) {
        int (*test)(int) = tests[index % COUNT_OF(tests)];
        for (int byte = 0; byte < SET_SIZE; byte++) {
            bool member = test ? test(byte) != 0 : byte == 0;
            cache->classes[index][byte] = member == (index < COUNT_OF(tests));
        }
        cache->ready_classes |= 1U << index;
    }
    return cache->classes[index];
}

static void add_set(uint8_t *restrict set, ByteSet restrict other) {
    for (int byte = 0; byte < SET_SIZE; byte++) {
        set[byte] |= other[byte];
    }
}

static bool sets_overlap(ByteSet left, ByteSet right) {
    uint8_t shared = 0;
    for (int byte = 0; byte < SET_SIZE; byte++) {
        shared |= left[byte] & right[byte];
    }
    return shared != 0;
}

// The only byte whose flag is `flag`, or NO_BYTE or SEVERAL_BYTES.
static int16_t only_byte(ByteSet set, int flag) {
    const uint8_t *found = memchr(set, flag, SET_SIZE);
    if (!found) {
        return NO_BYTE;
    }
    int16_t byte = (int16_t)(found - set);
    return memchr(found + 1, flag, (size_t)(SET_SIZE - 1 - byte)) ? SEVERAL_BYTES : byte;
}

// nullptr if there is no room for it.
static ByteSet unite(Compiler *compiler, ByteSet left, ByteSet right) {
    if (compiler->unions_left == 0) {
        return nullptr;
    }
    uint8_t *set = memcpy(compiler->free_set, left, SET_SIZE);
    add_set(set, right);
    compiler->unions_left--;
    compiler->free_set += SET_SIZE;
    return set;
}

static void fail(Compiler *compiler, const char *message, int number) {
    *compiler->step++ = (Step){STEP_MALFORMED, .bytes = message, .capture = (uint8_t)number};
    compiler->next = compiler->end;
}

// Reads "[...]". nullptr if it is malformed.
static ByteSet read_brackets(Compiler *compiler) {
    const char *next = compiler->next + 1;
    bool negated = *next == '^';
    next += negated;
    // The first byte is a member even if it is ']'.
    const char *close = next;
    do {
        close += *close == '%' ? 2 : 1;
    } while (close < compiler->end && *close != ']');
    if (close >= compiler->end) {
        fail(compiler, "malformed pattern (missing ']')", 0);
        return nullptr;
    }
    uint8_t *set = memset(compiler->free_set, 0, SET_SIZE);
    while (next < close) {
        if (*next == '%') {
            ByteSet named = class_set(compiler->cache, next[1]);
            add_set(set, named ? named : set_of_byte(next[1]));
            next += 2;
        } else if (next[1] == '-' && next + 2 < close) {
            for (int byte = (uint8_t)next[0]; byte <= (uint8_t)next[2]; byte++) {
                set[byte] = 1;
            }
            next += 3;
        } else {
            set[(uint8_t)*next++] = 1;
        }
    }
    for (int byte = 0; byte < SET_SIZE; byte++) {
        set[byte] ^= negated;
    }
    compiler->free_set += SET_SIZE;
    compiler->next = close + 1;
    return set;
}

// ---- Steps ----

static void add_literal(Compiler *compiler, char byte) {
    if (compiler->step == compiler->pattern->steps || compiler->step[-1].kind != STEP_LITERAL) {
        *compiler->step++ = (Step){STEP_LITERAL, .bytes = compiler->free_bytes};
    }
    *compiler->free_bytes++ = byte;
    compiler->step[-1].length++;
}

// Reads what matches one byte, and the repetition after it.
static void compile_item(Compiler *compiler) {
    const char *next = compiler->next;
    ByteSet set = nullptr;
    if (*next == '[') {
        if (set = read_brackets(compiler), !set) {
            return;
        }
    } else if (*next == '%') {
        set = class_set(compiler->cache, *++next);
        compiler->next += 2;
    } else {
        set = *next == '.' ? every_byte : nullptr;
        compiler->next++;
    }
    Step step = {STEP_ONE, .set = set ? set : set_of_byte(*next)};
    switch (*compiler->next) {
    case '+':
    case '*':
        step.kind = STEP_GREEDY;
        step.minimum = *compiler->next == '+';
        break;
    case '-':
        step.kind = STEP_LAZY;
        break;
    case '?':
        step.kind = STEP_OPTIONAL;
        break;
    default:
        if (!set) {
            add_literal(compiler, *next);
            return;
        }
    }
    compiler->next += step.kind != STEP_ONE;
    *compiler->step++ = step;
}

static void compile_open(Compiler *compiler) {
    Pattern *pattern = compiler->pattern;
    if (pattern->capture_count == MAX_CAPTURES) {
        fail(compiler, "too many captures", 0);
        return;
    }
    bool is_position = compiler->next[1] == ')';
    int capture = pattern->capture_count++;
    *(is_position ? &pattern->positions : &pattern->unfinished) |= 1U << capture;
    *compiler->step++ = (Step){is_position ? STEP_POSITION : STEP_OPEN, .capture = capture};
    compiler->next += 1 + is_position;
}

static void compile_close(Compiler *compiler) {
    Pattern *pattern = compiler->pattern;
    if (pattern->unfinished == 0) {
        fail(compiler, "invalid pattern capture", 0);
        return;
    }
    int capture = 31 - __builtin_clz(pattern->unfinished);
    pattern->unfinished &= ~(1U << capture);
    *compiler->step++ = (Step){STEP_CLOSE, .capture = capture};
    compiler->next++;
}

static void compile_escape(Compiler *compiler) {
    Pattern *pattern = compiler->pattern;
    const char *next = compiler->next;
    if (next + 1 == compiler->end) {
        fail(compiler, "malformed pattern (ends with '%%')", 0);
    } else if (next[1] == 'b' && compiler->end - next < 4) {
        fail(compiler, "malformed pattern (missing arguments to '%%b')", 0);
    } else if (next[1] == 'b') {
        *compiler->step++ = (Step){STEP_BALANCED, .bytes = next + 2};
        compiler->next += 4;
    } else if (next[1] == 'f' && next[2] != '[') {
        fail(compiler, "missing '[' after '%%f' in pattern", 0);
    } else if (next[1] == 'f') {
        compiler->next += 2;
        ByteSet set = read_brackets(compiler);
        if (set) {
            *compiler->step++ = (Step){STEP_FRONTIER, .set = set};
        }
    } else if (next[1] >= '0' && next[1] <= '9') {
        int capture = next[1] - '1';
        if (capture < 0 || capture >= pattern->capture_count ||
            pattern->unfinished & 1U << capture) {
            fail(compiler, "invalid capture index %%%d", capture + 1);
        } else {
            *compiler->step++ = (Step){STEP_REPEAT, .capture = capture};
            pattern->repeats_captures = true;
            compiler->next += 2;
        }
    } else {
        compile_item(compiler);
    }
}

static bool is_capture(const Step *step) {
    return step->kind == STEP_OPEN || step->kind == STEP_CLOSE || step->kind == STEP_POSITION;
}

static bool is_repetition(const Step *step) {
    return step->kind >= STEP_RUN && step->kind <= STEP_SKIP_ONE;
}

// The steps after it know their starts already.
static void find_start(Compiler *compiler, Step *step) {
    const Step *rest = step + 1;
    if (step->kind == STEP_LITERAL || step->kind == STEP_BALANCED) {
        step->start = set_of_byte(step->bytes[0]);
    } else if (step->kind == STEP_ONE || step->minimum > 0 ||
               (step->kind == STEP_FRONTIER && !step->set[0])) {
        step->start = step->set;
    } else if (step->kind == STEP_AT_END) {
        step->start = no_byte;
        step->may_start_at_end = true;
    } else if (rest->start && step->kind != STEP_REPEAT) {
        step->start = is_repetition(step) ? unite(compiler, step->set, rest->start) : rest->start;
        step->may_start_at_end = rest->may_start_at_end;
    }
    step->start_byte = step->start ? only_byte(step->start, 1) : SEVERAL_BYTES;
}

// Working backwards, finds the byte that each step needs first, and the repetitions that never
// have to give a byte back: those before steps that cannot fail, or cannot start with that byte.
static void simplify(Compiler *compiler) {
    Pattern *pattern = compiler->pattern;
    bool rest_succeeds = true;
    pattern->first = compiler->step;
    for (Step *step = compiler->step; step-- > pattern->steps;) {
        find_start(compiler, step);
        if (is_capture(step)) {
            continue;
        }
        if ((step->kind == STEP_GREEDY || step->kind == STEP_OPTIONAL) &&
            (rest_succeeds || (step[1].start && !sets_overlap(step->set, step[1].start)))) {
            step->kind = step->kind == STEP_GREEDY ? STEP_RUN : STEP_SKIP_ONE;
        }
        if (is_repetition(step)) {
            step->outsider = only_byte(step->set, 0);
        }
        // A chain of optional bytes still recurses, so the limit on depth is the reference's.
        rest_succeeds = rest_succeeds && step->kind == STEP_RUN && step->minimum == 0;
        pattern->first = step;
    }
}

static Pattern *compile(Thread *thread, PatternCache *cache, const String *text, bool may_anchor) {
    size_t length = text->length;
    size_t set_count = 0;
    size_t step_count = 2;
    size_t union_count = 0;
    for (size_t offset = 0; offset < length; offset++) {
        char byte = text->bytes[offset];
        set_count += byte == '[';
        union_count += union_count < MAX_UNIONS && (byte == '*' || byte == '-' || byte == '?');
        step_count += isalnum((uint8_t)byte) ? 0 : 3;
    }
    set_count += union_count;
    step_count = step_count < length + 1 ? step_count : length + 1;
    size_t size =
        sizeof(Pattern) + step_count * sizeof(Step) + set_count * SET_SIZE + 2 * length + 1;
    bool fits =
        length <= MAX_CACHED_LENGTH || (length < UINT32_MAX && gc_may_take(thread->vm, size));
    Pattern *pattern = fits ? malloc(size) : nullptr;
    if (!pattern) {
        raise_memory_error(thread);
    }
    uint8_t *sets = (uint8_t *)(pattern->steps + step_count);
    char *copy = memcpy(sets + set_count * SET_SIZE, text->bytes, length + 1);
    *pattern = (Pattern){copy, length, may_anchor, .anchored = may_anchor && copy[0] == '^'};
    Compiler compiler = {
        cache, pattern,     copy + pattern->anchored, copy + length, pattern->steps,
        sets,  union_count, copy + length + 1,
    };
    while (compiler.next < compiler.end) {
        if (*compiler.next == '(') {
            compile_open(&compiler);
        } else if (*compiler.next == ')') {
            compile_close(&compiler);
        } else if (*compiler.next == '%') {
            compile_escape(&compiler);
        } else if (*compiler.next == '$' && compiler.next + 1 == compiler.end) {
            *compiler.step++ = (Step){.kind = STEP_AT_END};
            compiler.next++;
        } else {
            compile_item(&compiler);
        }
    }
    *compiler.step = (Step){.kind = STEP_DONE};
    simplify(&compiler);
    return pattern;
}

// ---- The cache ----
// A string's address may be reused once it is collected, so entries are told by their text.

ALWAYS_INLINE bool is_compiled_from(const Pattern *pattern, const String *text, bool may_anchor) {
    return pattern && pattern->length == text->length && pattern->may_anchor == may_anchor &&
           same_bytes(pattern->text, text->bytes, text->length);
}

static Pattern **ways_for(PatternCache *cache, uint32_t hash) {
    return &cache->entries[hash % (PATTERN_CACHE_SIZE / PATTERN_CACHE_WAYS) * PATTERN_CACHE_WAYS];
}

NEVER_INLINE static const Pattern *fetch_slowly(Thread *thread, String *text, bool may_anchor) {
    LibraryState *library = thread->vm->library;
    if (!library->patterns) {
        library->patterns = calloc(1, sizeof(PatternCache));
        if (!library->patterns) {
            raise_memory_error(thread);
        }
    }
    PatternCache *cache = library->patterns;
    bool is_large = text->length > MAX_CACHED_LENGTH;
    Pattern **ways = is_large ? &cache->large : ways_for(cache, string_hash(thread->vm, text));
    size_t way_count = is_large ? 1 : PATTERN_CACHE_WAYS;
    for (size_t way = 0; way < way_count; way++) {
        if (is_compiled_from(ways[way], text, may_anchor)) {
            return ways[way];
        }
    }
    Pattern *pattern = compile(thread, cache, text, may_anchor);
    free(ways[way_count - 1]);
    memmove(ways + 1, ways, (way_count - 1) * sizeof *ways);
    ways[0] = pattern;
    return pattern;
}

const Pattern *pattern_fetch(Thread *thread, String *text, bool may_anchor) {
    PatternCache *cache = thread->vm->library->patterns;
    const Pattern *latest = cache ? *ways_for(cache, text->hash) : nullptr;
    return is_compiled_from(latest, text, may_anchor) ? latest
                                                      : fetch_slowly(thread, text, may_anchor);
}

void patterns_forget(LibraryState *library) {
    PatternCache *cache = library->patterns;
    if (cache) {
        for (size_t index = 0; index < PATTERN_CACHE_SIZE; index++) {
            free(cache->entries[index]);
        }
        free(cache->large);
        free(cache);
        library->patterns = nullptr;
    }
}
