#include "vm/jit/report.h"

#include "vm/bytecode/listing.h"
#include "vm/jit/naming.h"
#include "vm/trace/hooks.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <ucontext.h>

typedef struct Reports {
    typeof(ZydisDisassembleIntel) *disassemble;
    Naming *naming;
} Reports;

enum { NAME_SIZE = 256 };

static Reports *reports_of(Jit *jit) {
    return jit->reports ? jit->reports : (jit->reports = must_have(calloc(1, sizeof(Reports))));
}

void reports_open(Vm *vm) {
    if (vm->jit->memory.is_observed || vm->options.perf_map) {
        reports_of(vm->jit)->naming = naming_open(vm);
    }
    if (vm->options.jit_log) {
        void *library = dlopen("libZydis.so", RTLD_NOW);
        reports_of(vm->jit)->disassemble =
            library ? dlsym(library, "ZydisDisassembleIntel") : nullptr;
    }
}

static Naming *naming_of(const Jit *jit) {
    return jit->reports ? jit->reports->naming : nullptr;
}

void reports_close(Vm *vm) {
    if (naming_of(vm->jit)) {
        naming_close(naming_of(vm->jit));
    }
    free(vm->jit->reports);
}

void report_birth(const Jit *jit, Unit *unit) {
    if (naming_of(jit)) {
        name_unit(naming_of(jit), unit);
    }
}

// ---- The log ----

static void log_code(const Jit *jit, Address start, Address end) {
    ZydisDisassembledInstruction instruction;
    while (start < end && jit->reports->disassemble &&
           ZYAN_SUCCESS(jit->reports->disassemble(ZYDIS_MACHINE_MODE_LONG_64, start,
                                                  code_pointer(jit, start), 16, &instruction))) {
        fprintf(stderr, "    %7x  %s\n", start, instruction.text);
        start += instruction.info.length;
        // The rest of a run is unused.
        if (instruction.info.mnemonic == ZYDIS_MNEMONIC_JMP) {
            break;
        }
    }
}

static void log_piece(const Compiler *self, size_t first_mark) {
    const Unit *unit = self->unit;
    char name[NAME_SIZE];
    prototype_display_name(unit->prototype, name, sizeof name);
    fprintf(stderr, "compiled in %s:\n", name);
    const Instruction *last = nullptr;
    for (size_t i = first_mark; i < unit->marks.count; i++) {
        const Mark *mark = &unit->marks.items[i];
        if (mark->activation->prototype && mark->pc != last) {
            fprintf(stderr, "  %*s[%u] ", 2 * mark->activation->depth, "", mark->line);
            instruction_print(stderr, mark->activation->prototype, last = mark->pc);
            fputc('\n', stderr);
        }
        Address end = i + 1 < unit->marks.count ? mark[1].start : unit->hot.next;
        log_code(self->jit, mark->start, end < mark->start ? UINT32_MAX : end);
    }
}

void report_invalidation(Vm *vm, const Unit *unit, const char *reason) {
    if (vm->options.jit_log) {
        char name[NAME_SIZE];
        prototype_display_name(unit->prototype, name, sizeof name);
        fprintf(stderr, "discarded %s: %s\n", name, reason);
    }
}

// ---- The tracer ----

Report report_begins(Compiler *self) {
    Vm *vm = self->vm;
    Report report = {.first_mark = self->unit->marks.count, .line = running_line(self)};
    if (vm->tracing) {
        vm->line = report.line;
        trace_compilation_begins(vm);
    }
    return report;
}

void report_ends(Compiler *self, const Report *report) {
    Vm *vm = self->vm;
    if (naming_of(self->jit)) {
        name_piece(naming_of(self->jit), self->unit);
    }
    if (vm->tracing) {
        trace_compilation_ends(vm);
    }
    if (vm->options.jit_log) {
        log_piece(self, report->first_mark);
    }
}

// The tracer's own exits, for a dump or a request, are not the program's.
enum { UNCOUNTED_EXIT = EVENT_END };

