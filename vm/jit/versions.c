// Where paths meet: versions of a block, each compiled for what some State knew on reaching it.
//
// A path joins a version if it knows all that the version does, and the same tags; moves then put
// the slots where the version has them. Otherwise it starts a version with what the two share, so
// the number of versions stays small. A loop whose first round has learned something gets a second
// version that keeps it: that is how checks are hoisted, and variables stay in registers.
#include "vm/jit/compiler.h"

typedef struct Version {
    struct Version *next;
    const Snapshot *snapshot;
    Address code;
    const Instruction *loop_end; // If it is a peeled loop.
} Version;

enum {
    MAX_TAG_VERSIONS = 4, // Past these, a path forgets tags rather than start another version,
    MAX_GAINFUL_PEELS = 3,
    MAX_GAINFUL_VERSIONS = 3,
    MIN_LOST_REGISTERS = 2,
    MAX_PEELED_VERSIONS = 7,
    MAX_VERSIONS = 12, // and past these, all that any other does not know.
    MAX_LOOP_SCAN = 2000,
    TABLE_FLAGS = IS_YOUNG | IS_PRIVATE | LACKS_NEWINDEX,
};

// ---- Comparing States ----

static bool same_constant(const Slot *left, const Slot *right) {
    return left->flags & right->flags & IS_CONSTANT && left->constant == right->constant;
}

// Whether the version's slots alias one another only where the path's do. A private table must
// have no more aliases, either.
static bool aliases_fit(const State *path, const State *version, int slot) {
    bool is_private = version->slots[slot].flags & IS_PRIVATE;
    if (!version->slots[slot].identity && !is_private) {
        return true;
    }
    if (!path->slots[slot].identity && !version->slots[slot].identity) {
        return true;
    }
    for (int other = 0; other < (int)(is_private ? path->end : version->end); other++) {
        bool on_path = are_aliases(path, slot, other),
             in_version = are_aliases(version, slot, other);
        if (on_path != in_version && (in_version || is_private)) {
            return false;
        }
    }
    return true;
}

typedef struct {
    bool tags_differ;  // The version knows a tag that the path has not.
    bool facts_differ; // It knows something else that the path does not.
    unsigned lost_tags;
    unsigned lost_registers;
    unsigned lost_facts; // Registers, shapes and the like that only the path has.
} Comparison;

static Comparison compare(const State *path, const State *version) {
    Comparison result = {.facts_differ = version->at.linked_depth > path->at.linked_depth};
    for (int index = 0; index < (int)(path->end > version->end ? path->end : version->end);
         index++) {
        const Slot *have = &path->slots[index], *need = &version->slots[index];
        result.lost_registers += have->holder != NO_REGISTER && need->holder == NO_REGISTER;
        if (need->tag == TAG_UNKNOWN) {
            result.lost_tags += have->tag != TAG_UNKNOWN;
            result.lost_facts += have->holder != NO_REGISTER || have->shape;
        } else if (need->tag != have->tag) {
            result.tags_differ = true;
            return result;
        } else {
            result.facts_differ |= (need->flags & IS_CONSTANT && !same_constant(have, need)) ||
                                   need->flags & ~have->flags & TABLE_FLAGS ||
                                   (need->shape && need->shape != have->shape) ||
                                   (need->kind && need->kind != have->kind) ||
                                   (need->capacity && need->capacity != have->capacity) ||
                                   !aliases_fit(path, version, index);
            result.lost_facts += (have->holder != NO_REGISTER && need->holder == NO_REGISTER) +
                                 (have->shape && !need->shape) + (have->kind && !need->kind);
        }
    }
    return result;
}

// ---- Forgetting ----

static void forget_constant(Compiler *self, int index) {
    Slot *slot = slot_at(self, index);
    if (slot->flags & IS_CONSTANT) {
        if (slot->flags & IS_DIRTY && slot->holder == NO_REGISTER) {
            self->locked = 0;
            use(self, index);
        }
        slot->flags &= (uint8_t)~IS_CONSTANT;
        slot->constant = 0;
    }
}

