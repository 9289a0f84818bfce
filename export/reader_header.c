// The reader's "key: value" lines, and where parts begin and end.
#include "export/reader_state.h"
#include "export/text.h"

#include <inttypes.h>

static bool starts_with(const char *text, const char *prefix) {
    while (*prefix && *text == *prefix) {
        text++, prefix++;
    }
    return !*prefix;
}

static const char *word_end(const char *at) {
    while (!is_blank(*at) && *at != '\n') {
        at++;
    }
    return at;
}

static bool is_selected(const RangeList *ranges, uint64_t number) {
    for (size_t i = 0; i < ranges->count; i++) {
        if (ranges->items[i].first <= number && number <= ranges->items[i].last) {
            return true;
        }
    }
    return !ranges->count;
}

Ending reader_expected_ending(const Reader *reader) {
    const char *creator = reader->header.creator;
    if (starts_with(creator, "callgrind-") || starts_with(creator, "xtree-") ||
        strncasecmp(creator, "quern", strlen("quern")) == 0) {
        return ENDING_TOTALS;
    }
    bool cachegrind = !*creator && !reader->has_version && reader->describes_caches;
    return cachegrind || starts_with(creator, "xdebug") ? ENDING_SUMMARY : ENDING_NONE;
}

bool reader_begin_body(Reader *reader) {
    if (!reader->event_count) {
        return reader_fail(reader, "costs come before any 'events:' line, which is missing");
    }
    Model *model = reader->model;
    const ReadOptions *options = reader->options;
    reader->in_body = true;
    reader->parts_seen++;
    reader->finished = options->header_only;
    reader->part = NO_ID;
    memset(reader->part_costs, 0, reader->event_count * sizeof(Cost));
    ModelPart *header = &reader->header;
    if (!is_selected(&options->parts, header->number ? header->number : reader->parts_seen) ||
        !is_selected(&options->threads, header->thread ? header->thread : 1)) {
        return true;
    }
    size_t known = model->events.count;
    for (size_t i = 0; i < reader->event_count; i++) {
        reader->events[i] = model_event(model, reader->event_names[i]);
        if (reader->events[i] == NO_ID) {
            return reader_fail(reader, "more than %d different events", MAX_EVENTS);
        }
        if (reader->detail == DETAIL_FUNCTIONS &&
            strcmp(reader->event_names[i], SURVIVAL_EVENT) == 0) {
            reader->detail = DETAIL_LINES;
        }
    }
    if (known && (known != reader->event_count || known != model->events.count) &&
        !model->has_mixed_events) {
        model->has_mixed_events = true;
        model_remark(model, &model->warnings,
                     "%s: its events differ from those before it; a missing event counts as 0",
                     reader->path);
    }
    reader->part = model_add_part(model, *header);
    model->has_addresses |= reader->address_column != MAX_POSITIONS;
    if (reader->sample_period > model->sample_period) {
        model->sample_period = reader->sample_period;
    }
    return true;
}

void reader_end_part(Reader *reader, bool whole) {
    if (!reader->in_body) {
        return;
    }
    Model *model = reader->model;
    reader_leave_function(reader);
    for (size_t i = 0; reader->part != NO_ID && i < reader->event_count; i++) {
        ModelEvent *event = &model->events.items[reader->events[i]];
        event->costs[ROWS_PART][reader->part] += reader->part_costs[i];
        event->total += reader->part_costs[i];
    }
    Ending ending = reader_expected_ending(reader);
    if (whole && reader->part != NO_ID &&
        ((ending == ENDING_TOTALS && !reader->has_totals) ||
         (ending == ENDING_SUMMARY && !reader->has_summary))) {
        model->incomplete = true;
        model_remark(model, &model->warnings,
                     "%s:%" PRIu64 ": the profile is incomplete: it lacks the closing '%s:' line "
                     "that its producer always writes",
                     reader->path, reader->line_number,
                     ending == ENDING_TOTALS ? "totals" : "summary");
    }
    reader->in_body = reader->header_has_events = reader->has_totals = reader->has_summary = false;
    reader->jump_pending = false;
    reader->header.number = reader->header.thread = 0;
    reader->header.trigger = "";
    memset(reader->positions, 0, sizeof reader->positions);
}

