// Writing to tables.
#include "vm/jit/lookup.h"

#include "vm/interp/slow.h"
#include "vm/runtime/growth.h"
#include "vm/runtime/table.h"

// ---- The barrier ----

static void remember_field(Vm *vm, Object *holder) {
    gc_remember_field(vm, holder);
}

static void remember_element(Vm *vm, Table *table, Object *stored, size_t key) {
    gc_remember_element(vm, table, key - 1, stored);
}

static void remember_entry(Vm *vm, Table *table, Object *, const Entry *entry) {
    gc_remember_entry(vm, table, (size_t)(entry - table->dictionary->entries));
}

// The element's key is in RAX.
static void pass_if_card_is_marked(Compiler *self, Register table, Address back) {
    Assembler *code = self->code;
    encode(code, LEA, RCX, at(RAX, -1));
    emit_immediate(code, SHR, in(RCX), CARD_BITS);
    encode(code, XOR, RCX, FIELD(VM, Vm, last_card.card));
    Address other_card = emit_skip(code, IF_NOT_EQUAL);
    encode(code, CMP, table, FIELD(VM, Vm, last_card.table));
    Address other_table = emit_skip(code, IF_NOT_EQUAL);
    emit_immediate(code, ADD, FIELD(VM, Vm, last_card.hits), 1);
    emit_branch(code, ALWAYS, back);
    land(code, other_card);
    land(code, other_table);
}

void emit_barrier(Compiler *self, int holder, int value, StoreKind kind, int key) {
    static const void *const slow_paths[] = {remember_field, remember_element, remember_entry};
    Assembler *code = self->code;
    unsigned tag = tag_of(self, value);
    bool sees_old = gc_barrier_sees_old(self->vm);
    if (slot_at(self, holder)->flags & IS_YOUNG || tag < TAG_OBJECT_BIT ||
        (is_constant(self, value) && !sees_old &&
         !(self->witnesses[value].as.object->flags & OBJECT_YOUNG))) {
        return;
    }
    Register object = slot_at(self, holder)->holder;
    emit_immediate(code, TEST_8, FIELD(object, Object, flags), OBJECT_BARRIER);
    Address is_set = emit_branch(code, IF_NOT_EQUAL, 0), back = here(code);
    patch_jump(code, is_set, enter_cold(self));
    if (tag == TAG_UNKNOWN) {
        emit_immediate(code, TEST_8, tag_place(value), TAG_OBJECT_BIT);
        emit_branch(code, IF_EQUAL, back);
    }
    load_payload(self, RDX, value);
    if (!sees_old && !(slot_at(self, value)->flags & IS_YOUNG)) {
        emit_immediate(code, TEST_8, FIELD(RDX, Object, flags), OBJECT_YOUNG);
        emit_branch(code, IF_EQUAL, back);
    }
    if (kind == STORED_ELEMENT) {
        load_payload(self, RAX, key);
        pass_if_card_is_marked(self, object, back);
    }
    emit_move(code, RCX, object);
    call_preserving(self, slow_paths[kind]);
    leave_cold(self, back);
}

void store_found(Compiler *self, int holder, const Found *found, int value, StoreKind kind,
                 int key) {
    store_payload(self, value, found->payload);
    store_tag(self, value, STORE_8, found->tag);
    escape(self, value);
    emit_barrier(self, holder, value, kind, key);
    self->heap_is_stale |= !(slot_at(self, holder)->flags & IS_PRIVATE);
    FOR_ALIASES(self, holder, alias) {
        if (!is_constant(self, alias) && slot_at(self, alias)->flags & IS_PRIVATE) {
            self->witnesses[alias] = no_witness();
        }
    }
}

// A store that __newindex may take over is let through if it overwrites something.
typedef struct {
    int table;
    int key;
    int value;
    bool must_overwrite;
} Assignment;

static void store_at(Compiler *self, const Assignment *assignment, const Found *found,
                     StoreKind kind) {
    if (assignment->must_overwrite) {
        emit_immediate(self->code, CMP_8, found->tag, TAG_NIL);
        fail_if(self, IF_EQUAL);
    }
    store_found(self, assignment->table, found, assignment->value, kind, assignment->key);
}

