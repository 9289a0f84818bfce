// Every way out of translated code ends here. The dispatcher does in C what the code could not,
// adds code so that it can the next time, and finds where to go on.
#include "tracer/native/countdown.h"
#include "tracer/native/delivery.h"
#include "tracer/native/links.h"
#include "tracer/native/processor.h"
#include "tracer/native/recording.h"
#include "tracer/native/requests.h"
#include "tracer/native/settings.h"
#include "tracer/native/shadow.h"
#include "tracer/native/switch.h"
#include "tracer/native/syscalls.h"
#include "tracer/native/translate.h"

constexpr uint64_t VSYSCALL_PAGE = 0xFFFFFFFFFF600000;

enum { TRAP_BREAKPOINT = 3, TRAP_INVALID = 6, TRAP_PAGE = 14 };

static void raise_fetch_fault(Thread *thread, Address address) {
    enum { USER_FETCH = 0x14 };
    if (page_floor(address) == VSYSCALL_PAGE) {
        recording_abort("cannot trace a program that calls the obsolete vsyscall page");
    }
    signal_raise_fault(thread, SIGSEGV, memory_is_mapped(address) ? SEGV_ACCERR : SEGV_MAPERR,
                       address, TRAP_PAGE);
    thread->fault_error = USER_FETCH;
}

// A signal stopped the thread at a mark: only the instructions before it count.
static void settle_at_mark(Thread *thread) {
    const Block *block = thread->stopped_block;
    const Mark *mark = thread->stopped_mark;
    Bank *bank = thread->bank;
    thread->pc = block->place.address;
    for (unsigned index = 0; index < mark->done; index++) {
        thread->pc += block->lengths[index];
    }
    if (mark->state & MARK_BORROWED) {
        thread->registers[mark->state >> 4] = bank->saved[mark->state >> 4];
    }
    if (!(mark->state & MARK_ADDED)) {
        return;
    }
    bank->total -= block->count + block->folded - mark->done;
    *bank_counter(bank, block_counter(block)) -= (mark->state & MARK_COUNTED) != 0;
    if (block->kind == BLOCK_REPEAT) {
        uint64_t iterations = bank->repeat - thread->registers[RCX];
        bank->total += iterations;
        *bank_counter(bank, block_counter(block)) += iterations;
    } else if (mark->done) {
        ++*bank_counter(bank, block_counter(block_prefix(block, mark->done)));
    }
}

static void link_continuation(Thread *thread, Exit *exit) {
    Context *context = shadow_context(thread);
    CodeRegion region;
    if (!exit_is_open(exit) || !memory_code_region(thread->pc, &region)) {
        return;
    }
    if (!block_find(thread->pc, context)) {
        exit_try_to_erase(exit);
    }
    exit_redirect(exit, translation_of(thread->pc, context, shadow_depths(thread)));
}

static const Call *call_from(const Thread *thread, const Site *site) {
    return call_to(site, site->return_address ? CALL_ORDINARY : CALL_TAIL, thread->pc,
                   shadow_depths(thread));
}

static void take_call(Thread *thread, Exit *exit, const Site *site) {
    const Call *call = call_from(thread, site);
    if (exit_is_open(exit) && !call_rules(call)) {
        exit_try_to_erase(exit);
        const uint8_t *code = code_cursor;
        emit_call(call, shadow_depths(thread));
        links_publish();
        exit_redirect(exit, code);
    }
    shadow_call(thread, call);
}

// Emits the rest of a jump within a function, which the thread has just made.
static void emit_jump_within(Thread *thread, BlockKind kind, Place from) {
    Context *context = shadow_context(thread);
    if (settings.collect_jumps) {
        const Block *counter = emit_jump_counter(kind, from, context, thread->pc);
        ++*bank_counter(thread->bank, block_counter(counter));
    }
    emit_continuation(thread->pc, context, shadow_depths(thread));
    links_publish();
}

static void take_jump(Thread *thread, Exit *exit) {
    const Block *block = exit->block;
    Place from = block_last_place(block);
    if (jump_is_call(block->context, from, place_at(thread->pc))) {
        take_call(thread, exit, site_at(from, block->context, 0));
    } else if (settings.collect_jumps) {
        const uint8_t *code = code_cursor;
        emit_jump_within(thread, block->kind == BLOCK_BRANCH ? BLOCK_TAKEN : BLOCK_JUMP, from);
        exit_redirect(exit, code);
    } else {
        link_continuation(thread, exit);
    }
}

