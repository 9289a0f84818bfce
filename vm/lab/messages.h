// A message is one line that calls a function by name, with literal arguments: `add("a", {1, 2})`.
// They are kept in a state of their own, so that reading them costs the program nothing.
#pragma once

#include "vm/runtime/list.h"

#include <quern/vm.h>

typedef struct {
    char *text;
    size_t line;
} Message;

typedef struct {
    const char *path; // For errors.
    LIST(Message) list;
    lua_State *store;
} Messages;

// Skips a blank line or a comment. False if the line is bad.
bool messages_add(Messages *messages, const char *text, size_t length, size_t line,
                  QuernError *error);
void messages_free(Messages *messages);

const char *message_name(const Messages *messages, size_t index);
// Pushes copies of the arguments onto another state, and returns their number. May raise there.
int message_push_arguments(const Messages *messages, size_t index, lua_State *target);
