#include "vm/jit/stubs.h"

#include "vm/runtime/dictionary.h"
#include "vm/runtime/level.h"
#include "vm/trace/hooks.h"

static const Register callee_saved[] = {RBX, RBP, R12, R13, R14, R15};
static const Register caller_saved[] = {RSI, RDI, R8, R9, R10, R11};
enum { SAVED_COUNT = 6, MAX_MOVED_RESULTS = 64, CHAIN_STEPS = 6 };

static Place saved(Register holder) {
    return at_address(CODE_SIZE + offsetof(Data, saved) + holder * sizeof(uint64_t));
}

static Address begin_stub(Assembler *code) {
    emit_align(code, 16);
    return here(code);
}

static void save_passed(Assembler *code) {
    static const Register passed[] = {RAX, RCX, RDX, BASE, CONTEXT, COUNTDOWN};
    for (size_t i = 0; i < sizeof passed / sizeof *passed; i++) {
        encode(code, STORE, passed[i], saved(passed[i]));
    }
}

static Address generate_leaving(Assembler *code, Next (*handler)(Vm *vm), Address go_on) {
    Address start = here(code);
    save_passed(code);
    encode(code, LOAD, RAX, FIELD(VM, Vm, level));
    encode(code, LOAD, RSP, FIELD(RAX, Level, native_base));
    if (code->memory->is_observed) {
        // Callgrind sees that frames have gone only at the end of a block, and then misses a call.
        land(code, emit_skip(code, ALWAYS));
    }
    emit_move(code, RDI, VM);
    emit_call_c(code, handler);
    emit_branch(code, ALWAYS, go_on);
    return start;
}

// Runs one piece of code after another. Each is entered by a call, so that its return is predicted
// even though the frames beneath it have no return addresses any more. Returns the stub for leaving
// from a C function.
static Address generate_run(Assembler *code, Stubs *stubs) {
    Address enter = begin_stub(code);
    emit_push(code, RAX);
    emit_unary(code, JUMP, in(RAX));

    stubs->run = begin_stub(code);
    for (size_t i = 0; i < SAVED_COUNT; i++) {
        emit_push(code, callee_saved[i]);
    }
    emit_push(code, RAX);
    emit_move(code, VM, RDI);
    encode(code, LOAD, RAX, FIELD(VM, Vm, level));
    encode(code, STORE, RSP, FIELD(RAX, Level, native_base));
    emit_move(code, RAX, RSI);
    Address go_on = here(code);
    encode(code, TEST, RAX, in(RAX));
    Address finished = emit_branch(code, IF_EQUAL, 0);
    encode(code, LOAD, BASE, FIELD(VM, Vm, running));
    encode(code, LOAD, BASE, FIELD(BASE, Thread, base));
    encode(code, LOAD, CONTEXT, FIELD(VM, Vm, context));
    encode(code, LOAD, COUNTDOWN, FIELD(VM, Vm, blocks_left));
    emit_call(code, enter);
    stubs->leave_returning = generate_leaving(code, left_returning, go_on);

    patch_jump(code, finished, here(code));
    emit_move(code, RAX, RDX);
    emit_pop(code, RCX);
    for (size_t i = SAVED_COUNT; i--;) {
        emit_pop(code, callee_saved[i]);
    }
    emit_return(code);

    stubs->leave_entering = generate_leaving(code, left_entering, go_on);
    stubs->leave_after_step = generate_leaving(code, left_after_step, go_on);
    return generate_leaving(code, left_native, go_on);
}

static void transfer_registers(Assembler *code, Encoding general, Encoding floating) {
    for (Register holder = RAX; holder < REGISTER_COUNT; holder++) {
        if (holder != RSP) {
            encode(code, is_xmm(holder) ? floating : general, holder, saved(holder));
        }
    }
}

// An Exit's stub calls this, and has the Exit's address just after the call.
static Address generate_stop(Assembler *code) {
    Address start = begin_stub(code);
    transfer_registers(code, STORE, STORE_FLOAT);
    emit_move(code, RDI, VM);
    encode(code, LOAD, RSI, at(RSP, 0));
    emit_push(code, RAX);
    emit_call_c(code, exit_reached);
    emit_pop(code, RCX);
    encode(code, STORE, RAX, at(RSP, 0));
    transfer_registers(code, LOAD, LOAD_FLOAT);
    emit_return(code);
    return start;
}

// Pads the ECX arguments at BASE with nil up to the EDX parameters, which are more.
static Address generate_pad(Assembler *code) {
    Address start = begin_stub(code);
    encode(code, LEA_32, RAX, at_index(RCX, RCX, 0, 0));
    emit_immediate(code, STORE, at_index(BASE, RAX, 3, offsetof(Value, tag)), TAG_NIL);
    emit_immediate(code, ADD_32, in(RCX), 1);
    encode(code, CMP_32, RCX, in(RDX));
    emit_branch(code, IF_BELOW, start);
    emit_return(code);
    return start;
}

