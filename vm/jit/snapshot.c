// Every guard saves a State, so they are packed: only known slots, and only as much as is known.
#include "vm/jit/compiler.h"

enum { SHORT_FORM = offsetof(Slot, shape), LONG_FORM_FOLLOWS = 0x80 };

const Snapshot *snapshot_take(Compiler *self) {
    const State *state = &self->state;
    uint8_t bytes[MAX_SLOTS * sizeof(Slot)];
    size_t size = 0;
    for (unsigned index = 0; index < state->end; index++) {
        const Slot *slot = &state->slots[index];
        if (slot->tag != TAG_UNKNOWN) {
            bool is_long = slot->flags & IS_CONSTANT || slot->shape || slot->kind;
            memcpy(bytes + size, slot, sizeof *slot);
            bytes[size + offsetof(Slot, index)] = (uint8_t)index;
            bytes[size + offsetof(Slot, flags)] |= is_long ? LONG_FORM_FOLLOWS : 0;
            size += is_long ? sizeof *slot : SHORT_FORM;
        }
    }
    const Snapshot *last = self->last_snapshot;
    if (last && last->size == size && last->at.pc == state->at.pc &&
        last->at.phase == state->at.phase && last->at.activation == state->at.activation &&
        last->at.peeled == state->at.peeled && last->at.tally == state->at.tally &&
        last->at.open_top == state->at.open_top &&
        last->at.linked_depth == state->at.linked_depth && memcmp(last->bytes, bytes, size) == 0) {
        return last;
    }
    Snapshot *snapshot = unit_allocate(self->unit, sizeof *snapshot + size);
    snapshot->at = state->at;
    snapshot->size = (uint16_t)size;
    memcpy(snapshot->bytes, bytes, size);
    return self->last_snapshot = snapshot;
}

// Relies on the slots from state->end on being unknown already.
void snapshot_unpack(const Snapshot *snapshot, State *state) {
    while (state->end) {
        state->slots[--state->end] = unknown_slot;
    }
    state->at = snapshot->at;
    state->last_identity = 0;
    for (size_t offset = 0; offset < snapshot->size;) {
        const uint8_t *packed = snapshot->bytes + offset;
        Slot *slot = &state->slots[packed[offsetof(Slot, index)]];
        if (packed[offsetof(Slot, flags)] & LONG_FORM_FOLLOWS) {
            memcpy(slot, packed, sizeof *slot);
            offset += sizeof *slot;
        } else {
            memcpy(slot, packed, SHORT_FORM);
            offset += SHORT_FORM;
        }
        slot->flags &= (uint8_t)~LONG_FORM_FOLLOWS;
        state->end = slot->index + 1u;
        state->last_identity =
            slot->identity > state->last_identity ? slot->identity : state->last_identity;
    }
}

FrameHeader activation_header(const Activation *activation, bool is_copy) {
    if (is_copy) {
        return (FrameHeader){.distance = (activation->base - activation->origin) * sizeof(Value),
                             .flags = FRAME_IS_COPY};
    }
    return (FrameHeader){.caller_pc = activation->caller_pc,
                         .distance =
                             (activation->origin - activation->parent->base) * sizeof(Value),
                         .kind = activation->kind,
                         .flags = activation->flags,
                         .pending = activation->caller_pc->opcode == OP_CONCAT};
}
