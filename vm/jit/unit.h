// A unit is all the compiled code of one function, with what it inlines. It grows piece by piece as
// the program reaches new paths, and dies as a whole when something that it assumes stops holding.
#pragma once

#include "vm/jit/assembler.h"
#include "vm/jit/jit.h"

// While compiled code runs, these hold the root frame's base, the VM, the tracer's context and the
// blocks left until the next dump. RAX, RCX, RDX, XMM0 and XMM1 hold nothing between instructions.
//
// A call passes the callee's base in BASE, with its header and arguments in memory and their number
// in ECX. It returns the number of results in ECX, the first in RAX with its tag (nil if there is
// none) in EDX, and result i > 0 in base[i]. BASE and the header are as they were.
#define BASE RBX
#define VM R15
#define CONTEXT R14
#define COUNTDOWN R13

// An index into the pool. Objects there are held weakly: a unit dies with any of its own.
typedef uint32_t Constant;

typedef enum { MARK_PROGRAM, MARK_ALLOCATION, MARK_GROWTH, MARK_TRANSFER, MARK_COUNTING } MarkKind;

// What the code from `start` on stands for, up to the next mark; likewise in the cold stream.
typedef struct {
    Address start;
    Address cold_start;
    uint32_t line;
    MarkKind kind;
    const struct Activation *activation;
    const Instruction *pc;
    const struct Tally *tally;
} Mark;

typedef struct Unit {
    struct Unit *next;
    Prototype *prototype;
    bool is_dead;
    uint64_t birth;
    Stream hot;
    Stream cold;
    struct Activation *root;
    size_t extent;        // The stack slots that its frames take, from the root's base.
    Address extent_check; // Just after that number in the prologue.
    Constant warmth;      // A draft counts its calls and loop rounds down here.
    size_t translated;    // Instructions so far.
    LIST(Constant) constants;
    LIST(uint32_t) shapes;
    struct Assumption *assumptions;
    LIST(Mark) marks;
    struct UnitNames *names;
    struct ArenaBlock *arena;
} Unit;

// What compiled code saves when it stops.
typedef struct {
    uint64_t of[REGISTER_COUNT];
} Registers;

// The start of the data area.
typedef struct {
    alignas(16) uint64_t sign_bit[2];
    uint64_t other_bits[2];
    uint64_t no_entry[3]; // An Entry that holds nil.
    Registers saved;
    Payload pool[];
} Data;

#define DATA(member) at_address(CODE_SIZE + offsetof(Data, member))

// Code that all units share; stubs.c describes each.
typedef struct {
    Address run;
    Address stop;
    Address leave_entering;
    Address leave_returning;
    Address leave_after_step;
    Address pad;
    Address call_native[2];     // Untraced and traced.
    Address call_preserving[2]; // Without and with the XMM registers.
    Address find_edge;
    Address run_entered;
    Address allocate; // The last one.
} Stubs;

enum { ASSUMPTION_BUCKETS = 2048 };

typedef struct Jit {
    CodeMemory memory;
    Data *data;
    Stream shared;
    Stubs stubs;
    Unit *units;
    size_t unit_count;
    bool has_new_dead;
    uint8_t exit_event;      // Why an Exit is leaving for the interpreter, for the tracer; or 0.
    LIST(uint8_t) pool_tags; // Nil where the pool has a free place.
    LIST(Constant) free_constants;
    LIST(Constant) young_constants;
    struct Compiler *compiler;
    struct Reports *reports;
    struct Assumption *assumptions[ASSUMPTION_BUCKETS];
} Jit;

static inline const void *code_pointer(const Jit *jit, Address address) {
    return jit->memory.executable + address;
}
static inline Place constant_place(Constant constant) {
    return at_address(CODE_SIZE + offsetof(Data, pool) + constant * sizeof(Payload));
}

Unit *unit_of(Vm *vm, Prototype *prototype);
// Zeroed memory that lives as long as the unit.
void *unit_allocate(Unit *unit, size_t size);
Constant unit_constant(Jit *jit, Unit *unit, Value value);
// Keeps the shape's id from being used for another.
void unit_uses_shape(Unit *unit, uint32_t shape);
// Discards a draft, so that its function is compiled in earnest.
void unit_promote(Vm *vm, Unit *unit);
void unit_assumes(Jit *jit, Unit *unit, Dependency dependency);
// Frees the dead units to which no native stack can return. No compiled code runs on this Level.
void units_reclaim(Vm *vm);
// Makes sure that one more piece of compilation fits, at the price of all compiled code if need be.
bool units_have_room(Vm *vm);
