// The profile of this process: when parts are written, and under what name.
//
// Whatever reads or clears counters stops the world, so the caller must be settled, and other
// threads may use the engine meanwhile.
#pragma once

#include "tracer/native/thread.h"

// While it is false, no thread's counts are collected.
extern bool recording_instrumented;

// Fails, and ends the process, if the profile cannot be written.
void recording_start(void);
void recording_after_fork(void);

// Writes a part. `label` and `error` may be nullptr.
bool recording_dump(const char *trigger, const char *label, QuernError *error);
// The same for an option that watches a function.
void recording_dump_at(const Thread *thread, const char *option, Function *function);
void recording_zero(void);
void recording_set_instrumented(bool instrumented);
// Empties the code cache, and keeps its counts.
void recording_flush_code(void);
unsigned recording_parts(void);

// Writes the last part, and says so. False if anything could not be written.
bool recording_finish(void);
// The same when the program cannot go on; then ends the process with the message.
[[gnu::format(printf, 1, 2), noreturn]] void recording_abort(const char *format, ...);

// `untraced` is the new program, or nullptr if the engine goes on with it.
void recording_before_exec(const char *untraced);
void recording_after_failed_exec(void);
// The options for the engine after a traced exec, by this process or by a child of it.
char **recording_options_for_exec(bool by_child);
