#include "vm/bytecode/bytecode.h"

const OpcodeInfo opcode_info[OPCODE_COUNT] = {
#define OPCODE(name, a, b, c, x, effects, metamethod)                                              \
    {#name, ROLE_##a, ROLE_##b, ROLE_##c, ROLE_##x, effects, META_##metamethod},
#include "vm/bytecode/opcodes.def"
#undef OPCODE
};
