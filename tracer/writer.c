// Name ids belong to the profile, so the parts of a combined file never give one id two meanings.
// Each part still spells out the names that it uses, and so can be read alone.
#include "tracer/writer.h"

#include "tracer/text.h"

#include <ctype.h>
#include <string.h>

enum { FLUSH_SIZE = 60 * 1024, NUMBER_SIZE = 24 };

static void flush(PartWriter *writer) {
    writer->failed =
        writer->failed || !writer->sink(writer->sink_data, writer->text->data, writer->text->size);
    writer->text->size = 0;
}

static inline char *format_decimal(char *out, uint64_t value) {
    if (value < 10) {
        *out = (char)('0' + value);
        return out + 1;
    }
    char *end = out + 2;
    for (uint64_t rest = value / 100; rest; rest /= 10) {
        end++;
    }
    for (char *digit = end; digit > out; value /= 10) {
        *--digit = (char)('0' + value % 10);
    }
    return end;
}

static char *format_hexadecimal(char *out, uint64_t value) {
    *out++ = '0';
    *out++ = 'x';
    for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4) {
        *out++ = "0123456789abcdef"[value >> shift & 15];
    }
    return out;
}

static void advance_to(PartWriter *writer, const char *end) {
    writer->text->size = end - writer->text->data;
}

static inline void put_bytes(PartWriter *writer, const char *bytes, size_t size) {
    memcpy(tracer_buffer_push(writer->text, size), bytes, size);
}

static inline void put(PartWriter *writer, const char *text) {
    put_bytes(writer, text, strlen(text));
}

static void put_number(PartWriter *writer, uint64_t value) {
    advance_to(writer, format_decimal(tracer_buffer_reserve(writer->text, NUMBER_SIZE), value));
}

static inline void put_name(PartWriter *writer, const char *key, FlatName *name) {
    put(writer, key);
    bool looks_like_id = name->text[0] == '(' && isdigit((unsigned char)name->text[1]);
    if (name->length == 0 || (writer->header->plain_names && !looks_like_id)) {
        put_bytes(writer, name->text, name->length);
    } else {
        put(writer, "(");
        put_number(writer, name->id);
        put(writer, ")");
        if (name->defined_in != writer->profile->write_count) {
            name->defined_in = writer->profile->write_count;
            put(writer, " ");
            put_bytes(writer, name->text, name->length);
        }
    }
    put(writer, "\n");
}

// An address near the last cost line's is written as the distance from it.
static void put_position(PartWriter *writer, FlatPosition position) {
    char *out = tracer_buffer_reserve(writer->text, 2 * NUMBER_SIZE);
    if (writer->profile->has_addresses) {
        int64_t distance = (int64_t)(position.address - writer->address);
        if (writer->header->plain_positions || !writer->address || distance <= -1000 ||
            distance >= 1000) {
            out = format_hexadecimal(out, position.address);
        } else if (distance == 0) {
            *out++ = '*';
        } else {
            *out++ = distance > 0 ? '+' : '-';
            out = format_decimal(out, distance > 0 ? distance : -distance);
        }
        *out++ = ' ';
    }
    advance_to(writer, format_decimal(out, position.line));
}

static void put_costs(PartWriter *writer, const uint64_t *costs, size_t count) {
    const bool *is_signed = writer->header->signed_events;
    char *out = tracer_buffer_reserve(writer->text, (count + 1) * NUMBER_SIZE);
    for (size_t event = 0; event < count; event++) {
        *out++ = ' ';
        bool negative = (int64_t)costs[event] < 0 && is_signed && is_signed[event];
        *out = '-';
        out = format_decimal(out + negative, negative ? -costs[event] : costs[event]);
    }
    *out++ = '\n';
    advance_to(writer, out);
}

static void put_call(PartWriter *writer, const FlatTarget *target) {
    FlatFunction *callee = target->function;
    if (callee->object != writer->object) {
        put_name(writer, "cob=", callee->object);
    }
    // Readers disagree on which of the two files is the default.
    if (callee->file != writer->file || callee->file != writer->function_file) {
        put_name(writer, "cfi=", callee->file);
    }
    put_name(writer, "cfn=", &callee->name);
    put(writer, "calls=");
    put_number(writer, target->count);
}

static void put_jump(PartWriter *writer, const FlatRow *row) {
    const FlatTarget *target = row->target;
    if (target->position.file != writer->file) {
        put_name(writer, "jfi=", target->position.file);
    }
    // A function's id is bound to the current object when it is first spelled out, and a jump
    // cannot name another object. So the name alone is written unless its id is known.
    FlatName *name = &target->function->name;
    if (target->function != row->function && name->defined_in == writer->profile->write_count) {
        put_name(writer, "jfn=", name);
    } else if (target->function != row->function && name->text[0] != '(') {
        put(writer, "jfn=");
        put_bytes(writer, name->text, name->length);
        put(writer, "\n");
    }
    put(writer, row->kind == FLAT_BRANCH ? "jcnd=" : "jump=");
    put_number(writer, target->count);
    if (row->kind == FLAT_BRANCH) {
        put(writer, "/");
        put_number(writer, target->executed);
    }
}

