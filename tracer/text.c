#include "tracer/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *const tracer_share_names[] = {"program", "allocation", "realloc", "minor GC",
                                          "major GC"};

bool tracer_fail(QuernError *error, const char *format, ...) {
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(error->message, sizeof error->message, format, arguments);
        va_end(arguments);
    }
    return false;
}

bool tracer_fail_system(QuernError *error, const char *action, const char *path) {
    // strerror() may allocate, to translate. The path is cut so that the reason always fits.
    return tracer_fail(error, "cannot %s '%.400s': %s", action, path, strerrordesc_np(errno));
}

void tracer_join_command(char command[TRACER_COMMAND_SIZE], char *const *words) {
    *command = '\0';
    for (size_t length = 0; *words && length < TRACER_COMMAND_SIZE; words++) {
        length += snprintf(command + length, TRACER_COMMAND_SIZE - length, "%s%s",
                           length ? " " : "", *words);
    }
}

void tracer_escape(TracerBuffer *buffer, const char *text) {
    size_t length = strlen(text);
    char *out = tracer_buffer_reserve(buffer, length * 4 + 1);
    for (size_t index = 0; index < length; index++) {
        unsigned char byte = text[index];
        bool blank = byte == ' ' || byte == '\t';
        if (blank ? index > 0 && index < length - 1 : byte > ' ' && byte != 0x7f) {
            *out++ = (char)byte;
        } else if (byte == '\n' || byte == '\r') {
            *out++ = '\\';
            *out++ = byte == '\n' ? 'n' : 'r';
        } else {
            out += snprintf(out, 5, "\\x%02x", byte);
        }
    }
    *out = '\0';
    buffer->size = out - buffer->data;
}
