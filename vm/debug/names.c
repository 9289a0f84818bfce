#include "vm/debug/names.h"

static const Name no_name;

static bool is_in_scope(const Prototype *prototype, const LocalInfo *local, const Instruction *pc) {
    uint32_t position = (uint32_t)(pc - prototype->code);
    return local->start <= position && position < local->end;
}

const LocalInfo *local_by_number(const Prototype *prototype, const Instruction *pc, int number) {
    for (uint32_t index = 0; index < prototype->local_count; index++) {
        if (is_in_scope(prototype, &prototype->locals[index], pc) && --number == 0) {
            return &prototype->locals[index];
        }
    }
    return nullptr;
}

// The latest one wins: a loop's variable may share the register of its hidden counter.
const char *local_name(const Prototype *prototype, const Instruction *pc, int slot) {
    for (uint32_t index = prototype->local_count; index-- > 0;) {
        const LocalInfo *local = &prototype->locals[index];
        if (local->slot == slot && is_in_scope(prototype, local, pc)) {
            return local->name ? local->name->bytes : nullptr;
        }
    }
    return nullptr;
}

Name upvalue_name(const Prototype *prototype, int index) {
    const String *name = prototype->upvalues[index].name;
    return (Name){"upvalue", name ? name->bytes : "?"};
}

static bool writes(const Instruction *instruction, int slot) {
    int first = instruction->a;
    switch (instruction->opcode) {
    case OP_LOAD_NIL:
        return slot >= first && slot < first + instruction->b;
    case OP_METHOD:
        return slot == first || slot == first + HEADER_SLOTS;
    case OP_CALL:
    case OP_TAIL_CALL:
    case OP_VARARG:
    case OP_ITERATE_CALL:
        return slot >= first;
    default: {
        OperandRole role = opcode_info[instruction->opcode].a;
        return slot == first && (role == ROLE_WRITE || role == ROLE_UPDATE);
    }
    }
}

// The instruction that gave the register its value on every path to `pc`, or nullptr.
static const Instruction *find_writer(const Prototype *prototype, const Instruction *pc, int slot) {
    const Instruction *writer = pc;
    do {
        if (writer == prototype->code) {
            return nullptr;
        }
    } while (!writes(--writer, slot));
    for (const Instruction *jump = prototype->code; jump < writer; jump++) {
        if (opcode_info[jump->opcode].x == ROLE_JUMP && jump + jump->x > writer &&
            jump + jump->x <= pc) {
            return nullptr;
        }
    }
    return writer;
}

static Name as_local(const Prototype *prototype, const Instruction *pc, int slot) {
    const char *text = local_name(prototype, pc, slot);
    return text ? (Name){"local", text} : no_name;
}

// Names a variable or a constant, and nothing that would need another search. For anything else,
// `*writer` is the instruction that computed it, if one is known.
static Name simple_name(const Prototype *prototype, const Instruction *pc, int slot,
                        const Instruction **writer) {
    Name local = as_local(prototype, pc, slot);
    const Instruction *found = *writer = local.kind ? nullptr : find_writer(prototype, pc, slot);
    if (!found) {
        return local;
    }
    if (found->opcode == OP_MOVE || found->opcode == OP_GET_CELL) {
        return as_local(prototype, found, found->b);
    }
    if (found->opcode == OP_GET_UPVALUE) {
        return upvalue_name(prototype, found->b);
    }
    if (found->opcode == OP_LOAD_CONSTANT && found->c == TAG_STRING) {
        return (Name){"constant", found->constant.string->bytes};
    }
    return no_name;
}

static bool is_constant(Name name) {
    return name.kind && strcmp(name.kind, "constant") == 0;
}

static const char *field_kind(Name table) {
    return table.kind && !is_constant(table) && strcmp(table.text, "_ENV") == 0 ? "global"
                                                                                : "field";
}

static const char *key_text(const Prototype *prototype, const Instruction *instruction) {
    return prototype->constants[instruction->x].as.string->bytes;
}

Name register_name(const Prototype *prototype, const Instruction *pc, int slot) {
    const Instruction *writer;
    const Instruction *ignored;
    Name name = simple_name(prototype, pc, slot, &writer);
    if (!writer) {
        return name;
    }
    switch (writer->opcode) {
    case OP_GET_GLOBAL:
        return (Name){field_kind(upvalue_name(prototype, writer->b)), key_text(prototype, writer)};
    case OP_GET_FIELD:
        return (Name){field_kind(simple_name(prototype, writer, writer->b, &ignored)),
                      key_text(prototype, writer)};
    case OP_GET_ELEMENT: // The reference has a special instruction only for these keys.
        return (Name){"field", writer->x <= UINT8_MAX ? "integer index" : "?"};
    case OP_GET_INDEX: {
        Name key = simple_name(prototype, writer, writer->c, &ignored);
        bool is_long_method =
            writer->b == writer->a + HEADER_SLOTS && writer->c == writer->a && is_constant(key);
        return (Name){is_long_method
                          ? "method"
                          : field_kind(simple_name(prototype, writer, writer->b, &ignored)),
                      is_constant(key) ? key.text : "?"};
    }
    case OP_METHOD:
        return slot == writer->a ? (Name){"method", key_text(prototype, writer)} : no_name;
    default:
        return name;
    }
}

Name callee_name(const Vm *vm, const Prototype *prototype, const Instruction *pc) {
    if (pc->opcode == OP_CALL || pc->opcode == OP_TAIL_CALL) {
        return register_name(prototype, pc, pc->a);
    }
    if (pc->opcode == OP_ITERATE_CALL) {
        return (Name){"for iterator", "for iterator"};
    }
    Metamethod metamethod = opcode_info[pc->opcode].metamethod;
    if (metamethod == META_NONE) {
        return no_name;
    }
    return (Name){"metamethod", vm->metamethod_names[metamethod]->bytes + strlen("__")};
}
