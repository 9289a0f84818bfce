// The reader's main loop and its body lines. One pass, no copy of any line, and
// no table look-up for a plain cost line: those make up most of every file.
#include "export/input.h"
#include "export/reader_state.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>
#include <sys/stat.h>

enum { QUOTED_BYTES = 60, SAFE_DECIMAL_DIGITS = 19 };

const char *reader_fail(Reader *reader, const char *format, ...) {
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    export_fail(reader->failure, "%s:%" PRIu64 ": %s", reader->path, reader->line_number, cause);
    return nullptr;
}

static int quoted_length(const char *start, const char *end) {
    while (end > start && is_blank(end[-1])) {
        end--;
    }
    return end - start < QUOTED_BYTES ? (int)(end - start) : QUOTED_BYTES;
}

const char *reader_refuse_line(Reader *reader, const char *line) {
    if (!reader->recognised) {
        return reader_fail(reader, "this is not a callgrind profile");
    }
    if (!*line) {
        return reader_fail(reader, "the line holds a NUL byte");
    }
    return reader_fail(reader, "unknown line '%.*s'", quoted_length(line, line_end(line)), line);
}

[[gnu::cold]] static const char *refuse_number(Reader *reader, const char *at, bool too_large) {
    const char *end = at;
    while (!is_blank(*end) && *end != '\n') {
        end++;
    }
    if (end == at) {
        return reader_fail(reader, "a number is missing");
    }
    return reader_fail(
        reader, too_large ? "the cost or number %.*s does not fit in 64 bits" : "bad number '%.*s'",
        quoted_length(at, end), at);
}

static inline bool ends_field(char c) {
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

const char *reader_number(Reader *reader, const char *at, uint64_t *number, char also) {
    const char *start = at;
    uint64_t value = 0;
    bool overflow = false;
    if (at[0] == '0' && (at[1] | 0x20) == 'x' && isxdigit((unsigned char)at[2])) {
        for (at += 2; isxdigit((unsigned char)*at); at++) {
            overflow |= value >> 60 != 0;
            value = value << 4 | ((*at & 15) + 9 * (*at >> 6));
        }
    } else {
        for (; is_digit(*at); at++) {
            overflow |= ckd_mul(&value, value, 10);
            overflow |= ckd_add(&value, value, *at - '0');
        }
    }
    bool well_formed = at != start && (ends_field(*at) || *at == also);
    if (!well_formed || overflow) {
        return refuse_number(reader, start, well_formed);
    }
    *number = value;
    return at;
}

// reader_number(), with the short decimal case inline.
static inline const char *read_number(Reader *reader, const char *at, uint64_t *number, char also) {
    const char *end = at;
    uint64_t value = 0;
    for (; is_digit(*end); end++) {
        value = value * 10 + (*end - '0');
    }
    if (__builtin_expect((size_t)(end - at - 1) < SAFE_DECIMAL_DIGITS &&
                             (*end == ' ' || *end == also || *end == '\r'),
                         1)) {
        *number = value;
        return end;
    }
    uint64_t slow;
    end = reader_number(reader, at, &slow, also);
    *number = end ? slow : 0;
    return end;
}

static inline const char *read_positions(Reader *reader, const char *at, uint64_t *positions) {
    for (size_t i = 0; i < reader->position_count; i++) {
        char mark = *at;
        if (mark == '*' && ends_field(at[1])) {
            at++;
        } else {
            bool relative = mark == '+' || mark == '-';
            uint64_t number;
            if (!(at = read_number(reader, at + relative, &number, '\n'))) {
                return nullptr;
            }
            positions[i] = (relative ? positions[i] : 0) + (mark == '-' ? -number : number);
        }
        at = skip_blanks(at);
    }
    return at;
}

// Costs outside the grammar: negative ones from old Xdebug, "." from old Cachegrind.
static const char *read_unusual_cost(Reader *reader, const char *at, Cost *cost) {
    if (*at == '.' && ends_field(at[1])) {
        *cost = 0;
        return at + 1;
    }
    uint64_t number;
    if (*at != '-' || !is_digit(at[1])) {
        return refuse_number(reader, at, false);
    }
    at = read_number(reader, at + 1, &number, '\n');
    *cost = -(Cost)number;
    return at;
}

static inline const char *read_costs(Reader *reader, const char *at, Cost *costs, size_t *count) {
    size_t column = 0;
    for (; *at != '\n'; at = skip_blanks(at)) {
        Cost cost = 0;
        if (__builtin_expect(is_digit(*at), 1)) {
            uint64_t number;
            at = read_number(reader, at, &number, '\n');
            cost = number;
        } else if ((at = read_unusual_cost(reader, at, &cost)) && cost < 0 &&
                   column < reader->event_count && reader->part != NO_ID) {
            reader->model->events.items[reader->events[column]].has_negative = true;
        }
        if (!at) {
            return nullptr;
        }
        if (__builtin_expect(column < reader->event_count, 1)) {
            costs[column++] = cost;
        } else if (cost) {
            return reader_fail(reader, "more costs than the %zu that 'events:' names", column);
        }
    }
    *count = column;
    return at;
}

const char *reader_costs(Reader *reader, const char *at, Cost *costs, size_t *count) {
    return read_costs(reader, at, costs, count);
}

const char *reader_text(Reader *reader, const char *start, const char *end) {
    while (start < end && is_blank(*start)) {
        start++;
    }
    while (start < end && is_blank(end[-1])) {
        end--;
    }
    if (memchr(start, 0, end - start)) {
        return reader_fail(reader, "the line holds a NUL byte");
    }
    return model_intern(reader->model, start, end - start);
}

static void add_costs(Reader *reader, RowKind kind, Id row, const Cost *costs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        reader->model->events.items[reader->events[i]].costs[kind][row] += costs[i];
    }
}

