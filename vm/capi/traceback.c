// The auxiliary library: tracebacks, and the names that modules give to functions.
#include "vm/capi/api.h"

#include "vm/runtime/operations.h"
#include "vm/runtime/table.h"

// A long traceback shows only its ends.
enum { INNERMOST_LEVELS = 10, OUTERMOST_LEVELS = 11 };

static const String *key_of(Vm *vm, const Table *table, Value wanted) {
    Value pair[2];
    for (int64_t position = 0; (position = table_next(vm, table, position, pair));) {
        if (pair[0].tag == TAG_STRING && values_raw_equal(pair[1], wanted)) {
            return pair[0].as.string;
        }
    }
    return nullptr;
}

bool api_push_library_name(lua_State *thread, int index) {
    index = lua_absindex(thread, index);
    lua_getfield(thread, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    Value loaded = api_pop(thread);
    if (loaded.tag != TAG_TABLE) {
        return false;
    }
    Vm *vm = thread->vm;
    Value function = api_value(thread, index);
    Value pair[2];
    for (int64_t position = 0; (position = table_next(vm, loaded.as.table, position, pair));) {
        if (pair[0].tag != TAG_STRING) {
            continue;
        }
        const char *module = pair[0].as.string->bytes;
        if (values_raw_equal(pair[1], function)) {
            api_push(thread, pair[0]);
            return true;
        }
        const String *key =
            pair[1].tag == TAG_TABLE ? key_of(vm, pair[1].as.table, function) : nullptr;
        if (key) {
            bool is_global = strcmp(module, LUA_GNAME) == 0;
            lua_pushfstring(thread, "%s%s%s", is_global ? "" : module, is_global ? "" : ".",
                            key->bytes);
            return true;
        }
    }
    return false;
}

// Finding a level takes time in proportion to it, so this bisects.
static int count_levels(lua_State *subject) {
    lua_Debug frame;
    int present = -1;
    int absent = 1;
    while (lua_getstack(subject, absent, &frame)) {
        present = absent;
        absent *= 2;
    }
    while (absent - present > 1) {
        int middle = present + (absent - present) / 2;
        *(lua_getstack(subject, middle, &frame) ? &present : &absent) = middle;
    }
    return absent;
}

// Replaces the function on top with its description.
static void describe_function(lua_State *thread, const lua_Debug *frame) {
    int function = lua_gettop(thread);
    if (api_push_library_name(thread, function)) {
        lua_pushfstring(thread, "function '%s'", lua_tostring(thread, -1));
    } else if (frame->namewhat[0] != '\0') {
        lua_pushfstring(thread, "%s '%s'", frame->namewhat, frame->name);
    } else if (strcmp(frame->what, "main") == 0) {
        lua_pushliteral(thread, "main chunk");
    } else if (strcmp(frame->what, "Lua") == 0) {
        lua_pushfstring(thread, "function <%s:%d>", frame->short_src, frame->linedefined);
    } else {
        lua_pushliteral(thread, "?");
    }
    lua_copy(thread, -1, function);
    lua_settop(thread, function);
}

static void add_level(luaL_Buffer *text, lua_State *subject, int level) {
    lua_State *thread = text->L;
    lua_Debug frame;
    lua_getstack(subject, level, &frame);
    lua_getinfo(subject, "Slntf", &frame);
    lua_xmove(subject, thread, 1);
    describe_function(thread, &frame);
    char line[16] = "";
    if (frame.currentline > 0) {
        snprintf(line, sizeof line, "%d:", frame.currentline);
    }
    lua_pushfstring(thread, "\n\t%s:%s in %s%s", frame.short_src, line, lua_tostring(thread, -1),
                    frame.istailcall ? "\n\t(...tail calls...)" : "");
    lua_replace(thread, -2);
    luaL_addvalue(text);
}

void luaL_traceback(lua_State *thread, lua_State *subject, const char *message, int level) {
    int count = level < 0 ? 0 : count_levels(subject);
    level = level < 0 ? 0 : level;
    luaL_Buffer text;
    luaL_buffinit(thread, &text);
    if (message) {
        luaL_addstring(&text, message);
        luaL_addchar(&text, '\n');
    }
    luaL_addstring(&text, "stack traceback:");
    int skipped = count - level - INNERMOST_LEVELS - OUTERMOST_LEVELS;
    for (int shown = 0; level < count; level++, shown++) {
        if (shown == INNERMOST_LEVELS && skipped > 1) {
            // The reference leaves the level that this line replaces out of its count.
            lua_pushfstring(thread, "\n\t...\t(skipping %d levels)", skipped - 1);
            luaL_addvalue(&text);
            level += skipped;
        }
        add_level(&text, subject, level);
    }
    luaL_pushresult(&text);
}
