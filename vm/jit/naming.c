#include "vm/jit/naming.h"

#include "vm/jit/compiler.h"
#include "vm/jit/district.h"
#include "vm/trace/hooks.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <quern/instructions.h>
#include <search.h>
#include <stdio.h>
#include <unistd.h>

enum {
    NAME_SIZE = 512,
    // What a unit is promised in its district.
    BASIC_PROMISE = 2048,
    PROMISE_FOR_INSTRUCTION = 256,
    MAX_PROMISE = 1024 * 1024,
};

// A function of the source. It outlives its prototypes and their units.
typedef struct Label {
    const char *file;
    const char *plain_name;
    int line;
    const char *name; // With its place, if another function of the file has the plain name.
    District *district;
    size_t promise;
    char text[];
} Label;

typedef struct UnitNames {
    Label *label;
    District *district;
    size_t marks; // How many marks, and how many hot and cold runs, have been named.
    size_t runs[2];
} UnitNames;

struct Naming {
    Vm *vm;
    bool for_valgrind;
    bool for_record;
    int perf_map; // -1 for none.
    void *labels; // Two search trees: of all, and of the first with each plain name.
    void *first_labels;
    SourcePaths paths;
    District *districts;
    ObjectFile kept; // All code, while the tracer wants it.
};

// ---- Labels ----

static int compare_names(const void *left_label, const void *right_label) {
    const Label *left = left_label, *right = right_label;
    int order = strcmp(left->plain_name, right->plain_name);
    return order ? order : strcmp(left->file, right->file);
}

static int compare_labels(const void *left, const void *right) {
    int order = ((const Label *)left)->line - ((const Label *)right)->line;
    return order ? order : compare_names(left, right);
}

// Callgrind and perf take each line of their files for a record.
static void keep_on_one_line(char *text) {
    for (; *text; text++) {
        *text = iscntrl((unsigned char)*text) ? '?' : *text;
    }
}

static Label *label_of(Naming *naming, const Prototype *prototype) {
    char plain_name[NAME_SIZE], name[2 * NAME_SIZE], file[PATH_MAX], chunk[CHUNK_ID_SIZE];
    prototype_display_name(prototype, plain_name, sizeof plain_name);
    snprintf(file, sizeof file, "%s", source_path(&naming->paths, prototype->source, chunk));
    keep_on_one_line(plain_name);
    keep_on_one_line(file);
    const Label key = {.file = file, .plain_name = plain_name, .line = prototype->first_line};
    Label **known = tfind(&key, &naming->labels, compare_labels);
    if (known) {
        return *known;
    }
    bool is_first = !tfind(&key, &naming->first_labels, compare_names);
    snprintf(name, sizeof name, is_first ? "%s" : "%s [%.200s:%d]", plain_name, basename(file),
             key.line);
    Label *label =
        must_have(malloc(sizeof *label + strlen(file) + strlen(plain_name) + strlen(name) + 3));
    *label = (Label){.line = key.line, .file = label->text};
    char *text = stpcpy(label->text, file) + 1;
    label->plain_name = text;
    text = stpcpy(text, plain_name) + 1;
    label->name = text;
    stpcpy(text, name);
    must_have(tsearch(label, &naming->labels, compare_labels));
    must_have(tsearch(label, &naming->first_labels, compare_names));
    return label;
}

// ---- The listeners ----

static bool is_keeping(const Naming *naming) {
    return naming->vm->tracing && quern_code_path(naming->vm->tracing->tracer);
}

static void add_to_perf_map(const Naming *naming, const char *name, Address start, Address end) {
    if (naming->perf_map >= 0) {
        dprintf(naming->perf_map, "%" PRIxPTR " %x %s\n",
                (uintptr_t)code_pointer(naming->vm->jit, start), end - start, name);
    }
}

// Perf looks for this path and no other. The states of one process share the file.
static int open_perf_map(void) {
    static pid_t opener;
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    bool is_first = __atomic_exchange_n(&opener, getpid(), __ATOMIC_RELAXED) != getpid();
    if (is_first) {
        unlink(path);
    }
    int file =
        open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | (is_first ? O_CREAT | O_EXCL : 0),
             0644);
    if (file < 0) {
        fprintf(stderr, "quern: cannot write %s: %s\n", path, strerror(errno));
    }
    return file;
}