// ---- Named fields ----

// Any other slot with the old shape may be the same table.
static void change_shape(Compiler *self, int table, uint32_t shape, bool adds_metamethod) {
    const Slot changed = *slot_at(self, table);
    for (int other = 0; other < (int)self->state.end; other++) {
        Slot *slot = slot_at(self, other);
        if (are_aliases(&self->state, table, other)) {
            slot->shape = shape;
        } else if (slot->shape == changed.shape && !((slot->flags | changed.flags) & IS_PRIVATE)) {
            slot->shape = 0;
        }
        slot->flags &=
            adds_metamethod && !(changed.flags & IS_PRIVATE) ? (uint8_t)~LACKS_NEWINDEX : UINT8_MAX;
    }
    unit_uses_shape(self->unit, shape);
    emit_immediate(self->code, STORE_32, FIELD(use(self, table), Table, shape), (int32_t)shape);
}

static Outcome add_field(Compiler *self, const Assignment *assignment, const Shape *shape,
                         String *key) {
    int table = assignment->table, slot = (int)shape->count;
    unsigned capacity = slot_at(self, table)->capacity, tag = tag_of(self, assignment->value);
    bool is_literal = opcode_info[running(self)->opcode].x == ROLE_KEY;
    bool may_be_nil = tag == TAG_NIL || tag == TAG_UNKNOWN;
    if (shape->unique || assignment->must_overwrite || self->tried & TRIED_FAST_PATH ||
        (may_be_nil && (!is_literal || slot >= MAX_INLINE_SLOTS)) ||
        (capacity && slot >= (int)capacity)) {
        return GIVE_UP;
    }
    uint32_t next = shape_add(self->vm, shape->id, key, is_literal);
    if (next == SHAPE_DICTIONARY) {
        return GIVE_UP;
    }
    if (!capacity) {
        emit_immediate(self->code, CMP_8, FIELD(use(self, table), Table, slot_capacity), slot);
        rule_out_if(self, IF_BELOW_EQUAL, TRIED_FAST_PATH);
    }
    change_shape(self, table, next, key->bytes[0] == '_');
    Found found = locate_slot(self, table, slot);
    store_at(self, assignment, &found, STORED_FIELD);
    return GO_ON;
}

static Outcome assign_field(Compiler *self, const Assignment *assignment) {
    String *key = self->witnesses[assignment->key].as.string;
    Shape *shape = know_shape(self, assignment->table);
    int slot = shape_find(&self->vm->shapes, shape->id, key);
    if (slot == NO_SLOT) {
        return add_field(self, assignment, shape, key);
    }
    if (shape->unique) {
        shape_field_changes(self->vm, shape, slot, false);
    }
    Found found = locate_slot(self, assignment->table, slot);
    store_at(self, assignment, &found, STORED_FIELD);
    return GO_ON;
}

// For a field that is there, in a table of any shared shape.
static Outcome assign_by_probe(Compiler *self, const Assignment *assignment) {
    Assembler *code = self->code;
    const Table *witness = self->witnesses[assignment->table].as.table;
    if (self->tried & TRIED_SLOTS || self->vm->shapes.by_id[witness->shape]->unique) {
        return GIVE_UP;
    }
    probe_shape(self, assignment->table, assignment->key);
    encode(code, TEST_32, RCX, in(RCX));
    rule_out_if(self, IF_NEGATIVE, TRIED_SLOTS);
    Register holder = use(self, assignment->table);
    encode(code, LOAD_32, RDX, FIELD(holder, Table, shape));
    encode(code, LOAD, RAX, FIELD(VM, Vm, shapes.by_id));
    encode(code, LOAD, RAX, at_index(RAX, RDX, 3, 0));
    emit_immediate(code, CMP, FIELD(RAX, Shape, unique), 0);
    rule_out_if(self, IF_NOT_EQUAL, TRIED_SLOTS);
    encode(code, LOAD, RAX, FIELD(holder, Table, slots));
    emit_move(code, RDX, RAX);
    encode(code, SUB, RAX, in(RCX));
    encode(code, LEA, RCX, at_index(RDX, RCX, 3, 0));
    store_at(self, assignment, &(Found){.payload = at(RCX, 0), .tag = at(RAX, -1)}, STORED_FIELD);
    return GO_ON;
}

