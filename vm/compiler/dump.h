// Binary chunks.
//
// They start with the header of Lua 5.4, which programs inspect. Then come Quern's own mark, the
// body's size and its CRC-32, so that a damaged or foreign chunk is refused before any of it is
// believed. As in the reference, code that was made up with a right checksum is not verified.
#pragma once

#include "vm/bytecode/prototype.h"
#include "vm/compiler/compilation.h"

// The prototype is finished, and so are its children.
Prototype *undump_chunk(Compilation *compilation, const char *bytes, size_t size);
