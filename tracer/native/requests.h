// Client requests: Callgrind's, those of Valgrind's core that matter here, and Quern's own.
#pragma once

#include "tracer/native/thread.h"

// rax points at the request and its arguments. rdx holds the default answer, and gets the answer.
void request_answer(Thread *thread);
