// Chunks: from source text or a binary dump to a function, and back to a dump.
#pragma once

#include "vm/bytecode/prototype.h"

// All of lua_load() once the reader has been drained. Pushes the function, with the globals as its
// first upvalue, and returns LUA_OK; or pushes a message and returns its status. Collects.
int chunk_load(Thread *thread, const char *bytes, size_t size, const char *name, const char *mode);

// All of lua_dump().
int chunk_dump(Thread *thread, const Prototype *prototype, lua_Writer writer, void *data,
               bool strip);
