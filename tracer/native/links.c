#include "tracer/native/links.h"

#include "tracer/native/decode.h"
#include "tracer/native/recording.h"
#include "tracer/native/thread.h"

#include <sys/mman.h>

enum {
    TARGET_SLOTS = 1 << 16,
    TABLE_BYTES = 16 << 20,
    LINK_LIMIT = TABLE_BYTES / 8 - TARGET_SLOTS,
    CALL_TABLE = LINKS_START,
    JUMP_TABLE = CALL_TABLE + TABLE_BYTES,
    PAD_TABLE = JUMP_TABLE + TABLE_BYTES,
};
static_assert(PAD_TABLE + 8 * RECORD_LIMIT <= LINKS_END, "the tables fit");

typedef const uint8_t *Slot;

// Code that other threads may not see until it is whole.
typedef struct {
    Slot *slot;
    Slot code;
} Pending;

static Slot *const call_table = (Slot *)CALL_TABLE, *const jump_table = (Slot *)JUMP_TABLE;
static Slot *const pads = (Slot *)PAD_TABLE;
static Slot call_miss, jump_miss, return_miss;
static Pending *pending;
static size_t pending_count, pending_capacity;
static const Site **linked_sites;
static size_t link_count = 1, link_capacity;

void links_initialize(void) {
    reserve_at(LINKS_START, LINKS_END - LINKS_START, PROT_READ | PROT_WRITE);
}

void links_reset(void) {
    jump_miss = code_cursor;
    emit_store(BANK_TARGET, RCX);
    emit_give_back(RAX);
    uint8_t *restored = emit_skip(SHORT_JUMP);
    call_miss = code_cursor;
    emit_restore_flags();
    emit_landing(restored);
    emit_give_back(RCX);
    emit_leave(LEFT_INDIRECT);

    return_miss = code_cursor;
    emit_load(RAX, BANK_FLAGS);
    emit_restore_flags();
    emit_give_back(RCX);
    emit_leave(LEFT_RETURN);

    for (size_t slot = 0; slot < TARGET_SLOTS + link_count; slot++) {
        call_table[slot] = call_miss;
        jump_table[slot] = jump_miss;
    }
    for (uint32_t id = 0; id < call_count; id++) {
        pads[id] = return_miss;
    }
}

void links_add_call(const Call *call) {
    pads[call->id] = return_miss;
}

static void publish_later(Slot *slot, Slot code) {
    pending = make_room(pending, pending_count, &pending_capacity, sizeof *pending);
    pending[pending_count++] = (Pending){slot, code};
}

void links_publish(void) {
    while (pending_count) {
        pending_count--;
        __atomic_store_n(pending[pending_count].slot, pending[pending_count].code,
                         __ATOMIC_RELEASE);
    }
}

// Gives rax back, and the saved flags too if the code at `next` may read them.
static void emit_release_flags(Address next, bool in_bank) {
    if (!flags_live_at(next, FLAGS_ARITHMETIC)) {
        emit_give_back(RAX);
        return;
    }
    if (in_bank) {
        emit_load(RAX, BANK_FLAGS);
    }
    emit_restore_flags();
}

// ---- Indirect branches ----

static uint32_t link_new(const Site *site) {
    if (link_count == LINK_LIMIT) {
        recording_abort("the program has more than %d indirect branches", LINK_LIMIT);
    }
    linked_sites = make_room(linked_sites, link_count, &link_capacity, sizeof *linked_sites);
    linked_sites[link_count] = site;
    call_table[TARGET_SLOTS + link_count] = call_miss;
    jump_table[TARGET_SLOTS + link_count] = jump_miss;
    return link_count++;
}

const Site *site_by_link(uint32_t link) {
    return linked_sites[link];
}

static Slot *slots_of(const Site *site) {
    return site->return_address ? call_table + site->link : jump_table + site->context->link;
}

void emit_indirect_dispatch(Site *site) {
    if (!site->link) {
        site->link = link_new(site);
    }
    emit_store_constant32(BANK_LINK, site->link);
    if (site->return_address) {
        emit_store(BANK_TARGET, RCX);
        EMIT(0x0F, 0xB7, 0xC9, 0xFF, 0x24, 0xCD); // movzx ecx, cx; jmp [rcx * 8 + slots]
    } else {
        site->context->link = site->context->link ? site->context->link : site->link;
        emit_borrow(RAX);
        EMIT(0x0F, 0xB7, 0xC1, 0xFF, 0x24, 0xC5); // movzx eax, cx; jmp [rax * 8 + slots]
    }
    emit32((uintptr_t)slots_of(site));
}

// Keeps the flags, and may change rax.
static void emit_add_to_rcx(int64_t value) {
    if (fits32(value)) {
        EMIT(0x48, 0x8D, 0x89); // lea rcx, [rcx + value]
        emit32(value);
    } else {
        emit_constant(RAX, value);
        EMIT(0x48, 0x8D, 0x0C, 0x01); // lea rcx, [rcx + rax]
    }
}