static void name_run(Naming *naming, const UnitNames *names, Address run) {
    Address start = run_start(run), end = start + (Address)run_size(run);
    add_to_perf_map(naming, names->label->name, start, end);
    if (is_keeping(naming)) {
        object_add_symbol(&naming->kept, names->label->name, start, end);
    }
    if (district_holds(names->district, start)) {
        // Callgrind takes a jump to a symbol's first byte for a call. No instruction starts there.
        object_add_symbol(&names->district->object, names->label->name, start - 1, end - 1);
    }
}

static void name_stretch(Naming *naming, const UnitNames *names, const Label *label, uint32_t line,
                         Address start, Address end) {
    if (naming->for_record) {
        quern_name_code(code_pointer(naming->vm->jit, start), end - start, label->name, label->file,
                        line);
    }
    if (is_keeping(naming)) {
        object_add_line(&naming->kept, label->file, line, start, end);
    }
    if (district_holds(names->district, start)) {
        object_add_line(&names->district->object, label->file, line, start, end);
    }
}

// ---- Units ----

void name_unit(Naming *naming, Unit *unit) {
    UnitNames *names = unit->names = unit_allocate(unit, sizeof *names);
    Label *label = names->label = label_of(naming, unit->prototype);
    if (naming->for_valgrind) {
        size_t promise = BASIC_PROMISE + PROMISE_FOR_INSTRUCTION * unit->prototype->code_size;
        promise = promise > label->promise ? promise : label->promise;
        label->promise = promise < MAX_PROMISE ? promise : MAX_PROMISE;
        names->district = label->district = district_find(&naming->districts, label->district,
                                                          &naming->vm->jit->memory, label->promise);
        unit->hot.reservation = unit->cold.reservation =
            names->district ? &names->district->room : nullptr;
    }
}

// The code of a stream from `start` to `end`. Address 0 stands for the stream's start.
static void name_between(Naming *naming, const Unit *unit, const Stream *stream, const Mark *mark,
                         Address start, Address end) {
    if (start == end) {
        return;
    }
    const Activation *activation = mark->activation;
    const Instruction *pc = mark->pc;
    for (; !activation->prototype; activation = activation->parent) {
        pc = activation->caller_pc;
    }
    const Prototype *prototype = activation->prototype;
    const Label *label = activation->parent ? label_of(naming, prototype) : unit->names->label;
    bool is_prologue =
        mark->kind == MARK_TRANSFER && !mark->activation->parent && pc == prototype->code;
    uint32_t line = is_prologue && prototype->first_line ? (uint32_t)prototype->first_line
                                                         : trace_line(prototype, pc);
    size_t index = stream_find_run(stream, start);
    for (bool is_last = false; !is_last && index < stream->runs.count; index++) {
        Address run = stream->runs.items[index];
        is_last = run_holds(run, end);
        Address from = run_holds(run, start) ? start : run_start(run);
        Address to = is_last ? end : run_start(run) + (Address)run_size(run);
        if (from < to) {
            name_stretch(naming, unit->names, label, line, from, to);
        }
    }
}

static void name_stream(Naming *naming, const Unit *unit, const Stream *stream) {
    UnitNames *names = unit->names;
    bool is_cold = stream->is_cold;
    for (size_t *named = &names->runs[is_cold]; *named < stream->runs.count; ++*named) {
        name_run(naming, names, stream->runs.items[*named]);
    }
    const Mark *last = unit->marks.items + unit->marks.count - 1;
    for (const Mark *mark = unit->marks.items + names->marks; mark <= last; mark++) {
        name_between(naming, unit, stream, mark, is_cold ? mark->cold_start : mark->start,
                     mark == last ? stream->next
                     : is_cold    ? mark[1].cold_start
                                  : mark[1].start);
    }
}

