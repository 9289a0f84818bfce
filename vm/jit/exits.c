// Entering compiled code, and what happens when it stops.
#include "vm/jit/stubs.h"

#include "vm/interp/slow.h"
#include "vm/jit/compiler.h"
#include "vm/jit/report.h"
#include "vm/runtime/level.h"
#include "vm/trace/hooks.h"

enum {
    // Deeper recursion discards the native stack now and then, and returns through the driver.
    NATIVE_STACK_BUDGET = 256 * 1024,
    NESTED_STACK_BUDGET = 4 * 1024,
    // Compiling a path costs as much as interpreting it many times.
    PATH_HITS = 8,
    ENTRY_HITS = 24,
    MAX_ENTRY_HITS = 1000,
    UNITS_FOR_ONE_HIT = 8,
    CAUTIOUS_AFTER_INVALIDATIONS = 12,
    USABLE_REGISTERS = 1 << RBP | 1 << RSI | 1 << RDI | 0x7f << R8 | 0x3fff << XMM2,
};

static inline Value *slot_address(Value *root_base, int slot) {
    return root_base + slot - ROOT_BASE;
}

static Value slot_value(const Jit *jit, const Slot *slot, const Value *memory) {
    if (slot->tag == TAG_UNKNOWN) {
        return *memory;
    }
    if (slot->holder != NO_REGISTER) {
        return make_value((Payload){.bits = jit->data->saved.of[slot->holder]}, slot->tag);
    }
    return slot->flags & IS_CONSTANT ? slot_constant(jit, slot) : make_value(memory->as, slot->tag);
}

// ---- Compiling ----

static Compiler *compiler_for(Vm *vm, Unit *unit) {
    Jit *jit = vm->jit;
    if (!jit->compiler) {
        jit->compiler = must_have(calloc(1, sizeof *jit->compiler));
        jit->compiler->state.end = jit->compiler->other_state.end = MAX_SLOTS;
    }
    Compiler *self = jit->compiler;
    self->assembler = (Assembler){&jit->memory, &unit->hot};
    self->code = &self->assembler;
    self->vm = vm;
    self->jit = jit;
    self->unit = unit;
    self->last_snapshot = nullptr;
    self->last_target = 0;
    self->attempts = self->tried = 0;
    self->is_traced = vm->tracing;
    self->counts_down = vm->tracing && vm->tracing->block_interval;
    self->usable = USABLE_REGISTERS & ~((uint32_t)self->is_traced << CONTEXT |
                                        (uint32_t)self->counts_down << COUNTDOWN);
    self->is_draft = unit->warmth;
    self->is_cautious = unit->prototype->invalidations >= CAUTIOUS_AFTER_INVALIDATIONS;
    self->heap_is_stale = self->jumped_back = self->shapes_changed = false;
    return self;
}

static void gather_witnesses(Compiler *self, Value *base) {
    const State *state = &self->state;
    const Activation *activation = state->at.activation;
    const Registers *saved = &self->jit->data->saved;
    int end = activation->base + (activation->prototype ? activation->prototype->frame_size : 0);
    end = state->at.open_top != DYNAMIC_TOP && state->at.open_top > end ? state->at.open_top : end;
    for (int slot = 0; slot < MAX_SLOTS && slot < end + 2 * SCRATCH_SLOTS; slot++) {
        self->witnesses[slot] =
            slot < end ? slot_value(self->jit, &state->slots[slot], slot_address(base, slot))
                       : no_witness();
    }
    self->stack = base;
    self->top = self->vm->running->top;
    self->returned = make_value((Payload){.bits = saved->of[RAX]}, (uint32_t)saved->of[RDX]);
    self->returned_count = state->at.phase == PHASE_RETURNED ? (int)saved->of[RCX] : 1;
}

// The frames of this unit beneath the running one have room if that has, but for other threads'.
static void publish_extent(Compiler *self, size_t old_extent) {
    const Unit *unit = self->unit;
    if (unit->extent_check) {
        patch_32(self->code, unit->extent_check, (int32_t)(unit->extent * sizeof(Value)));
    }
    bool involves_others = false;
    for (Level *level = self->vm->level; unit->extent > old_extent && level->outer;
         level = level->outer) {
        involves_others |= level->interrupted != self->vm->running;
        level->outer->disturbed |= involves_others;
    }
}