// Gives the slot a place of its own.
static void separate(Compiler *self, int index) {
    Slot *slot = slot_at(self, index);
    bool is_shared = false;
    for (int other = 0; slot->holder != NO_REGISTER && other < (int)self->state.end; other++) {
        is_shared |= other != index && slot_at(self, other)->holder == slot->holder;
    }
    if (is_shared && (slot->flags & (IS_DIRTY | IS_CONSTANT)) == IS_DIRTY) {
        self->locked = 1u << slot->holder;
        Register own = take_register(self, is_xmm(slot->holder));
        emit_move(self->code, own, slot->holder);
        slot->holder = own;
    } else if (is_shared) {
        slot->holder = NO_REGISTER;
    }
    for (int other = 0; other < (int)self->state.end; other++) {
        if (other != index && are_aliases(&self->state, index, other)) {
            escape(self, index);
        }
    }
    slot->identity = 0;
}

// Keeps only what the version knows as well. Tags that it does not know stay if `keeps_tags`.
static void generalize(Compiler *self, const State *version, bool keeps_tags) {
    State *path = &self->state;
    if (version->at.linked_depth < path->at.linked_depth) {
        path->at.linked_depth = version->at.linked_depth;
    }
    for (int index = 0; index < (int)path->end; index++) {
        Slot *have = &path->slots[index];
        const Slot *other = &version->slots[index];
        if (have->tag == TAG_UNKNOWN) {
            continue;
        }
        if (have->tag != other->tag && !keeps_tags) {
            escape(self, index);
            flush_slot(self, index);
            *have = unknown_slot;
            continue;
        }
        if (!aliases_fit(version, path, index)) {
            separate(self, index);
            have->flags &= (uint8_t)~IS_PRIVATE;
        }
        if (have->flags & IS_CONSTANT && !same_constant(have, other)) {
            separate(self, index);
            forget_constant(self, index);
        }
        if (have->flags & ~other->flags & IS_PRIVATE) {
            escape(self, index);
        }
        have->flags &= other->flags | (uint8_t)~TABLE_FLAGS;
        have->shape = have->shape == other->shape ? have->shape : 0;
        have->kind = have->kind == other->kind ? have->kind : 0;
        have->capacity = have->capacity == other->capacity ? have->capacity : 0;
    }
}

// ---- Loops ----

// Finds the last jump back to the running instruction, and the registers written up to there.
static const Instruction *scan_loop(const Compiler *self, bool written[MAX_SLOTS]) {
    const Prototype *prototype = running_prototype(self);
    const Instruction *header = running(self), *last = header;
    for (const Instruction *pc = header;
         pc < prototype->code + prototype->code_size && pc - header < MAX_LOOP_SCAN; pc++) {
        last = opcode_info[pc->opcode].effects & LOOPS && pc + pc->x == header ? pc : last;
    }
    for (const Instruction *pc = header; pc <= last; pc++) {
        RegisterRange range = instruction_results(prototype, pc);
        if (pc->opcode == OP_FOR_LOOP || pc->opcode == OP_ITERATE_LOOP) {
            range = (RegisterRange){pc->a + 2u, pc->a + 4u};
        }
        memset(written + slot_of(self, range.first), true, range.end - range.first);
    }
    return last;
}

// What the loop changes is left dirty, and what it does not is written once, before it.
static const Instruction *prepare_loop(Compiler *self) {
    bool written[MAX_SLOTS] = {};
    const Instruction *end = scan_loop(self, written);
    for (int index = 0; index < (int)self->state.end; index++) {
        Slot *slot = slot_at(self, index);
        if (slot->tag == TAG_UNKNOWN) {
            continue;
        }
        escape(self, index);
        slot->flags &= (uint8_t)~IS_YOUNG;
        slot->capacity = 0;
        if (!written[index]) {
            flush_slot(self, index);
            continue;
        }
        separate(self, index);
        forget_constant(self, index);
        slot->shape = slot->kind = 0;
        slot->flags = (slot->flags & IS_DIRTY) | (slot->holder != NO_REGISTER ? IS_DIRTY : 0);
    }
    return end;
}

