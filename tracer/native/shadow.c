// The shadow stack is cut into parts, one for each machine stack in use: the thread's own, a
// coroutine's, and one for each signal handler. When the program leaves a coroutine, that part is
// put aside under the addresses that it spans, and it comes back when the program does.
#include "tracer/native/shadow.h"

#include "tracer/native/recording.h"
#include "tracer/native/settings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    FIRST_SIZE = 1 << 20,
    LARGEST_SIZE = 1 << 30,
    NEAR_BYTES = 4096,       // A stack pointer this far below a frame is still on its stack.
    LARGEST_FRAME = 1 << 24, // Frames further apart than this are on different stacks.
};

// The start of a part. Frames are numbered from the outermost, which is 0.
typedef struct Boundary {
    size_t base;
    CallKind kind;
    uint64_t total;      // When a signal came: its handler's cost is no part of the calls below.
    Address interrupted; // The stack pointer then,
    Address resumes_at;  // and the instruction.
} Boundary;

typedef struct {
    Range range;
    size_t count;
    Frame frames[]; // The outermost first.
} Coroutine;

static RangeSet coroutines;

static Frame *frame_at(const Thread *thread, size_t number) {
    return (Frame *)(thread->shadow_area + thread->shadow_size) - 1 - number;
}

static size_t depth_of(const Thread *thread) {
    return frame_at(thread, 0) + 1 - thread->bank->shadow;
}

static const Call *call_of(const Frame *frame) {
    return &calls[frame->call];
}

static Boundary *top_boundary(const Thread *thread) {
    return &thread->boundaries[thread->boundary_count - 1];
}

// ---- Frames and the bank ----

static void set_depth(Bank *bank, const Call *call, uint8_t depth) {
    if (call_tracks_depth(call)) {
        ((uint8_t *)bank)[call->callee->function->depth] = depth;
    }
}

static void open_call(Bank *bank, const Call *call, uint64_t total) {
    set_depth(bank, call, call->callee->level);
    if (call_is_counted(call)) {
        *bank_counter(bank, call_cost(call)) -= total;
    }
}

static void close_call(Bank *bank, const Call *call, uint64_t total) {
    set_depth(bank, call, call->callee->level - 1);
    if (call_is_counted(call)) {
        *bank_counter(bank, call_cost(call)) += total;
    }
}

// The total as the frames of a part see it.
static uint64_t total_for(const Thread *thread, size_t part) {
    while (++part < thread->boundary_count) {
        if (thread->boundaries[part].kind == CALL_SIGNAL) {
            return thread->boundaries[part].total;
        }
    }
    return thread->bank->total;
}

static size_t part_end(const Thread *thread, size_t part) {
    return part + 1 < thread->boundary_count ? thread->boundaries[part + 1].base : depth_of(thread);
}

void shadow_close_all(Thread *thread) {
    for (size_t part = thread->boundary_count; part--;) {
        uint64_t total = total_for(thread, part);
        for (size_t number = part_end(thread, part); number-- > thread->boundaries[part].base;) {
            close_call(thread->bank, call_of(frame_at(thread, number)), total);
        }
    }
}

void shadow_open_all(Thread *thread) {
    for (size_t part = 0; part < thread->boundary_count; part++) {
        uint64_t total = total_for(thread, part);
        for (size_t number = thread->boundaries[part].base; number < part_end(thread, part);
             number++) {
            open_call(thread->bank, call_of(frame_at(thread, number)), total);
        }
    }
}

// ---- Room ----

static void move_to_area(Thread *thread, size_t size) {
    uint8_t *area = reserve(size, PROT_READ | PROT_WRITE);
    size_t used = thread->shadow_area ? depth_of(thread) * sizeof(Frame) : 0;
    if (thread->shadow_area) {
        memcpy(area + size - used, thread->bank->shadow, used);
        munmap(thread->shadow_area, thread->shadow_size);
    }
    thread->shadow_area = area;
    thread->shadow_size = size;
    thread->bank->shadow = (Frame *)(area + size - used);
}

void shadow_create(Thread *thread) {
    if (!thread->shadow_area) {
        move_to_area(thread, FIRST_SIZE);
    }
    mprotect(thread->shadow_area, PAGE_BYTES, PROT_NONE);
    thread->bank->shadow = frame_at(thread, 0) + 1;
}

