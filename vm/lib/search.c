// string.find, match, gmatch and gsub.
#include "vm/lib/buffer.h"
#include "vm/lib/functions.h"
#include "vm/lib/pattern.h"
#include "vm/runtime/call.h"
#include "vm/runtime/operations.h"

ALWAYS_INLINE void match_open(Match *match, Thread *thread, const String *subject) {
    match->thread = thread;
    match->subject = (Span){subject->bytes, subject->bytes + subject->length};
}

ALWAYS_INLINE Value span_value(Thread *thread, Span span) {
    return bytes_value(thread, span.start, (size_t)(span.end - span.start));
}

// The whole match stands in for the first capture of a pattern that has none. A position has no
// end.
ALWAYS_INLINE Span capture_span(const Pattern *pattern, const Match *match, int index) {
    if (UNLIKELY(pattern->unfinished >> index & 1)) {
        library_error(match->thread, "unfinished capture");
    }
    return pattern->capture_count == 0 ? match->whole : match->captures[index];
}

ALWAYS_INLINE Value capture_value(const Pattern *pattern, const Match *match, int index) {
    Span span = capture_span(pattern, match, index);
    return span.end ? span_value(match->thread, span)
                    : integer_value(span.start - match->subject.start + 1);
}

ALWAYS_INLINE int push_captures(const Pattern *pattern, const Match *match) {
    int count = pattern->capture_count > 0 ? pattern->capture_count : 1;
    reserve_results(match->thread, (size_t)count, "too many captures");
    for (int index = 0; index < count; index++) {
        stack_push(match->thread, capture_value(pattern, match, index));
    }
    return count;
}

static bool is_plain(const String *text) {
    static const bool special[256] = {['^'] = true, ['$'] = true, ['*'] = true, ['+'] = true,
                                      ['?'] = true, ['.'] = true, ['('] = true, ['['] = true,
                                      ['%'] = true, ['-'] = true};
    for (size_t offset = 0; offset < text->length; offset++) {
        if (special[(uint8_t)text->bytes[offset]]) {
            return false;
        }
    }
    return true;
}

int string_find(lua_State *thread) {
    const String *subject = check_string(thread, 1);
    String *text = check_string(thread, 2);
    size_t start = slice_start(optional_integer(thread, 3, 1), subject->length);
    if (start > subject->length) {
        return give(thread, nil_value());
    }
    Match match;
    match_open(&match, thread, subject);
    const Pattern *pattern = nullptr;
    if (is_truthy(argument(thread, 4)) || is_plain(text)) {
        const char *found = find_bytes((Span){subject->bytes + start, match.subject.end},
                                       text->bytes, text->length);
        if (!found) {
            return give(thread, nil_value());
        }
        match.whole = (Span){found, found + text->length};
    } else {
        pattern = pattern_fetch(thread, text, true);
        if (!pattern_search(pattern, &match, subject->bytes + start, nullptr)) {
            return give(thread, nil_value());
        }
    }
    stack_push(thread, integer_value(match.whole.start - subject->bytes + 1));
    stack_push(thread, integer_value(match.whole.end - subject->bytes));
    return pattern && pattern->capture_count > 0 ? 2 + push_captures(pattern, &match) : 2;
}

int string_match(lua_State *thread) {
    const String *subject = check_string(thread, 1);
    String *text = check_string(thread, 2);
    size_t start = slice_start(optional_integer(thread, 3, 1), subject->length);
    Match match;
    match_open(&match, thread, subject);
    const Pattern *pattern = pattern_fetch(thread, text, true);
    if (start > subject->length ||
        !pattern_search(pattern, &match, subject->bytes + start, nullptr)) {
        return give(thread, nil_value());
    }
    return push_captures(pattern, &match);
}

// ---- gmatch ----

// The iterator's upvalues. The last is the offset to go on from, times 2, plus 1 after a match.
enum { GMATCH_SUBJECT, GMATCH_PATTERN, GMATCH_PROGRESS, GMATCH_UPVALUES };

static int gmatch_step(lua_State *thread) {
    Value *state = upvalues_of(thread);
    const String *subject = state[GMATCH_SUBJECT].as.string;
    uint64_t progress = state[GMATCH_PROGRESS].as.bits;
    if (progress / 2 > subject->length) {
        return 0;
    }
    const char *from = subject->bytes + progress / 2;
    const Pattern *pattern = pattern_fetch(thread, state[GMATCH_PATTERN].as.string, false);
    Match match;
    match_open(&match, thread, subject);
    if (!pattern_search(pattern, &match, from, progress % 2 == 1 ? from : nullptr)) {
        return 0;
    }
    state[GMATCH_PROGRESS] = integer_value((match.whole.end - subject->bytes) * 2 + 1);
    return push_captures(pattern, &match);
}

