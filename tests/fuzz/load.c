// A libFuzzer target for the compiler and the chunk loader; docs/lua.md says how to build it.
//
// Whatever compiles must dump, load again to the same dump, and run without libraries for a while.
// The input also serves as damage to that dump, which must then be refused.
#include <lauxlib.h>
#include <quern/vm.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);

typedef struct {
    char *bytes;
    size_t size;
} Dump;

static void require(bool condition) {
    if (!condition) {
        abort();
    }
}

static int write_piece(lua_State *, const void *piece, size_t size, void *stream) {
    return fwrite(piece, 1, size, stream) != size;
}

static Dump dump_top(lua_State *state, bool strip) {
    Dump dump;
    FILE *stream = open_memstream(&dump.bytes, &dump.size);
    require(stream && lua_dump(state, write_piece, stream, strip) == 0 && fclose(stream) == 0);
    return dump;
}

// Leaves the reloaded function on top.
static void check_dump(lua_State *state, const uint8_t *input, size_t size) {
    bool strip = size % 2;
    Dump first = dump_top(state, strip);
    require(luaL_loadbufferx(state, first.bytes, first.size, "=dump", "b") == LUA_OK);
    Dump second = dump_top(state, strip);
    require(first.size == second.size && memcmp(first.bytes, second.bytes, first.size) == 0);
    for (size_t index = 0; index + 1 < size && index < 8; index += 2) {
        second.bytes[(input[index] * (size + index)) % second.size] ^= (char)input[index + 1];
    }
    if (memcmp(first.bytes, second.bytes, first.size) != 0) {
        require(luaL_loadbufferx(state, second.bytes, second.size, "=damaged", "b") != LUA_OK);
        lua_pop(state, 1);
    }
    free(first.bytes);
    free(second.bytes);
}

static void stop(lua_State *state, lua_Debug *) {
    luaL_error(state, "ran too long");
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    lua_State *state = quern_vm_new(&(QuernVmOptions){.repeatable = true, .max_heap = 64 << 20});
    require(state);
    if (luaL_loadbufferx(state, (const char *)input, size, "=input", nullptr) == LUA_OK) {
        check_dump(state, input, size);
        lua_sethook(state, stop, LUA_MASKCOUNT, 2000);
        lua_pcall(state, 0, 0, 0);
    }
    lua_close(state);
    return 0;
}
