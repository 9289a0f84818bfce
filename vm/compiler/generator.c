// Collects a function's instructions, constants and locals, and turns them into a prototype.
#include "vm/compiler/generator.h"

#include <stdlib.h>

enum { MAX_CODE_SIZE = 1 << 27, HUGE_ARRAY_BYTES = 1 << 20 };

void generator_open(Generator *generator, Compilation *compilation, int line) {
    *generator = (Generator){
        .compilation = compilation, .id = ++compilation->function_count, .line = line ? line : 1};
}

// ---- Instructions ----

NEVER_INLINE static void grow_code(Generator *generator) {
    Compilation *compilation = generator->compilation;
    if (generator->code_size >= MAX_CODE_SIZE) {
        compilation_fail(compilation, generator->line, "function has too many instructions");
    }
    size_t capacity = generator->code_capacity += 256;
    generator->code = scratch_reserve(compilation, SCRATCH_CODE, capacity * sizeof(Instruction));
    generator->lines = scratch_reserve(compilation, SCRATCH_LINES, capacity * sizeof(int32_t));
}

Instruction *emit(Generator *generator, int line, Opcode opcode, int a, int b, int c, int32_t x) {
    if (UNLIKELY(generator->code_size == generator->code_capacity)) {
        grow_code(generator);
    }
    if (line != LINE_OF_NEXT) {
        generator->line = line;
    }
    generator->lines[generator->code_size] = line;
    Instruction *instruction = &generator->code[generator->code_size++];
    *instruction =
        (Instruction){.opcode = opcode, .a = (uint8_t)a, .b = (uint8_t)b, .c = (uint8_t)c, .x = x};
    return instruction;
}

// The last instruction, if every path to the next one passes it.
static Instruction *sole_predecessor(const Generator *generator) {
    return generator->last_target == generator->code_size
               ? nullptr
               : &generator->code[generator->code_size - 1];
}

void emit_nils(Generator *generator, int line, int first, int count) {
    Instruction *previous = sole_predecessor(generator);
    if (previous && previous->opcode == OP_LOAD_NIL && previous->a + previous->b == first) {
        previous->b += count;
    } else {
        emit(generator, line, OP_LOAD_NIL, first, count, 0, 0);
    }
}

int32_t string_index(Generator *generator, Symbol *symbol) {
    if (symbol->constant_owner != generator->id) {
        symbol->constant_owner = generator->id;
        symbol->constant_index = generator->constant_count++;
        Value *constants = scratch_reserve(generator->compilation, SCRATCH_CONSTANTS,
                                           generator->constant_count * sizeof(Value));
        constants[symbol->constant_index] = string_value(symbol->string);
    }
    return (int32_t)symbol->constant_index;
}

void set_constant(Generator *generator, Instruction *instruction, const Expression *constant) {
    instruction->c = constant->operation;
    instruction->constant = constant->payload;
    if (constant->operation == TAG_STRING) {
        instruction->constant.string = constant->symbol->string;
        int32_t index = string_index(generator, constant->symbol);
        if (instruction->opcode == OP_LOAD_CONSTANT) {
            instruction->x = index; // For dumps.
        }
    }
}

// ---- Jumps ----

void jumps_add(Generator *generator, Jumps *jumps) {
    generator->code[generator->code_size - 1].x = (int32_t)*jumps;
    *jumps = generator->code_size;
}

bool can_fall_through(const Generator *generator) {
    const Instruction *previous = sole_predecessor(generator);
    return !previous || !(opcode_info[previous->opcode].effects & ENDS);
}

void emit_jump(Generator *generator, int line, Jumps *jumps) {
    if (can_fall_through(generator)) {
        emit(generator, line, OP_JUMP, 0, 0, 0, 0);
        jumps_add(generator, jumps);
    }
}

uint32_t mark_target(Generator *generator) {
    return generator->last_target = generator->code_size;
}

void jumps_land(Generator *generator, Jumps jumps) {
    while (jumps) {
        uint32_t position = jumps - 1;
        jumps = (Jumps)generator->code[position].x;
        generator->code[position].x = (int32_t)(mark_target(generator) - position);
    }
}

void emit_backward(Generator *generator, int line, Opcode opcode, int a, int b, uint32_t target) {
    emit(generator, line, opcode, a, b, 0, (int32_t)target - (int32_t)generator->code_size);
}

// ---- Registers and variables ----

[[noreturn]] static void fail_registers(Generator *generator) {
    compilation_fail(generator->compilation, generator->line,
                     "function or expression needs too many registers");
}

void use_registers(Generator *generator, int end) {
    if (end > generator->frame_size) {
        if (end > MAX_REGISTERS) {
            fail_registers(generator);
        }
        generator->frame_size = end;
    }
}

