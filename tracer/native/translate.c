// A block ends at the first transfer of control. It adds its length to the total, which lives in
// r11, and raises its own counter just before an instruction that overwrites the flags. What
// follows a conditional jump or a call is laid out right behind it, as in the program.
#include "tracer/native/translate.h"

#include "tracer/native/decode.h"
#include "tracer/native/links.h"
#include "tracer/native/settings.h"

enum { BLOCK_INSTRUCTIONS = 100, RUN_BLOCKS = 32, NOWHERE = 0 };

typedef struct {
    Context *context;
    const uint8_t *depths;
    CodeRegion region;
    Block *block;
    Instruction instructions[BLOCK_INSTRUCTIONS];
    unsigned count;
    unsigned done;       // Instructions emitted.
    unsigned state;      // MARK_ bits that hold at the cursor.
    bool r11_changed;    // While MARK_SWAPPED.
    bool switches_stack; // An instruction of this block loads rsp.
    Mark marks[BLOCK_INSTRUCTIONS + 4];
    unsigned mark_count;
} Translation;

static void mark_with(Translation *work, unsigned state) {
    work->marks[work->mark_count++] =
        (Mark){code_cursor - work->block->code, work->done, work->state | state};
}

static void mark(Translation *work) {
    mark_with(work, 0);
}

static void mark_borrowing(Translation *work, Register reg) {
    mark_with(work, MARK_BORROWED | reg << 4);
}

// ---- The counter and the total ----

static bool claim_counter(Translation *work) {
    bool needed = !(work->state & MARK_COUNTED);
    work->state |= MARK_COUNTED;
    return needed;
}

static void count_changing_flags(Translation *work) {
    if (claim_counter(work)) {
        emit_increment(block_counter(work->block));
    }
}

static void count_keeping_flags(Translation *work) {
    if (claim_counter(work)) {
        emit_borrow(RCX);
        emit_increment_by_rcx(block_counter(work->block));
        emit_give_back(RCX);
    }
}

static void count_before(Translation *work, Address next) {
    if (!(work->state & MARK_COUNTED) && !flags_live_at(next, FLAGS_OF_INCREMENT)) {
        count_changing_flags(work);
    }
    count_keeping_flags(work);
}

// The first instruction before which the flags are dead, or the count if there is none.
static unsigned first_with_dead_flags(const Translation *work, unsigned flags) {
    unsigned first = work->count, live = FLAGS_ARITHMETIC;
    for (unsigned index = work->count; index--;) {
        const Shape *shape = work->instructions[index].shape;
        live = (live & ~shape->flags_written) | shape->flags_read;
        first = live & flags ? first : index;
    }
    return first;
}

static void lend_r11(Translation *work, const Shape *shape) {
    if (shape->registers & 1 << R11 && !(work->state & MARK_SWAPPED)) {
        emit_store(BANK_TOTAL, R11);
        emit_give_back(R11);
        work->state |= MARK_SWAPPED;
        work->r11_changed = false;
    }
    work->r11_changed |= shape->writes_r11;
}

static void reclaim_r11(Translation *work) {
    if (work->state & MARK_SWAPPED) {
        if (work->r11_changed) {
            emit_borrow(R11);
        }
        emit_load(R11, BANK_TOTAL);
        work->state &= ~MARK_SWAPPED;
    }
}

// ---- Ordinary instructions ----

static bool in_reach(Address target) {
    int64_t distance = (int64_t)(target - (Address)code_cursor);
    return distance > INT32_MIN + 64 && distance < INT32_MAX - 64;
}

// Copies the instruction with another ModRM form, and `displacement` after that.
static void copy_with_operand(const Instruction *instruction, uint8_t form, uint32_t displacement) {
    enum { REGISTER_BITS = 0x38, WITH_SIB = 4, ABSOLUTE_SIB = 0x25 };
    unsigned modrm = instruction->shape->modrm_offset, rest = modrm + 5;
    emit_bytes(instruction->bytes, modrm);
    EMIT((instruction->bytes[modrm] & REGISTER_BITS) | form);
    if (form == WITH_SIB) {
        EMIT(ABSOLUTE_SIB);
    }
    emit32(displacement);
    emit_bytes(instruction->bytes + rest, instruction->shape->length - rest);
}

