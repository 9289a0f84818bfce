// The VM's options, as the commands of `quern gc` take them.
#include "cli/gc.h"

const CommandOption *vm_settings_table(VmSettings *settings) {
    static const char *const texts[VM_SETTING_COUNT][3] = {
        {"gc-nursery", "SIZE", "allocate this much between collections (it adapts)"},
        {"gc-growth", "PERCENT", "how far the heap grows after a major collection (200)"},
        {"gc-slice", "SIZE", "the work in one incremental slice (1M)"},
        {"max-heap", "SIZE", "raise a memory error past SIZE"},
    };
    for (size_t i = 0; i < VM_SETTING_COUNT; i++) {
        settings->table[i] = (CommandOption){texts[i][0],          0,           ARGUMENT_TEXT,
                                             &settings->values[i], texts[i][1], texts[i][2]};
    }
    settings->table[VM_SETTING_COUNT] =
        (CommandOption){"no-jit", 0, ARGUMENT_FLAG, &settings->no_jit, nullptr, "only interpret"};
    return settings->table;
}

static int read_setting(const char *name, const char *value, const CommandSyntax *syntax,
                        QuernVmOptions *options) {
    QuernError error;
    char *argument = export_format("--%s=%s", name, value);
    bool taken = quern_vm_options_parse(options, argument, &error) == QUERN_OPTION_TAKEN;
    free(argument);
    return taken ? PARSED : usage_error(syntax, "%s", error.message);
}

int vm_settings_read(const VmSettings *settings, const CommandSyntax *syntax,
                     QuernVmOptions *options) {
    int status = PARSED;
    options->no_jit = settings->no_jit;
    for (size_t i = 0; status == PARSED && i < VM_SETTING_COUNT; i++) {
        if (settings->values[i]) {
            status = read_setting(settings->table[i].name, settings->values[i], syntax, options);
        }
    }
    return status;
}

int collector_read(const char *name, const CommandSyntax *syntax, QuernVmOptions *options) {
    return read_setting("gc", name, syntax, options);
}