// For a key that has a value.
static Outcome assign_entry(Compiler *self, Assignment *assignment) {
    unsigned tag = tag_of(self, assignment->key);
    if (self->tried & TRIED_DICTIONARY || (tag != TAG_INTEGER && tag < TAG_OBJECT_BIT)) {
        return GIVE_UP;
    }
    TRY(tag == TAG_STRING ? guard_short(self, assignment->key) : GO_ON);
    know_shape(self, assignment->table);
    Found found = locate_entry(self, assignment->table, assignment->key);
    emit_immediate(self->code, CMP_8, found.tag, TAG_NIL);
    rule_out_if(self, IF_EQUAL, TRIED_DICTIONARY);
    store_found(self, assignment->table, &found, assignment->value, STORED_ENTRY, assignment->key);
    return GO_ON;
}

// ---- The array part ----

Outcome append_element(Compiler *self, int table, int key, int value) {
    Assembler *code = self->code;
    if (self->tried & TRIED_ARRAY) {
        return GIVE_UP;
    }
    Register holder = use(self, table), index = use(self, key);
    if (self->witnesses[table].as.table->shape == SHAPE_DICTIONARY) {
        know_shape(self, table);
        encode(code, LOAD, RAX, FIELD(holder, Table, dictionary));
        emit_immediate(code, CMP_32, FIELD(RAX, Dictionary, integer_keys), 0);
        rule_out_if(self, IF_NOT_EQUAL, TRIED_ARRAY);
    } else {
        guard_not_dictionary(self, table);
    }
    encode(code, CMP_32, index, FIELD(holder, Table, array_capacity));
    Exit *exit = rule_out_if(self, IF_ABOVE, TRIED_ARRAY);
    // In a profile, what table.insert causes belongs beneath it.
    if (!self->is_traced || !(opcode_info[running(self)->opcode].effects & CALLS)) {
        Address stub = jump_target(code, exit->jump), back = here(code);
        mark_code(self, MARK_GROWTH);
        patch_jump(code, exit->jump, enter_cold(self));
        emit_move(code, RCX, holder);
        publish_activity(self, ACTIVITY_REALLOC);
        call_preserving(self, table_grow_array_quietly);
        publish_activity(self, ACTIVITY_PROGRAM);
        emit_immediate(code, TEST_8, in(RAX), 1);
        exit->jump = emit_branch(code, IF_EQUAL, stub);
        leave_cold(self, back);
        mark_code(self, MARK_PROGRAM);
    }
    encode(code, STORE_32, index, FIELD(holder, Table, array_length));
    encode(code, LOAD, RAX, FIELD(holder, Table, array));
    emit_move(code, RCX, RAX);
    encode(code, SUB, RCX, in(index));
    Found found = {.payload = at_index(RAX, index, 3, -8), .tag = at(RCX, 0)};
    store_found(self, table, &found, value, STORED_ELEMENT, key);
    return GO_ON;
}

