#include "vm/bytecode/prototype.h"

#include "vm/jit/jit.h"
#include "vm/runtime/table.h"

#include <stdlib.h>

Prototype *prototype_new(Thread *thread) {
    Prototype *prototype = gc_alloc_fixed(thread, TAG_PROTOTYPE, sizeof *prototype);
    *prototype = (Prototype){.tag = prototype->tag, .flags = prototype->flags};
    return prototype;
}

void prototype_finish(Thread *thread, Prototype *prototype) {
    Vm *vm = thread->vm;
    for (size_t i = 0; i < prototype->child_count; i++) {
        prototype->children[i]->parent = prototype;
    }
    for (size_t i = 0; i < prototype->code_size; i++) {
        Instruction *instruction = &prototype->code[i];
        if (instruction->opcode == OP_NEW_TABLE) {
            instruction->site = allocation_site_new(vm, instruction->b);
        }
    }
    jit_prototype_made(vm, prototype);
    prototype->external_bytes = prototype->code_size * (sizeof(Instruction) + sizeof(int32_t)) +
                                prototype->constant_count * sizeof(Value) +
                                prototype->local_count * sizeof(LocalInfo) +
                                prototype->upvalue_count * sizeof(UpvalueInfo);
    gc_account(vm, (ptrdiff_t)prototype->external_bytes);
}

void prototype_release(Vm *vm, Prototype *prototype) {
    // Only a finished prototype has sites.
    for (size_t i = 0; prototype->external_bytes && i < prototype->code_size; i++) {
        if (prototype->code[i].opcode == OP_NEW_TABLE) {
            allocation_site_free(vm, prototype->code[i].site);
        }
    }
    gc_account(vm, -(ptrdiff_t)prototype->external_bytes);
    free(prototype->analysis);
    free(prototype->traced);
    free(prototype->code);
    free(prototype->constants);
    free(prototype->children);
    free(prototype->upvalues);
    free(prototype->locals);
    free(prototype->lines);
}
