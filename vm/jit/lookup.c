#include "vm/jit/lookup.h"

#include "vm/runtime/dictionary.h"
#include "vm/runtime/number.h"
#include "vm/runtime/table.h"
#include "vm/trace/hooks.h"

enum {
    MAX_BROKEN_ASSUMPTIONS = 6,
    MAX_INSTANCE_METATABLE_KEYS = 2,
    MAX_FIXED_INDEX = 1 << 24,
};

static Table *witness_table(const Compiler *self, int slot) {
    return self->witnesses[slot].as.table;
}

static Shape *shape_by_id(const Compiler *self, uint32_t id) {
    return self->vm->shapes.by_id[id];
}

Shape *know_shape(Compiler *self, int table) {
    if (!slot_at(self, table)->shape) {
        uint32_t shape = witness_table(self, table)->shape;
        emit_immediate(self->code, CMP_32, FIELD(use(self, table), Table, shape), (int32_t)shape);
        fail_if(self, IF_NOT_EQUAL);
        unit_uses_shape(self->unit, shape);
        FOR_ALIASES(self, table, alias) {
            slot_at(self, alias)->shape = shape;
        }
    }
    return shape_by_id(self, slot_at(self, table)->shape);
}

void guard_not_dictionary(Compiler *self, int table) {
    if (!slot_at(self, table)->shape) {
        emit_immediate(self->code, CMP_32, FIELD(use(self, table), Table, shape), SHAPE_DICTIONARY);
        fail_if(self, IF_EQUAL);
    }
}

Outcome guard_short(Compiler *self, int string) {
    if (self->tried & TRIED_FAST_PATH || !string_is_short(self->witnesses[string].as.string)) {
        return GIVE_UP;
    }
    if (!is_constant(self, string)) {
        emit_immediate(self->code, CMP, FIELD(use(self, string), String, length),
                       SHORT_STRING_LIMIT);
        rule_out_if(self, IF_ABOVE, TRIED_FAST_PATH);
    }
    return GO_ON;
}

Outcome normalize_key(Compiler *self, int *key) {
    int64_t ignored;
    if (tag_of(self, *key) == TAG_FLOAT) {
        if (!float_to_integer(self->witnesses[*key].as.number, &ignored)) {
            return GIVE_UP;
        }
        convert_to_integer(self, scratch_slot(self) + SCRATCH_KEY, *key);
        *key = scratch_slot(self) + SCRATCH_KEY;
    }
    return GO_ON;
}

// ---- The three parts of a table ----

// Compares an integer key with the array part; the condition IF_BELOW then says that it lies
// within.
static void compare_with_length(Compiler *self, int table, int key) {
    Register holder = use(self, table);
    encode(self->code, LEA, RCX, at(use(self, key), -1));
    encode(self->code, LOAD_32, RAX, FIELD(holder, Table, array_length));
    encode(self->code, CMP, RCX, in(RAX));
}

Found locate_element(Compiler *self, int table, int key) {
    Assembler *code = self->code;
    Register holder = use(self, table);
    Found found = {.kind = FOUND_IN_MEMORY};
    int32_t index;
    if (is_small_constant(self, key, &index) && index > 0 && index < MAX_FIXED_INDEX) {
        emit_immediate(code, CMP_32, FIELD(holder, Table, array_length), index);
        fail_if(self, IF_BELOW);
        found.payload = at(RAX, (index - 1) * (ptrdiff_t)sizeof(Payload));
        found.tag = at(RAX, -index);
    } else {
        compare_with_length(self, table, key);
        fail_if(self, IF_ABOVE_EQUAL);
        emit_unary(code, NOT, in(RCX));
        found.payload = at_index(RAX, use(self, key), 3, -8);
        found.tag = at_index(RAX, RCX, 0, 0);
    }
    encode(code, LOAD, RAX, FIELD(holder, Table, array));
    return found;
}