static Address compile(Compiler *self, Value *base) {
    Vm *vm = self->vm;
    Thread *thread = vm->running;
    size_t old_extent = self->unit->extent;
    Report report = report_begins(self);
    gather_witnesses(self, base);
    // The thread's own idea of its running frame may be out of date, so nothing is to look at it.
    Value *running = thread->base;
    thread->base = thread->stack + HEADER_SLOTS;
    Address start = compile_piece(self);
    thread->base = running;
    publish_extent(self, old_extent);
    report_ends(self, &report);
    return start;
}

// The stack may move; returns where `base` is then, or nullptr if it cannot grow.
static inline Value *make_room(Thread *thread, Value *base, const Unit *unit) {
    if (LIKELY(base + unit->extent <= thread->stack_limit)) {
        return base;
    }
    ptrdiff_t offset = base - thread->stack;
    return stack_try_grow(thread, (size_t)(base + unit->extent - thread->top))
               ? thread->stack + offset
               : nullptr;
}

// Thousands of lukewarm functions would never repay their code. But Callgrind can name no others.
static size_t hits_to_compile(const Jit *jit, const Prototype *prototype) {
    if (prototype->unit || prototype->is_very_hot || jit->memory.is_observed) {
        return ENTRY_HITS;
    }
    size_t hits = ENTRY_HITS + jit->unit_count / UNITS_FOR_ONE_HIT;
    return hits < MAX_ENTRY_HITS ? hits : MAX_ENTRY_HITS;
}

// Fills vm->entry for the running frame, of which nothing is known.
static bool compile_entry(Thread *thread) {
    Vm *vm = thread->vm;
    Prototype *prototype = frame_closure(thread->base)->prototype;
    const void **entry = vm->entry;
    // A function's first code costs the most, so a hot loop alone counts only as a few calls.
    if (!prototype->unit && !prototype->is_very_hot && prototype->heat < HOT &&
        !vm->options.jit_eager) {
        prototype->heat += 2 * CALL_HEAT;
        *entry = nullptr;
        return false;
    }
    if ((uintptr_t)*entry < HOT + hits_to_compile(vm->jit, prototype) && !vm->options.jit_eager) {
        *entry = (const char *)*entry + 1;
        return false;
    }
    if (ROOT_BASE + prototype->frame_size + 2 * SCRATCH_SLOTS > MAX_SLOTS || !units_have_room(vm)) {
        *entry = nullptr;
        return false;
    }
    Unit *unit = unit_of(vm, prototype);
    Compiler *self = compiler_for(vm, unit);
    if (!unit->root) {
        unit->root = unit_allocate(unit, sizeof *unit->root);
        *unit->root = (Activation){.prototype = prototype, .origin = ROOT_BASE, .base = ROOT_BASE};
    }
    Position position = {.activation = unit->root,
                         .pc = thread->pc,
                         .open_top =
                             instruction_open_list(thread->pc) < 0 ? NO_OPEN_LIST : DYNAMIC_TOP};
    snapshot_unpack(&(Snapshot){.at = position}, &self->state);
    define_in_memory(self, 0, TAG_CLOSURE, no_witness());
    Address prologue = entry == &prototype->start ? emit_prologue(self) : 0;
    self->last_target = prologue ? here(self->code) : 0;
    Address start = compile(self, thread->base);
    if (unit->is_dead) {
        return false;
    }
    *entry = code_pointer(vm->jit, start);
    if (prologue) {
        prototype->entry = code_pointer(vm->jit, prologue);
    }
    return true;
}

// ---- Entering ----

static inline bool is_code(const void *entry) {
    return (uintptr_t)entry > UINT16_MAX;
}

