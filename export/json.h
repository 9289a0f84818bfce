// Writes JSON as it goes. json-c's trees hold neither 128-bit costs nor a million
// functions in little memory, so it is asked only to quote strings.
#pragma once

#include "export/support.h"

#include <stdio.h>

typedef struct {
    FILE *stream;
    struct json_object *quoter;
    size_t depth;
    bool needs_comma;
    bool compact; // no line breaks
} JsonOut;

JsonOut out_json(FILE *stream);
void out_finish(JsonOut *json);

// `key` is nullptr for the elements of an array, and for the outermost value.
void out_open(JsonOut *json, const char *key, char bracket);
void out_close(JsonOut *json, char bracket);
void out_string(JsonOut *json, const char *key, const char *text);
void out_cost(JsonOut *json, const char *key, Cost cost);
void out_real(JsonOut *json, const char *key, double value); // null if not finite
void out_flag(JsonOut *json, const char *key, bool flag);
void out_literal(JsonOut *json, const char *key, const char *literal);
void out_strings(JsonOut *json, const char *key, const TextList *texts);