void report_leaving(Jit *jit, const Unit *unit, const Exit *exit) {
    jit->exit_event = exit->snapshot->at.phase == PHASE_RETURNED ? 0
                      : exit->kind == EXIT_COUNTDOWN             ? UNCOUNTED_EXIT
                      : unit->is_dead                            ? EVENT_DISCARD_EXITS
                      : exit->kind == EXIT_INTERRUPT             ? UNCOUNTED_EXIT
                      : exit->kind == EXIT_COMPILE || exit->kind == EXIT_DEFER
                          ? EVENT_PATH_EXITS
                          : EVENT_RUNTIME_EXITS;
}

// Where the interpreter starts tells why, if no Exit has.
static VmEvent reason_of_exit(const Thread *thread, const Prototype *prototype) {
    if (thread->pc == prototype->code) {
        return EVENT_CALL_EXITS;
    }
    if (thread->vm->jit->has_new_dead && !prototype->unit) {
        return EVENT_DISCARD_EXITS;
    }
    return opcode_info[thread->pc[-1].opcode].effects & CALLS ? EVENT_RETURN_EXITS
                                                              : EVENT_RUNTIME_EXITS;
}

void report_exit(Thread *thread) {
    Vm *vm = thread->vm;
    const Prototype *prototype = frame_prototype(thread->base);
    unsigned reason = vm->jit->exit_event ? vm->jit->exit_event : reason_of_exit(thread, prototype);
    vm->jit->exit_event = 0;
    vm->line = trace_line(prototype, thread->pc);
    if (reason != UNCOUNTED_EXIT) {
        trace_event(vm, EVENT_EXITS, 1);
        trace_event(vm, (VmEvent)reason, 1);
    }
}

void report_broken(Vm *vm) {
    if (vm->tracing) {
        trace_event(vm, EVENT_DISCARDS, 1);
    }
}

void jit_keep_code(Vm *vm) {
    if (vm->jit) {
        Reports *reports = reports_of(vm->jit);
        reports->naming = reports->naming ? reports->naming : naming_open(vm);
        naming_keep_code(reports->naming);
    }
}

bool jit_write_code(const Vm *vm, int descriptor) {
    return naming_write_code(naming_of(vm->jit), descriptor);
}

// It grows along the stream, wherever its runs lie.
static uint64_t rank_in(const Stream *stream, Address address) {
    return (uint64_t)stream_find_run(stream, address) << 32 | address;
}

static const Mark *mark_at(const Unit *unit, Address address) {
    const Stream *hot = &unit->hot;
    bool is_hot = run_holds(hot->runs.items[stream_find_run(hot, address)], address);
    const Stream *stream = is_hot ? hot : &unit->cold;
    uint64_t rank = rank_in(stream, address);
    size_t low = 0, high = unit->marks.count;
    while (low < high) {
        const Mark *middle = &unit->marks.items[(low + high) / 2];
        if (rank_in(stream, is_hot ? middle->start : middle->cold_start) <= rank) {
            low = (size_t)(middle - unit->marks.items) + 1;
        } else {
            high = (size_t)(middle - unit->marks.items);
        }
    }
    return low ? &unit->marks.items[low - 1] : nullptr;
}

bool jit_locate(const Vm *vm, const void *signal_context, QuernLocation *location) {
    const greg_t *registers = ((const ucontext_t *)signal_context)->uc_mcontext.gregs;
    uintptr_t address =
        vm->jit ? (uintptr_t)registers[REG_RIP] - (uintptr_t)vm->jit->memory.executable : CODE_SIZE;
    const Unit *unit =
        address < CODE_SIZE ? vm->jit->memory.owners[address / PAGE_OF_CODE] : nullptr;
    if (!unit || vm->activity == ACTIVITY_REALLOC) {
        return false;
    }
    const Mark *nearest = mark_at(unit, (Address)address);
    bool has_line = nearest && nearest->kind != MARK_TRANSFER;
    location->address = address;
    location->node =
        tally_find_context(vm, nearest ? nearest->tally : nullptr, (QuernNode *)registers[REG_R14]);
    location->is_counting = has_line && nearest->kind == MARK_COUNTING;
    location->line = has_line ? nearest->line : 0;
    if (has_line && nearest->kind == MARK_ALLOCATION) {
        location->callee = vm->tracing->alloc;
        location->event = QUERN_ALLOC_NS;
    } else if (has_line && nearest->kind == MARK_GROWTH) {
        location->callee = vm->tracing->realloc;
        location->event = QUERN_REALLOC_NS;
    }
    return true;
}
