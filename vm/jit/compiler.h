// The compiler: lazy basic-block versioning, straight from bytecode to machine code.
//
// It always starts where the program has stopped, so it can look at real values ("witnesses"). It
// emits code for what it sees, behind guards, and follows the path that the program is about to
// take. Every other way out is a stub: when the program gets there, compilation goes on from the
// State saved with it. Where paths meet, code is shared between States that are alike enough.
#pragma once

#include "vm/bytecode/analysis.h"
#include "vm/jit/unit.h"
#include "vm/trace/tally.h"

// ---- What is known at a point in the code ----

// Slots number the stack from the root frame's header on, through all inlined frames.
enum { MAX_SLOTS = 256, ROOT_BASE = HEADER_SLOTS, SCRATCH_SLOTS = 10 };
// What the scratch slots past a metamethod's frame are used for.
enum { SCRATCH_OBJECT = 5, SCRATCH_KEY, SCRATCH_HOLDER, SCRATCH_METATABLE, SCRATCH_NAME };
enum { TAG_UNKNOWN = 0xff };

enum {
    IS_DIRTY = 1, // The payload is not in the stack.
    IS_CONSTANT = 2,
    IS_YOUNG = 4,   // Allocated with no chance of a collection since: stores need no barrier.
    IS_PRIVATE = 8, // A table that only slots of this identity refer to.
    LACKS_NEWINDEX = 16,
};

enum { KIND_UNKNOWN, NO_METATABLE, FIRST_CONSTANT };

// A slot whose tag is unknown lies in the stack, and nothing else is known of it.
typedef struct {
    uint8_t tag;
    uint8_t memory_tag; // What the stack holds as its tag.
    uint8_t holder;     // The Register with its payload.
    uint8_t flags;
    uint8_t capacity;  // Of a table's inline slots, if not 0.
    uint8_t index;     // Its own number; set only in a Snapshot.
    uint16_t identity; // Slots with the same one, other than 0, hold the same value.
    uint32_t shape;
    Constant kind;     // A table's metatable, or a closure's prototype.
    uint64_t constant; // The payload; for a table, closure or cell, its Constant.
} Slot;

// A frame of the unit: its root, an inlined function, an inlined pcall, or a real call.
typedef struct Activation {
    struct Activation *parent;
    struct Activation *first_child;
    struct Activation *sibling;
    Prototype *prototype; // nullptr for the last two.
    const Instruction *caller_pc;
    struct Version **versions; // A list for each instruction.
    uint8_t *passes; // For each instruction: the paths that have gone by without a version.
    uint8_t origin;  // Where its arguments start,
    uint8_t base;    // and its registers.
    FrameKind kind;
    uint8_t flags;
    uint8_t depth;
    uint8_t tail_calls; // That led to it.
} Activation;

typedef enum : uint8_t {
    PHASE_ARRIVING, // At an instruction, whose block has not been counted if it starts one.
    PHASE_EXECUTING,
    PHASE_LOADED,   // The instruction's result is in RAX and EDX.
    PHASE_RETURNED, // The activation is a real call, and has just returned.
} Phase;

enum { NO_OPEN_LIST = 0, DYNAMIC_TOP = 0xffff };

typedef struct {
    Activation *activation;
    const Instruction *pc;
    const struct Version *peeled; // The peeled loop that this path lies in.
    const Tally *tally;           // Its open calls are the innermost activations.
    uint16_t open_top;            // The slot after an open list.
    Phase phase;
    uint8_t linked_depth; // The activations down to here have their headers in the stack.
    bool has_called;      // Since the last loop header, so registers are not worth peeling for.
} Position;

typedef struct {
    Position at;
    unsigned end; // No slot from here on is known.
    unsigned last_identity;
    Slot slots[MAX_SLOTS];
} State;

// A State, packed.
typedef struct {
    Position at;
    uint16_t size;
    alignas(8) uint8_t bytes[];
} Snapshot;

// ---- Ways out ----