static Id current_slice(Reader *reader) {
    while (reader->last_slice.count <= reader->function) {
        VECTOR_PUSH(reader->last_slice, NO_ID);
    }
    Id *slice = &reader->last_slice.items[reader->function];
    if (*slice == NO_ID || reader->model->slices.items[*slice].part != reader->part) {
        *slice = model_add_slice(reader->model, (ModelSlice){reader->part, reader->function});
    }
    return *slice;
}

void reader_leave_function(Reader *reader) {
    if (reader->function == NO_ID) {
        return;
    }
    add_costs(reader, ROWS_FUNCTION, reader->function, reader->self_costs, reader->event_count);
    if (reader->options->slices) {
        add_costs(reader, ROWS_SLICE, current_slice(reader), reader->self_costs,
                  reader->event_count);
    }
    for (size_t i = 0; i < reader->event_count; i++) {
        reader->part_costs[i] += reader->self_costs[i];
        reader->self_costs[i] = 0;
    }
    reader->function = NO_ID;
}

static Id add_site(Reader *reader, ModelSite site) {
    uint64_t line = reader->positions[reader->line_column];
    site.function = reader->function;
    site.file = reader->file;
    site.line = line <= MAX_LINE_NUMBER ? line : 0;
    if (reader->detail == DETAIL_ADDRESSES) {
        site.address = reader->positions[reader->address_column];
    }
    return model_site(reader->model, site, site.kind >= SITE_JUMP ? &reader->jump_target : nullptr);
}

static bool keeps_calls_to(Reader *reader, Id callee) {
    const ReadOptions *options = reader->options;
    if (reader->detail != DETAIL_FUNCTIONS || !options->keeps_calls_to) {
        return reader->detail != DETAIL_FUNCTIONS;
    }
    while (reader->keeps_calls.count <= callee) {
        const char *name = reader->model->functions.items[reader->keeps_calls.count].name;
        VECTOR_PUSH(reader->keeps_calls, options->keeps_calls_to(name, options->context));
    }
    return reader->keeps_calls.items[callee];
}

static void add_call(Reader *reader, const Cost *costs, size_t count) {
    // "cob=" and "cfi=" last for one call; a repeated "calls=" means the same callee.
    if (reader->callee == NO_ID) {
        reader->callee =
            reader_function(reader, reader->called_object ? reader->called_object : reader->object,
                            reader->called_file ? reader->called_file : reader->file,
                            reader->called_name, reader->called_number);
    }
    Id edge = model_edge(reader->model, reader->function, reader->callee);
    reader->model->edges.items[edge].calls += reader->call_count;
    add_costs(reader, ROWS_EDGE, edge, costs, count);
    if (keeps_calls_to(reader, reader->callee)) {
        ModelSite site = {.kind = SITE_CALL, .target = reader->callee, .count = reader->call_count};
        add_costs(reader, ROWS_SITE, add_site(reader, site), costs, count);
    }
}

static void add_details(Reader *reader, const Cost *costs, size_t count) {
    if (reader->jump_pending) {
        add_site(reader, reader->jump);
        reader->jump_pending = false;
    }
    if (count) {
        add_costs(reader, ROWS_SITE, add_site(reader, (ModelSite){.kind = SITE_COST}), costs,
                  count);
    }
}