void name_piece(Naming *naming, Unit *unit) {
    UnitNames *names = unit->names;
    if (is_keeping(naming)) {
        quern_code_change_begin(naming->vm->tracing->tracer);
    }
    name_stream(naming, unit, &unit->hot);
    name_stream(naming, unit, &unit->cold);
    if (is_keeping(naming)) {
        quern_code_change_end(naming->vm->tracing->tracer);
    }
    names->marks = unit->marks.count;
    if (!names->district) {
        return;
    }
    district_publish(names->district, &naming->vm->jit->memory);
    // The piece lies partly outside the district, so the unit starts afresh in a larger one.
    if (names->district->room.has_overflowed && names->label->promise < MAX_PROMISE) {
        names->label->promise *= 4;
        jit_invalidate_all(naming->vm);
    }
}

// ---- The stubs ----

typedef struct {
    const char *name;
    Address start;
} StubName;

enum { STUB_NAMES = 7 };

// The entry after the last holds their end.
static void list_stubs(const Jit *jit, StubName names[STUB_NAMES + 1]) {
    const Stubs *stubs = &jit->stubs;
    const StubName all[STUB_NAMES + 1] = {
        {"jit_enter", run_start(jit->shared.runs.items[0])},
        {"jit_leave", stubs->leave_returning},
        {"jit_stop", stubs->stop},
        {"jit_pad_arguments", stubs->pad},
        {"jit_find_edge", stubs->find_edge},
        {"jit_call_c", stubs->call_native[0]},
        {"gc_alloc", stubs->allocate},
        {nullptr, jit->shared.next},
    };
    memcpy(names, all, sizeof all);
}

// Callgrind counts code in a section named .plt as a part of its caller. So Lua functions call C
// functions directly there, and the stubs tie no cycles into the graph.
static void publish_stubs(const Jit *jit, Address start) {
    Address allocate = jit->stubs.allocate;
    District district = {
        .layout.sections = {{".plt", start, allocate}, {".text", allocate, jit->shared.end}}};
    object_add_symbol(&district.object, "gc_alloc", allocate, jit->shared.next);
    object_add_line(&district.object, "[runtime]", 1, allocate, jit->shared.next);
    district_publish(&district, &jit->memory);
    object_free(&district.object);
}

// ---- The whole ----

Naming *naming_open(Vm *vm) {
    Jit *jit = vm->jit;
    Naming *naming = must_have(malloc(sizeof *naming));
    *naming = (Naming){.vm = vm,
                       .for_valgrind = jit->memory.is_observed && !quern_is_recording(),
                       .for_record = quern_is_recording(),
                       .perf_map = vm->options.perf_map ? open_perf_map() : -1};
    jit->memory.keeps_code = true;
    StubName stubs[STUB_NAMES + 1];
    list_stubs(jit, stubs);
    for (const StubName *stub = stubs; stub->name; stub++) {
        add_to_perf_map(naming, stub->name, stub->start, stub[1].start);
        quern_name_code(code_pointer(jit, stub->start), stub[1].start - stub->start, stub->name,
                        "[runtime]", 0);
    }
    if (naming->for_valgrind) {
        publish_stubs(jit, stubs[0].start);
    }
    return naming;
}

void naming_keep_code(Naming *naming) {
    object_free(&naming->kept);
    naming->kept = (ObjectFile){};
    StubName stubs[STUB_NAMES + 1];
    list_stubs(naming->vm->jit, stubs);
    for (const StubName *stub = stubs; stub->name; stub++) {
        object_add_symbol(&naming->kept, stub->name, stub->start, stub[1].start);
    }
}

bool naming_write_code(const Naming *naming, int descriptor) {
    const CodeMemory *memory = &naming->vm->jit->memory;
    const ObjectLayout layout = {memory->writable,
                                 {{".text", PAGE_OF_CODE, memory->unused[0]},
                                  {".text.cold", CODE_SIZE / 2, memory->unused[1]}}};
    return object_write(&naming->kept, &layout, descriptor);
}

static void keep_label(void *) {}

void naming_close(Naming *naming) {
    if (naming->perf_map >= 0) {
        close(naming->perf_map);
    }
    tdestroy(naming->first_labels, keep_label);
    tdestroy(naming->labels, free);
    source_paths_free(&naming->paths);
    object_free(&naming->kept);
    districts_free(naming->districts);
    free(naming);
}
