// The entry points of the subcommands, and the exit statuses that they share.
#pragma once

enum { EXIT_BAD_INPUT = 1, EXIT_BAD_USAGE = 2 };

// arguments[0] is the command's name. The result is the exit status.
#define COMMAND(name, summary) int command_##name(int count, char **arguments);
#include "cli/commands.def"
#undef COMMAND
