// `quern top` in a terminal.
#pragma once

#include "tracer/live/page.h"

// Runs until the user quits. False if the terminal is of no known type.
bool live_screen_run(LivePage *page, QuernError *error);
