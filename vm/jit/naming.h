// Names and lines of compiled code, for Valgrind, `quern record`, perf and `--dump-instr=yes`.
#pragma once

#include "vm/jit/unit.h"

typedef struct Naming Naming;

// Call it when the stubs exist. No address is used twice from now on.
Naming *naming_open(Vm *vm);
// Starts a new object file of all code to come, for the tracer.
void naming_keep_code(Naming *naming);
bool naming_write_code(const Naming *naming, int descriptor);
void naming_close(Naming *naming);
// Before a unit's first instruction,
void name_unit(Naming *naming, Unit *unit);
// and before each of its pieces runs.
void name_piece(Naming *naming, Unit *unit);