static void copy_rip_relative(Translation *work, const Instruction *instruction) {
    enum { ABSOLUTE = 4, RELATIVE = 5, BASE_AND_DISPLACEMENT = 0x80, LONGEST = 15 };
    const Shape *shape = instruction->shape;
    Address target = rip_relative_target(instruction);
    if (in_reach(target) && !shape->short_addresses) {
        mark(work);
        copy_with_operand(instruction, RELATIVE, target - (Address)(code_cursor + shape->length));
    } else if (target <= INT32_MAX && !shape->extends_index && shape->length < LONGEST) {
        mark(work);
        copy_with_operand(instruction, ABSOLUTE, target);
    } else {
        unsigned usable = (1 << RAX | 1 << RCX | 1 << RDX | 1 << RSI | 1 << RDI)
                          << 8 * shape->extends_base;
        Register base = 31 - __builtin_clz(usable & ~shape->registers);
        emit_borrow(base);
        emit_constant(base, target);
        mark_borrowing(work, base);
        copy_with_operand(instruction, BASE_AND_DISPLACEMENT | (base & 7), 0);
        emit_give_back(base);
    }
}

static void copy_instruction(Translation *work, const Instruction *instruction) {
    lend_r11(work, instruction->shape);
    work->switches_stack |= instruction->shape->loads_stack_pointer;
    if (instruction->shape->rip_relative) {
        copy_rip_relative(work, instruction);
    } else {
        mark(work);
        memcpy(code_cursor, instruction->bytes, 16);
        code_cursor += instruction->shape->length;
    }
}

// Callgrind counts each iteration, and the test that finds rcx at zero.
static void copy_repeat(Translation *work, const Instruction *instruction) {
    Flow flow = instruction->shape->flow;
    bool narrow = instruction->shape->short_addresses;
    emit_store(BANK_REPEAT, RCX);
    copy_instruction(work, instruction);
    emit_borrow(RAX);
    emit_borrow(RCX);
    emit_load(RAX, BANK_REPEAT);
    EMIT(0x48, 0xF7, 0xD1);                          // not rcx
    EMIT(narrow ? 0x40 : 0x48, 0x8D, 0x4C, 0x08, 1); // lea rcx, [rax + rcx + 1]
    if (flow != FLOW_REPEAT) {
        uint8_t *none = emit_skip(JRCXZ);
        uint8_t *ran_out =
            emit_skip(SHORT_IF | (flow == FLOW_REPEAT_SAME ? IF_EQUAL : IF_NOT_EQUAL));
        EMIT(0x48, 0x8D, 0x49, 0xFF); // lea rcx, [rcx - 1]
        emit_landing(none);
        emit_landing(ran_out);
    }
    EMIT(0x4D, 0x8D, 0x1C, 0x0B); // lea r11, [r11 + rcx]
    emit_load(RAX, block_counter(work->block));
    EMIT(0x48, 0x8D, 0x44, 0x08, 1); // lea rax, [rax + rcx + 1]
    emit_store(block_counter(work->block), RAX);
    emit_give_back(RAX);
    emit_give_back(RCX);
}

// ---- Transfers of control ----

static void emit_jump_to(Condition condition, Address target, const Context *context) {
    const Block *known = block_find(target, context);
    if (known) {
        emit_jump(condition, known->code);
    } else {
        emit_exit(condition, (Exit){.kind = EXIT_CONTINUE, .target = target});
    }
}

static void emit_direct_jump(Translation *work, Condition condition, Address target) {
    const Block *block = work->block, *known = block_find(target, work->context);
    if (known && !known->original && !settings.collect_jumps &&
        !jump_is_call(work->context, block_last_place(block), known->place)) {
        emit_jump(condition, known->code);
    } else {
        emit_exit(condition, (Exit){.kind = EXIT_JUMP, .target = target, .block = block});
    }
}