// Leaves it in EAX.
static void emit_hash(Compiler *self, int key) {
    Assembler *code = self->code;
    Register holder = use(self, key);
    unsigned tag = tag_of(self, key);
    if (tag == TAG_STRING) {
        encode(code, LOAD_32, RAX, FIELD(holder, String, hash));
        return;
    }
    if (tag != TAG_INTEGER) {
        // An object that has no identity yet is in no table, wherever the search starts.
        encode(code, LOAD_32, RCX,
               tag == TAG_TABLE ? FIELD(holder, Table, identity) : FIELD(holder, Cell, identity));
        holder = RCX;
    }
    emit_move(code, RAX, holder);
    emit_immediate(code, SHR, in(RAX), 6);
    encode(code, IMUL, RAX,
           constant_place(constant_for(self, integer_value((int64_t)HASH_MULTIPLIER))));
    static const uint8_t swap_bytes_of_rax[] = {0x48, 0x0f, 0xc8};
    emit_bytes(code, swap_bytes_of_rax, sizeof swap_bytes_of_rax);
    encode(code, ADD_32, RAX, in(holder));
}

Found locate_entry(Compiler *self, int table, int key) {
    Assembler *code = self->code;
    Register holder = use(self, table), bits = use(self, key);
    emit_hash(self, key);
    encode(code, LOAD, RDX, FIELD(holder, Table, dictionary));
    encode(code, OR_32, RAX, FIELD(RDX, Dictionary, mask));
    encode(code, LOAD_SIGNED_32, RAX, in(RAX));
    encode(code, LOAD_32, RCX, at_index(RDX, RAX, 2, 0));
    emit_reserve(code, SKIP_LIMIT + 48);
    Address next = here(code);
    encode(code, LEA, RAX, DATA(no_entry));
    encode(code, TEST_32, RCX, in(RCX));
    Address absent = emit_skip(code, IF_EQUAL);
    encode(code, LEA, RAX, at_index(RDX, RCX, 0, 0));
    encode(code, LOAD_32, RCX, FIELD(RAX, Entry, next));
    encode(code, CMP, bits, FIELD(RAX, Entry, key));
    emit_branch(code, IF_NOT_EQUAL, next);
    emit_immediate(code, CMP_8, FIELD(RAX, Entry, key_tag), (int32_t)tag_of(self, key));
    emit_branch(code, IF_NOT_EQUAL, next);
    land(code, absent);
    return (Found){.kind = FOUND_IN_MEMORY,
                   .payload = FIELD(RAX, Entry, value),
                   .tag = FIELD(RAX, Entry, value_tag)};
}

static int64_t search_shape(Vm *vm, const String *key, uint32_t shape) {
    trace_look_up(vm);
    return shape_search(&vm->shapes, shape, key);
}

void probe_shape(Compiler *self, int table, int key) {
    static_assert(sizeof(ShapeCacheEntry) == 16, "the index is shifted by 4");
    enum { CACHE = offsetof(Vm, shapes.slots) };
    Assembler *code = self->code;
    guard_not_dictionary(self, table);
    Register holder = use(self, table), name = use(self, key);
    encode(code, LOAD_32, RDX, FIELD(holder, Table, shape));
    encode(code, LEA_32, RAX, at_index(RDX, RDX, 3, 0));
    encode(code, ADD_32, RAX, FIELD(name, String, hash));
    emit_immediate(code, AND_32, in(RAX), SLOT_CACHE_SIZE - 1);
    emit_immediate(code, SHL, in(RAX), 4);
    encode(code, CMP, name, at_index(VM, RAX, 0, CACHE + offsetof(ShapeCacheEntry, key)));
    Address other_key = emit_branch(code, IF_NOT_EQUAL, 0);
    encode(code, CMP_32, RDX, at_index(VM, RAX, 0, CACHE + offsetof(ShapeCacheEntry, shape)));
    Address other_shape = emit_branch(code, IF_NOT_EQUAL, 0);
    encode(code, LOAD_SIGNED_32, RCX,
           at_index(VM, RAX, 0, CACHE + offsetof(ShapeCacheEntry, result)));
    Address back = here(code), miss = enter_cold(self);
    patch_jump(code, other_key, miss);
    patch_jump(code, other_shape, miss);
    emit_move(code, RCX, name);
    call_preserving(self, search_shape);
    emit_move(code, RCX, RAX);
    leave_cold(self, back);
}

