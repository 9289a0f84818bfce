// The `lua` command line, shared by quern-lua and `quern run`.
#pragma once

#include <quern/vm.h>

// What a command adds to it. All but `usage` and `examples` may be left zero.
typedef struct {
    const char *usage; // The first of three parts of the --help text.
    const char *options_help;
    const char *examples;
    int usage_status; // The exit status for bad usage, if not that of an error.
    // It is no stand-in for `lua`: with nothing to run it fails, and `arg` names quern-lua.
    bool needs_program;
    QuernVmOptions vm_options;
    void *data;
    // Takes a long option that is not the VM's.
    QuernOptionResult (*parse_option)(void *data, const char *argument, QuernError *error);
    // May add a line after the message for an unknown option.
    void (*suggest)(const char *argument, const char *help);
    // Called once the libraries are open, before any Lua code runs. `program` is the script and its
    // arguments; or, without a script, all arguments.
    bool (*start)(void *data, lua_State *state, char **program, QuernError *error);
} ShellCommand;

// Does all that `lua` does with these arguments, messages included. Returns the exit status.
int shell_main(const ShellCommand *command, int count, char **arguments);