// Borrows rcx, and loads the operand of an indirect call or jump into it.
static void load_target(Translation *work, const Instruction *instruction) {
    const Shape *shape = instruction->shape;
    const uint8_t *operand = instruction->bytes + shape->modrm_offset;
    emit_borrow(RCX);
    lend_r11(work, shape);
    if (shape->rip_relative) {
        emit_constant(RCX, rip_relative_target(instruction));
    }
    mark_borrowing(work, RCX);
    if (shape->through_fs) {
        EMIT(0x64);
    }
    if (shape->rip_relative) {
        EMIT(0x48, 0x8B, 0x09); // mov rcx, [rcx]
    } else {
        if (shape->short_addresses) {
            EMIT(0x67);
        }
        EMIT(0x48 | shape->extends_index << 1 | shape->extends_base, 0x8B,
             (*operand & 0xC7) | RCX << 3);
        emit_bytes(operand + 1, shape->length - shape->modrm_offset - 1);
    }
    reclaim_r11(work);
}

static void push_address(Address address) {
    if (address <= INT32_MAX) {
        EMIT(0x68);
        emit32(address);
    } else {
        EMIT(0xFF, 0x35); // push [rip + distance]
        emit_relative(cache_literal(address));
    }
}

static Site *last_site(const Translation *work, Address return_address) {
    return site_at(block_last_place(work->block), work->context, return_address);
}

static void emit_indirect_call(Translation *work, const Instruction *operand, Address next) {
    load_target(work, operand);
    mark_borrowing(work, RCX);
    push_address(next);
    emit_save_flags();
    count_changing_flags(work);
    emit_indirect_dispatch(last_site(work, next));
}

static void emit_indirect_jump(Translation *work, const Instruction *instruction) {
    count_keeping_flags(work);
    load_target(work, instruction);
    if (work->switches_stack || work->context->function->resolves) {
        emit_store(BANK_TARGET, RCX);
        emit_give_back(RCX);
        emit_jump(ALWAYS, exit_stub((Exit){.kind = EXIT_LANDING, .site = last_site(work, 0)}));
    } else {
        emit_indirect_dispatch(last_site(work, 0));
    }
}

// The number of instructions in the PLT entry that a call goes to, and the jump that ends it.
static unsigned decode_plt_entry(const Translation *work, Address address, Instruction *jump) {
    static const uint8_t endbr64[] = {0xF3, 0x0F, 0x1E, 0xFA};
    const CodeRegion *region = &work->region;
    bool inside = region->kind == CODE_FIXED && address >= region->start && address < region->end;
    const Section *section = inside ? object_section(region->object, address) : nullptr;
    if (!settings.skip_plt || !section || !section->is_plt) {
        return 0;
    }
    decode(jump, address, region->limit);
    bool marked = memcmp(jump->bytes, endbr64, sizeof endbr64) == 0;
    if (marked) {
        decode(jump, instruction_end(jump), region->limit);
    }
    return jump->shape->flow == FLOW_INDIRECT_JUMP && jump->shape->rip_relative ? 1 + marked : 0;
}

// True if it falls through to the return address.
static bool emit_call_and_pad(const Call *call) {
    emit_call_frame(call);
    emit_jump_to(ALWAYS, call->target, call->callee);
    return emit_pad(call);
}

static bool emit_direct_call(Translation *work, Address target, Address next) {
    count_before(work, target);
    mark(work);
    push_address(next);
    const Site *site = last_site(work, next);
    // Generated code may get its name only just before it runs.
    bool known = work->region.object && target >= work->region.start && target < work->region.end;
    const Call *call = known ? call_to(site, CALL_ORDINARY, target, work->depths) : nullptr;
    if (call && !call_rules(call)) {
        return emit_call_and_pad(call);
    }
    emit_exit(ALWAYS, (Exit){.kind = EXIT_CALL, .target = target, .site = site});
    return false;
}

static void emit_return(Translation *work, uint16_t released) {
    emit_borrow(RCX);
    if (released) {
        mark(work);
        EMIT(0x48, 0x8B, 0x0C, 0x24); // mov rcx, [rsp]
        EMIT(0x48, 0x8D, 0xA4, 0x24); // lea rsp, [rsp + released]
        emit32(released);
        EMIT(0x48, 0x89, 0x0C, 0x24); // mov [rsp], rcx
    }
    emit_save_flags();
    emit_store(BANK_FLAGS, RAX);
    count_changing_flags(work);
    emit_return_dispatch();
}

