// Copies the program's code into the cache, with the counting added.
#pragma once

#include "tracer/native/cache.h"

// The code to run for an address, translated if need be; nullptr if the address is not executable.
// `depths` is the thread's bank: calls are laid out for its present levels of recursion.
const uint8_t *translation_of(Address address, Context *context, const uint8_t *depths);
// Emits code that goes on at the address: its translation, or a jump to that.
void emit_continuation(Address address, Context *context, const uint8_t *depths);
// Emits a call's frame, the jump to its callee, and its pad with what follows the return.
void emit_call(const Call *call, const uint8_t *depths);
// Emits code that counts a jump for --collect-jumps, and falls through.
const Block *emit_jump_counter(BlockKind kind, Place from, Context *context, Address target);
