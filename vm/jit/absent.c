// Stands in for the JIT in a build without it. vm->jit stays NULL, so there is nothing to do.
#include "vm/jit/jit.h"

#define UNUSED __attribute__((unused))

void jit_open(UNUSED Vm *vm) {}
void jit_close(UNUSED Vm *vm) {}
void jit_prototype_made(UNUSED Vm *vm, UNUSED Prototype *prototype) {}
void jit_invalidate(UNUSED Vm *vm, UNUSED Dependency broken) {}
void jit_invalidate_all(UNUSED Vm *vm) {}
void jit_frames_changed(UNUSED Vm *vm) {}
void jit_visit_young_constants(UNUSED Vm *vm, UNUSED void (*keep)(Vm *, Payload *, unsigned)) {}
void jit_sweep(UNUSED Vm *vm, UNUSED bool (*is_marked)(Vm *, Object *),
               UNUSED void (*keep_shape)(Vm *, uint32_t)) {}
void jit_visit_constants(UNUSED Vm *vm, UNUSED void (*update)(Vm *, Payload *, unsigned)) {}
void jit_keep_code(UNUSED Vm *vm) {}

bool jit_write_code(UNUSED const Vm *vm, UNUSED int descriptor) {
    return true;
}

Step jit_run(UNUSED Thread *thread) {
    return STEP_RUN;
}

bool jit_locate(UNUSED const Vm *vm, UNUSED const void *signal_context,
                UNUSED QuernLocation *location) {
    return false;
}
