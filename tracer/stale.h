// Removes what an earlier run left under an output's name.
#pragma once

#include "quern/quern.h"

// `path` is absolute. A file goes only if its name is one of the series' and its own header says
// that it is that very part: "callgrind.out.4711", another run's whole profile, is not part 4711
// of "callgrind.out". Temporary files of dead processes go too.
bool tracer_remove_stale_series(const char *path, QuernError *error);