static Outcome assign_element(Compiler *self, Assignment *assignment) {
    Assembler *code = self->code;
    int table = assignment->table, key = assignment->key;
    const Table *witness = self->witnesses[table].as.table;
    uint64_t index = self->witnesses[key].as.bits - 1;
    TRY(know_tag(self, assignment->value));
    bool is_nil = tag_of(self, assignment->value) == TAG_NIL;
    if (index < witness->array_length) {
        Found found = locate_element(self, table, key);
        store_at(self, assignment, &found, STORED_ELEMENT);
        if (is_nil) {
            Register holder = use(self, table);
            load_payload(self, RAX, key);
            encode(code, CMP_32, RAX, FIELD(holder, Table, array_length));
            Address inner = emit_skip(code, IF_NOT_EQUAL);
            emit_immediate(code, SUB_32, FIELD(holder, Table, array_length), 1);
            land(code, inner);
        }
        return GO_ON;
    }
    if (index == witness->array_length && !is_nil && !(self->tried & TRIED_ARRAY)) {
        Register holder = use(self, table), number = use(self, key);
        encode(code, LOAD_32, RAX, FIELD(holder, Table, array_length));
        emit_immediate(code, ADD_32, in(RAX), 1);
        encode(code, CMP, RAX, in(number));
        fail_if(self, IF_NOT_EQUAL);
        return append_element(self, table, key, assignment->value);
    }
    // A key with a value in the dictionary cannot lie in the array part too.
    return witness->shape == SHAPE_DICTIONARY && index != witness->array_length
               ? assign_entry(self, assignment)
               : GIVE_UP;
}

// ---- The instructions ----

static bool is_field_name(const Compiler *self, int key) {
    return tag_of(self, key) == TAG_STRING && is_constant(self, key) &&
           string_is_short(self->witnesses[key].as.string);
}

static Outcome assign_by_kind(Compiler *self, Assignment *assignment) {
    unsigned tag = tag_of(self, assignment->key);
    if (tag == TAG_INTEGER) {
        return assign_element(self, assignment);
    }
    if (self->witnesses[assignment->table].as.table->shape == SHAPE_DICTIONARY) {
        return assign_entry(self, assignment);
    }
    if (is_field_name(self, assignment->key) &&
        (slot_at(self, assignment->table)->shape || self->attempts < MAX_TAG_ATTEMPTS)) {
        return assign_field(self, assignment);
    }
    return tag == TAG_STRING ? assign_by_probe(self, assignment) : GIVE_UP;
}

Outcome assign_raw(Compiler *self, int table, int key, int value) {
    TRY(know_tag(self, key));
    TRY(has_witness(self, key) ? GO_ON : defer(self));
    return assign_by_kind(self, &(Assignment){table, key, value, false});
}

// Leaves in scratch_slot() the __newindex that takes the store over.
static Outcome find_newindex(Compiler *self, const Assignment *assignment) {
    if (tag_of(self, assignment->table) == TAG_TABLE) {
        Found found;
        TRY(locate(self, assignment->table, assignment->key, false, &found));
        load_found(self, scratch_slot(self), &found, 0);
    }
    return find_metamethod(self, assignment->table, META_NEWINDEX);
}

static Outcome assign_inline(Compiler *self, Assignment assignment) {
    int written_key = assignment.key, handler = scratch_slot(self);
    TRY(know_tag(self, assignment.key));
    for (int links = 0; links < MAX_INLINE_LINKS; links++) {
        const Slot *known = slot_at(self, assignment.table);
        bool is_plain = known->tag == TAG_TABLE &&
                        (known->kind == NO_METATABLE || known->flags & LACKS_NEWINDEX);
        if (is_plain && known->shape > SHAPE_DICTIONARY && is_field_name(self, assignment.key)) {
            return assign_field(self, &assignment);
        }
        if (!can_inspect(self, assignment.table) || !has_witness(self, assignment.key)) {
            return defer(self);
        }
        TRY(normalize_key(self, &assignment.key));
        Value object = self->witnesses[assignment.table], key = self->witnesses[assignment.key];
        bool overwrites =
            object.tag == TAG_TABLE && !is_nil(table_get(self->vm, object.as.table, key));
        if (overwrites ||
            (object.tag == TAG_TABLE && is_nil(metamethod_of(self->vm, object, META_NEWINDEX)))) {
            assignment.must_overwrite = overwrites && object.as.table->metatable && !is_plain;
            bool only_overwrites =
                assignment.must_overwrite ||
                (object.as.table->shape == SHAPE_DICTIONARY && key.tag != TAG_INTEGER);
            TRY(only_overwrites ? GO_ON : know_lack(self, assignment.table, META_NEWINDEX));
            return assign_by_kind(self, &assignment);
        }
        TRY(find_newindex(self, &assignment));
        if (tag_of(self, handler) != TAG_TABLE) {
            return call_handler(self, (int[]){assignment.table, written_key, assignment.value}, 3);
        }
        assignment.table = handler + SCRATCH_HOLDER;
        define_copy(self, assignment.table, handler);
        forget(self, handler, handler + 1);
    }
    return GIVE_UP;
}