// RSI is the top, and ECX the number of results beneath it, which is not one.
static void emit_other_results(Assembler *code) {
    encode(code, XOR_32, RDX, in(RDX));
    encode(code, TEST_32, RCX, in(RCX));
    Address none = emit_skip(code, IF_EQUAL);
    encode(code, LOAD_32, RAX, in(RCX));
    emit_immediate(code, SHL, in(RAX), 4);
    emit_move(code, R8, RSI);
    encode(code, SUB, RSI, in(RAX));
    emit_move(code, RDI, BASE);
    Address next = here(code);
    encode(code, LOAD, RAX, at(RSI, 0));
    encode(code, LOAD, RDX, at(RSI, 8));
    encode(code, STORE, RAX, at(RDI, 0));
    encode(code, STORE, RDX, at(RDI, 8));
    emit_immediate(code, ADD, in(RSI), sizeof(Value));
    emit_immediate(code, ADD, in(RDI), sizeof(Value));
    encode(code, CMP, RSI, in(R8));
    emit_branch(code, IF_BELOW, next);
    encode(code, LOAD, RAX, at(BASE, 0));
    encode(code, LOAD, RDX, at(BASE, 8));
    land(code, none);
    emit_return(code);
}

// Lets the C function in RAX be called as a compiled Lua function is.
static Address generate_call_native(Assembler *code, const Stubs *stubs, Address leave,
                                    bool is_traced) {
    Address start = begin_stub(code);
    encode(code, LEA_32, RDX, at_index(RCX, RCX, 0, 0));
    encode(code, LEA, RDX, at_index(BASE, RDX, 3, 0));
    encode(code, LEA, RSI, at(RDX, LUA_MINSTACK * sizeof(Value)));
    encode(code, CMP, RSI, FIELD(VM, Vm, stack_limit));
    emit_branch(code, IF_ABOVE, stubs->leave_entering);
    encode(code, LOAD, RDI, FIELD(VM, Vm, running));
    encode(code, STORE, BASE, FIELD(RDI, Thread, base));
    encode(code, STORE, RDX, FIELD(RDI, Thread, top));
    if (is_traced) {
        emit_immediate(code, STORE_32, FIELD(VM, Vm, line), 0);
        encode(code, STORE, CONTEXT, FIELD(VM, Vm, context));
        encode(code, STORE, COUNTDOWN, FIELD(VM, Vm, blocks_left));
    }
    emit_push(code, RDI);
    emit_unary(code, CALL, in(RAX));
    // A Step is negative. A long list is moved once by the driver, rather than here and again
    // there.
    emit_immediate(code, CMP_32, in(RAX), MAX_MOVED_RESULTS);
    emit_branch(code, IF_ABOVE, leave);
    encode(code, CMP, RSP, FIELD(VM, Vm, native_limit));
    emit_branch(code, IF_BELOW, leave);
    emit_pop(code, RDI);
    if (is_traced) {
        encode(code, LOAD, COUNTDOWN, FIELD(VM, Vm, blocks_left));
    }
    encode(code, LOAD, BASE, FIELD(RDI, Thread, base));
    encode(code, LOAD, RSI, FIELD(RDI, Thread, top));
    encode(code, LOAD_32, RCX, in(RAX));
    emit_immediate(code, CMP_32, in(RAX), 1);
    Address other = emit_skip(code, IF_NOT_EQUAL);
    encode(code, LOAD, RAX, at(RSI, -16));
    encode(code, LOAD_32, RDX, at(RSI, -8));
    emit_return(code);
    land(code, other);
    emit_other_results(code);
    return start;
}