// A program that jumps from function to function for ever would fill any stack. In each run of
// jumps, only the first frame of each call and the very last frame stay open.
static void drop_repeated_jumps(Thread *thread) {
    static uint64_t stamp;
    size_t kept = 0;
    for (size_t part = 0; part < thread->boundary_count; part++) {
        size_t end = part_end(thread, part), number = thread->boundaries[part].base;
        thread->boundaries[part].base = kept;
        for (; number < end; number++) {
            Frame frame = *frame_at(thread, number);
            Call *call = &calls[frame.call];
            stamp += call->kind != CALL_TAIL;
            if (call->stamp == stamp && number + 1 < end && !call_tracks_depth(call) &&
                !call_rules(call) && call_of(frame_at(thread, number + 1))->kind == CALL_TAIL) {
                close_call(thread->bank, call, total_for(thread, part));
            } else {
                call->stamp = stamp;
                *frame_at(thread, kept++) = frame;
            }
        }
    }
    thread->bank->shadow = frame_at(thread, kept - 1);
}

void shadow_make_room(Thread *thread) {
    thread->shadow_full = false;
    drop_repeated_jumps(thread);
    if (depth_of(thread) * sizeof(Frame) > thread->shadow_size / 2) {
        if (thread->shadow_size == LARGEST_SIZE) {
            recording_abort("calls are nested more than %zu deep", depth_of(thread));
        }
        move_to_area(thread, thread->shadow_size * 2);
    }
    mprotect(thread->shadow_area, PAGE_BYTES, PROT_NONE);
}

// ---- Entering and leaving ----

// The frames of a watched function. Options act only on the outermost.
static size_t nesting_of(const Thread *thread, const Call *call) {
    // The index holds no nullptr, so it holds one more.
    size_t stored = (uintptr_t)index_get(&thread->depths, (uintptr_t)call->callee->function, 0);
    return stored ? stored - 1 : 0;
}

static size_t change_nesting(Thread *thread, const Call *call, int change) {
    size_t nesting = nesting_of(thread, call) + change;
    index_put(&thread->depths, (uintptr_t)call->callee->function, 0, (void *)(nesting + 1));
    if (call_rules(call) & RULE_TOGGLE_COLLECT && nesting == (change > 0)) {
        thread->collecting = !thread->collecting;
        thread_choose_bank(thread);
    }
    return nesting;
}

static void push(Thread *thread, Frame frame) {
    const Call *call = call_of(&frame);
    if (call_rules(call)) {
        change_nesting(thread, call, 1);
    }
    if ((uint8_t *)(thread->bank->shadow - 1) < thread->shadow_area + PAGE_BYTES) {
        shadow_make_room(thread);
    }
    *--thread->bank->shadow = frame;
    open_call(thread->bank, call, thread->bank->total);
    if (call->kind != CALL_ORDINARY && call->kind != CALL_TAIL) {
        thread->boundaries = make_room(thread->boundaries, thread->boundary_count,
                                       &thread->boundary_capacity, sizeof(Boundary));
        thread->boundaries[thread->boundary_count++] =
            (Boundary){depth_of(thread) - 1, call->kind, .total = thread->bank->total};
    }
}

// `ends` is false when the call is only put aside.
static void pop(Thread *thread, bool ends) {
    const Call *call = call_of(thread->bank->shadow++);
    close_call(thread->bank, call, thread->bank->total);
    const Boundary *boundary = top_boundary(thread);
    if (boundary->base == depth_of(thread)) {
        thread->boundary_count--;
        if (boundary->kind == CALL_SIGNAL) {
            thread->set_aside += thread->bank->total - boundary->total;
            thread->bank->total = boundary->total;
        }
    }
    if (call_rules(call) && change_nesting(thread, call, -1) == 0 && ends &&
        call_rules(call) & RULE_DUMP_AFTER) {
        recording_dump_at(thread, "--dump-after", call->callee->function);
    }
}

static void pop_to(Thread *thread, size_t depth) {
    while (depth_of(thread) > depth) {
        pop(thread, true);
    }
}

void shadow_call(Thread *thread, const Call *call) {
    unsigned rules = call_rules(call) && nesting_of(thread, call) == 0 ? call_rules(call) : 0;
    if (rules & RULE_DUMP_BEFORE) {
        recording_dump_at(thread, "--dump-before", call->callee->function);
    }
    if (rules & RULE_ZERO_BEFORE && !thread->borrowed) {
        recording_zero();
    }
    push(thread, (Frame){call->id, thread->registers[RSP]});
    *bank_counter(thread->bank, call_counter(call)) += call_is_counted(call);
}

static void call_here(Thread *thread, const Site *site, CallKind kind) {
    shadow_call(thread, call_to(site, kind, thread->pc, shadow_depths(thread)));
}

void shadow_begin(Thread *thread) {
    call_here(thread, nullptr, CALL_ROOT);
}

// For a transfer whose instruction is not known: the start of the running function.
static const Site *site_in_top_frame(const Thread *thread) {
    Context *context = shadow_context(thread);
    return site_at(context->function->entry, context, 0);
}

