// What the commands of `quern gc` share.
#pragma once

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output.h"

#include <quern/vm.h>

int command_gc_replay(int count, char **arguments);
// What `replay --instructions` runs under `quern record`.
int command_gc_count_instructions(int count, char **arguments);
int command_gc_compare(int count, char **arguments);
int command_gc_bench(int count, char **arguments);
int command_gc_breaking_point(int count, char **arguments);

// ---- The VM's options ----

enum { VM_SETTING_COUNT = 4 };

typedef struct {
    const char *values[VM_SETTING_COUNT];
    bool no_jit;
    CommandOption table[VM_SETTING_COUNT + 2];
} VmSettings;

// For the command's syntax. It has no --gc.
const CommandOption *vm_settings_table(VmSettings *settings);
// Each returns PARSED, or the exit status once an error has been printed.
int vm_settings_read(const VmSettings *settings, const CommandSyntax *syntax,
                     QuernVmOptions *options);
int collector_read(const char *name, const CommandSyntax *syntax, QuernVmOptions *options);
