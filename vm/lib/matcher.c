// Runs compiled patterns.
#include "vm/lib/pattern.h"

// Repetitions that may have to give bytes back, nested.
enum { MAX_MATCH_DEPTH = 200 };

ALWAYS_INLINE bool holds(ByteSet set, const char *at, const char *end) {
    return at < end && set[(uint8_t)*at];
}

ALWAYS_INLINE bool may_start(const Step *step, const char *at, const char *end) {
    return !step->start || (at < end ? step->start[(uint8_t)*at] : step->may_start_at_end);
}

// The end if there is none.
ALWAYS_INLINE const char *find_byte(int byte, const char *at, const char *end) {
    const char *found = memchr(at, byte, (size_t)(end - at));
    return found ? found : end;
}

ALWAYS_INLINE const char *skip_members(const Step *step, const char *at, const char *end) {
    ByteSet set = step->set;
    if (step->outsider != SEVERAL_BYTES) {
        return step->outsider == NO_BYTE ? end : find_byte(step->outsider, at, end);
    }
    if (set[0]) {
        while (holds(set, at, end)) {
            at++;
        }
    } else {
        // The zero byte after the subject ends the run.
        while (set[(uint8_t)*at]) {
            at++;
        }
    }
    return at;
}

// The first place from `at` on whose byte lets the step start, or else the end.
ALWAYS_INLINE const char *skip_to_start(const Step *step, const char *at, const char *end) {
    ByteSet start = step->start;
    if (!start) {
        return at;
    }
    if (step->start_byte != SEVERAL_BYTES) {
        return step->start_byte == NO_BYTE ? end : find_byte(step->start_byte, at, end);
    }
    while (at < end && !start[(uint8_t)*at]) {
        at++;
    }
    return at;
}

ALWAYS_INLINE bool starts_with(const char *at, const char *end, const char *bytes, size_t length) {
    return (size_t)(end - at) >= length && same_bytes(at, bytes, length);
}

static const char *skip_balanced(const char *at, const char *end, char open, char close) {
    if (at == end || *at != open) {
        return nullptr;
    }
    for (size_t depth = 1; ++at < end;) {
        if (*at != close) {
            depth += *at == open;
        } else if (--depth == 0) {
            return at + 1;
        }
    }
    return nullptr;
}

// Returns where the match ends, or nullptr.
static const char *run(Match *match, const Step *step, const char *at, int depth) {
    const char *end = match->subject.end;
    if (UNLIKELY(depth == MAX_MATCH_DEPTH)) {
        library_error(match->thread, "pattern too complex");
    }
    for (const char *result;; step++) {
        switch ((StepKind)step->kind) {
        case STEP_ONE:
            if (!holds(step->set, at, end)) {
                return nullptr;
            }
            at++;
            break;
        case STEP_LITERAL:
            if (!starts_with(at, end, step->bytes, step->length)) {
                return nullptr;
            }
            at += step->length;
            break;
        case STEP_RUN:
            result = skip_members(step, at, end);
            if (result - at < step->minimum) {
                return nullptr;
            }
            at = result;
            break;
        case STEP_GREEDY:
            for (const char *stop = skip_members(step, at, end); stop - at >= step->minimum;
                 stop--) {
                if (may_start(step + 1, stop, end) &&
                    (result = run(match, step + 1, stop, depth + 1), result)) {
                    return result;
                }
            }
            return nullptr;
        case STEP_LAZY:
            for (;; at++) {
                if (step->outsider == NO_BYTE) {
                    at = skip_to_start(step + 1, at, end);
                }
                if (may_start(step + 1, at, end) &&
                    (result = run(match, step + 1, at, depth + 1), result)) {
                    return result;
                }
                if (!holds(step->set, at, end)) {
                    return nullptr;
                }
            }
        case STEP_OPTIONAL:
            if (holds(step->set, at, end) &&
                (result = run(match, step + 1, at + 1, depth + 1), result)) {
                return result;
            }
            break;
        case STEP_SKIP_ONE:
            at += holds(step->set, at, end);
            break;
        case STEP_OPEN:
            match->captures[step->capture].start = at;
            break;
        case STEP_CLOSE:
            match->captures[step->capture].end = at;
            break;
        case STEP_POSITION:
            match->captures[step->capture] = (Span){at, nullptr};
            break;
        case STEP_REPEAT: {
            Span text = match->captures[step->capture];
            if (!text.end || !starts_with(at, end, text.start, (size_t)(text.end - text.start))) {
                return nullptr;
            }
            at += text.end - text.start;
            break;
        }
        case STEP_BALANCED:
            at = skip_balanced(at, end, step->bytes[0], step->bytes[1]);
            if (!at) {
                return nullptr;
            }
            break;
        case STEP_FRONTIER:
            if (!step->set[(uint8_t)*at] ||
                step->set[at > match->subject.start ? (uint8_t)at[-1] : 0]) {
                return nullptr;
            }
            break;
        case STEP_AT_END:
            if (at != end) {
                return nullptr;
            }
            break;
        case STEP_MALFORMED:
            library_error(match->thread, step->bytes, step->capture);
        case STEP_DONE:
            return at;
        default:
            unreachable();
        }
    }
}

const char *find_bytes(Span haystack, const char *bytes, size_t length) {
    if (length == 0) {
        return haystack.start;
    }
    // memchr is fastest while the first byte is rare. memmem takes longer to start, but stays fast.
    const char *at = haystack.start;
    for (int misses = 0; misses < 8; misses++, at++) {
        at = memchr(at, bytes[0], (size_t)(haystack.end - at));
        if (!at || starts_with(at, haystack.end, bytes, length)) {
            return at;
        }
    }
    return memmem(at, (size_t)(haystack.end - at), bytes, length);
}

// The first place from `at` on where a match could start, or nullptr.
ALWAYS_INLINE const char *find_candidate(const Step *first, const char *at, const char *end) {
    if (first->kind == STEP_LITERAL) {
        return find_bytes((Span){at, end}, first->bytes, first->length);
    }
    at = skip_to_start(first, at, end);
    return at < end || may_start(first, at, end) ? at : nullptr;
}

bool pattern_search(const Pattern *pattern, Match *match, const char *from, const char *last_end) {
    const char *end = match->subject.end;
    const Step *first = pattern->first;
    if (pattern->anchored) {
        // Most anchored patterns fail at their first byte.
        match->whole = (Span){
            from, may_start(first, from, end) ? run(match, pattern->steps, from, 0) : nullptr};
        return match->whole.end && match->whole.end != last_end;
    }
    for (const char *at = from; at <= end && (at = find_candidate(first, at, end), at); at++) {
        const char *stop = run(match, pattern->steps, at, 0);
        if (stop && stop != last_end) {
            match->whole = (Span){at, stop};
            return true;
        }
        // Starting later in the same run would only try the same continuations again.
        if (!stop && !pattern->repeats_captures &&
            (first->kind == STEP_RUN || first->kind == STEP_GREEDY || first->kind == STEP_LAZY)) {
            at = skip_members(first, at, end);
        }
    }
    return false;
}