int reserve_registers(Generator *generator, int count) {
    generator->free += count;
    use_registers(generator, generator->free);
    return generator->free - count;
}

int count_operand(Generator *generator, int count) {
    if (count >= UINT8_MAX) {
        fail_registers(generator);
    }
    return count + 1;
}

void variable_enter(Generator *generator, Variable *variable, int slot) {
    generator->innermost = variable;
    generator->depth++;
    if (variable->constant) {
        return;
    }
    variable->slot = (uint8_t)slot;
    variable->info = generator->local_count++;
    LocalInfo *locals = scratch_reserve(generator->compilation, SCRATCH_LOCALS,
                                        generator->local_count * sizeof(LocalInfo));
    locals[variable->info] = (LocalInfo){
        .name = variable->name->string, .start = generator->code_size, .slot = variable->slot};
}

void variables_leave(Generator *generator, int depth) {
    LocalInfo *locals = generator->compilation->scratch[SCRATCH_LOCALS].items;
    for (; generator->depth > depth; generator->depth--) {
        const Variable *variable = generator->innermost;
        generator->innermost = variable->previous;
        if (!variable->constant) {
            locals[variable->info].end = generator->code_size;
            generator->free = variable->slot;
        }
    }
}

// ---- The prototype ----

// Going backwards, a jump's target has been dealt with already, so one step reaches a chain's end.
static void thread_jumps_and_fill_lines(Generator *generator) {
    for (uint32_t position = generator->code_size - 1; position-- > 0;) {
        Instruction *instruction = &generator->code[position];
        bool is_branch =
            instruction->opcode == OP_JUMP ||
            (instruction->opcode >= OP_TEST && instruction->opcode <= OP_GREATER_EQUAL_CONSTANT);
        if (is_branch && instruction[instruction->x].opcode == OP_JUMP) {
            instruction->x += instruction[instruction->x].x;
        }
        if (generator->lines[position] == LINE_OF_NEXT) {
            generator->lines[position] = generator->lines[position + 1];
        }
    }
}

static void *copy_scratch(Compilation *compilation, ScratchKind kind, size_t count, size_t size) {
    Scratch *scratch = &compilation->scratch[kind];
    // A huge array is handed over, so that it is never in memory twice.
    void *trimmed =
        count * size > HUGE_ARRAY_BYTES ? realloc(scratch->items, count * size) : nullptr;
    if (trimmed) {
        *scratch = (Scratch){nullptr, 0};
        return trimmed;
    }
    void *copy = prototype_array_new(compilation->thread, count, size);
    return copy ? memcpy(copy, scratch->items, count * size) : nullptr;
}

static UpvalueInfo describe_upvalue(const Function *function, const Variable *variable) {
    UpvalueInfo info = {.name = variable->name->string,
                        .in_register = variable->owner == function->parent,
                        .index = variable->slot,
                        .immutable = !variable->assigned};
    if (!info.in_register) {
        for (info.index = 0; function->parent->upvalues[info.index] != variable; info.index++) {
        }
    }
    return info;
}

Prototype *generator_close(Generator *generator, const Function *function) {
    Compilation *compilation = generator->compilation;
    Thread *thread = compilation->thread;
    thread_jumps_and_fill_lines(generator);

    Prototype *prototype = prototype_new(thread);
    prototype->source = compilation->source;
    prototype->name = function->name;
    prototype->first_line = function->first_line;
    prototype->last_line = function->parent ? function->end_line : 0;
    prototype->is_vararg = function->is_vararg;
    prototype->frame_size = (uint8_t)generator->frame_size;
    for (const Variable *variable = function->parameters; variable; variable = variable->next) {
        prototype->parameter_count++;
    }

    // Each count follows its array, so running out of memory leaves a prototype that can be freed.
    uint32_t size = generator->code_size;
    prototype->code = copy_scratch(compilation, SCRATCH_CODE, size, sizeof(Instruction));
    prototype->code_size = size;
    prototype->lines = copy_scratch(compilation, SCRATCH_LINES, size, sizeof(int32_t));
    prototype->constants =
        copy_scratch(compilation, SCRATCH_CONSTANTS, generator->constant_count, sizeof(Value));
    prototype->constant_count = generator->constant_count;
    prototype->locals =
        copy_scratch(compilation, SCRATCH_LOCALS, generator->local_count, sizeof(LocalInfo));
    prototype->local_count = generator->local_count;
    prototype->upvalues = prototype_array_new(thread, function->upvalue_count, sizeof(UpvalueInfo));
    prototype->upvalue_count = (uint8_t)function->upvalue_count;
    for (int index = 0; index < function->upvalue_count; index++) {
        prototype->upvalues[index] = describe_upvalue(function, function->upvalues[index]);
    }
    prototype->children = prototype_array_new(thread, function->child_count, sizeof(Prototype *));
    return prototype;
}
