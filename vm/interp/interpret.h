// The bytecode interpreter.
#pragma once

#include "vm/runtime/step.h"

// Does STEP_RUN, or STEP_REDO if `counted`, and goes on until only the driver can.
Step interpret(Thread *thread, bool counted);