// ---- Coroutines ----

static void put_aside(Thread *thread) {
    size_t base = top_boundary(thread)->base, count = 1;
    // Frames that a runtime made on its own stack, after a switch that was not seen, are left out.
    while (base + count < depth_of(thread)) {
        const Frame *frame = frame_at(thread, base + count);
        if (frame[1].sp - frame->sp + NEAR_BYTES > LARGEST_FRAME) {
            break;
        }
        count++;
    }
    Coroutine *coroutine = allocate(sizeof *coroutine + count * sizeof(Frame));
    coroutine->count = count;
    coroutine->range = (Range){frame_at(thread, base)->sp, frame_at(thread, base)->sp + 1};
    for (size_t number = 0; number < count; number++) {
        Frame frame = coroutine->frames[number] = *frame_at(thread, base + number);
        coroutine->range.start =
            frame.sp < coroutine->range.start ? frame.sp : coroutine->range.start;
    }
    ranges_insert(&coroutines, &coroutine->range);
    while (depth_of(thread) > base) {
        pop(thread, false);
    }
}

static void leave_parts_above(Thread *thread, size_t part) {
    while (thread->boundary_count > part + 1) {
        if (top_boundary(thread)->kind == CALL_STACK) {
            put_aside(thread);
        } else {
            pop_to(thread, top_boundary(thread)->base);
        }
    }
}

static void leave_coroutine(Thread *thread) {
    if (top_boundary(thread)->kind == CALL_STACK) {
        put_aside(thread);
    }
}

static void resume(Thread *thread, Coroutine *coroutine) {
    ranges_remove(&coroutines, &coroutine->range);
    leave_coroutine(thread);
    for (size_t number = 0; number < coroutine->count; number++) {
        push(thread, coroutine->frames[number]);
    }
    free(coroutine);
}

// ---- Finding where the program has gone ----

static bool returns_here(const Thread *thread, const Frame *frame) {
    const Call *call = call_of(frame);
    return call->kind == CALL_ORDINARY && call->site->return_address == thread->pc;
}

// Ends the call whose return address the program has just taken, and all above it.
static bool finish_call(Thread *thread, size_t part) {
    enum { STRAY_FRAMES = 32 };
    Address slot = thread->registers[RSP] - 8;
    size_t base = thread->boundaries[part].base, strays = 0;
    for (size_t number = part_end(thread, part); --number > base && strays < STRAY_FRAMES;) {
        const Frame *frame = frame_at(thread, number);
        if (frame->sp == slot && returns_here(thread, frame)) {
            leave_parts_above(thread, part);
            pop_to(thread, number);
            return true;
        }
        strays += frame->sp > slot;
    }
    return false;
}

static bool holds_call(const Thread *thread, const Coroutine *coroutine) {
    for (size_t number = coroutine->count; number--;) {
        const Frame *frame = &coroutine->frames[number];
        if (frame->sp == thread->registers[RSP] - 8 && returns_here(thread, frame)) {
            return true;
        }
    }
    return false;
}

static bool finish_any_call(Thread *thread) {
    Coroutine *coroutine = (Coroutine *)ranges_find(&coroutines, thread->registers[RSP] - 8);
    if (coroutine && holds_call(thread, coroutine)) {
        resume(thread, coroutine);
    }
    for (size_t part = thread->boundary_count; part--;) {
        if (finish_call(thread, part)) {
            return true;
        }
    }
    return false;
}

// Pops the frames of the top part that lie below the stack pointer.
static void unwind(Thread *thread) {
    while (depth_of(thread) > top_boundary(thread)->base + 1 &&
           thread->bank->shadow->sp < thread->registers[RSP]) {
        pop(thread, true);
    }
}

// Goes back to the frame that holds the stack pointer, as after longjmp(), if there is one.
static bool unwind_to_stack_pointer(Thread *thread) {
    Address sp = thread->registers[RSP];
    for (size_t part = thread->boundary_count; part--;) {
        const Boundary *boundary = &thread->boundaries[part];
        Address lowest = frame_at(thread, part_end(thread, part) - 1)->sp + 1;
        if (part + 1 < thread->boundary_count && boundary[1].kind == CALL_SIGNAL) {
            lowest = boundary[1].interrupted;
        }
        if (sp >= lowest && sp <= frame_at(thread, boundary->base)->sp) {
            leave_parts_above(thread, part);
            unwind(thread);
            return true;
        }
    }
    Coroutine *coroutine = (Coroutine *)ranges_find(&coroutines, sp);
    if (!coroutine || sp == coroutine->frames[0].sp) {
        return false;
    }
    resume(thread, coroutine);
    unwind(thread);
    return true;
}

