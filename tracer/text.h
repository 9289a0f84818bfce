// Text helpers that are safe in a signal handler.
#pragma once

#include "quern/quern.h"
#include "tracer/memory.h"

// What each part of the time is called, by event. QUERN_NS stands for the rest.
extern const char *const tracer_share_names[QUERN_MAJOR_NS + 1];

// Both return false, for `return tracer_fail(...)`. `error` may be nullptr.
[[gnu::format(printf, 2, 3)]] bool tracer_fail(QuernError *error, const char *format, ...);
// "cannot ACTION 'PATH': REASON", with the reason from errno.
bool tracer_fail_system(QuernError *error, const char *action, const char *path);

enum { TRACER_COMMAND_SIZE = 4096 };
// As much of the nullptr-ended words as fits, with spaces between them.
void tracer_join_command(char command[TRACER_COMMAND_SIZE], char *const *words);

// Appends `text` in a form that stays within one line of a profile and reads back unchanged:
// control characters, and blanks at either end, become \n, \r or \xNN. Escaping twice changes
// nothing more.
void tracer_escape(TracerBuffer *buffer, const char *text);