// The code at vm->entry, with all made ready for it; or nullptr.
static inline const void *ready_code(Vm *vm) {
    Thread *thread = vm->running;
    const void *code = *vm->entry;
    if (UNLIKELY(!make_room(thread, thread->base, frame_closure(thread->base)->prototype->unit))) {
        return nullptr;
    }
    vm->level->disturbed = false;
    vm->native_limit = vm->level->native_limit;
    if (UNLIKELY(vm->interrupted)) {
        vm_interrupt(vm);
    }
    return code;
}

static uintptr_t native_limit_for(const Level *level) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    while (level && !level->native_limit) {
        level = level->outer;
    }
    uintptr_t limit = level ? level->native_limit : here - NATIVE_STACK_BUDGET;
    return limit < here - NESTED_STACK_BUDGET ? limit : here - NESTED_STACK_BUDGET;
}

Step jit_run(Thread *thread) {
    Vm *vm = thread->vm;
    if (UNLIKELY(vm->jit->has_new_dead)) {
        units_reclaim(vm);
    }
    if (UNLIKELY(!is_code(*vm->entry)) && !compile_entry(thread)) {
        return STEP_RUN;
    }
    if (!vm->level->native_limit) {
        vm->level->native_limit = native_limit_for(vm->level);
    }
    const void *code = ready_code(vm);
    return code ? ((RunCompiled *)code_pointer(vm->jit, vm->jit->stubs.run))(vm, code) : STEP_RUN;
}

// ---- Leaving ----

// Does what the driver would, for as long as that leads straight back to compiled code.
static Next carry_on(Vm *vm, Step step) {
    for (;;) {
        Thread *thread = vm->running;
        if (step == STEP_RETURN) {
            step = frame_return(thread, thread->base, (size_t)(thread->top - thread->base));
        } else if (step == STEP_ENTER) {
            step = frame_enter(thread);
        } else if (step == STEP_COMPILED && is_code(*vm->entry) && !vm->interrupted &&
                   !thread_is_hooked(thread)) {
            return (Next){ready_code(vm), STEP_RUN};
        } else {
            if (UNLIKELY(vm->tracing) && (step == STEP_RUN || step == STEP_REDO)) {
                report_exit(thread);
            }
            return (Next){nullptr, step};
        }
    }
}

static void take_over_counting(Vm *vm) {
    if (vm->tracing) {
        const Registers *saved = &vm->jit->data->saved;
        vm->line = 0;
        vm->context = (QuernNode *)saved->of[CONTEXT];
        vm->blocks_left = vm->tracing->block_interval ? saved->of[COUNTDOWN] : 0;
    }
}

static void take_frame(Vm *vm, Value *base) {
    take_over_counting(vm);
    vm->running->base = base;
    vm->running->top = base + (uint32_t)vm->jit->data->saved.of[RCX];
}

static void take_results(Vm *vm, Value *base) {
    const Registers *saved = &vm->jit->data->saved;
    take_frame(vm, base);
    *base = make_value((Payload){.bits = saved->of[RAX]}, (uint32_t)saved->of[RDX]);
}

Next left_entering(Vm *vm) {
    take_frame(vm, (Value *)vm->jit->data->saved.of[BASE]);
    return carry_on(vm, STEP_ENTER);
}

Next left_returning(Vm *vm) {
    const Registers *saved = &vm->jit->data->saved;
    Value *base = (Value *)saved->of[BASE], *first = base - HEADER_SLOTS;
    Thread *thread = vm->running;
    // A callback's one result, or none, needs no more than this.
    if (level_ends_at(vm->level, thread, first) && (uint32_t)saved->of[RCX] <= 1 &&
        !thread_is_hooked(thread)) {
        take_over_counting(vm);
        frame_pop(thread, frame_header(base));
        *first = make_value((Payload){.bits = saved->of[RAX]}, (uint32_t)saved->of[RDX]);
        thread->top = first + (uint32_t)saved->of[RCX];
        return (Next){nullptr, STEP_DONE};
    }
    take_results(vm, base);
    return carry_on(vm, STEP_RETURN);
}