// Whether the place cannot belong to the running function. A function's cold part does belong.
static bool is_foreign(const Thread *thread, Place place) {
    const Function *running = shadow_context(thread)->function;
    if (!place.object || place.object != running->entry.object) {
        return place.object != running->entry.object ||
               (place.label && function_at(place) != running);
    }
    const Symbol *symbol = object_symbol(place.object, place.address);
    if (!symbol || !running->symbol) {
        return false;
    }
    size_t length = strcspn(symbol->name, ".");
    return length != strcspn(running->symbol, ".") ||
           strncmp(symbol->name, running->symbol, length) != 0;
}

// `site` is nullptr after a return, which Callgrind takes for a call when it ends none.
static void land(Thread *thread, const Site *site) {
    if (finish_any_call(thread)) {
        return;
    }
    Place place = place_at(thread->pc);
    bool starts = is_function_entry(place) ||
                  (!site && place.object && !object_symbol(place.object, place.address));
    if (!starts && unwind_to_stack_pointer(thread)) {
        if (is_foreign(thread, place)) {
            call_here(thread, site_in_top_frame(thread), CALL_TAIL);
        }
        return;
    }
    bool near = thread->bank->shadow->sp + 8 - thread->registers[RSP] <= NEAR_BYTES;
    bool stays = site && !jump_is_call(site->context, site->place, place);
    if (stays &&
        (near || (shadow_context(thread)->function->symbol && !is_foreign(thread, place)))) {
        return;
    }
    if (!near && top_boundary(thread)->kind == CALL_STACK) {
        put_aside(thread);
        site = nullptr;
    }
    call_here(thread, site ? site : site_in_top_frame(thread), near ? CALL_TAIL : CALL_STACK);
}

void shadow_land(Thread *thread, const Site *site) {
    const Call *top = call_of(thread->bank->shadow);
    if (site->context->function->resolves && top->kind == CALL_TAIL) {
        pop(thread, true);
        call_here(thread, top->site, CALL_TAIL);
    } else {
        land(thread, site);
    }
}

void shadow_return(Thread *thread) {
    Address slot = thread->registers[RSP] - 8;
    const Frame *frame = thread->bank->shadow;
    while (call_of(frame)->kind == CALL_TAIL && frame->sp <= slot) {
        frame++;
    }
    const Call *call = call_of(frame);
    size_t number = frame_at(thread, 0) - frame;
    if (returns_here(thread, frame) &&
        (frame->sp == slot || (slot - frame->sp <= UINT16_MAX && slot < frame[1].sp))) {
        pop_to(thread, number);
    } else if (frame->sp == slot && call->kind == CALL_ORDINARY) {
        // The return address was changed, as in a retpoline.
        pop_to(thread, number);
        const Site *site = site_at(call->site->place, call->site->context, 0);
        if (jump_is_call(site->context, site->place, place_at(thread->pc))) {
            call_here(thread, site, CALL_TAIL);
        }
    } else if (frame->sp == slot && call->kind == CALL_SIGNAL) {
        // The handler has returned to the code that asks the kernel to go on.
        Boundary boundary = *top_boundary(thread);
        pop_to(thread, number);
        call_here(thread, nullptr, CALL_SIGNAL);
        top_boundary(thread)->interrupted = boundary.interrupted;
        top_boundary(thread)->resumes_at = boundary.resumes_at;
    } else {
        land(thread, nullptr);
    }
}

void shadow_enter_signal(Thread *thread, Address interrupted, Address resumes_at) {
    call_here(thread, nullptr, CALL_SIGNAL);
    top_boundary(thread)->interrupted = interrupted;
    top_boundary(thread)->resumes_at = resumes_at;
}

void shadow_leave_signal(Thread *thread) {
    size_t part = thread->boundary_count - 1;
    while (part && thread->boundaries[part].kind != CALL_SIGNAL) {
        part--;
    }
    Boundary boundary = thread->boundaries[part];
    if (part) {
        leave_parts_above(thread, part - 1);
    }
    Address sp = thread->registers[RSP];
    if (thread->pc == boundary.resumes_at) {
        return;
    }
    // The handler has moved the program on. With the stack as it was, or with one address pushed,
    // as Go's scheduler does, it has stayed in the frame.
    if (boundary.interrupted - sp > 8) {
        land(thread, site_in_top_frame(thread));
    } else if (sp != boundary.interrupted) {
        Context *context = shadow_context(thread);
        Place from = place_at(boundary.resumes_at);
        call_here(thread, site_at(from, context, boundary.resumes_at), CALL_ORDINARY);
    } else if (is_foreign(thread, place_at(thread->pc))) {
        call_here(thread, site_in_top_frame(thread), CALL_TAIL);
    }
}
