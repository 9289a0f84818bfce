// The JIT, as the rest of the VM sees it. A build without it gets these from absent.c.
#pragma once

#include "vm/runtime/step.h"

// Something that compiled code takes for granted.
typedef enum {
    ON_SHAPE,           // A field of a unique shape; or its absent keys and its metatable.
    ON_SITE,            // An allocation site's field count.
    ON_ONLY_CLOSURE,    // A prototype has just one closure.
    ON_CELLS,           // The debug interface has left the assumed variables alone.
    ON_TYPE_METATABLES, // Those of strings, numbers and so on.
} DependencyKind;

enum { ANY_FIELD = -1 };

typedef struct {
    DependencyKind kind;
    uintptr_t subject;
    int field;
} Dependency;

// Leaves vm->jit nullptr if the options or the system rule compiled code out.
void jit_open(Vm *vm);
void jit_close(Vm *vm);
void jit_prototype_made(Vm *vm, Prototype *prototype);

// Does STEP_COMPILED.
Step jit_run(Thread *thread);

// None of these collects. Compiled code that is running leaves as soon as control returns to it.
void jit_invalidate(Vm *vm, Dependency broken);
void jit_invalidate_all(Vm *vm);
// What running code knows of its frames may be wrong now.
void jit_frames_changed(Vm *vm);

// Constants in compiled code are strong while they are young, and weak afterwards.
void jit_visit_young_constants(Vm *vm, void (*keep)(Vm *vm, Payload *edge, unsigned tag));
void jit_sweep(Vm *vm, bool (*is_marked)(Vm *vm, Object *object),
               void (*keep_shape)(Vm *vm, uint32_t id));
// For a collector that moves old objects: visits each constant once, after jit_sweep().
void jit_visit_constants(Vm *vm, void (*update)(Vm *vm, Payload *edge, unsigned tag));

// For `--dump-instr=yes`: keeps all code that is compiled while this trace lasts.
void jit_keep_code(Vm *vm);
// Writes that as an ELF file. Safe in a signal handler.
bool jit_write_code(const Vm *vm, int descriptor);

// For a signal handler. False if the signal did not interrupt compiled code.
bool jit_locate(const Vm *vm, const void *signal_context, QuernLocation *location);
