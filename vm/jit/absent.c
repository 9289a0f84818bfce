// Stands in for the JIT in a build without it. vm->jit stays nullptr, so there is nothing to do.
#include "vm/jit/jit.h"

void jit_open(Vm *) {}
void jit_close(Vm *) {}
void jit_prototype_made(Vm *, Prototype *) {}
void jit_invalidate(Vm *, Dependency) {}
void jit_invalidate_all(Vm *) {}
void jit_frames_changed(Vm *) {}
void jit_visit_young_constants(Vm *, void (*)(Vm *, Payload *, unsigned)) {}
void jit_sweep(Vm *, bool (*)(Vm *, Object *), void (*)(Vm *, uint32_t)) {}
void jit_visit_constants(Vm *, void (*)(Vm *, Payload *, unsigned)) {}
void jit_keep_code(Vm *) {}

bool jit_write_code(const Vm *, int) {
    return true;
}

Step jit_run(Thread *) {
    return STEP_RUN;
}

bool jit_locate(const Vm *, const void *, QuernLocation *) {
    return false;
}
