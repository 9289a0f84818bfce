#include "tracer/native/recording.h"

#include "tracer/native/cache.h"
#include "tracer/native/countdown.h"
#include "tracer/native/descriptors.h"
#include "tracer/native/harvest.h"
#include "tracer/native/naming.h"
#include "tracer/native/settings.h"
#include "tracer/native/watcher.h"
#include "tracer/output.h"
#include "tracer/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool recording_instrumented;

static TraceOutput *output; // A child opens it only when it has a part to write.
static bool name_is_used;   // A whole series has been written under the present name.
static bool failed;
static char command[TRACER_COMMAND_SIZE];
static uint64_t written_instructions, first_block;

// ---- The output ----

static bool report(const QuernError *error) {
    if (!failed) {
        message("%s", error->message);
    }
    failed = true;
    return false;
}

static bool open_output(QuernError *error) {
    if (!output) {
        output = trace_output_open(&settings, getpid(), error);
        descriptor_hide_output(output);
    }
    return output != nullptr;
}

static void abandon_output(void) {
    if (output) {
        trace_output_abandon(output);
    }
    descriptor_hide_output(output = nullptr);
}

static bool close_output(QuernError *error) {
    bool closed = !output || trace_output_close(output, error);
    descriptor_hide_output(output = nullptr);
    return closed;
}

unsigned recording_parts(void) {
    return output ? trace_output_parts(output) : 0;
}

static void start_watcher(void) {
    char path[PATH_MAX] = "";
    trace_output_expand(settings.out_file, getpid(), path, nullptr);
    watcher_start(command, path);
}

void recording_start(void) {
    tracer_join_command(command, launch.arguments);
    recording_instrumented = settings.instrument_at_start;
    naming_initialize();
    QuernError error;
    if (!launch.is_child && !open_output(&error)) {
        message("%s", error.message);
        _exit(EXIT_FAILURE);
    }
    // A child that kept standard error open could keep a pipe from ending.
    int copy = launch.is_child ? -1 : dup(STDERR_FILENO);
    if (!launch.is_child) {
        message_descriptor = copy;
        descriptor_hide(&message_descriptor);
    }
    labels_follow_perf_map();
    start_watcher();
}

void recording_after_fork(void) {
    if (!launch.is_child) {
        descriptor_forget(&message_descriptor);
        close(message_descriptor);
        message_descriptor = STDERR_FILENO;
    }
    launch.is_child = true;
    abandon_output();
    settings.out_file = naming_for_child();
    failed = name_is_used = false;
    written_instructions = first_block = harvested_blocks = 0;
    labels_follow_perf_map();
    watcher_after_fork();
    start_watcher();
}

// ---- Parts ----

static FlatProfile *profile_of(Account *account) {
    static const QuernEventName events[] = {{"Ir", "Instructions"}};
    Account *owner = settings.separate_threads ? account : accounts;
    if (!owner->profile) {
        owner->profile = flat_profile_new(events, COUNT_OF(events), settings.dump_instructions);
    }
    return owner->profile;
}

static void harvest_all(bool keeps) {
    labels_refresh();
    for (Account *account = accounts; account; account = account->next) {
        harvest(account, keeps ? profile_of(account) : nullptr);
    }
}

static void stop_and_harvest(bool keeps) {
    stop_world();
    watcher_before_harvest();
    harvest_all(keeps);
}

static void drop_ended_accounts(void) {
    for (Account **link = &accounts; *link;) {
        Account *account = *link;
        if (account->thread || account->profile->first_open) {
            link = &account->next;
            continue;
        }
        *link = account->next;
        account_free(account);
    }
}