static void emit_loop(Translation *work, const Instruction *instruction) {
    emit_bytes(instruction->bytes, instruction->shape->length - 1);
    EMIT(2);
    uint8_t *not_taken = emit_skip(SHORT_JUMP);
    emit_direct_jump(work, ALWAYS, branch_target(instruction));
    emit_landing(not_taken);
}

static Address leave_for(Translation *work, ExitKind kind, Address address) {
    count_keeping_flags(work);
    emit_jump(ALWAYS, exit_stub((Exit){.kind = kind, .target = address}));
    return NOWHERE;
}

// Returns the address that the code falls through to.
static Address emit_transfer(Translation *work, const Instruction *last, const Instruction *plt) {
    Address next = instruction_end(last), target = branch_target(last);
    switch (last->shape->flow) {
    case FLOW_BRANCH:
        count_keeping_flags(work);
        emit_direct_jump(work, last->shape->condition, target);
        return next;
    case FLOW_LOOP:
        count_keeping_flags(work);
        emit_loop(work, last);
        return next;
    case FLOW_TRANSACTION:      // It aborts at once, as the processor always may.
        EMIT(0xB8, 0, 0, 0, 0); // mov eax, 0
        [[fallthrough]];
    case FLOW_JUMP:
        count_before(work, target);
        emit_direct_jump(work, ALWAYS, target);
        return NOWHERE;
    case FLOW_CALL:
        if (!work->block->folded) {
            return emit_direct_call(work, target, next) ? next : NOWHERE;
        }
        emit_indirect_call(work, plt, next);
        return NOWHERE;
    case FLOW_INDIRECT_CALL:
        emit_indirect_call(work, last, next);
        return NOWHERE;
    case FLOW_INDIRECT_JUMP:
        emit_indirect_jump(work, last);
        return NOWHERE;
    case FLOW_RETURN:
        emit_return(work, instruction_immediate(last));
        return NOWHERE;
    case FLOW_SYSCALL:
        return leave_for(work, EXIT_SYSCALL, next);
    case FLOW_CPUID:
        return leave_for(work, EXIT_CPUID, next);
    case FLOW_REQUEST:
        return leave_for(work, EXIT_REQUEST, next);
    case FLOW_BREAKPOINT:
        return leave_for(work, EXIT_BREAKPOINT, next);
    case FLOW_INVALID:
        return leave_for(work, EXIT_INVALID, last->address);
    case FLOW_UNMAPPED:
        return leave_for(work, EXIT_UNMAPPED, last->address);
    default:
        return leave_for(work, EXIT_UNSUPPORTED, last->address);
    }
}

// ---- What precedes a block's instructions ----

static void emit_byte_check(const Block *block, bool flags_live) {
    const uint8_t *changed = cache_switch_area();
    emit_give_back(RCX);
    if (flags_live) {
        emit_restore_flags();
    }
    emit_jump(ALWAYS, block->original->stale);
    cache_switch_area();

    emit_borrow(RCX);
    emit_constant(RCX, block->place.address);
    // The program may have turned alignment checks on.
    for (unsigned offset = 0, step; offset < block->size; offset += step) {
        for (step = 4; (block->place.address + offset) % step || offset + step > block->size;) {
            step /= 2;
        }
        if (step == 2) {
            EMIT(0x66);
        }
        EMIT(step == 1 ? 0x80 : 0x81, 0xB9); // cmp [rcx + offset], bytes
        emit32(offset);
        emit_bytes(block->original->bytes + offset, step);
        emit_jump(IF_NOT_EQUAL, changed);
    }
    emit_give_back(RCX);
}

static void emit_countdown(const Block *block, bool flags_live) {
    const uint8_t *expired =
        exit_stub((Exit){.kind = EXIT_COUNTDOWN, .target = block->place.address, .block = block});
    if (flags_live) {
        const uint8_t *stub = expired;
        expired = cache_switch_area();
        emit_restore_flags();
        emit_jump(ALWAYS, stub);
        cache_switch_area();
    }
    emit_on_bank(0xFF, 1, BANK_COUNTDOWN + 8 * ((block - blocks) % COUNTDOWN_CELLS)); // dec
    emit_jump(IF_NEGATIVE, expired);
}

