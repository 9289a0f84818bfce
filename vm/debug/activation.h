// The link between a lua_Debug and the frame that it describes.
#pragma once

#include "vm/runtime/frame.h"

// Makes the record stand for the frame with this base.
static inline void activation_refer(lua_Debug *record, const Thread *thread, const Value *base) {
    record->i_ci = (struct CallInfo *)(uintptr_t)(base - thread->stack);
}
// `record` was filled by lua_getstack(), and its function has not returned since.
Frame activation_frame(const Thread *thread, const lua_Debug *record);
// Whether the running hook was called for this frame.
bool activation_is_hooked(const Thread *thread, const Frame *frame);