static bool write_part(PartHeader header, bool last, QuernError *error) {
    if (!open_output(error)) {
        return false;
    }
    for (Thread *thread = threads; thread; thread = thread->next) {
        countdown_collect(thread);
    }
    header.command = command;
    header.has_timerange = true;
    header.first_block = first_block;
    header.last_block = first_block =
        settings.dump_every_blocks ? countdown_blocks : harvested_blocks;
    trace_output_begin_dump(output, last);
    bool written = true;
    for (Account *account = accounts; account; account = account->next) {
        if (account->profile) {
            header.thread = settings.separate_threads ? account->number : 0;
            harvest_finish(account->profile);
            written &= trace_output_write(output, account->profile, header, error);
            written_instructions += account->profile->totals[0];
        }
    }
    if (settings.separate_threads) {
        drop_ended_accounts();
    }
    return written;
}

bool recording_dump(const char *trigger, const char *label, QuernError *error) {
    QuernError own;
    error = error ? error : &own;
    stop_and_harvest(true);
    return write_part((PartHeader){.trigger = trigger, .label = label}, false, error) ||
           report(error);
}

void recording_dump_at(const Thread *thread, const char *option, Function *function) {
    if (!thread->borrowed && recording_instrumented) {
        char *trigger = format_text("%s=%s", option, function_name(function));
        recording_dump(trigger, nullptr, nullptr);
        free(trigger);
    }
}

void recording_zero(void) {
    stop_and_harvest(false);
    for (Account *account = accounts; account; account = account->next) {
        if (account->profile) {
            flat_profile_clear(account->profile);
        }
    }
}

void recording_set_instrumented(bool instrumented) {
    // Each thread moves to the right bank on its way out of the dispatcher.
    stop_world();
    for (Thread *thread = threads; thread; thread = thread->next) {
        countdown_collect(thread);
    }
    recording_instrumented = instrumented;
}

void recording_flush_code(void) {
    stop_and_harvest(true);
    sole_bank = banks_are_several() ? nullptr : sole_bank;
    cache_empty();
}

// ---- The end ----

static void print_summary(const char *path, unsigned parts) {
    char digits[32], grouped[48], *end = grouped;
    int length = snprintf(digits, sizeof digits, "%" PRIu64, written_instructions);
    for (int index = 0; index < length; index++) {
        if (index && (length - index) % 3 == 0) {
            *end++ = ',';
        }
        *end++ = digits[index];
    }
    *end = '\0';
    message("%s instructions", grouped);
    message(parts > 1 ? "profile written to %s (%u parts)" : "profile written to %s", path, parts);
}

bool recording_finish(void) {
    static bool finishing;
    QuernError error;
    if (finishing) {
        return false;
    }
    threads_await_borrowers();
    stop_world();
    finishing = true;
    harvest_all(true);
    char path[PATH_MAX] = "";
    if (!write_part((PartHeader){.trigger = "Program termination"}, true, &error)) {
        report(&error);
    } else {
        snprintf(path, sizeof path, "%s", trace_output_path(output));
    }
    unsigned parts = recording_parts();
    if (!close_output(&error)) {
        report(&error);
    } else if (!launch.is_child && *path) {
        print_summary(path, parts);
    }
    name_is_used = true;
    finishing = false;
    return !failed;
}

void recording_abort(const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    message("%s", text);
    if (current_thread()->borrowed) {
        engine_unlock();
    } else {
        recording_finish();
    }
    _exit(EXIT_CANNOT_TRACE);
}

// As under Callgrind, the new program's profile takes the place of what led up to it, unless some
// of that has been written already. The program that the user named always gets one.
void recording_before_exec(const char *untraced) {
    threads_await_borrowers();
    stop_world();
    if (recording_parts() || (untraced && !launch.is_child)) {
        recording_finish();
    } else {
        QuernError unused;
        close_output(&unused);
    }
    if (untraced && !launch.is_child && !settings.trace_children) {
        message("the program now runs '%s', untraced; --trace-children=yes would follow it",
                untraced);
    }
    if (name_is_used) {
        settings.out_file = naming_after_exec();
        name_is_used = false;
    }
}

void recording_after_failed_exec(void) {
    written_instructions = 0;
}

char **recording_options_for_exec(bool by_child) {
    return naming_options(by_child ? naming_for_child() : naming_anchored());
}
