#include "cli/output.h"

#include "cli/commands.h"
#include "cli/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

// For the handlers, which take no argument.
static Output *open_files;

static void discard_open_files(void) {
    for (Output *output = open_files; output; output = output->next_open) {
        destination_discard(&output->destination);
    }
}

void run_out_of_memory(void) {
    complain("out of memory; the input is too large for the memory that this process may use");
    discard_open_files();
    _exit(EXIT_BAD_INPUT);
}

static void end_by_signal(int number) {
    discard_open_files();
    raise(number);
}

bool output_is_file(const Output *output) {
    return output->path && strcmp(output->path, "-") != 0;
}

int output_format(const Output *output, const char *const *formats, int choice) {
    if (choice >= 0 || !output_is_file(output)) {
        return choice >= 0 ? choice : 0;
    }
    const char *dot = strrchr(output->path, '.'), *end = strchr(output->path, '\0');
    if (dot && strcmp(dot, ".gz") == 0) {
        end = dot;
        dot = memrchr(output->path, '.', end - output->path);
    }
    for (int i = 0; dot && formats[i]; i++) {
        size_t length = strlen(formats[i]);
        if (dot + 1 + length == end && strncasecmp(dot + 1, formats[i], length) == 0) {
            return i;
        }
    }
    return -1;
}

static bool refuse(const Output *output) {
    return complain("cannot write %s: %s",
                    output_is_file(output) ? output->path : "standard output", strerror(errno));
}

static bool exists(const Output *output, struct stat *status) {
    return output_is_file(output) && stat(output->path, status) == 0 && S_ISREG(status->st_mode);
}

bool output_spares(const Output *output, const char *input) {
    struct stat own, other;
    bool same = exists(output, &own) && stat(input, &other) == 0 && own.st_dev == other.st_dev &&
                own.st_ino == other.st_ino;
    return !same || complain("%s is an input; choose another name", output->path);
}

static bool may_replace(const Output *output) {
    return !output->keeps_existing || !exists(output, &(struct stat){}) ||
           complain("%s exists; choose another name, or give --overwrite", output->path);
}

bool output_check(Output *output, const TextList *inputs) {
    if (!output_is_file(output)) {
        return true;
    }
    for (size_t i = 0; i < inputs->count; i++) {
        if (!output_spares(output, inputs->items[i])) {
            return false;
        }
    }
    Destination *destination = &output->destination;
    if (!may_replace(output)) {
        return false;
    }
    if (!destination_resolve(destination, output->path) ||
        (!destination->is_stream && !destination_open(destination))) {
        return refuse(output);
    }
    destination_discard(destination);
    return true;
}

static ssize_t write_compressed(void *file, const char *bytes, size_t size) {
    return (ssize_t)gzfwrite(bytes, 1, size, file);
}

static int close_compressed(void *file) {
    return gzclose(file) == Z_OK ? 0 : EOF;
}

static FILE *open_stream(const Destination *destination) {
    int descriptor = fcntl(destination->descriptor, F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0) {
        return nullptr;
    }
    cookie_io_functions_t functions = {.write = write_compressed, .close = close_compressed};
    return export_check(destination->compresses
                            ? fopencookie(export_check(gzdopen(descriptor, "a1")), "w", functions)
                            : fdopen(descriptor, "a"));
}

FILE *output_open(Output *output) {
    if (!output_is_file(output)) {
        return output->stream = stdout;
    }
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (signal(endings[i], SIG_IGN) != SIG_IGN) {
            sysv_signal(endings[i], end_by_signal);
        }
    }
    signal(SIGXFSZ, SIG_IGN);
    if (!destination_open(&output->destination) ||
        !(output->stream = open_stream(&output->destination))) {
        refuse(output);
        destination_discard(&output->destination);
        return nullptr;
    }
    output->next_open = open_files;
    open_files = output;
    return output->stream;
}

Page output_page(Output *output, SheetFormat format, size_t width) {
    Page page = {output_open(output), format, .width = width == SIZE_MAX ? 0 : width};
    struct winsize window;
    if (page.stream && ioctl(fileno(page.stream), TIOCGWINSZ, &window) == 0) {
        const char *terminal = getenv("TERM"), *plain = getenv("NO_COLOR");
        page.width = width == SIZE_MAX ? window.ws_col : width;
        page.color = !(plain && *plain) && !(terminal && strcmp(terminal, "dumb") == 0);
    }
    return page;
}

static bool close_file(Output *output, bool succeeded) {
    Destination *destination = &output->destination;
    bool closed = fclose(output->stream) == 0;
    // Another run may have taken the name meanwhile.
    succeeded = succeeded && may_replace(output) &&
                ((closed && destination_commit(destination, destination->path)) || refuse(output));
    destination_discard(destination);
    Output **link = &open_files;
    while (*link != output) {
        link = &(*link)->next_open;
    }
    *link = output->next_open;
    return succeeded;
}

bool output_close(Output *output, bool succeeded) {
    if (!output->stream) {
        return succeeded;
    }
    bool written = fflush(output->stream) == 0 && !ferror(output->stream);
    succeeded = succeeded && (written || refuse(output));
    succeeded = output_is_file(output) ? close_file(output, succeeded) : succeeded;
    output->stream = nullptr;
    return succeeded;
}
