// `quern gc replay`
#include "cli/gc.h"
#include "export/input.h"
#include "vm/lab/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    CommandSyntax syntax;
    TextList operands;
    VmSettings vm;
    const char *collector;
    bool instructions, overwrite;
    Output result;
    Replay replay;
    MessageCost *costs;
} Command;

// ---- Reading the messages ----

static bool add_lines(Messages *messages, LineRun run, size_t *line) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    QuernError error;
    for (const char *start = run.start, *end; start < run.end; start = end + 1) {
        end = rawmemchr(start, '\n');
        if (end - start >= 3 && memcmp(start, byte_order_mark, 3) == 0) {
            start += 3;
        }
        if (!messages_add(messages, start, (size_t)(end - start), ++*line, &error)) {
            return complain("%s", error.message);
        }
    }
    return true;
}

static bool read_messages(Messages *messages) {
    const char *path = messages->path;
    int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    if (descriptor < 0) {
        return complain("cannot read %s: %s", path, strerror(errno));
    }
    LineInput *input = line_input_open(descriptor);
    LineRun run;
    Failure failure;
    size_t line = 0;
    InputStatus status;
    do {
        status = line_input_next(input, &run, &failure);
    } while (status == INPUT_LINES && add_lines(messages, run, &line));
    line_input_close(input);
    close(descriptor);
    if (status == INPUT_FAILED) {
        return complain("%s:%zu: %s", path, line + 1, failure.message);
    }
    return status == INPUT_END && (messages->list.count || complain("%s has no message", path));
}

// ---- The passes ----

static void show_progress(size_t sent, size_t count) {
    if (sent % 100 == 0) {
        progress_show("Counting pages: message %zu of %zu", sent, count);
    }
}

// The program's output is shown only once.
static bool run_pass(Command *command, ReplayPass pass) {
    int shown = -1;
    if (pass != REPLAY_TIME) {
        fflush(stdout);
        shown = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
        int hidden = open("/dev/null", O_WRONLY);
        dup2(hidden, STDOUT_FILENO);
        close(hidden);
    }
    QuernError error;
    bool succeeded = replay_run(&command->replay, pass, command->costs, &error);
    progress_clear();
    fflush(stdout);
    if (shown >= 0) {
        dup2(shown, STDOUT_FILENO);
        close(shown);
    }
    return succeeded || complain("%s", error.message);
}

static size_t costs_size(const Command *command) {
    return command->replay.messages.list.count * sizeof *command->costs;
}

static bool run_recorded(const Command *command, const char *messages, const char *costs) {
    char *self = export_check(realpath("/proc/self/exe", nullptr));
    const char *start[] = {self,
                           "record",
                           "--callgrind-out-file=/dev/null",
                           self,
                           "gc",
                           "count-instructions",
                           "--gc",
                           command->collector,
                           "-o",
                           costs};
    TextList words = {};
    for (size_t i = 0; i < COUNT_OF(start); i++) {
        VECTOR_PUSH(words, export_format("%s", start[i]));
    }
    for (size_t i = 0; i < VM_SETTING_COUNT; i++) {
        if (command->vm.values[i]) {
            VECTOR_PUSH(words,
                        export_format("--%s=%s", command->vm.table[i].name, command->vm.values[i]));
        }
    }
    const char *end[] = {command->vm.no_jit ? "--no-jit" : nullptr,
                         command->replay.force_gc ? "--force-gc" : nullptr, "--",
                         command->replay.program, messages};
    for (size_t i = 0; i < COUNT_OF(end); i++) {
        if (end[i]) {
            VECTOR_PUSH(words, export_format("%s", end[i]));
        }
    }
    VECTOR_PUSH(words, nullptr);
    // What it says is shown only if it fails: the rest is the summary of a profile nobody wants.
    int said = memfd_create("errors", MFD_CLOEXEC), status = -1;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, said, STDERR_FILENO);
    pid_t child;
    if (posix_spawn(&child, self, &actions, nullptr, (char **)words.items, environ) == 0) {
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    }
    posix_spawn_file_actions_destroy(&actions);
    char text[1024] = "";
    if (pread(said, text, sizeof text - 1, 0) > 0) {
        *strchrnul(text, '\n') = '\0';
    }
    close(said);
    for (size_t i = 0; i < words.count; i++) {
        free((char *)words.items[i]);
    }
    free(words.items);
    free(self);
    return status == 0 || complain("cannot count instructions under 'quern record': %s", text);
}