static inline const char *read_cost_line(Reader *reader, const char *line, Cost *costs) {
    if (__builtin_expect(!reader->in_body, 0)) {
        if (!reader->recognised) {
            return reader_refuse_line(reader, line);
        }
        if (!reader_begin_body(reader)) {
            return nullptr;
        }
    }
    size_t count;
    const char *at = read_positions(reader, line, reader->positions);
    if (!at || !(at = read_costs(reader, at, costs, &count))) {
        return nullptr;
    }
    if (__builtin_expect(reader->function == NO_ID, 0) && reader->part != NO_ID) {
        reader->function = reader_function(reader, reader->object, reader->function_file,
                                           reader->name, reader->name_number);
    }
    if (reader->call_line) {
        if (reader->function != NO_ID) {
            add_call(reader, costs, count);
        }
        reader->call_line = 0;
        reader->called_object = reader->called_file = nullptr;
    } else if (reader->function != NO_ID) {
        for (size_t i = 0; i < count; i++) {
            reader->self_costs[i] += costs[i];
        }
        if (reader->detail != DETAIL_FUNCTIONS) {
            add_details(reader, costs, count);
        }
    }
    return at;
}

// Plain decimal digits, short enough to fit. nullptr for anything else.
static inline const char *scan_decimal(const char *at, uint64_t *number) {
    const char *start = at;
    uint64_t value = (unsigned char)(*at - '0');
    if (value > 9) {
        return nullptr;
    }
    for (unsigned digit; (digit = (unsigned char)(*++at - '0')) <= 9;) {
        value = value * 10 + digit;
    }
    *number = value;
    return at - start <= SAFE_DECIMAL_DIGITS ? at : nullptr;
}

// Most of a file is runs of lines that only add to one function's self cost. This takes such a run
// while its lines are in the commonest spelling, and returns the first line that is not, untouched,
// for read_cost_line() to read or refuse. Of the positions, it follows only the line number.
static inline const char *skim_cost_lines(Reader *reader, const char *line, const char *end) {
    const size_t position_count = reader->position_count, event_count = reader->event_count;
    const size_t line_column = reader->line_column;
    uint64_t number = reader->positions[line_column], lines = 0, costs[MAX_EVENTS];
    for (const char *at = line; line < end; line = ++at, lines++) {
        uint64_t next = number, value;
        for (size_t i = 0; i < position_count; i++) {
            char mark = *at;
            bool relative = mark == '+' || mark == '-';
            if (mark == '*') {
                at++;
            } else if (!(at = scan_decimal(at + relative, &value))) {
                goto done;
            } else if (i == line_column) {
                next = (relative ? number : 0) + (mark == '-' ? -value : value);
            }
            if (*at++ != ' ') {
                goto done;
            }
        }
        size_t count = 0;
        while (*at != '\n') {
            if (count == event_count || !(at = scan_decimal(at, &costs[count++]))) {
                goto done;
            }
            at += *at == ' ';
        }
        for (size_t i = 0; i < count; i++) {
            reader->self_costs[i] += costs[i];
        }
        number = next;
    }
done:
    reader->positions[line_column] = number;
    reader->line_number += lines;
    return line;
}

// The target position is left unread: producers disagree on what it counts from.
static const char *read_calls(Reader *reader, const char *at) {
    if (!reader->called_name.name) {
        return reader_fail(reader, "'calls=' with no 'cfn=' before it");
    }
    if (!(at = read_number(reader, skip_blanks(at), &reader->call_count, '\n'))) {
        return nullptr;
    }
    reader->call_line = reader->line_number;
    return line_end(at);
}

// The specification has "jcnd=EXECUTED TAKEN"; Callgrind writes "jcnd=TAKEN/EXECUTED".
static const char *read_jump(Reader *reader, const char *at, SiteKind kind) {
    ModelSite jump = {.kind = kind};
    ModelJump to = {.file = reader->jump_file ? reader->jump_file : reader->file};
    reader->jump_file = nullptr;
    if (!(at = read_number(reader, skip_blanks(at), &jump.count, '/'))) {
        return nullptr;
    }
    if (reader->detail != DETAIL_ADDRESSES) {
        return line_end(at);
    }
    if (kind == SITE_BRANCH) {
        bool slash = *at == '/';
        to.executed = jump.count;
        at = read_number(reader, skip_blanks(at + slash), slash ? &to.executed : &jump.count, '\n');
    }
    uint64_t target[MAX_POSITIONS + 1];
    memcpy(target, reader->positions, sizeof target);
    if (!at || !(at = read_positions(reader, skip_blanks(at), target))) {
        return nullptr;
    }
    to.address = target[reader->address_column];
    to.line = target[reader->line_column] <= MAX_LINE_NUMBER ? target[reader->line_column] : 0;
    reader->jump = jump;
    reader->jump_target = to;
    reader->jump_pending = true;
    return line_end(at);
}