static Found locate_by_probe(Compiler *self, int table, int key) {
    Assembler *code = self->code;
    probe_shape(self, table, key);
    Register holder = use(self, table);
    encode(code, XOR_32, RDX, in(RDX));
    encode(code, TEST_32, RCX, in(RCX));
    Address absent = emit_skip(code, IF_NEGATIVE);
    encode(code, LOAD, RDX, FIELD(holder, Table, slots));
    encode(code, LOAD, RAX, at_index(RDX, RCX, 3, 0));
    encode(code, SUB, RDX, in(RCX));
    encode(code, LOAD_8, RDX, at(RDX, -1));
    land(code, absent);
    return (Found){.kind = FOUND_LOADED};
}

Found locate_slot(Compiler *self, int table, int slot) {
    Register base = use(self, table);
    ptrdiff_t start = sizeof(Table) + vector_tag_bytes(slot_at(self, table)->capacity);
    if (!slot_at(self, table)->capacity) {
        encode(self->code, LOAD, RAX, FIELD(base, Table, slots));
        base = RAX;
        start = 0;
    }
    return (Found){.kind = FOUND_IN_MEMORY,
                   .payload = at(base, start + slot * (ptrdiff_t)sizeof(Payload)),
                   .tag = at(base, start - 1 - slot)};
}

// ---- Tables that are taken for constants ----

// The unique shape of a constant table, if the unit may rely on it.
static Shape *rely_on(Compiler *self, int slot, bool is_worth_making) {
    if (!is_constant(self, slot) || self->is_cautious) {
        return nullptr;
    }
    Table *table = witness_table(self, slot);
    if (is_worth_making && !shape_by_id(self, table->shape)->unique) {
        self->shapes_changed |= table_make_unique(self->vm, table);
    }
    Shape *shape = shape_by_id(self, table->shape);
    if (!shape->unique || shape->unique->broken_count >= MAX_BROKEN_ASSUMPTIONS) {
        return nullptr;
    }
    shape->unique->metatable_assumed = true;
    unit_uses_shape(self->unit, shape->id);
    assume(self, ON_SHAPE, shape->id, ANY_FIELD);
    return shape;
}

static Found locate_in_constant(Compiler *self, int table, Shape *shape, String *key, Value value) {
    int slot = shape_find(&self->vm->shapes, shape->id, key);
    if (slot == NO_SLOT) {
        shape_assume_absent(shape, key);
        return (Found){.kind = FOUND_CONSTANT};
    }
    // The collector clears a weak table's fields without notice.
    uint8_t *state = &shape->unique->states[slot];
    if (*state == FIELD_MUTABLE || (!is_function(value) && value.tag != TAG_TABLE) ||
        !is_nil(metatable_lookup(self->vm, witness_table(self, table)->metatable, META_MODE))) {
        return locate_slot(self, table, slot);
    }
    // The table may yet become weak, so the unit must not outlive the value.
    constant_for(self, value);
    *state = FIELD_ASSUMED;
    assume(self, ON_SHAPE, shape->id, slot);
    return (Found){.kind = FOUND_CONSTANT};
}

static Found locate_field(Compiler *self, int table, int key, bool is_class, Value value) {
    String *name = self->witnesses[key].as.string;
    Shape *shape = rely_on(self, table, is_class || is_function(value));
    if (shape) {
        return locate_in_constant(self, table, shape, name, value);
    }
    if (self->attempts >= MAX_SHAPE_ATTEMPTS && !slot_at(self, table)->shape) {
        return locate_by_probe(self, table, key);
    }
    shape = know_shape(self, table);
    if (shape->unique && !self->is_cautious) {
        learn_constant(self, table, self->witnesses[table]);
        if (rely_on(self, table, false)) {
            return locate_in_constant(self, table, shape, name, value);
        }
    }
    int slot = shape_find(&self->vm->shapes, shape->id, name);
    if (slot != NO_SLOT) {
        return locate_slot(self, table, slot);
    }
    return shape->unique ? locate_by_probe(self, table, key) : (Found){.kind = FOUND_CONSTANT};
}