// The messages and their costs travel in files in memory.
static bool count_instructions(Command *command) {
    int messages = memfd_create("messages", 0), costs = memfd_create("costs", 0);
    bool succeeded = pwrite(costs, command->costs, costs_size(command), 0) > 0;
    for (size_t i = 0; i < command->replay.messages.list.count; i++) {
        succeeded &= dprintf(messages, "%s\n", command->replay.messages.list.items[i].text) > 0;
    }
    char *messages_path = export_format("/proc/self/fd/%d", messages);
    char *costs_path = export_format("/proc/self/fd/%d", costs);
    succeeded = (succeeded || complain("cannot count instructions: %s", strerror(errno))) &&
                run_recorded(command, messages_path, costs_path) &&
                pread(costs, command->costs, costs_size(command), 0) > 0;
    free(messages_path);
    free(costs_path);
    close(messages);
    close(costs);
    return succeeded;
}

static bool serve_instructions(Command *command) {
    int costs = open(command->result.path, O_RDWR);
    ssize_t size = (ssize_t)costs_size(command);
    bool succeeded = pread(costs, command->costs, (size_t)size, 0) == size &&
                     run_pass(command, REPLAY_INSTRUCTIONS) &&
                     pwrite(costs, command->costs, (size_t)size, 0) == size;
    close(costs);
    return succeeded;
}

// ---- The results ----

static void write_row(Sheet *sheet, const Command *command, size_t index, bool is_header) {
    const MessageCost *cost = &command->costs[index];
    const uint64_t *counts = cost->costs.of;
    const struct {
        const char *name;
        uint64_t value;
    } cells[] = {
        {"ops", counts[COST_OPERATIONS]},
        {"collector_work", counts[COST_COLLECTOR_WORK]},
        {"accessed_pages", cost->touched.accessed},
        {"dirtied_pages", cost->touched.dirtied},
        {"total_pages_in_use", cost->pages_in_use},
        {"page_size", (uint64_t)getpagesize()},
        {"heap_bytes", cost->heap_bytes},
        {"allocated_bytes", counts[COST_ALLOCATED_BYTES]},
        {"promoted_bytes", counts[COST_PROMOTED_BYTES]},
        {"barrier_hits", counts[COST_BARRIER_HITS]},
        {"minor_collections", counts[COST_MINOR_COLLECTIONS]},
        {"major_collections", counts[COST_MAJOR_COLLECTIONS]},
        {"time_ns", cost->time},
        {"collector_time_ns", cost->collector_time},
        {"instructions", cost->instructions},
        {"mutator_instructions", cost->instructions - cost->collector_instructions},
        {"collector_instructions", cost->collector_instructions},
    };
    if (is_header) {
        sheet_column(sheet, "message", nullptr, 0);
    } else {
        sheet_text(sheet, command->replay.messages.list.items[index].text);
    }
    for (size_t i = 0; i < COUNT_OF(cells) - (command->instructions ? 0 : 3); i++) {
        if (is_header) {
            sheet_column(sheet, cells[i].name, nullptr, 0);
        } else {
            sheet_number(sheet, cells[i].value);
        }
    }
}

static bool write_results(Command *command) {
    Page page = output_page(&command->result, FORMAT_CSV, 0);
    if (!page.stream) {
        return false;
    }
    page_begin(&page);
    Sheet *sheet = sheet_new(&page, "messages");
    write_row(sheet, command, 0, true);
    for (size_t i = 0; i < command->replay.messages.list.count; i++) {
        write_row(sheet, command, i, false);
    }
    sheet_finish(sheet);
    page_end(&page);
    return output_close(&command->result, true);
}