// The usual case of the slow path, without its decoding.
static Step assign_plainly(Thread *thread, const Value *object, const Value *key,
                           const Value *value) {
    Table *table = object->as.table;
    if (UNLIKELY(table->metatable) &&
        !is_nil(metatable_lookup(thread->vm, table->metatable, META_NEWINDEX))) {
        return slow_assign(thread);
    }
    if (key->tag == TAG_INTEGER && key->as.bits - 1 == table->array_length && !is_nil(*value)) {
        table_append(thread, table, value_load(value));
    } else {
        table_set(thread, table, value_load(key), value_load(value));
    }
    return STEP_NEXT;
}

Outcome translate_assign(Compiler *self) {
    Assignment assignment = {.value = slot_of(self, running(self)->b)};
    TRY(find_operands(self, running(self)->a, &assignment.table, &assignment.key));
    int key = assignment.key;
    Outcome outcome = self->attempts < MAX_ATTEMPTS ? assign_inline(self, assignment) : GIVE_UP;
    if (outcome != GIVE_UP || running(self)->opcode != OP_SET_INDEX ||
        tag_of(self, assignment.table) != TAG_TABLE) {
        return outcome;
    }
    forget(self, scratch_slot(self), MAX_SLOTS);
    escape(self, assignment.table);
    escape(self, key);
    escape(self, assignment.value);
    prepare_runtime_call(self);
    encode(self->code, LEA, RSI, payload_place(assignment.table));
    encode(self->code, LEA, RDX, payload_place(key));
    encode(self->code, LEA, RCX, payload_place(assignment.value));
    finish_runtime_call(self, assign_plainly);
    return GO_ON;
}

Outcome translate_set_list(Compiler *self) {
    mark_code(self, MARK_ALLOCATION);
    Assembler *code = self->code;
    const Instruction *pc = running(self);
    int table = slot_of(self, pc->a), count;
    TRY(list_length(self, table + 1, pc->b, &count));
    TRY(know_tag(self, table));
    if (count < 0 || pc->x + count > MAX_INLINE_ELEMENTS || self->tried & TRIED_FAST_PATH ||
        tag_of(self, table) != TAG_TABLE || slot_at(self, table)->shape == SHAPE_DICTIONARY) {
        return GIVE_UP;
    }
    Register holder = use(self, table);
    Slot *known = slot_at(self, table);
    emit_immediate(code, CMP_32, FIELD(holder, Table, array_length), pc->x);
    rule_out_if(self, IF_NOT_EQUAL, TRIED_FAST_PATH);
    emit_immediate(code, CMP_32, FIELD(holder, Table, array_capacity), pc->x + count);
    rule_out_if(self, IF_BELOW, TRIED_FAST_PATH);
    if (!known->shape) {
        emit_immediate(code, CMP_32, FIELD(holder, Table, shape), SHAPE_DICTIONARY);
        rule_out_if(self, IF_EQUAL, TRIED_FAST_PATH);
    }
    if (!(known->flags & IS_YOUNG)) {
        emit_immediate(code, TEST_8, FIELD(holder, Object, flags), OBJECT_BARRIER);
        rule_out_if(self, IF_NOT_EQUAL, TRIED_FAST_PATH);
    }
    encode(code, LOAD, RAX, FIELD(holder, Table, array));
    for (int i = 0; i < count; i++) {
        store_payload(self, table + 1 + i, at(RAX, (pc->x + i) * (ptrdiff_t)sizeof(Payload)));
        store_tag(self, table + 1 + i, STORE_8, at(RAX, -1 - pc->x - i));
        escape(self, table + 1 + i);
    }
    emit_immediate(code, STORE_32, FIELD(holder, Table, array_length), pc->x + count);
    self->witnesses[table] = no_witness();
    return GO_ON;
}