// Flags can be live across a jump table, so only jrcxz can compare.
static void emit_jump_entry(Address target, uint32_t only_link, Slot next) {
    emit_add_to_rcx(-(int64_t)target);
    uint8_t *hit = emit_skip(JRCXZ);
    emit_add_to_rcx((int64_t)target);
    emit_jump(ALWAYS, next);
    emit_landing(hit);
    if (only_link) {
        emit_bank_operation(0, 0x8B, RCX, BANK_LINK, 0); // mov ecx
        emit_add_to_rcx(-(int64_t)only_link);
        hit = emit_skip(JRCXZ);
        emit_constant(RCX, target);
        emit_jump(ALWAYS, next);
        emit_landing(hit);
    }
    emit_give_back(RAX);
}

void emit_indirect_entry(const Site *site, Address target, bool for_site_alone) {
    Slot *slot = &slots_of(site)[(uint16_t)target], next = *slot;
    publish_later(slot, code_cursor);
    if (site->return_address) {
        emit_constant(RCX, target);
        emit_on_bank(0x39, RCX, BANK_TARGET); // cmp
        emit_jump(IF_NOT_EQUAL, next);
        emit_release_flags(target, false);
    } else {
        emit_jump_entry(target, for_site_alone ? site->link : 0, next);
    }
    emit_give_back(RCX);
}

// ---- Calls and returns ----

static void emit_set_depth(const Call *call, uint8_t depth) {
    if (call_tracks_depth(call)) {
        emit_on_bank_byte(0xC6, 0, call->callee->function->depth, depth); // mov
    }
}

static void emit_level_check(const Call *call, bool flags_saved) {
    const Context *callee = call->callee;
    if (callee->skipped_from || callee->function->levels == 1) {
        return;
    }
    Exit exit = {.kind = EXIT_CALL, .target = call->target, .site = call->site};
    emit_on_bank_byte(0x80, 7, callee->function->depth, callee->level - 1); // cmp
    if (flags_saved) {
        uint8_t *same = emit_skip(SHORT_IF | IF_EQUAL);
        emit_restore_flags();
        emit_exit(ALWAYS, exit);
        emit_landing(same);
    } else {
        emit_exit(IF_NOT_EQUAL, exit);
    }
}

void emit_call_frame(const Call *call) {
    bool flags_live = flags_live_at(call->target, FLAGS_ARITHMETIC);
    if (flags_live) {
        emit_save_flags();
    }
    emit_level_check(call, flags_live);
    emit_set_depth(call, call->callee->level);
    if (call_is_counted(call)) {
        emit_increment(call_counter(call));
        emit_on_bank(0x29, R11, call_cost(call)); // sub
    }
    emit_borrow(RCX);
    emit_load(RCX, BANK_SHADOW);
    EMIT(0x48, 0x83, 0xE9, sizeof(Frame)); // sub rcx, 16
    EMIT(0x48, 0xC7, 0x01);                // mov qword [rcx], id
    emit32(call->id);
    EMIT(0x48, 0x89, 0x61, 8); // mov [rcx + 8], rsp
    emit_store(BANK_SHADOW, RCX);
    emit_give_back(RCX);
    if (flags_live) {
        emit_restore_flags();
    }
}

static void emit_next_pad(void) {
    EMIT(0x8B, 0x01, 0xFF, 0x24, 0xC5); // mov eax, [rcx]; jmp [rax * 8 + pads]
    emit32(PAD_TABLE);
}

void emit_return_dispatch(void) {
    emit_load(RCX, BANK_SHADOW);
    emit_next_pad();
}

bool emit_pad(const Call *call) {
    if (pads[call->id] != return_miss) {
        return false;
    }
    const uint8_t *pad = code_cursor;
    Address return_address = call->site->return_address;
    // Generated code often pops its arguments with `ret N`, which moves the address up.
    bool exact = return_address && call->site->place.object;
    EMIT(0x48, 0x3B, 0x61, 8); // cmp rsp, [rcx + 8]
    emit_jump(exact ? IF_NOT_EQUAL : IF_BELOW, return_miss);
    if (return_address) {
        emit_constant(RAX, return_address);
        EMIT(0x48, 0x39, 0x04, 0x24); // cmp [rsp], rax
        emit_jump(IF_NOT_EQUAL, return_miss);
    }
    EMIT(0x48, 0x83, 0xC1, sizeof(Frame)); // add rcx, 16
    emit_store(BANK_SHADOW, RCX);
    if (call_is_counted(call)) {
        emit_on_bank(0x01, R11, call_cost(call)); // add
    }
    emit_set_depth(call, call->callee->level - 1);
    if (!return_address) {
        emit_next_pad();
    } else {
        emit_release_flags(return_address, true);
        emit_give_back(RCX);
        EMIT(0x48, 0x8D, 0x64, 0x24, 8); // lea rsp, [rsp + 8]
    }
    publish_later(&pads[call->id], pad);
    return return_address != 0;
}
