// What the commands of `quern gc` share.
#pragma once

#include "cli/arguments.h"
#include "cli/commands.h"
#include "export/sheet.h"
#include "export/text.h"
#include "tracer/destination.h"

#include <quern/vm.h>

int command_gc_replay(int count, char **arguments);
// What `replay --instructions` runs under `quern record`.
int command_gc_count_instructions(int count, char **arguments);
int command_gc_compare(int count, char **arguments);
int command_gc_bench(int count, char **arguments);
int command_gc_breaking_point(int count, char **arguments);

// Prints the message and returns false.
bool gc_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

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

// ---- Results ----

// A file that appears whole or not at all.
typedef struct {
    const char *path; // NULL if none is wanted.
    bool overwrite;
    TextBuffer content;
} ResultFile;

// Call before the work: checks that the file may be written, and opens content.stream. No file
// among `inputs` is ever overwritten.
bool result_begin(ResultFile *result, const TextList *inputs);
// Writes the file if the work has `succeeded`. Returns whether all went well.
bool result_end(ResultFile *result, bool succeeded);

// For standard output.
Page terminal_page(SheetFormat format);
bool terminal_page_end(Page *page);