// Runs the frame that a slow path has returned STEP_ENTER for, and gives the instruction's next
// Step.
static Address generate_run_entered(Assembler *code, const Stubs *stubs) {
    Address start = begin_stub(code);
    emit_push(code, RAX);
    encode(code, LOAD, RDI, FIELD(VM, Vm, running));
    encode(code, LOAD, BASE, FIELD(RDI, Thread, base));
    encode(code, LOAD, RCX, FIELD(RDI, Thread, top));
    encode(code, SUB, RCX, in(BASE));
    emit_immediate(code, SHR, in(RCX), 4);
    encode(code, LOAD, CONTEXT, FIELD(VM, Vm, context));
    encode(code, LOAD, COUNTDOWN, FIELD(VM, Vm, blocks_left));
    encode(code, LOAD, RDX, at(BASE, -(ptrdiff_t)sizeof(FrameHeader)));
    emit_immediate(code, CMP_8, FIELD(RDX, Object, tag), TAG_CLOSURE);
    Address is_native = emit_skip(code, IF_NOT_EQUAL);
    encode(code, LOAD, RAX, FIELD(RDX, Closure, prototype));
    emit_unary(code, CALL, FIELD(RAX, Prototype, entry));
    Address returned = emit_skip(code, ALWAYS);
    land(code, is_native);
    encode(code, LOAD, RAX, FIELD(RDX, Native, function));
    emit_call(code, stubs->call_native[true]);
    land(code, returned);
    save_passed(code);
    emit_move(code, RDI, VM);
    emit_call_c(code, returned_to_slow_path);
    encode(code, LOAD, CONTEXT, FIELD(VM, Vm, context));
    encode(code, LOAD, COUNTDOWN, FIELD(VM, Vm, blocks_left));
    emit_pop(code, RCX);
    emit_return(code);
    return start;
}

// Calls the C function in RAX with the VM, RCX, RDX and the word that the caller has pushed. It
// keeps all registers that hold slots.
static Address generate_call_preserving(Assembler *code, bool keeps_floats) {
    enum { FLOAT_BYTES = (REGISTER_COUNT - XMM2) * sizeof(double) };
    Address start = begin_stub(code);
    for (size_t i = 0; i < SAVED_COUNT; i++) {
        emit_push(code, caller_saved[i]);
    }
    emit_move(code, RDI, VM);
    emit_move(code, RSI, RCX);
    encode(code, LOAD, RCX, at(RSP, (SAVED_COUNT + 1) * sizeof(uint64_t)));
    if (keeps_floats) {
        emit_immediate(code, SUB, in(RSP), FLOAT_BYTES);
        for (Register holder = XMM2; holder < REGISTER_COUNT; holder++) {
            encode(code, STORE_FLOAT, holder, at(RSP, (holder - XMM2) * sizeof(double)));
        }
    }
    emit_unary(code, CALL, in(RAX));
    if (keeps_floats) {
        for (Register holder = XMM2; holder < REGISTER_COUNT; holder++) {
            encode(code, LOAD_FLOAT, holder, at(RSP, (holder - XMM2) * sizeof(double)));
        }
        emit_immediate(code, ADD, in(RSP), FLOAT_BYTES);
    }
    for (size_t i = SAVED_COUNT; i--;) {
        emit_pop(code, caller_saved[i]);
    }
    emit_return(code);
    return start;
}

// Looks a few steps down the chain of the edge in RAX for the function id in EDX. If it finds it,
// the zero flag is set and RAX is that edge.
static Address generate_find_edge(Assembler *code) {
    Address start = begin_stub(code), exits[2 * CHAIN_STEPS];
    for (size_t step = 0; step < CHAIN_STEPS; step++) {
        encode(code, LOAD, RAX, FIELD(RAX, QuernEdge, next));
        emit_immediate(code, CMP, in(RAX), 1);
        exits[2 * step] = emit_branch(code, IF_BELOW, 0);
        encode(code, CMP_32, RDX, FIELD(RAX, QuernEdge, function_id));
        exits[2 * step + 1] = emit_branch(code, IF_EQUAL, 0);
    }
    for (size_t i = 0; i < sizeof exits / sizeof *exits; i++) {
        patch_jump(code, exits[i], here(code));
    }
    emit_return(code);
    return start;
}

// Puts the nursery's top in RCX, adds it to the size in RAX, and compares that with the limit. Only
// observed code calls it, so that each allocation is a call to a function.
static Address generate_allocate(Assembler *code) {
    Address start = begin_stub(code);
    encode(code, LOAD, RCX, FIELD(VM, Vm, nursery.top));
    encode(code, ADD, RAX, in(RCX));
    encode(code, CMP, RAX, FIELD(VM, Vm, nursery.limit));
    emit_return(code);
    return start;
}

void stubs_generate(Jit *jit) {
    static_assert(sizeof jit->data->no_entry == sizeof(Entry), "it stands in for one");
    Assembler *code = &(Assembler){&jit->memory, &jit->shared};
    Stubs *stubs = &jit->stubs;
    Address leave_native = generate_run(code, stubs);
    stubs->stop = generate_stop(code);
    stubs->pad = generate_pad(code);
    stubs->find_edge = generate_find_edge(code);
    for (int variant = 0; variant < 2; variant++) {
        stubs->call_native[variant] = generate_call_native(code, stubs, leave_native, variant);
        stubs->call_preserving[variant] = generate_call_preserving(code, variant);
    }
    stubs->run_entered = generate_run_entered(code, stubs);
    // It goes last: profilers are told that all from here on is gc_alloc.
    stubs->allocate = generate_allocate(code);
}