static void emit_poll(Compiler *self) {
    encode(self->code, CMP, RSP, FIELD(VM, Vm, native_limit));
}

// ---- Joining ----

// Moves between registers as if all at once.
static void shuffle(Compiler *self, Register sources[REGISTER_COUNT]) {
    for (;;) {
        uint32_t waiting = 0, read = 0;
        for (Register to = 0; to < REGISTER_COUNT; to++) {
            if (sources[to] != NO_REGISTER && sources[to] != to) {
                waiting |= 1u << to;
                read |= 1u << sources[to];
            }
        }
        if (!waiting) {
            return;
        }
        Register to = __builtin_ctz(waiting & ~read ? waiting & ~read : waiting);
        if (read >> to & 1) {
            Register spare = is_xmm(to) ? XMM0 : RAX;
            emit_move(self->code, spare, to);
            for (Register other = 0; other < REGISTER_COUNT; other++) {
                sources[other] = sources[other] == to ? spare : sources[other];
            }
        }
        emit_move(self->code, to, sources[to]);
        sources[to] = NO_REGISTER;
    }
}

static void conform(Compiler *self, const State *version) {
    Register sources[REGISTER_COUNT];
    int loads[REGISTER_COUNT];
    for (Register holder = 0; holder < REGISTER_COUNT; holder++) {
        sources[holder] = NO_REGISTER;
        loads[holder] = -1;
    }
    for (int index = 0; index < (int)self->state.end; index++) {
        const Slot *have = slot_at(self, index), *need = &version->slots[index];
        if (!(need->flags & IS_DIRTY)) {
            flush_payload(self, index);
        }
        if ((need->tag == TAG_UNKNOWN || need->memory_tag == need->tag) &&
            have->tag != TAG_UNKNOWN && have->memory_tag != have->tag) {
            store_tag(self, index, STORE, tag_place(index));
        }
        if (need->holder != NO_REGISTER && have->holder != NO_REGISTER) {
            sources[need->holder] = have->holder;
        } else if (need->holder != NO_REGISTER) {
            loads[need->holder] = index;
        }
    }
    for (Register holder = 0; holder < REGISTER_COUNT; holder++) {
        loads[holder] = sources[holder] == NO_REGISTER ? loads[holder] : -1;
    }
    shuffle(self, sources);
    for (Register holder = 0; holder < REGISTER_COUNT; holder++) {
        if (loads[holder] >= 0) {
            load_payload(self, holder, loads[holder]);
        }
    }
}

static void jump_to(Compiler *self, const Version *version, State *other) {
    snapshot_unpack(version->snapshot, other);
    conform(self, other);
    if (!self->jumped_back) {
        emit_final_jump(self, version->code);
        return;
    }
    emit_poll(self);
    emit_branch(self->code, IF_ABOVE_EQUAL, version->code);
    snapshot_unpack(version->snapshot, &self->state);
    emit_exit(self, ALWAYS, EXIT_INTERRUPT);
}

static void drop_lone_identities(State *state) {
    uint64_t seen = 0, repeated = 0;
    for (const Slot *slot = state->slots; slot < state->slots + state->end; slot++) {
        uint64_t bit = (uint64_t)(slot->identity != 0) << slot->identity % 64;
        repeated |= seen & bit;
        seen |= bit;
    }
    for (Slot *slot = state->slots; slot < state->slots + state->end; slot++) {
        slot->identity = repeated >> slot->identity % 64 & 1 ? slot->identity : 0;
    }
}

