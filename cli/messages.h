// What a command says on standard error. Users' text in it stays text.
#pragma once

// "report" makes each message start with "quern report: ".
void name_command(const char *name);

// Prints the message and returns false.
[[gnu::format(printf, 1, 2)]] bool complain(const char *format, ...);

// A line that the next one, or a message, replaces. Only on a terminal.
[[gnu::format(printf, 1, 2)]] void progress_show(const char *format, ...);
void progress_clear(void);
