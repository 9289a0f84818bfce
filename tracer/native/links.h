// How translated code calls, returns and branches indirectly without entering the engine.
//
// A call pushes a Frame and takes the total off its edge's cost. A return goes to the pad of the
// top frame's call, which checks the stack pointer and the return address, and adds the total.
//
// An indirect branch goes through a table, at the target's low 16 bits plus a "link" number. Each
// indirect call has a number of its own; the indirect jumps of a context share one. Two numbers
// never meet in a slot for the same target, so an entry has only the target to check.
#pragma once

#include "tracer/native/cache.h"

// The tables lie where 32-bit displacements reach them, below the sanitizers' shadow memory.
enum { LINKS_START = 0x7B000000, LINKS_END = 0x7F000000 };

void links_initialize(void);
// Forgets all code, and emits the routines that the tables start out with.
void links_reset(void);
void links_add_call(const Call *call);
// Puts new entries and pads into the tables, once the code that follows them is whole.
void links_publish(void);

// The end of an indirect call or jump: rcx has been borrowed, and holds the target. For a call,
// the flags have been saved.
void emit_indirect_dispatch(Site *site);
// The site that BANK_LINK names.
const Site *site_by_link(uint32_t link);
// Emits a check for the target, which falls through with all registers the program's. It is for
// this site alone, or for all jumps of its context.
void emit_indirect_entry(const Site *site, Address target, bool for_site_alone);

// Pushes the call's frame, and falls through. At another level of recursion it takes an exit.
void emit_call_frame(const Call *call);
// Emits the call's pad unless it has one. True if that falls through to the return address.
bool emit_pad(const Call *call);
// The end of a return. The flags are in BANK_FLAGS, and rax and rcx have been borrowed.
void emit_return_dispatch(void);
