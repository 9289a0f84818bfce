#include "cli/messages.h"

#include "export/text.h"

#include <stdarg.h>
#include <unistd.h>

static const char *command_name;
static bool progress_shown;

void name_command(const char *name) {
    command_name = name;
}

void progress_clear(void) {
    if (progress_shown) {
        fputs("\r\033[K", stderr);
        progress_shown = false;
    }
}

// Allocates nothing, since it also says that memory has run out.
static void write_escaped(const char *format, va_list arguments) {
    Failure text;
    vsnprintf(text.message, sizeof text.message, format, arguments);
    text_write(stderr, text.message, ESCAPE_CONTROLS);
}

bool complain(const char *format, ...) {
    progress_clear();
    fprintf(stderr, "quern %s: ", command_name);
    va_list arguments;
    va_start(arguments, format);
    write_escaped(format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    return false;
}

void progress_show(const char *format, ...) {
    if (!isatty(STDERR_FILENO)) {
        return;
    }
    progress_clear();
    va_list arguments;
    va_start(arguments, format);
    write_escaped(format, arguments);
    va_end(arguments);
    progress_shown = true;
}
