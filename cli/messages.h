// What a command says on standard error. Users' text in it stays text.
#pragma once

#include <stdbool.h>

// "report" makes each message start with "quern report: ".
void name_command(const char *name);

// Prints the message and returns false.
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

// A line that the next one, or a message, replaces. Only on a terminal.
void progress_show(const char *format, ...) __attribute__((format(printf, 1, 2)));
void progress_clear(void);