typedef enum : uint8_t {
    EXIT_COMPILE,    // To code that does not exist yet.
    EXIT_DEFER,      // The same, by a jump that can go once the code follows it.
    EXIT_ALLOCATION, // To the collector, and back.
    EXIT_INTERRUPT,
    EXIT_COUNTDOWN,
    EXIT_PROMOTE,
    EXIT_INTERPRET,
} ExitKind;

// Ways to compile an instruction that a failed guard has ruled out.
enum {
    TRIED_FUSED_LOAD = 1,
    TRIED_FAST_PATH = 2,
    TRIED_HELPER = 4,
    TRIED_ARRAY = 8,
    TRIED_DICTIONARY = 16,
    TRIED_SLOTS = 32,
    COUNTED_MISS = 128,
};

typedef struct {
    const Snapshot *snapshot;
    Address jump;
    Address retry; // For EXIT_ALLOCATION,
    uint16_t size; // with the bytes wanted.
    ExitKind kind;
    uint8_t attempts; // Guards of this instruction that have failed on the way here.
    uint8_t tried;
    uint8_t hits; // Until there have been a few, the interpreter takes the path.
} Exit;

// ---- The compiler ----

typedef struct Compiler {
    Assembler assembler;
    Assembler *code;
    Vm *vm;
    Jit *jit;
    Unit *unit;
    State state;
    State other_state; // For comparing with.
    const Snapshot *last_snapshot;
    Address piece_start;
    Address last_target; // The latest address that something else jumps to.
    unsigned attempts;
    unsigned tried;

    Value witnesses[MAX_SLOTS]; // TAG_UNKNOWN where there is none.
    Value returned;             // For PHASE_LOADED and PHASE_RETURNED,
    int returned_count;         // or -1 if there is no witness.
    const Value *stack;         // The root's base, and the top, while they are witnesses.
    const Value *top;
    bool heap_is_stale; // Code has been emitted that changes what witnesses refer to.

    uint32_t usable; // A bit for each Register that may hold slots,
    uint32_t locked; // and for those that this instruction is using.
    unsigned last_use[REGISTER_COUNT];
    unsigned clock;

    bool is_traced;
    bool counts_down;
    bool is_draft;    // It inlines and specializes little, so it costs little.
    bool is_cautious; // The function's assumptions keep breaking, so it makes few.
    bool jumped_back;
    bool shapes_changed; // What the stopped code knows of shapes no longer holds.
} Compiler;

typedef enum {
    GO_ON,   // The instruction is done.
    MOVED,   // The position has been set.
    ENDED,   // No path continues from here.
    GIVE_UP, // No fast path applies; only guards have been emitted.
} Outcome;

#define TRY(step)                                                                                  \
    do {                                                                                           \
        Outcome tried_outcome = (step);                                                            \
        if (tried_outcome != GO_ON) {                                                              \
            return tried_outcome;                                                                  \
        }                                                                                          \
    } while (0)

enum { MAX_ATTEMPTS = 6, MAX_TAG_ATTEMPTS = 4 };
enum { MAX_SHAPE_ATTEMPTS = 4 }; // Then the shared cache is probed instead.

// ---- translate.c: the main loop, guards and branches ----

// Compiles from the compiler's State on, and returns where that starts.
Address compile_piece(Compiler *self);
void mark_code(Compiler *self, MarkKind kind);
Exit *emit_exit(Compiler *self, Condition condition, ExitKind kind);
// If the condition holds, the instruction is compiled again for what is seen then.
void fail_if(Compiler *self, Condition condition);
// The same, and without the named way.
Exit *rule_out_if(Compiler *self, Condition condition, unsigned way);
// Goes on once the program is here, with fresh witnesses.
Outcome defer(Compiler *self);
Outcome go_to(Compiler *self, const Instruction *pc);
// For a jumping instruction whose answer is true under the condition, and is about to be `seen`.
Outcome branch(Compiler *self, Condition condition, bool seen);
Outcome branch_statically(Compiler *self, bool truth);
// Leaves by a stub for `pc` if the condition holds.
void branch_away(Compiler *self, Condition condition, const Instruction *pc);
// Ends the path with a jump. A piece that is nothing else is left out.
void emit_final_jump(Compiler *self, Address target);
// Whether the unit has grown so much that it should specialize and inline no further.
bool is_oversized(const Compiler *self);
// Whether one more tag is worth a path of its own, for a value that has been loaded or returned.
bool specializes_result(const Compiler *self);
// Switches between the unit's two streams, and returns where code goes next.
Address enter_cold(Compiler *self);
void leave_cold(Compiler *self, Address back);

