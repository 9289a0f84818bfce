#include "tracer/native/requests.h"

#include "quern/instructions.h"
#include "tracer/native/memory.h"
#include "tracer/native/recording.h"

#include <stdlib.h>
#include <valgrind/callgrind.h>

static void dump(Address label_address) {
    char *label = label_address ? program_string(label_address) : nullptr;
    recording_dump("Client Request", label, nullptr);
    free(label);
}

static void name_code(const uint64_t *arguments) {
    char *name = program_string(arguments[2]);
    if (name) {
        label_add(arguments[0], arguments[1], name,
                  arguments[3] ? program_string(arguments[3]) : nullptr, arguments[4]);
    }
}

// What a child does before its exec, in its parent's memory, is not a part of the profile.
static void steer(Thread *thread, uint64_t request, Address argument) {
    if (thread->borrowed) {
        return;
    }
    switch (request) {
    case VG_USERREQ__DUMP_STATS:
    case VG_USERREQ__DUMP_STATS_AT:
        dump(request == VG_USERREQ__DUMP_STATS_AT ? argument : 0);
        break;
    case VG_USERREQ__ZERO_STATS:
        recording_zero();
        break;
    case VG_USERREQ__TOGGLE_COLLECT:
        thread->collecting = !thread->collecting;
        break;
    case VG_USERREQ__START_INSTRUMENTATION:
    case VG_USERREQ__STOP_INSTRUMENTATION:
        recording_set_instrumented(request == VG_USERREQ__START_INSTRUMENTATION);
        break;
    default:
        break;
    }
}

void request_answer(Thread *thread) {
    uint64_t words[6];
    if (!program_read(words, thread->registers[RAX], sizeof words)) {
        return;
    }
    switch (words[0]) {
    case VG_USERREQ__RUNNING_ON_VALGRIND:
        thread->registers[RDX] = 1;
        break;
    case VG_USERREQ__DISCARD_TRANSLATIONS:
        memory_discard_code(words[1], words[2]);
        break;
    case QUERN_REQUEST_INSTRUCTIONS:
        thread->registers[RDX] = thread->bank->total + thread->set_aside;
        break;
    case QUERN_REQUEST_NAME_CODE:
        name_code(words + 1);
        break;
    default:
        steer(thread, words[0], words[1]);
    }
}