static bool measure(Command *command) {
    QuernError error;
    command->result.keeps_existing = !command->overwrite;
    bool succeeded = output_check(&command->result, &command->operands) &&
                     (touched_pages_work(&error) || complain("%s", error.message)) &&
                     run_pass(command, REPLAY_TIME) && run_pass(command, REPLAY_COUNTS) &&
                     (!command->instructions || count_instructions(command));
    if (!succeeded || !write_results(command)) {
        return false;
    }
    size_t count = command->replay.messages.list.count, inexact = 0;
    for (size_t i = 0; i < count; i++) {
        inexact += !command->costs[i].touched.repeats;
    }
    if (inexact) {
        complain("warning: for %zu of the messages, accessed_pages comes from the processor's "
                 "accessed bits, and may be a few too high",
                 inexact);
    }
    fprintf(stderr, "%zu message%s, %s collector, pages of %d bytes: %s\n", count,
            count == 1 ? "" : "s", command->collector, getpagesize(), command->result.path);
    return true;
}

static int run(Command *command, bool (*action)(Command *command)) {
    if (command->operands.count != 2) {
        return usage_error(&command->syntax, "name a program and a file of messages");
    }
    if (!command->result.path) {
        return usage_error(&command->syntax, "name the results, as in -o results.csv");
    }
    Replay *replay = &command->replay;
    int status = vm_settings_read(&command->vm, &command->syntax, &replay->options);
    if (status == PARSED) {
        status = collector_read(command->collector, &command->syntax, &replay->options);
    }
    if (status != PARSED) {
        return status;
    }
    replay->progress = show_progress;
    replay->program = command->operands.items[0];
    replay->messages.path = command->operands.items[1];
    bool succeeded = read_messages(&replay->messages);
    if (succeeded) {
        command->costs = export_zeroed(replay->messages.list.count, sizeof *command->costs);
        succeeded = action(command);
    }
    free(command->costs);
    messages_free(&replay->messages);
    return succeeded ? 0 : EXIT_BAD_INPUT;
}

static int start(int count, char **arguments, bool (*action)(Command *command)) {
    Command command = {.collector = quern_collector_name(QUERN_GC_GENERATIONAL)};
    const CommandOption table[] = {
        {"output", 'o', ARGUMENT_TEXT, &command.result.path, "FILE", "where to write the CSV"},
        {"overwrite", 0, ARGUMENT_FLAG, &command.overwrite, nullptr, "even if it exists"},
        {"force-gc", 0, ARGUMENT_FLAG, &command.replay.force_gc, nullptr,
         "collect fully after each message, at its cost"},
        {"instructions", 0, ARGUMENT_FLAG, &command.instructions, nullptr,
         "count machine instructions too"},
        {"gc", 0, ARGUMENT_TEXT, &command.collector, "generational|incremental|copying|compacting",
         "the collector"},
        {0},
    };
    command.syntax = (CommandSyntax){
        "gc replay",
        "PROGRAM.lua MESSAGES -o OUT.csv",
        "Sends messages to a program, and writes one row of costs for each. The program returns a\n"
        "table of functions, and each line of MESSAGES calls one: create_profile(\"test0\").\n"
        "It runs once for the times, once for the counts and pages, and once for --instructions.",
        "  quern gc replay service.lua messages.txt -o generational.csv\n"
        "  quern gc replay service.lua messages.txt -o copying.csv --gc=copying --force-gc\n",
        {table, vm_settings_table(&command.vm)}};
    int status = parse_arguments(&command.syntax, count, arguments, &command.operands);
    status = status == PARSED ? run(&command, action) : status;
    free(command.operands.items);
    return status;
}

int command_gc_replay(int count, char **arguments) {
    return start(count, arguments, measure);
}

int command_gc_count_instructions(int count, char **arguments) {
    return start(count, arguments, serve_instructions);
}