Step returned_to_slow_path(Vm *vm) {
    Thread *thread = vm->running;
    take_results(vm, (Value *)vm->jit->data->saved.of[BASE]);
    const Instruction *pc = frame_header(thread->base)->caller_pc;
    Step step = frame_return(thread, thread->base, (size_t)(thread->top - thread->base));
    if (step == STEP_ENTER) {
        return step;
    }
    step = thread->pc == pc + 1 ? STEP_NEXT : STEP_JUMP;
    thread->pc = pc;
    return step;
}

Next left_native(Vm *vm) {
    return carry_on(vm, native_return(vm->running, (int)vm->jit->data->saved.of[RAX]));
}

Next left_after_step(Vm *vm) {
    Step step = (Step)(uint32_t)vm->jit->data->saved.of[RAX];
    return carry_on(vm, step <= STEP_JUMP ? slow_advance(vm->running, step) : step);
}

// ---- Exits ----

static void write_header(Value *base, const Activation *activation, bool is_copy) {
    FrameHeader *header =
        frame_header(slot_address(base, is_copy ? activation->base : activation->origin));
    FrameHeader model = activation_header(activation, is_copy);
    model.function = header->function;
    model.caller_context = header->caller_context;
    *header = model;
}

// Counts the state's tally so many times, and gives each frame its context.
static void take_tally(Vm *vm, const State *state, Value *base, int64_t times) {
    if (!state->at.tally || !vm->tracing) {
        return;
    }
    QuernStep steps[MAX_TALLY_LENGTH];
    QuernNode *stack[QUERN_MAX_STEP_DEPTH + 1] = {(QuernNode *)vm->jit->data->saved.of[CONTEXT]};
    size_t count = tally_steps(state->at.tally, steps);
    size_t depth = quern_take_steps(vm->tracing->tracer, stack, steps, count, (uint64_t)times);
    vm->context = stack[depth];
    for (const Activation *open = state->at.activation; depth--; open = open->parent) {
        frame_header(slot_address(base, open->origin))->caller_context = stack[depth];
    }
}

// Makes the thread what the interpreter would have left at this point.
static void write_frames(Vm *vm, const State *state, Value *base) {
    Thread *thread = vm->running;
    for (int index = 0; index < (int)state->end; index++) {
        const Slot *slot = &state->slots[index];
        Value *memory = slot_address(base, index);
        if (slot->flags & IS_DIRTY) {
            memory->as = slot_value(vm->jit, slot, memory).as;
        }
        if (slot->tag != TAG_UNKNOWN && slot->memory_tag != slot->tag) {
            memory->tag = slot->tag;
        }
    }
    const Activation *activation = state->at.activation;
    for (; activation->depth > state->at.linked_depth; activation = activation->parent) {
        write_header(base, activation, false);
        if (activation->base != activation->origin) {
            write_header(base, activation, true);
        }
    }
    take_over_counting(vm);
    take_tally(vm, state, base, 1);
    const Prototype *prototype = state->at.activation->prototype;
    thread->base = slot_address(base, state->at.activation->base);
    thread->pc = state->at.pc;
    if (prototype && state->at.open_top != DYNAMIC_TOP) {
        thread->top = state->at.open_top ? slot_address(base, state->at.open_top)
                                         : thread->base + prototype->frame_size;
    }
    if (prototype && vm->tracing) {
        vm->line = trace_line(prototype, thread->pc);
    }
}

static const void *leave_with(Vm *vm, Step step) {
    vm->jit->data->saved.of[RAX] = step;
    return code_pointer(vm->jit, vm->jit->stubs.leave_after_step);
}

static const State *unpack_exit(Vm *vm, Unit *unit, const Exit *exit) {
    Compiler *self = compiler_for(vm, unit);
    snapshot_unpack(exit->snapshot, &self->state);
    return &self->state;
}