static void start_version(Compiler *self, Version **list, bool is_loop, bool is_peeled) {
    Version *version = unit_allocate(self->unit, sizeof *version);
    if (is_loop) {
        const Instruction *end = prepare_loop(self);
        version->loop_end = is_peeled ? end : nullptr;
        self->state.at.peeled = is_peeled ? version : nullptr;
        self->state.at.has_called = false;
    }
    drop_lone_identities(&self->state);
    for (Slot *slot = self->state.slots; slot < self->state.slots + self->state.end; slot++) {
        slot->memory_tag = slot->memory_tag == slot->tag ? slot->tag : TAG_UNKNOWN;
    }
    if (self->jumped_back) {
        emit_poll(self);
        emit_exit(self, IF_BELOW, EXIT_INTERRUPT);
    }
    if (is_peeled) {
        emit_align(self->code, 32);
    }
    emit_reserve(self->code, 0);
    version->snapshot = snapshot_take(self);
    version->code = self->last_target = here(self->code);
    version->next = *list;
    *list = version;
}

// A peeled loop has versions of its own for the blocks inside, or it would fall back into those of
// the first round.
static void leave_finished_loop(Position *position) {
    const Version *loop = position->peeled;
    if (!loop) {
        return;
    }
    const Instruction *pc = position->pc;
    const Activation *activation = position->activation;
    for (; activation->depth > loop->snapshot->at.activation->depth;
         activation = activation->parent) {
        pc = activation->caller_pc;
    }
    if (activation != loop->snapshot->at.activation || pc < loop->snapshot->at.pc ||
        pc > loop->loop_end) {
        position->peeled = nullptr;
    }
}

static Version **versions_here(Compiler *self) {
    Activation *activation = self->state.at.activation;
    const Prototype *prototype = activation->prototype;
    if (!activation->versions) {
        activation->versions = unit_allocate(self->unit, prototype->code_size * sizeof(Version *));
    }
    return &activation->versions[running(self) - prototype->code];
}

bool join_version(Compiler *self) {
    const Prototype *prototype = running_prototype(self);
    bool is_loop = prototype->analysis->marks[running(self) - prototype->code] & IS_LOOP_HEADER;
    State *path = &self->state, *other = &self->other_state;
    Version **list = versions_here(self), *best = nullptr, *similar = nullptr;
    leave_finished_loop(&path->at);
    unsigned count = 0, kin_count = 0, peeled_count = 0;
    for (const Version *version = *list; version; version = version->next) {
        count++;
        peeled_count += version->loop_end != nullptr;
    }
    Comparison best_fit = {};
    for (Version *version = *list; version; version = version->next) {
        if (!is_loop && count < MAX_PEELED_VERSIONS &&
            version->snapshot->at.peeled != path->at.peeled) {
            continue;
        }
        kin_count++;
        snapshot_unpack(version->snapshot, other);
        Comparison fit = compare(path, other);
        if (!fit.tags_differ && fit.facts_differ && !similar) {
            similar = version;
        }
        if (!fit.tags_differ && !fit.facts_differ &&
            (!best || fit.lost_tags + fit.lost_facts < best_fit.lost_tags + best_fit.lost_facts)) {
            best = version;
            best_fit = fit;
        }
    }
    bool is_thrifty = self->is_draft || is_oversized(self);
    bool may_peel = is_loop && self->jumped_back && count < MAX_PEELED_VERSIONS && !is_thrifty;
    bool peels = may_peel && (!best || (best_fit.lost_facts > 0 && !path->at.has_called &&
                                        peeled_count < MAX_GAINFUL_PEELS));
    // A version made for a path that knew little should not hold back one that knows more.
    bool deserves_own = best && !is_thrifty && !self->jumped_back &&
                        kin_count < MAX_GAINFUL_VERSIONS &&
                        best_fit.lost_registers >= MIN_LOST_REGISTERS;
    if (deserves_own) {
        start_version(self, list, is_loop, false);
        return false;
    }
    if (best && !peels) {
        jump_to(self, best, other);
        return true;
    }
    if (count >= MAX_VERSIONS ||
        (!peels && !similar && (kin_count >= MAX_TAG_VERSIONS || is_thrifty))) {
        for (const Version *version = *list; version; version = version->next) {
            snapshot_unpack(version->snapshot, other);
            generalize(self, other, false);
        }
    } else if (similar && !peels) {
        snapshot_unpack(similar->snapshot, other);
        generalize(self, other, true);
    }
    start_version(self, list, is_loop, peels);
    return false;
}