Outcome locate(Compiler *self, int table, int key, bool is_class, Found *found) {
    const Table *witness = witness_table(self, table);
    Value name = self->witnesses[key], value = table_get(self->vm, witness, name);
    bool is_element = name.tag == TAG_INTEGER && name.as.bits - 1 < witness->array_length;
    if (name.tag != TAG_INTEGER && !is_object(name)) {
        return GIVE_UP;
    }
    if (name.tag == TAG_INTEGER && !is_element) {
        compare_with_length(self, table, key);
        fail_if(self, IF_BELOW);
    }
    if (is_element) {
        *found = locate_element(self, table, key);
    } else if (witness->shape == SHAPE_DICTIONARY) {
        TRY(name.tag == TAG_STRING ? guard_short(self, key) : GO_ON);
        know_shape(self, table);
        *found = locate_entry(self, table, key);
    } else if (name.tag != TAG_STRING) {
        guard_not_dictionary(self, table);
        *found = (Found){.kind = FOUND_CONSTANT};
    } else if (is_constant(self, key) && string_is_short(name.as.string)) {
        *found = locate_field(self, table, key, is_class, value);
    } else {
        *found = locate_by_probe(self, table, key);
    }
    found->witness = value;
    return GO_ON;
}

void load_found(Compiler *self, int target, const Found *found, unsigned way) {
    unsigned tag = (unsigned)found->witness.tag;
    bool is_loaded = found->kind == FOUND_LOADED;
    if (found->kind != FOUND_CONSTANT) {
        emit_immediate(self->code, is_loaded ? CMP_32 : CMP_8, is_loaded ? in(RDX) : found->tag,
                       (int32_t)tag);
        rule_out_if(self, IF_NOT_EQUAL, way);
    }
    if (found->kind == FOUND_CONSTANT || !tag_has_payload(tag)) {
        define_constant(self, target, found->witness);
        return;
    }
    forget(self, target, target + 1);
    Register holder = take_register(self, tag == TAG_FLOAT);
    if (is_loaded) {
        encode(self->code, tag == TAG_FLOAT ? BITS_TO_FLOAT : LOAD, holder, in(RAX));
    } else {
        encode(self->code, tag == TAG_FLOAT ? LOAD_FLOAT : LOAD, holder, found->payload);
    }
    define(self, target, tag, holder, found->witness);
}

// ---- Metatables ----

static void learn_metatable(Compiler *self, int table, Constant metatable) {
    FOR_ALIASES(self, table, alias) {
        slot_at(self, alias)->kind = metatable;
    }
}

void know_no_metatable(Compiler *self, int table) {
    if (slot_at(self, table)->kind != NO_METATABLE) {
        emit_immediate(self->code, CMP, FIELD(use(self, table), Table, metatable), 0);
        fail_if(self, IF_NOT_EQUAL);
        learn_metatable(self, table, NO_METATABLE);
    }
}

// Many programs make a `{__index = Class}` for every object, so such a one's identity is no use.
static bool looks_shared(const Compiler *self, Table *metatable) {
    const Shape *shape = shape_by_id(self, metatable->shape);
    Value index = metatable_lookup(self->vm, metatable, META_INDEX);
    return !self->is_cautious && self->attempts < MAX_SHAPE_ATTEMPTS &&
           (shape->unique || shape->count > MAX_INSTANCE_METATABLE_KEYS ||
            shape->id == SHAPE_DICTIONARY ||
            (index.tag == TAG_TABLE && index.as.table == metatable));
}