static const void *leave(Vm *vm, Unit *unit, const Exit *exit) {
    const Registers *saved = &vm->jit->data->saved;
    const State *state = unpack_exit(vm, unit, exit);
    write_frames(vm, state, (Value *)saved->of[BASE]);
    report_leaving(vm->jit, unit, exit);
    switch (state->at.phase) {
    case PHASE_ARRIVING:
        return leave_with(vm, STEP_RUN);
    case PHASE_EXECUTING:
        return leave_with(vm, STEP_REDO);
    case PHASE_LOADED:
        return leave_with(
            vm, slow_finish(vm->running,
                            make_value((Payload){.bits = saved->of[RAX]}, (uint32_t)saved->of[RDX]),
                            0));
    default:
        take_results(vm, vm->running->base);
        return leave_with(vm, STEP_RETURN);
    }
}

static const void *collect(Vm *vm, Unit *unit, const Exit *exit) {
    Thread *thread = vm->running;
    Registers *saved = &vm->jit->data->saved;
    const State *state = unpack_exit(vm, unit, exit);
    write_frames(vm, state, (Value *)saved->of[BASE]);
    vm->activity = ACTIVITY_ALLOC;
    vm->nursery.top = gc_alloc(thread, exit->size); // The code takes it again.
    vm->activity = ACTIVITY_PROGRAM;
    if (vm->level->disturbed) {
        return leave_with(vm, STEP_REDO);
    }
    Value *base = thread->base - state->at.activation->base + ROOT_BASE;
    saved->of[BASE] = (uintptr_t)base;
    take_tally(vm, state, base, -1); // The code goes on to count it.
    for (int index = 0; index < (int)state->end; index++) {
        const Slot *slot = &state->slots[index];
        if (is_movable(slot->tag) && slot->holder != NO_REGISTER) {
            saved->of[slot->holder] = slot_address(base, index)->as.bits;
        }
        // The code goes on storing into these without a barrier.
        if (slot->flags & IS_YOUNG) {
            gc_remember(vm, slot_address(base, index)->as.object);
        }
    }
    return code_pointer(vm->jit, exit->retry);
}

static const void *extend(Vm *vm, Unit *unit, const Exit *exit) {
    Registers *saved = &vm->jit->data->saved;
    if (unit->is_dead || !units_have_room(vm)) {
        return leave(vm, unit, exit);
    }
    unpack_exit(vm, unit, exit);
    Compiler *self = vm->jit->compiler;
    self->attempts = exit->attempts;
    self->tried = exit->tried;
    if (vm->tracing) {
        take_over_counting(vm);
        vm->context = tally_context(vm, self->state.at.tally, vm->context);
    }
    // Observers cannot take a second line for the same bytes.
    bool overwrites_jump =
        exit->kind == EXIT_DEFER && exit->jump == unit->hot.next && !vm->jit->memory.is_observed;
    if (overwrites_jump) {
        self->last_target = unit->hot.next -= JUMP_SIZE;
    }
    Address start = compile(self, (Value *)saved->of[BASE]);
    if (!overwrites_jump) {
        patch_jump(self->code, exit->jump, start);
    }
    Value *base = make_room(vm->running, (Value *)saved->of[BASE], unit);
    saved->of[BASE] = base ? (uintptr_t)base : saved->of[BASE];
    return base && !self->shapes_changed && !vm->level->disturbed ? code_pointer(vm->jit, start)
                                                                  : leave(vm, unit, exit);
}

const void *exit_reached(Vm *vm, const void *return_address) {
    const Jit *jit = vm->jit;
    Exit *exit;
    memcpy(&exit, return_address, sizeof(Exit *));
    Unit *unit =
        jit->memory
            .owners[((const uint8_t *)return_address - jit->memory.executable) / PAGE_OF_CODE];
    switch (exit->kind) {
    case EXIT_COMPILE:
        return ++exit->hits < PATH_HITS && !vm->options.jit_eager ? leave(vm, unit, exit)
                                                                  : extend(vm, unit, exit);
    case EXIT_DEFER:
        return extend(vm, unit, exit);
    case EXIT_ALLOCATION:
        return collect(vm, unit, exit);
    case EXIT_COUNTDOWN:
        jit->data->saved.of[COUNTDOWN] = 0;
        return leave(vm, unit, exit);
    case EXIT_PROMOTE:
        unit_promote(vm, unit);
        return leave(vm, unit, exit);
    default:
        return leave(vm, unit, exit);
    }
}
