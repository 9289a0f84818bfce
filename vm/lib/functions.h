// Library functions that live apart from the file that registers them.
#pragma once

#include <lua.h>
#include <stdint.h>

int string_format(lua_State *thread);

int string_find(lua_State *thread);
int string_match(lua_State *thread);
int string_gmatch(lua_State *thread);
int string_gsub(lua_State *thread);

int string_pack(lua_State *thread);
int string_packsize(lua_State *thread);
int string_unpack(lua_State *thread);

int table_sort(lua_State *thread);

// Gives the generator its first seed.
void random_open(lua_State *thread);
// These two take the generator's state. The interval is not empty.
double random_float(uint64_t state[4]);
int64_t random_between(uint64_t state[4], int64_t low, int64_t high);
int math_random(lua_State *thread);
int math_randomseed(lua_State *thread);
