#include "export/json.h"

#include "export/text.h"

#include <json-c/json_object.h>
#include <math.h>

// Members at this depth or less get a line each.
enum { SPREAD_DEPTH = 2 };

JsonOut out_json(FILE *stream) {
    return (JsonOut){.stream = stream, .quoter = export_check(json_object_new_string(""))};
}

void out_finish(JsonOut *json) {
    fputc('\n', json->stream);
    json_object_put(json->quoter);
}

static void quote(JsonOut *json, const char *text) {
    const char *at = text;
    while (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\') {
        at++;
    }
    if (!*at) {
        fputc_unlocked('"', json->stream);
        fwrite_unlocked(text, 1, at - text, json->stream);
        fputc_unlocked('"', json->stream);
        return;
    }
    const char *quoted =
        json_object_set_string(json->quoter, text)
            ? json_object_to_json_string_ext(json->quoter, JSON_C_TO_STRING_NOSLASHESCAPE)
            : nullptr;
    text_write(json->stream, export_check((void *)quoted), ESCAPE_NOTHING);
}

static void start_value(JsonOut *json, const char *key) {
    if (json->needs_comma) {
        fputc_unlocked(',', json->stream);
    }
    if (json->depth && json->depth <= SPREAD_DEPTH && !json->compact) {
        fputs_unlocked(json->depth == 1 ? "\n  " : "\n    ", json->stream);
    }
    if (key) {
        quote(json, key);
        fputs_unlocked(json->depth <= SPREAD_DEPTH ? ": " : ":", json->stream);
    }
    json->needs_comma = true;
}

void out_literal(JsonOut *json, const char *key, const char *literal) {
    start_value(json, key);
    fputs_unlocked(literal, json->stream);
}

void out_open(JsonOut *json, const char *key, char bracket) {
    out_literal(json, key, (char[]){bracket, 0});
    json->depth++;
    json->needs_comma = false;
}

void out_close(JsonOut *json, char bracket) {
    if (json->needs_comma && json->depth <= SPREAD_DEPTH && !json->compact) {
        fputs_unlocked(json->depth == 1 ? "\n" : "\n  ", json->stream);
    }
    fputc_unlocked(bracket, json->stream);
    json->depth--;
    json->needs_comma = true;
}

void out_string(JsonOut *json, const char *key, const char *text) {
    start_value(json, key);
    quote(json, text);
}

void out_cost(JsonOut *json, const char *key, Cost cost) {
    out_literal(json, key, format_plain(cost).text);
}

void out_real(JsonOut *json, const char *key, double value) {
    out_literal(json, key, isfinite(value) ? format_real(value).text : "null");
}

void out_flag(JsonOut *json, const char *key, bool flag) {
    out_literal(json, key, flag ? "true" : "false");
}

void out_strings(JsonOut *json, const char *key, const TextList *texts) {
    out_open(json, key, '[');
    for (size_t i = 0; i < texts->count; i++) {
        out_string(json, nullptr, texts->items[i]);
    }
    out_close(json, ']');
}