static void begin_function(PartWriter *writer, FlatFunction *function) {
    put(writer, "\n");
    if (writer->object ? function->object != writer->object
                       : function->object->length || writer->header->continues_file) {
        put_name(writer, "ob=", function->object);
    }
    if (function->file != writer->function_file || function->file != writer->file) {
        put_name(writer, "fl=", function->file);
    }
    put_name(writer, "fn=", &function->name);
    writer->function = function;
    writer->object = function->object;
    writer->function_file = writer->file = function->file;
    writer->address = 0;
}

static void put_row(PartWriter *writer, const FlatRow *row, size_t cost_count) {
    if (row->position.file != writer->file) {
        put_name(writer,
                 row->position.file == writer->function_file ? "fe=" : "fi=", row->position.file);
        writer->file = row->position.file;
    }
    if (row->kind == FLAT_CALL) {
        put_call(writer, row->target);
    } else if (row->target) {
        put_jump(writer, row);
    }
    if (row->target) {
        put(writer, " ");
        put_position(writer, row->target->position);
        put(writer, "\n");
    }
    put_position(writer, row->position);
    writer->address = row->position.address;
    put_costs(writer, row->costs, cost_count || row->kind != FLAT_CALL ? cost_count : 1);
}

void callgrind_write_row(PartWriter *writer, const FlatRow *row) {
    size_t cost_count = writer->profile->event_count;
    while (cost_count && !row->costs[cost_count - 1]) {
        cost_count--;
    }
    if (!cost_count && !(row->target && (row->target->count || row->target->executed))) {
        return;
    }
    if (row->function != writer->function) {
        begin_function(writer, row->function);
    }
    put_row(writer, row, cost_count);
    if (writer->text->size >= FLUSH_SIZE) {
        flush(writer);
    }
}

static void put_text_field(PartWriter *writer, const char *key, const char *text) {
    if (text) {
        put(writer, key);
        tracer_escape(writer->text, text);
    }
}

static void put_number_line(PartWriter *writer, const char *key, uint64_t value) {
    if (value) {
        put(writer, key);
        put_number(writer, value);
        put(writer, "\n");
    }
}

static void put_event(PartWriter *writer, PartFormula event) {
    if (event.formula || event.description) {
        put_text_field(writer, "event: ", event.name);
        put_text_field(writer, " = ", event.formula);
        put_text_field(writer, " : ", event.description);
        put(writer, "\n");
    }
}

static void put_preamble(PartWriter *writer) {
    put(writer, "# callgrind format\nversion: 1\ncreator: quern-" QUERN_VERSION "\n");
    put_number_line(writer, "pid: ", writer->header->pid);
    if (writer->header->command) {
        put_text_field(writer, "cmd: ", writer->header->command);
        put(writer, "\n");
    }
}

static void put_header(PartWriter *writer) {
    const PartHeader *header = writer->header;
    const FlatProfile *profile = writer->profile;
    put_number_line(writer, "part: ", header->part);
    put_number_line(writer, "thread: ", header->thread);
    put(writer, "\n");
    if (header->has_timerange) {
        put(writer, "desc: Timerange: Basic block ");
        put_number(writer, header->first_block);
        put(writer, " - ");
        put_number(writer, header->last_block);
        put(writer, "\n");
    }
    if (header->trigger) {
        put_text_field(writer, "desc: Trigger: ", header->trigger);
        put_text_field(writer, ": ", header->label);
        put(writer, "\n");
    }
    for (size_t index = 0; index < header->description_count; index++) {
        put_text_field(writer, "desc: ", header->descriptions[index]);
        put(writer, "\n");
    }
    put(writer, profile->has_addresses ? "\npositions: instr line\n" : "\npositions: line\n");
    for (size_t event = 0; event < profile->event_count; event++) {
        put_event(writer, (PartFormula){profile->events[event].name, nullptr,
                                        profile->events[event].description});
    }
    for (size_t index = 0; index < header->formula_count; index++) {
        put_event(writer, header->formulas[index]);
    }
    put(writer, "events:");
    for (size_t event = 0; event < profile->event_count; event++) {
        put_text_field(writer, " ", profile->events[event].name);
    }
    put(writer, "\n");
}

PartWriter callgrind_begin_part(FlatProfile *profile, const PartHeader *header, PartSink *sink,
                                void *data) {
    PartWriter writer = {.profile = profile,
                         .header = header,
                         .text = &profile->unwritten,
                         .sink = sink,
                         .sink_data = data};
    profile->write_count++;
    profile->unwritten.size = 0;
    if (header->continues_file) {
        put(&writer, "\n");
    } else {
        put_preamble(&writer);
    }
    put_header(&writer);
    put(&writer, "summary:");
    put_costs(&writer, profile->totals, profile->event_count);
    return writer;
}

bool callgrind_end_part(PartWriter *writer) {
    put(writer, "\ntotals:");
    put_costs(writer, writer->profile->totals, writer->profile->event_count);
    flush(writer);
    return !writer->failed;
}

bool callgrind_write_part(FlatProfile *profile, const PartHeader *header, PartSink *sink,
                          void *data) {
    memset(profile->totals, 0, profile->event_count * sizeof *profile->totals);
    flat_profile_add_totals(profile, profile->totals);
    PartWriter writer = callgrind_begin_part(profile, header, sink, data);
    for (const FlatFunction *function = profile->first_open; function && !writer.failed;
         function = function->next_open) {
        for (const FlatRow *row = function->first_open; row; row = row->next_open) {
            callgrind_write_row(&writer, row);
        }
    }
    return callgrind_end_part(&writer);
}