// ---- helpers.c: calls to C ----

// Writes all frames to the stack, and loads RDI with the thread.
void prepare_runtime_call(Compiler *self);
// Calls a function that returns a Step, and goes on if that is STEP_NEXT. It may collect.
void finish_runtime_call(Compiler *self, const void *function);
// Runs the instruction's slow path.
Outcome translate_slowly(Compiler *self);
// For a function that neither collects nor raises: the arguments are loaded between these two.
void prepare_pure_call(Compiler *self);
void finish_pure_call(Compiler *self, const void *function);
// In cold code: calls function(vm, RCX, RDX, RAX), keeping the registers that hold slots.
void call_preserving(Compiler *self, const void *function);

// ---- slots.c: registers and knowledge ----

static inline const Instruction *running(const Compiler *self) {
    return self->state.at.pc;
}
static inline Prototype *running_prototype(const Compiler *self) {
    return self->state.at.activation->prototype;
}
static inline bool bypasses_caches(const Compiler *self) {
    return running(self)->opcode == OP_METHOD && self->vm->options.no_method_caches;
}
// The slot of one of the running function's registers.
static inline int slot_of(const Compiler *self, unsigned index) {
    return self->state.at.activation->base + (int)index;
}
// The first of SCRATCH_SLOTS, where a metamethod's frame goes too. They last for one instruction.
static inline int scratch_slot(const Compiler *self) {
    int end = slot_of(self, running_prototype(self)->frame_size), top = self->state.at.open_top;
    return top > end && top != DYNAMIC_TOP ? top : end;
}
static inline Slot *slot_at(Compiler *self, int slot) {
    return &self->state.slots[slot];
}
static inline unsigned tag_of(const Compiler *self, int slot) {
    return self->state.slots[slot].tag;
}
static inline bool is_constant(const Compiler *self, int slot) {
    return self->state.slots[slot].flags & IS_CONSTANT;
}
// nullptr unless the slot holds a closure whose prototype is known.
static inline Prototype *known_prototype(const Compiler *self, int slot) {
    const Slot *known = &self->state.slots[slot];
    return known->tag == TAG_CLOSURE && known->kind ? self->jit->data->pool[known->kind].pointer
                                                    : nullptr;
}
static inline bool is_number_tag(unsigned tag) {
    return tag == TAG_INTEGER || tag == TAG_FLOAT;
}
static inline bool has_payload(unsigned tag) {
    return tag != TAG_UNKNOWN && tag_has_payload(tag);
}
static inline bool is_movable(unsigned tag) {
    return tag == TAG_TABLE || tag == TAG_CLOSURE || tag == TAG_CELL;
}
static inline Place payload_place(int slot) {
    return at(BASE, (slot - ROOT_BASE) * (ptrdiff_t)sizeof(Value));
}
static inline Place tag_place(int slot) {
    return at(BASE, (slot - ROOT_BASE) * (ptrdiff_t)sizeof(Value) + 8);
}
static inline bool has_witness(const Compiler *self, int slot) {
    return self->witnesses[slot].tag != TAG_UNKNOWN;
}
// Whether what the slot's witness refers to may be looked at.
static inline bool can_inspect(const Compiler *self, int slot) {
    return has_witness(self, slot) && !self->heap_is_stale;
}
static inline Value no_witness(void) {
    return (Value){.tag = TAG_UNKNOWN};
}
static inline bool are_aliases(const State *state, int left, int right) {
    return left == right || (state->slots[left].identity &&
                             state->slots[left].identity == state->slots[right].identity);
}
// Runs the statement for every slot `alias` that holds the same value as `slot`.
#define FOR_ALIASES(self, slot, alias)                                                             \
    for (int(alias) = 0, last = (int)(self)->state.end; (alias) < last; (alias)++)                 \
        if (are_aliases(&(self)->state, slot, alias))

