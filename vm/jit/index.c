// Reading from tables, and their length.
#include "vm/jit/lookup.h"

#include "vm/interp/slow.h"
#include "vm/runtime/table.h"
#include "vm/trace/hooks.h"

// ---- Results ----

static void pass_object_on(Compiler *self) {
    const Instruction *pc = running(self);
    if (pc->opcode == OP_METHOD) {
        define_copy(self, slot_of(self, pc->a + HEADER_SLOTS), slot_of(self, pc->b));
    }
}

Outcome finish_with_slot(Compiler *self, int result) {
    pass_object_on(self);
    define_copy(self, slot_of(self, running(self)->a), result);
    forget(self, result, result + 1);
    return go_to(self, running(self) + 1);
}

static Outcome finish_loaded(Compiler *self, Value witness) {
    forget(self, scratch_slot(self), MAX_SLOTS);
    self->state.at.phase = PHASE_LOADED;
    self->attempts = 0;
    self->returned = witness;
    self->returned_count = witness.tag == TAG_UNKNOWN ? -1 : 1;
    return MOVED;
}

Outcome finish_with_found(Compiler *self, const Found *found, bool nil_is_final) {
    if (found->kind == FOUND_CONSTANT ||
        (found->kind == FOUND_IN_MEMORY && !(self->tried & TRIED_FUSED_LOAD))) {
        load_found(self, scratch_slot(self), found, TRIED_FUSED_LOAD);
        return finish_with_slot(self, scratch_slot(self));
    }
    if (found->kind == FOUND_IN_MEMORY) {
        encode(self->code, LOAD_8, RDX, found->tag);
        encode(self->code, LOAD, RAX, found->payload);
    }
    if (!nil_is_final) {
        encode(self->code, TEST_32, RDX, in(RDX));
        fail_if(self, IF_EQUAL);
    }
    return finish_loaded(self, found->witness);
}

Outcome translate_loaded(Compiler *self) {
    int result = scratch_slot(self);
    if (self->returned_count < 0 && specializes_result(self)) {
        return defer(self);
    }
    if (specializes_result(self)) {
        load_found(self, result, &(Found){.kind = FOUND_LOADED, .witness = self->returned}, 0);
        return finish_with_slot(self, result);
    }
    result = running(self)->opcode == OP_METHOD ? result : slot_of(self, running(self)->a);
    encode(self->code, STORE, RAX, payload_place(result));
    encode(self->code, STORE, RDX, tag_place(result));
    define_in_memory(self, result, TAG_UNKNOWN,
                     self->returned_count < 0 ? no_witness() : self->returned);
    return running(self)->opcode == OP_METHOD ? finish_with_slot(self, result) : GO_ON;
}

// ---- Look-ups in C, for what is too varied to compile. An unknown tag asks for the slow path.
// ----

static Value look_up_field(Vm *vm, const String *key, Value object) {
    Value found;
    trace_look_up(vm);
    return field_find(vm, object, key, &found) ? found : no_witness();
}

static Value look_up_uncached(Vm *vm, const String *key, Value object) {
    Value found;
    trace_look_up(vm);
    return method_look_up(vm, object, key, &found) ? found : no_witness();
}

static Value look_up_key(Vm *vm, const Table *table, Value key) {
    Value found = table_get(vm, table, key);
    if (is_nil(found) && table->metatable &&
        !is_nil(metatable_lookup(vm, table->metatable, META_INDEX))) {
        bool is_field = key.tag == TAG_STRING && string_is_short(key.as.string);
        return is_field && field_find(vm, table_value((Table *)table), key.as.string, &found)
                   ? found
                   : no_witness();
    }
    return found;
}

static Outcome index_in_c(Compiler *self, int object, int key) {
    bool is_field = opcode_info[running(self)->opcode].x == ROLE_KEY;
    if (self->tried & TRIED_HELPER || (!is_field && tag_of(self, object) != TAG_TABLE)) {
        return GIVE_UP;
    }
    prepare_pure_call(self);
    load_payload(self, RSI, is_field ? key : object);
    load_payload(self, RDX, is_field ? object : key);
    load_tag(self, RCX, is_field ? object : key);
    emit_move(self->code, RDI, VM);
    finish_pure_call(self, bypasses_caches(self) ? (void *)look_up_uncached
                           : is_field            ? (void *)look_up_field
                                                 : (void *)look_up_key);
    emit_immediate(self->code, CMP_32, in(RDX), TAG_UNKNOWN);
    rule_out_if(self, IF_EQUAL, TRIED_HELPER);
    return finish_loaded(self, no_witness());
}

// ---- Look-ups inline ----

// GO_ON if the table's __index must be asked.
static Outcome index_table(Compiler *self, int table, int key, bool is_class) {
    const Table *witness = self->witnesses[table].as.table;
    bool is_absent = is_nil(table_get(self->vm, witness, self->witnesses[key]));
    bool has_handler = !is_nil(metatable_lookup(self->vm, witness->metatable, META_INDEX));
    bool nil_is_final = !has_handler && (is_absent || self->tried & TRIED_FUSED_LOAD ||
                                         slot_at(self, table)->kind == NO_METATABLE);
    Found found;
    TRY(nil_is_final ? know_lack(self, table, META_INDEX) : GO_ON);
    TRY(locate(self, table, key, is_class, &found));
    if (!is_absent || !has_handler) {
        return finish_with_found(self, &found, nil_is_final);
    }
    load_found(self, scratch_slot(self), &found, 0);
    return GO_ON;
}