static const char *read_events(Reader *reader, const char *at) {
    size_t count = 0;
    for (; *at != '\n'; at = skip_blanks(word_end(at))) {
        if (count == MAX_EVENTS) {
            return reader_fail(reader, "more than %d events", MAX_EVENTS);
        }
        const char *name = reader_text(reader, at, word_end(at));
        if (!name) {
            return nullptr;
        }
        for (size_t i = 0; i < count; i++) {
            if (reader->event_names[i] == name) {
                return reader_fail(reader, "the event '%.60s' is listed twice", name);
            }
        }
        reader->event_names[count++] = name;
    }
    reader->event_count = count;
    reader->header_has_events = true;
    return count ? at : reader_fail(reader, "the 'events:' line names no event");
}

static const char *read_positions(Reader *reader, const char *at) {
    reader->address_column = reader->line_column = MAX_POSITIONS;
    int count = 0;
    for (; *at != '\n'; at = skip_blanks(word_end(at)), count++) {
        int length = word_end(at) - at;
        if (count == MAX_POSITIONS) {
            return reader_fail(reader, "more than %d positions", MAX_POSITIONS);
        }
        if (length == 5 && starts_with(at, "instr")) {
            reader->address_column = count;
        } else if (length == 4 && starts_with(at, "line")) {
            reader->line_column = count;
        } else if (length != 2 || !starts_with(at, "bb")) {
            return reader_fail(reader, "unknown position '%.*s'", length < 60 ? length : 60, at);
        }
    }
    reader->position_count = count;
    return count ? at : reader_fail(reader, "the 'positions:' line names no position");
}

// NAME [= FORMULA] [: DESCRIPTION]
static const char *read_event_definition(Reader *reader, const char *at) {
    const char *end = line_end(at);
    const char *colon = memchr(at, ':', end - at);
    const char *formula_end = colon ? colon : end;
    const char *equals = memchr(at, '=', formula_end - at);
    EventDefinition definition = {
        .name = reader_text(reader, at, equals ? equals : formula_end),
        .formula = reader_text(reader, equals ? equals + 1 : formula_end, formula_end),
        .description = reader_text(reader, colon ? colon + 1 : end, end),
    };
    if (!definition.name || !definition.formula || !definition.description) {
        return nullptr;
    }
    Model *model = reader->model;
    for (size_t i = 0; i < model->definitions.count; i++) {
        EventDefinition *known = &model->definitions.items[i];
        if (known->name == definition.name) {
            known->formula = *definition.formula ? definition.formula : known->formula;
            known->description = colon ? definition.description : known->description;
            return end;
        }
    }
    if (model->definitions.count == MAX_EVENTS) {
        return reader_fail(reader, "more than %d 'event:' definitions", MAX_EVENTS);
    }
    VECTOR_PUSH(model->definitions, definition);
    return end;
}

static const char *read_text(Reader *reader, const char *at, const char **field) {
    const char *end = line_end(at), *text = reader_text(reader, at, end);
    *field = text ? text : *field;
    return text ? end : nullptr;
}

static const char *read_description(Reader *reader, const char *at) {
    if (starts_with(at, "Trigger:")) {
        return read_text(reader, at + strlen("Trigger:"), &reader->header.trigger);
    }
    if (starts_with(at, "Sample period:")) {
        const char *number = skip_blanks(at + strlen("Sample period:"));
        reader->sample_period = is_digit(*number) ? strtoull(number, nullptr, 10) : 0;
    }
    if (starts_with(at, INCOMPLETE_DESCRIPTION) && !reader->model->incomplete) {
        reader->model->incomplete = true;
        model_remark(reader->model, &reader->model->warnings,
                     "%s: the profile is incomplete: it was made from one that was cut short",
                     reader->path);
    }
    reader->describes_caches |= starts_with(at, "I1 cache:");
    return line_end(at);
}