extern const Slot unknown_slot;

Value slot_constant(const Jit *jit, const Slot *slot);
// Whether it is an integer constant that fits an instruction.
bool is_small_constant(const Compiler *self, int slot, int32_t *number);
Constant constant_for(Compiler *self, Value value);
void assume(Compiler *self, DependencyKind kind, uintptr_t subject, int field);

// A register that holds no slot. Like those below, it is locked for this instruction.
Register take_register(Compiler *self, bool is_float);
// The register with the slot's payload, which is not to be changed. The tag is known.
Register use(Compiler *self, int slot);
// The same, or else its place in memory.
Place use_place(Compiler *self, int index);
// A number as a float. An integer is converted into `scratch`.
Place use_as_float(Compiler *self, int slot, Register scratch);
// A register with a copy of the payload, for the instruction to turn into the result for `target`.
Register use_for_result(Compiler *self, int slot, int target);
// Loads a register that holds no slot.
void load_payload(Compiler *self, Register holder, int index);
void load_tag(Compiler *self, Register holder, int slot);

void define(Compiler *self, int slot, unsigned tag, Register holder, Value witness);
void define_constant(Compiler *self, int index, Value value);
// The stack has been written; the tag may be TAG_UNKNOWN.
void define_in_memory(Compiler *self, int slot, unsigned tag, Value witness);
void define_copy(Compiler *self, int to, int from);
void forget(Compiler *self, int first, int end);
// Forgets the running function's registers that hold nothing from here on.
void forget_dead(Compiler *self);

// Makes the tag known by a guard. GO_ON if it is.
Outcome know_tag(Compiler *self, int slot);
// Guards that the slot holds its witness, and makes it a constant.
void know_identity(Compiler *self, int slot);
void learn_constant(Compiler *self, int slot, Value value);

// Writes a slot's value elsewhere. `tag_store` is STORE or STORE_8. Uses RDX.
void store_payload(Compiler *self, int index, Place place);
void store_tag(Compiler *self, int slot, Encoding tag_store, Place place);
void flush_payload(Compiler *self, int slot);
void flush_slot(Compiler *self, int index);
// Writes the slots and the headers of all activations.
void flush_frames(Compiler *self);
void link_activations(Compiler *self, unsigned depth);
// Frees the registers in the mask.
void release_registers(Compiler *self, uint32_t mask);
// The slot's table can now be reached from elsewhere.
void escape(Compiler *self, int slot);
// The program may not be going this way.
void forget_witnesses(Compiler *self);
// Whether the slots below `end` can be used, with scratch slots above. Makes room in the stack.
bool claim_slots(Compiler *self, int end);
// Other code has run: it may have collected, and changed any table that is not private.
void forget_heap(Compiler *self);

// ---- snapshot.c ----

const Snapshot *snapshot_take(Compiler *self);
void snapshot_unpack(const Snapshot *snapshot, State *state);
// The header beneath the activation's origin, or beneath its base if `is_copy`.
FrameHeader activation_header(const Activation *activation, bool is_copy);

// ---- versions.c ----

// Jumps to code that already exists for this position and returns true, or starts a new version.
bool join_version(Compiler *self);

// ---- counting.c: what the tracer needs. The best code keeps a tally, and counts a path at once
// ----

void count_block(Compiler *self);
// Counts a miss if the running instruction has used up its guards for shapes.
void count_cache_miss(Compiler *self);
void count_allocation(Compiler *self);
// Counts the running instruction's call, which does not leave the caller's context.
void count_inlined_builtin(Compiler *self, int function);
// The others. A call that is no tail call is to be followed by its activation.
void count_call(Compiler *self, int function, FrameKind kind, bool is_tail_call);
// Before the running activation is popped.
void count_return(Compiler *self);
// Emits the counting of the tally, after which the running function has its context. Uses the
// flags, RAX, RCX and RDX.
void settle_tally(Compiler *self);
// The same, if it might not have room for one more instruction.
void limit_tally(Compiler *self);
// Tells C code where it has been called from. If a call is open, that must be withdrawn after it.
void publish_context(Compiler *self);
void withdraw_context(Compiler *self);
void publish_activity(Compiler *self, Activity activity);
uint32_t running_line(const Compiler *self);