static bool flags_live_on_entry(const Translation *work) {
    unsigned flags = FLAGS_ARITHMETIC;
    for (unsigned index = 0; flags && index < work->count; index++) {
        const Shape *shape = work->instructions[index].shape;
        if (shape->flags_read & flags) {
            return true;
        }
        flags &= ~shape->flags_written;
    }
    return flags && flags_live_at(work->block->place.address, FLAGS_ARITHMETIC);
}

static void emit_checks(Translation *work) {
    bool checks_bytes = work->region.kind >= CODE_ALIASED;
    bool counts_down = settings.dump_every_blocks && work->block->kind != BLOCK_REPEAT;
    if (!checks_bytes && !counts_down) {
        return;
    }
    bool flags_live = flags_live_on_entry(work);
    if (flags_live) {
        emit_save_flags();
    }
    if (checks_bytes) {
        emit_byte_check(work->block, flags_live);
    }
    if (counts_down) {
        emit_countdown(work->block, flags_live);
    }
    if (flags_live) {
        emit_restore_flags();
    }
}

// ---- Blocks ----

static bool is_repeat(Flow flow) {
    return flow == FLOW_REPEAT || flow == FLOW_REPEAT_SAME || flow == FLOW_REPEAT_DIFFERENT;
}

static bool cannot_run(Flow flow) {
    return flow == FLOW_UNSUPPORTED || flow == FLOW_INVALID || flow == FLOW_UNMAPPED;
}

static void decode_block(Translation *work, Address address) {
    for (work->count = 0; work->count < BLOCK_INSTRUCTIONS && address < work->region.end;) {
        Instruction *instruction = &work->instructions[work->count];
        decode(instruction, address, work->region.limit);
        const Shape *shape = instruction->shape;
        if (work->count && (is_repeat(shape->flow) || cannot_run(shape->flow))) {
            return;
        }
        work->count++;
        address += shape->length;
        if (shape->flow != FLOW_NEXT ||
            (shape->may_modify_code && work->region.kind == CODE_WRITABLE)) {
            return;
        }
    }
}

static Original *keep_original(const Translation *work, const Block *block) {
    Original *original = cache_keep(nullptr, sizeof *original + block->size);
    original->kind = work->region.kind;
    original->stale = exit_stub((Exit){.kind = EXIT_CONTINUE, .target = block->place.address});
    for (unsigned index = 0; index < work->count; index++) {
        const Instruction *instruction = &work->instructions[index];
        // What could not be decoded may have any length.
        size_t length = work->count == 1 ? block->size : instruction->shape->length;
        memcpy(original->bytes + (instruction->address - block->place.address), instruction->bytes,
               length);
    }
    return original;
}

static void begin_block(Translation *work, const Instruction *last, unsigned folded) {
    Address address = work->instructions[0].address;
    Flow flow = last->shape->flow;
    uint8_t *lengths = cache_keep(nullptr, work->count);
    for (unsigned index = 0; index < work->count; index++) {
        lengths[index] = work->instructions[index].shape->length;
    }
    Object *object = work->region.object;
    Block block = {
        .place = {address, object, object ? nullptr : label_at(address)},
        .context = work->context,
        .lengths = lengths,
        .target = branch_target(last),
        .size = instruction_end(last) - address,
        .kind = is_repeat(flow)                            ? BLOCK_REPEAT
                : flow == FLOW_BRANCH || flow == FLOW_LOOP ? BLOCK_BRANCH
                                                           : BLOCK_PLAIN,
        .count = cannot_run(flow) ? 0 : work->count,
        .folded = folded,
    };
    if (work->region.kind != CODE_FIXED) {
        size_t room = -(uintptr_t)code_cursor % 8;
        emit_padding(room < JUMP_BYTES ? room : 0);
        block.original = keep_original(work, &block);
    }
    work->block = block_new(block);
    work->done = work->state = work->mark_count = 0;
    work->switches_stack = false;
    mark(work);
    if (block.original) {
        EMIT(0x0F, 0x1F, 0x44, 0, 0); // The anchor's five bytes.
    }
    emit_checks(work);
    EMIT(0x4D, 0x8D, 0x5B, block.count + folded); // lea r11, [r11 + count]
    work->state = MARK_ADDED;
}