static void take_indirect(Thread *thread, const Site *site) {
    CodeRegion region;
    bool runs = memory_code_region(thread->pc, &region);
    if (site->return_address || jump_is_call(site->context, site->place, place_at(thread->pc))) {
        const Call *call = call_from(thread, site);
        if (runs && !call_rules(call)) {
            emit_indirect_entry(site, thread->pc, true);
            emit_call(call, shadow_depths(thread));
            links_publish();
        }
        shadow_call(thread, call);
    } else if (runs) {
        emit_indirect_entry(site, thread->pc, settings.collect_jumps);
        emit_jump_within(thread, BLOCK_JUMP, site->place);
    }
}

static void take_return(Thread *thread) {
    if (!program_read(&thread->pc, thread->registers[RSP], sizeof thread->pc)) {
        signal_die(thread, SIGSEGV);
    }
    thread->registers[RSP] += sizeof thread->pc;
    shadow_return(thread);
}

static void take_exit(Thread *thread, Exit exit) {
    thread->pc = exit.target;
    switch (exit.kind) {
    case EXIT_CONTINUE:
        link_continuation(thread, &exit);
        break;
    case EXIT_JUMP:
        take_jump(thread, &exit);
        break;
    case EXIT_CALL:
        take_call(thread, &exit, exit.site);
        break;
    case EXIT_LANDING:
        thread->pc = thread->bank->target;
        shadow_land(thread, exit.site);
        break;
    case EXIT_COUNTDOWN:
        countdown_expired(thread, (exit.block - blocks) % COUNTDOWN_CELLS);
        break;
    case EXIT_SYSCALL:
        syscall_make(thread);
        break;
    case EXIT_REQUEST:
        request_answer(thread);
        break;
    case EXIT_CPUID:
        processor_identify(thread);
        break;
    case EXIT_BREAKPOINT:
        signal_raise_fault(thread, SIGTRAP, SI_KERNEL, 0, TRAP_BREAKPOINT);
        break;
    case EXIT_INVALID:
        signal_raise_fault(thread, SIGILL, ILL_ILLOPN, thread->pc, TRAP_INVALID);
        break;
    case EXIT_UNMAPPED:
        raise_fetch_fault(thread, page_ceiling(thread->pc + 1));
        break;
    case EXIT_UNSUPPORTED:
        recording_abort("cannot trace the instruction at 0x%lx, in %s: it uses the GS segment, a "
                        "far transfer or a 32-bit system call",
                        thread->pc, function_name(shadow_context(thread)->function));
    }
}

static void handle_departure(Thread *thread) {
    Bank *bank = thread->bank;
    uint32_t reason = bank->exit;
    bank->exit = LEFT_NOTHING;
    if (thread->shadow_full) {
        shadow_make_room(thread);
    }
    switch (reason) {
    case LEFT_NOTHING:
        break;
    case LEFT_INTERRUPTED:
        settle_at_mark(thread);
        break;
    case LEFT_RETURN:
        take_return(thread);
        break;
    case LEFT_INDIRECT:
        thread->pc = bank->target;
        take_indirect(thread, site_by_link(bank->link));
        break;
    default:
        take_exit(thread, exit_by_number(reason));
    }
}

const uint8_t *dispatch(Thread *thread) {
    engine_lock();
    thread_settled(thread);
    if (!thread->boundary_count) {
        shadow_begin(thread);
    }
    handle_departure(thread);
    for (;;) {
        thread_await_turn();
        thread->interrupted = false;
        thread_choose_bank(thread);
        if (cache_is_full() || labels_replaced || (sole_bank && banks_are_several())) {
            labels_replaced = false;
            recording_flush_code();
        } else if (!signal_deliver(thread)) {
            const uint8_t *code =
                translation_of(thread->pc, shadow_context(thread), shadow_depths(thread));
            if (code) {
                thread_running(thread);
                engine_unlock();
                return code;
            }
            raise_fetch_fault(thread, thread->pc);
        }
    }
}