static void load_metatable(Compiler *self, int target, int object) {
    Table *metatable = metatable_of(self->vm, self->witnesses[object]);
    Value value = metatable ? table_value(metatable) : nil_value();
    bool is_table = tag_of(self, object) == TAG_TABLE;
    if (!is_table && tag_of(self, object) != TAG_USERDATA) {
        assume(self, ON_TYPE_METATABLES, 0, ANY_FIELD);
    } else if (!is_table || (!slot_at(self, object)->kind && !rely_on(self, object, false))) {
        Register holder = use(self, object);
        Place place =
            is_table ? FIELD(holder, Table, metatable) : FIELD(holder, Userdata, metatable);
        if (metatable && !looks_shared(self, metatable)) {
            holder = take_register(self, false);
            encode(self->code, LOAD, holder, place);
            encode(self->code, TEST, holder, in(holder));
            fail_if(self, IF_EQUAL);
            define(self, target, TAG_TABLE, holder, value);
            return;
        }
        Constant constant = metatable ? constant_for(self, value) : NO_METATABLE;
        encode(self->code, LOAD, RAX, constant_place(constant));
        encode(self->code, CMP, RAX, place);
        fail_if(self, IF_NOT_EQUAL);
        if (is_table) {
            learn_metatable(self, object, constant);
        }
    }
    define_constant(self, target, value);
}

static Outcome load_metamethod(Compiler *self, int metatable, Metamethod event) {
    int handler = scratch_slot(self), name = handler + SCRATCH_NAME;
    Found found = {.kind = FOUND_CONSTANT};
    if (tag_of(self, metatable) == TAG_TABLE) {
        define_constant(self, name, string_value(self->vm->metamethod_names[event]));
        TRY(locate(self, metatable, name, true, &found));
    }
    load_found(self, handler, &found, 0);
    self->locked = 0;
    return GO_ON;
}

Outcome find_metamethod(Compiler *self, int object, Metamethod event) {
    int metatable = scratch_slot(self) + SCRATCH_METATABLE;
    self->locked = 0;
    load_metatable(self, metatable, object);
    return load_metamethod(self, metatable, event);
}

// Whether the bits of its shape alone tell that the metatable lacks the metamethod.
static bool shape_shows_lack(const Compiler *self, const Table *metatable, Metamethod event) {
    return !(shape_by_id(self, metatable->shape)->metamethods >> event & 1);
}

static void test_metamethod_bit(Compiler *self, Register metatable, Metamethod event) {
    encode(self->code, LOAD_32, RAX, FIELD(metatable, Table, shape));
    encode(self->code, LOAD, RCX, FIELD(VM, Vm, shapes.by_id));
    encode(self->code, LOAD, RCX, at_index(RCX, RAX, 3, 0));
    emit_immediate(self->code, TEST_32, FIELD(RCX, Shape, metamethods), 1 << event);
}

Outcome know_metatable_lacks(Compiler *self, int metatable, Metamethod event) {
    const Slot *slot = slot_at(self, metatable);
    if ((slot->flags & IS_CONSTANT && !self->is_cautious) ||
        !shape_shows_lack(self, witness_table(self, metatable), event)) {
        return load_metamethod(self, metatable, event);
    }
    test_metamethod_bit(self, use(self, metatable), event);
    fail_if(self, IF_NOT_EQUAL);
    return GO_ON;
}

Outcome know_lack(Compiler *self, int object, Metamethod event) {
    Slot *slot = slot_at(self, object);
    if (slot->tag == TAG_TABLE &&
        (slot->kind == NO_METATABLE || (event == META_NEWINDEX && slot->flags & LACKS_NEWINDEX))) {
        return GO_ON;
    }
    const Table *metatable = metatable_of(self->vm, self->witnesses[object]);
    if (slot->tag != TAG_TABLE || slot->kind || rely_on(self, object, false) ||
        (metatable && !shape_shows_lack(self, metatable, event))) {
        return find_metamethod(self, object, event);
    }
    if (!metatable && self->attempts == 0) {
        know_no_metatable(self, object);
        return GO_ON;
    }
    encode(self->code, LOAD, RAX, FIELD(use(self, object), Table, metatable));
    encode(self->code, TEST, RAX, in(RAX));
    Address none = emit_skip(self->code, IF_EQUAL);
    test_metamethod_bit(self, RAX, event);
    land(self->code, none);
    fail_if(self, IF_NOT_EQUAL);
    FOR_ALIASES(self, object, alias) {
        slot_at(self, alias)->flags |= event == META_NEWINDEX ? LACKS_NEWINDEX : 0;
    }
    return GO_ON;
}