static Outcome index_inline(Compiler *self, int object, int key) {
    int handler = scratch_slot(self), holder = object, written_key = key;
    TRY(know_tag(self, key));
    if (!can_inspect(self, object) || !has_witness(self, key)) {
        return defer(self);
    }
    TRY(normalize_key(self, &key));
    for (int links = 0; links < MAX_INLINE_LINKS; links++) {
        if (tag_of(self, holder) == TAG_TABLE) {
            TRY(index_table(self, holder, key, links > 0));
        }
        TRY(find_metamethod(self, holder, META_INDEX));
        if (is_function(self->witnesses[handler])) {
            return call_handler(self, (int[]){holder, written_key}, 2);
        }
        if (tag_of(self, handler) != TAG_TABLE) {
            break;
        }
        if (!self->is_cautious && self->attempts < MAX_TAG_ATTEMPTS) {
            know_identity(self, handler);
        }
        holder = handler + SCRATCH_HOLDER;
        define_copy(self, holder, handler);
        forget(self, handler, handler + 1);
        self->locked = 0;
    }
    return GIVE_UP;
}

Outcome find_operands(Compiler *self, unsigned object_operand, int *object, int *key) {
    const Instruction *pc = running(self);
    OperandRole key_role = opcode_info[pc->opcode].x;
    *object = slot_of(self, object_operand);
    *key = key_role == ROLE_NONE ? slot_of(self, pc->c) : scratch_slot(self) + SCRATCH_KEY;
    if (pc->opcode == OP_GET_GLOBAL || pc->opcode == OP_SET_GLOBAL) {
        *object = scratch_slot(self) + SCRATCH_OBJECT;
        TRY(load_upvalue(self, *object, object_operand));
    }
    TRY(know_tag(self, *object));
    if (key_role != ROLE_NONE) {
        define_constant(self, *key,
                        key_role == ROLE_KEY ? running_prototype(self)->constants[pc->x]
                                             : integer_value(pc->x));
    }
    return GO_ON;
}

Outcome translate_index(Compiler *self) {
    int object, key;
    TRY(find_operands(self, running(self)->b, &object, &key));
    Outcome outcome = self->attempts < MAX_ATTEMPTS && !bypasses_caches(self)
                          ? index_inline(self, object, key)
                          : GIVE_UP;
    return outcome == GIVE_UP ? index_in_c(self, object, key) : outcome;
}

// ---- Length ----

Outcome load_length(Compiler *self, int target, int table) {
    Assembler *code = self->code;
    const Table *witness = self->witnesses[table].as.table;
    uint32_t length = witness->array_length;
    if (self->tried & TRIED_FAST_PATH) {
        return GIVE_UP;
    }
    Register holder = use(self, table), result = take_register(self, false);
    encode(code, LOAD_32, result, FIELD(holder, Table, array_length));
    emit_immediate(code, CMP_32, in(result), 1);
    Address empty = emit_skip(code, IF_BELOW);
    encode(code, LOAD, RAX, FIELD(holder, Table, array));
    encode(code, SUB, RAX, in(result));
    emit_immediate(code, CMP_8, at(RAX, 0), TAG_NIL);
    land(code, empty);
    rule_out_if(self, IF_EQUAL, TRIED_FAST_PATH);
    if (length && *vector_tag(witness->array, length - 1) == TAG_NIL) {
        self->heap_is_stale = true;
    }
    define(self, target, TAG_INTEGER, result, integer_value(length));
    return GO_ON;
}

Outcome translate_length(Compiler *self) {
    int target = slot_of(self, running(self)->a), object = slot_of(self, running(self)->b);
    TRY(know_tag(self, object));
    if (tag_of(self, object) == TAG_STRING) {
        load_string_length(self, target, object);
        return GO_ON;
    }
    if (self->attempts >= MAX_ATTEMPTS) {
        return GIVE_UP;
    }
    if (!can_inspect(self, object)) {
        return defer(self);
    }
    if (tag_of(self, object) != TAG_TABLE ||
        !is_nil(metamethod_of(self->vm, self->witnesses[object], META_LEN))) {
        return call_binary_metamethod(self, META_LEN, object, object);
    }
    TRY(know_lack(self, object, META_LEN));
    return load_length(self, target, object);
}

void load_string_length(Compiler *self, int target, int string) {
    Value length = has_witness(self, string)
                       ? integer_value((int64_t)self->witnesses[string].as.string->length)
                       : no_witness();
    if (is_constant(self, string)) {
        define_constant(self, target, length);
        return;
    }
    Register holder = use(self, string), result = take_register(self, false);
    encode(self->code, LOAD, result, FIELD(holder, String, length));
    define(self, target, TAG_INTEGER, result, length);
}