// ---- edges.c ----

// nullptr if the function in the slot is not known.
const struct TracedFunction *known_callee(Compiler *self, int function);
// Leaves it to the interpreter to call a function that is watched, or not yet described.
Outcome check_traced_callee(Compiler *self, int function);

typedef struct {
    const QuernFunction *caller; // Needed only for a site.
    QuernCallPlace place;
    QuernFunction *callee; // If nullptr, it is the function in `slot`.
    int slot;
    bool enters; // Moves the context.
} CallEdge;

void emit_edge(Compiler *self, CallEdge edge);

// ---- The instructions ----

typedef Outcome Translator(Compiler *self);

// arithmetic.c
Translator translate_arithmetic, translate_concatenation;
// Guards that a float is an integer, and defines `target` as that.
void convert_to_integer(Compiler *self, int target, int slot);
void call_float_function(Compiler *self, int target, const void *function, int left, int right);

// The instruction's operand c, which goes to a scratch slot if it is a constant.
int second_operand(Compiler *self);

// compare.c
Translator translate_equal, translate_order, translate_not;
// Sets the flags for two numbers that have witnesses, as UCOMISD does.
Outcome compare_floats(Compiler *self, int left, int right);
Outcome branch_on_truth(Compiler *self, int slot);

// variables.c
Translator translate_move, translate_get_variable, translate_set_variable;
// A register that the bytecode uses as a cell holds one.
void know_cell(Compiler *self, int slot);
// Defines `target` as the value of an upvalue.
Outcome load_upvalue(Compiler *self, int target, unsigned index);

// allocation.c
Translator translate_new_table, translate_new_cell, translate_closure;

// index.c and assign.c
Translator translate_index, translate_loaded, translate_length, translate_assign,
    translate_set_list;

// Gives the instruction the result in the slot.
Outcome finish_with_slot(Compiler *self, int result);

// loops.c
Translator translate_for_prepare, translate_for_loop, translate_iterate_prepare,
    translate_iterate_call, translate_iterate_loop;

// closing.c
Translator translate_mark_close, translate_close;

// calls.c and returns.c
Translator translate_call, translate_vararg, translate_return, translate_returned;
Address emit_prologue(Compiler *self);
// Guards what kind of function the slot holds, and which one if that pays.
Outcome know_callee(Compiler *self, int slot);
// Calls the function in the slot, which know_callee() has seen, with the `count` slots after its
// header; a count of -1 stands for all up to the thread's top.
Outcome call_known(Compiler *self, int function, int count, FrameKind kind);
// Calls the metamethod in scratch_slot() with the operands.
Outcome call_handler(Compiler *self, const int *operands, int count);
// The same, once know_callee() has seen it.
Outcome call_known_handler(Compiler *self, const int *operands, int count);
// Finds the operands' metamethod and calls it.
Outcome call_binary_metamethod(Compiler *self, Metamethod event, int left, int right);
// The length of the running instruction's list, which starts at the slot; -1 if only the top tells.
Outcome list_length(Compiler *self, int first, unsigned operand, int *count);
void pop_activation(Compiler *self);
// A register with the place where the root frame was called, and where its results go.
Register load_root_origin(Compiler *self);
// Writes slots to origin[index] and on. The path ends soon after.
void copy_to_origin(Compiler *self, Register origin, int index, int first, int count);
// Gives `count` slots from `first` on to the running call instruction.
Outcome deliver_results(Compiler *self, int first, int count);

// builtins.c
// Compiles a call instruction's library function inline.
Outcome translate_builtin(Compiler *self, int function, int count);
// The Builtin in a slot that is known to hold a constant C function, or BUILTIN_NONE.
unsigned constant_builtin(Compiler *self, int slot);