// Returns the address that the code falls through to.
static Address emit_instructions(Translation *work, const Instruction *last,
                                 const Instruction *plt) {
    Flow flow = last->shape->flow;
    if (is_repeat(flow)) {
        copy_repeat(work, last);
        return instruction_end(last);
    }
    bool copies_all = flow == FLOW_NEXT || flow == FLOW_FAULT;
    unsigned counts_at = first_with_dead_flags(work, FLAGS_OF_INCREMENT);
    for (; work->done < work->count - !copies_all; work->done++) {
        if (work->done == counts_at) {
            count_changing_flags(work);
        }
        copy_instruction(work, &work->instructions[work->done]);
    }
    reclaim_r11(work);
    if (!copies_all) {
        return emit_transfer(work, last, plt);
    }
    count_before(work, instruction_end(last));
    return flow == FLOW_NEXT ? instruction_end(last) : NOWHERE;
}

static Address translate_block(Translation *work, Address address) {
    decode_block(work, address);
    const Instruction *last = &work->instructions[work->count - 1];
    Instruction plt;
    bool calls_directly = last->shape->flow == FLOW_CALL;
    begin_block(work, last, calls_directly ? decode_plt_entry(work, branch_target(last), &plt) : 0);
    // A loop finds its own start. A later version must wait until it is whole.
    if (!block_find(address, work->context)) {
        block_publish(work->block);
    }
    Address next = emit_instructions(work, last, &plt);
    work->block->marks = cache_keep(work->marks, work->mark_count * sizeof(Mark));
    work->block->mark_count = work->mark_count;
    return next;
}

// Nobody announces that code has been written where none has run yet.
static bool can_look_ahead(const CodeRegion *region) {
    return region->kind != CODE_ANNOUNCED;
}

// Translates from the address until control cannot fall through. Returns the first block.
static Block *translate_run(Address address, Context *context, const uint8_t *depths,
                            const CodeRegion *region) {
    Translation work;
    work.context = context;
    work.depths = depths;
    work.region = *region;
    if (!region->object) {
        labels_refresh();
    }
    Block *first = &blocks[block_count];
    for (int length = 1; (address = translate_block(&work, address)) != NOWHERE; length++) {
        if (length == RUN_BLOCKS || !can_look_ahead(region) || address >= region->end ||
            block_find(address, context)) {
            emit_jump_to(ALWAYS, address, context);
            break;
        }
    }
    return first;
}

const uint8_t *translation_of(Address address, Context *context, const uint8_t *depths) {
    Block *block = block_find(address, context);
    CodeRegion region;
    if (block && !block->original) {
        return block->code;
    }
    if (!memory_code_region(address, &region)) {
        return nullptr;
    }
    if (!block || !block_revive(block, &region)) {
        Block *fresh = translate_run(address, context, depths, &region);
        block = block ? block_publish(fresh) : fresh;
        links_publish();
    }
    return block->code;
}

void emit_continuation(Address address, Context *context, const uint8_t *depths) {
    CodeRegion region;
    if (!block_find(address, context) && memory_code_region(address, &region) &&
        can_look_ahead(&region)) {
        translate_run(address, context, depths, &region);
    } else {
        emit_jump_to(ALWAYS, address, context);
    }
}

void emit_call(const Call *call, const uint8_t *depths) {
    if (emit_call_and_pad(call)) {
        emit_continuation(call->site->return_address, call->site->context, depths);
    }
}

const Block *emit_jump_counter(BlockKind kind, Place from, Context *context, Address target) {
    const Block *block =
        block_new((Block){.place = from, .context = context, .target = target, .kind = kind});
    emit_borrow(RCX);
    emit_increment_by_rcx(block_counter(block));
    emit_give_back(RCX);
    return block;
}