int string_gmatch(lua_State *thread) {
    size_t length = check_string(thread, 1)->length;
    check_string(thread, 2);
    size_t start = slice_start(optional_integer(thread, 3, 1), length);
    thread->top = thread->base + 2;
    stack_push(thread, integer_value((int64_t)(start > length ? length + 1 : start) * 2));
    lua_pushcclosure(thread, gmatch_step, GMATCH_UPVALUES);
    return 1;
}

// ---- gsub ----

enum { GSUB_SUBJECT = 1, GSUB_PATTERN, GSUB_REPLACEMENT, GSUB_LIMIT };

ALWAYS_INLINE void add_span(Buffer *buffer, Span span) {
    buffer_add(buffer, span.start, (size_t)(span.end - span.start));
}

static void add_template(Buffer *buffer, const String *template, const Pattern *pattern,
                         const Match *match) {
    const char *end = template->bytes + template->length;
    for (const char *next = template->bytes; next < end; next++) {
        if (*next != '%' || *++next == '%') {
            buffer_add_byte(buffer, *next);
            continue;
        }
        int number = *next - '0';
        if (number < 0 || number > 9) {
            library_error(match->thread, "invalid use of '%%' in replacement string");
        }
        if (number > 1 && number > pattern->capture_count) {
            library_error(match->thread, "invalid capture index %%%d", number);
        }
        Span span = number == 0 ? match->whole : capture_span(pattern, match, number - 1);
        if (span.end) {
            add_span(buffer, span);
        } else {
            buffer_add_value(buffer, capture_value(pattern, match, number - 1));
        }
    }
}

// Pushes what the table or function gives for the match. True if Lua code may have run.
static bool push_replacement(Thread *thread, const Pattern *pattern, const Match *match) {
    if (!argument_is(thread, GSUB_REPLACEMENT, TAG_TABLE)) {
        callback_begin(thread, argument(thread, GSUB_REPLACEMENT));
        int count = push_captures(pattern, match); // It may move the stack.
        stack_push(thread, call_back(thread, thread->top - count - HEADER_SLOTS));
        return true;
    }
    Value key = capture_value(pattern, match, 0);
    Table *table = payload_at(thread, GSUB_REPLACEMENT).table;
    bool is_raw = !table->metatable;
    stack_push(thread, is_raw ? table_get(thread->vm, table, key)
                              : operate_index(thread, table_value(table), key));
    return !is_raw;
}

int string_gsub(lua_State *thread) {
    String *subject = check_string(thread, GSUB_SUBJECT);
    String *text = check_string(thread, GSUB_PATTERN);
    int64_t limit = optional_integer(thread, GSUB_LIMIT, INT64_MAX);
    const String *template = api_string(thread, GSUB_REPLACEMENT);
    Value replacement = argument(thread, GSUB_REPLACEMENT);
    if (!template && replacement.tag != TAG_TABLE && !is_function(replacement)) {
        argument_type_error(thread, GSUB_REPLACEMENT, "string/function/table");
    }
    bool is_fixed = template && !memchr(template->bytes, '%', template->length);
    const Pattern *pattern = pattern_fetch(thread, text, true);
    limit = pattern->anchored && limit > 1 ? 1 : limit;
    Match match;
    match_open(&match, thread, subject);
    Buffer buffer;
    buffer_open(&buffer, thread);
    const char *from = subject->bytes;
    const char *copied = from;
    bool changed = false;
    int64_t count = 0;
    for (; count < limit && pattern_search(pattern, &match, from, count > 0 ? from : nullptr);
         count++) {
        from = match.whole.end;
        if (!template) {
            if (push_replacement(thread, pattern, &match)) {
                pattern = pattern_fetch(thread, text, true);
            }
            if (!is_truthy(thread->top[-1])) {
                thread->top--;
                continue;
            }
        }
        add_span(&buffer, (Span){copied, match.whole.start});
        copied = from;
        changed = true;
        if (is_fixed) {
            buffer_add_string(&buffer, template);
        } else if (template) {
            add_template(&buffer, template, pattern, &match);
        } else if (buffer_add_value(&buffer, value_load(thread->top - 1))) {
            thread->top--;
        } else {
            library_error(thread, "invalid replacement value (a %s)", luaL_typename(thread, -1));
        }
    }
    if (changed) {
        add_span(&buffer, (Span){copied, match.subject.end});
        buffer_give(&buffer);
    } else {
        stack_push(thread, string_value(subject));
    }
    stack_push(thread, integer_value(count));
    return 2;
}