#define KEY2(a, b) ((uint64_t)(a) << 8 | (b))
#define KEY3(a, b, c) KEY2(KEY2(a, b), c)
#define KEY4(a, b, c, d) KEY2(KEY3(a, b, c), d)

// A line of the form "key=value", its key packed into a number.
static const char *read_specification(Reader *reader, const char *line, uint64_t key,
                                      const char *at) {
    switch (key) {
    case KEY2('o', 'b'):
        reader_leave_function(reader);
        return reader_place(reader, at, &reader->objects, &reader->object);
    case KEY2('f', 'l'):
        reader_leave_function(reader);
        at = reader_place(reader, at, &reader->files, &reader->function_file);
        reader->file = reader->function_file;
        return at;
    case KEY2('f', 'i'):
    case KEY2('f', 'e'):
        return reader_place(reader, at, &reader->files, &reader->file);
    case KEY2('f', 'n'):
        reader_leave_function(reader);
        reader->file = reader->function_file;
        return reader_name(reader, at, &reader->names, &reader->name, &reader->name_number);
    case KEY3('c', 'o', 'b'):
        reader->callee = NO_ID;
        return reader_place(reader, at, &reader->objects, &reader->called_object);
    case KEY3('c', 'f', 'i'):
    case KEY3('c', 'f', 'l'):
        reader->callee = NO_ID;
        return reader_place(reader, at, &reader->files, &reader->called_file);
    case KEY3('c', 'f', 'n'):
        reader->callee = NO_ID;
        return reader_name(reader, at, &reader->names, &reader->called_name,
                           &reader->called_number);
    case KEY2(KEY4('c', 'a', 'l', 'l'), 's'):
        return read_calls(reader, at);
    case KEY4('j', 'u', 'm', 'p'):
        return read_jump(reader, at, SITE_JUMP);
    case KEY4('j', 'c', 'n', 'd'):
        return read_jump(reader, at, SITE_BRANCH);
    // The rest carry no cost, but the names among them may define ids.
    case KEY3('j', 'f', 'i'):
        return reader_place(reader, at, &reader->files, &reader->jump_file);
    case KEY3('j', 'f', 'n'):
    case KEY4('f', 'r', 'f', 'n'):
        return reader_place(reader, at, &reader->names, nullptr);
    case KEY3('r', 'e', 'c'):
    case KEY2('b', 'b'):
    case KEY2('l', 'n'):
        return line_end(at);
    default:
        return reader_refuse_line(reader, line);
    }
}

static const char *refuse_open_call(Reader *reader) {
    reader->line_number = reader->call_line;
    return reader_fail(reader, "'calls=' has no cost line after it");
}

static bool line_starts(const char *line, const char *prefix) {
    size_t length = strlen(prefix);
    return (size_t)(line_end(line) - line) >= length && memcmp(line, prefix, length) == 0;
}

static const char *read_other_line(Reader *reader, const char *line) {
    if (*line == '#') {
        reader->recognised |= line_starts(line, "# callgrind format");
        return line_end(line);
    }
    if (reader->call_line) {
        return refuse_open_call(reader);
    }
    uint64_t key = 0;
    const char *at = line;
    for (; (unsigned char)((*at | 0x20) - 'a') < 26; at++) {
        key = KEY2(key, *at);
    }
    if (*at == '=' && at != line) {
        at = read_specification(reader, line, key, at + 1);
        reader->recognised |= at != nullptr;
        return at;
    }
    while (isalnum((unsigned char)*at) || *at == '_' || *at == '-') {
        at++;
    }
    if (*at == ':' && at != line) {
        return reader_header_line(reader, line, at);
    }
    // Xdebug, when it appends to a file.
    return line_starts(line, "==== NEW PROFILING FILE") ? line_end(line)
                                                        : reader_refuse_line(reader, line);
}