static const char *read_totals(Reader *reader, const char *at) {
    if (!reader->in_body && !reader_begin_body(reader)) {
        return nullptr;
    }
    Cost stated[MAX_EVENTS];
    size_t count;
    if (!(at = reader_costs(reader, at, stated, &count))) {
        return nullptr;
    }
    reader_leave_function(reader);
    reader->has_totals = true;
    for (size_t i = 0; reader->part != NO_ID && i < count; i++) {
        if (stated[i] != reader->part_costs[i]) {
            model_remark(reader->model, &reader->model->warnings,
                         "%s:%" PRIu64 ": 'totals:' says %s %s, but the cost lines add up to %s",
                         reader->path, reader->line_number, format_plain(stated[i]).text,
                         reader->event_names[i], format_plain(reader->part_costs[i]).text);
            break;
        }
    }
    return at;
}

static const char *read_identifier(Reader *reader, const char *at, uint64_t *field) {
    return (at = reader_number(reader, at, field, '\n')) ? line_end(at) : nullptr;
}

typedef enum {
    KEY_VERSION,
    KEY_CREATOR,
    KEY_PID,
    KEY_CMD,
    KEY_PART,
    KEY_THREAD,
    KEY_POSITIONS,
    KEY_EVENTS, // this and all before it start a new part
    KEY_DESC,
    KEY_EVENT,
    KEY_SUMMARY,
    KEY_TOTALS,
    KEY_UNKNOWN
} HeaderKey;

static HeaderKey find_key(const char *line, size_t length) {
    static const char *const keys[] = {"version", "creator", "pid",       "cmd",
                                       "part",    "thread",  "positions", "events",
                                       "desc",    "event",   "summary",   "totals"};
    HeaderKey key = 0;
    while (key < KEY_UNKNOWN && (strlen(keys[key]) != length || !starts_with(line, keys[key]))) {
        key++;
    }
    return key;
}

const char *reader_header_line(Reader *reader, const char *line, const char *colon) {
    HeaderKey key = find_key(line, colon - line);
    const char *at = skip_blanks(colon + 1);
    ModelPart *header = &reader->header;
    reader->recognised |= key != KEY_UNKNOWN;
    if (key <= KEY_EVENTS || (key == KEY_DESC && (reader->has_totals || reader->has_summary))) {
        reader_end_part(reader, true);
    }
    switch (key) {
    case KEY_VERSION:
        reader->has_version = true;
        if (is_digit(*at) && strtoull(at, nullptr, 10) > 1) {
            return reader_fail(reader, "format version %llu is not known; the latest is 1",
                               strtoull(at, nullptr, 10));
        }
        return line_end(at);
    case KEY_CREATOR:
        return read_text(reader, at, &header->creator);
    case KEY_CMD:
        return read_text(reader, at, &header->command);
    case KEY_PID:
        return read_identifier(reader, at, &header->process);
    case KEY_PART:
        return read_identifier(reader, at, &header->number);
    case KEY_THREAD:
        return read_identifier(reader, at, &header->thread);
    case KEY_POSITIONS:
        return read_positions(reader, at);
    case KEY_EVENTS:
        return read_events(reader, at);
    case KEY_DESC:
        return read_description(reader, at);
    case KEY_EVENT:
        return read_event_definition(reader, at);
    case KEY_TOTALS:
        return read_totals(reader, at);
    case KEY_SUMMARY: // Producers disagree on what it sums, so only its presence counts.
        reader->has_summary = true;
        return line_end(at);
    case KEY_UNKNOWN:
        break;
    }
    return reader->recognised ? line_end(at) : reader_refuse_line(reader, line);
}
