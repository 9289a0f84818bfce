// A compiled Lua function, shared by its closures.
#pragma once

#include "vm/bytecode/bytecode.h"
#include "vm/runtime/object.h"

enum { MAX_REGISTERS = 255 };

typedef struct {
    String *name;     // nullptr if stripped.
    bool in_register; // The cell is in the enclosing function's register, not among its upvalues.
    uint8_t index;
    bool immutable; // No statement anywhere assigns the variable after its declaration.
} UpvalueInfo;

// A local in scope keeps its value alive, so the collector reads these: stripping removes only the
// names. The register holds a value at every instruction of [start, end), however it is reached.
typedef struct {
    String *name;
    uint32_t start;
    uint32_t end;
    uint8_t slot;
} LocalInfo;

// The arrays come from malloc, and are freed with the prototype.
struct Prototype {
    OBJECT_HEADER;
    uint8_t parameter_count;
    bool is_vararg;
    uint8_t frame_size;
    uint8_t upvalue_count;
    Instruction *code;
    Value *constants;

    // Filled by the runtime.
    const void *entry; // Where compiled code calls it.
    union {
        uint64_t heat;     // Grows with each call; see vm->heat_limit.
        const void *start; // Then: compiled code for a frame that is ready.
    };
    uint8_t closures_made; // Saturates at 2.
    uint8_t invalidations;
    bool is_very_hot; // Its draft has run so much that the best code is worth its cost.
    struct Analysis *analysis;
    struct Unit *unit;
    struct TracedFunction *traced;
    Prototype *parent;
    size_t external_bytes;

    uint32_t code_size;
    uint32_t constant_count;
    uint32_t child_count;
    uint32_t local_count;
    Prototype **children;
    UpvalueInfo *upvalues;
    LocalInfo *locals; // In order of declaration.
    int32_t *lines;    // One for each instruction; nullptr if stripped.
    String *source;    // nullptr if stripped.
    String *name;      // As declared ("fib", "Tree:insert") or assigned; nullptr if anonymous.
    int32_t first_line;
    int32_t last_line;
};

// All zero. Call it between gc_pause() and gc_unpause().
Prototype *prototype_new(Thread *thread);
// Readies a filled prototype to run. Its children are finished first.
void prototype_finish(Thread *thread, Prototype *prototype);
void prototype_release(Vm *vm, Prototype *prototype);

static inline int prototype_line(const Prototype *prototype, const Instruction *pc) {
    return prototype->lines ? prototype->lines[pc - prototype->code] : -1;
}