static bool read_lines(Reader *reader, const char *at, const char *end) {
    Cost costs[MAX_EVENTS];
    for (; at < end && !reader->finished; at++) {
        if (reader->detail == DETAIL_FUNCTIONS && reader->function != NO_ID && !reader->call_line &&
            (at = skim_cost_lines(reader, at, end)) == end) {
            break;
        }
        reader->line_number++;
        for (;;) {
            if (is_digit(*at) || *at == '+' || *at == '-' || *at == '*') {
                at = read_cost_line(reader, at, costs);
            } else if (is_blank(*at)) {
                at = skip_blanks(at);
                continue;
            } else if (*at == '\xef' && line_starts(at, "\xef\xbb\xbf")) {
                at += 3; // a byte order mark, on any line since files get concatenated
                continue;
            } else if (*at != '\n') {
                at = read_other_line(reader, at);
            }
            break;
        }
        if (!at) {
            return false;
        }
    }
    return true;
}

// A last line with no newline is whole if it is a cost line or the closing line.
// Where the producer would have written a closing line, no cost line is the last.
static bool read_unterminated_line(Reader *reader, LineRun run) {
    const char *line = skip_blanks(run.start);
    bool closes = line_starts(line, "totals:") || line_starts(line, "summary:");
    Ending ending = reader_expected_ending(reader);
    bool may_end = (is_digit(*line) || strchr("+-*", *line) || !reader->in_body) &&
                   (ending == ENDING_NONE || (ending == ENDING_SUMMARY && reader->has_summary));
    uint64_t number = reader->line_number + 1;
    if (!reader->recognised || *line == '\n' || *line == '#') {
        return read_lines(reader, run.start, run.end);
    }
    if ((closes || may_end) && read_lines(reader, run.start, run.end)) {
        return true;
    }
    reader->line_number = number;
    return reader_fail(reader, "the file ends in an incomplete line");
}

static bool finish_file(Reader *reader) {
    if (reader->call_line) {
        return refuse_open_call(reader);
    }
    if (!reader->recognised) {
        return export_fail(reader->failure, "%s: the file is empty%s", reader->path,
                           reader->line_number ? " but for blank lines and comments" : "");
    }
    if (!reader->event_count) {
        return reader_fail(reader, "the 'events:' line is missing");
    }
    if (reader->in_body || reader->header_has_events) {
        return reader->in_body || reader_begin_body(reader);
    }
    return reader_fail(reader, "the file ends inside the header of a part");
}

static bool read_input(Reader *reader, LineInput *input, uint64_t size) {
    LineRun run;
    Failure fault;
    InputStatus status;
    while ((status = line_input_next(input, &run, &fault)) == INPUT_LINES) {
        if (!(run.unterminated ? read_unterminated_line(reader, run)
                               : read_lines(reader, run.start, run.end))) {
            return false;
        }
        if (reader->finished) {
            return true;
        }
        if (reader->options->progress) {
            reader->options->progress(reader->path, line_input_consumed(input), size);
        }
    }
    if (status == INPUT_FAILED) {
        reader->line_number++;
        return reader_fail(reader, "%.400s", fault.message);
    }
    return finish_file(reader);
}

bool read_callgrind(Model *model, int descriptor, const char *path, const ReadOptions *options,
                    Failure *failure) {
    const char *none = model_text(model, "");
    Reader reader = {
        .model = model,
        .options = options,
        .path = path,
        .detail = options->detail,
        .failure = failure,
        .header = {model_text(model, path), none, none, .trigger = none},
        .position_count = 1,
        .address_column = MAX_POSITIONS,
        .objects.kind = "object",
        .files.kind = "file",
        .names.kind = "function",
        .object = none,
        .function_file = none,
        .file = none,
        .name = {model_text(model, "???"), NO_ID},
        .name_number = NO_NUMBER,
        .part = NO_ID,
        .function = NO_ID,
        .callee = NO_ID,
    };
    struct stat status;
    bool sized = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    LineInput *input = line_input_open(descriptor);
    bool whole = read_input(&reader, input, sized ? status.st_size : 0);
    reader_end_part(&reader, whole);
    bool salvaged = !whole && options->salvage && model->parts.count;
    if (salvaged) {
        model->incomplete = true;
        model_remark(model, &model->warnings, "%s; the profile is incomplete from there on",
                     failure->message);
    }
    line_input_close(input);
    reader_free_aliases(&reader.objects);
    reader_free_aliases(&reader.files);
    reader_free_aliases(&reader.names);
    free(reader.last_slice.items);
    free(reader.keeps_calls.items);
    return whole || salvaged;
}
