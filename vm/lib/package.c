// The package library: require, and the searchers behind it. Each has `package` as its upvalue.
#include "vm/lib/library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#define PACKAGE lua_upvalueindex(1)
// The registry's table of open C libraries: by path, and in the order of opening.
#define OPEN_LIBRARIES "_CLIBS"

// ---- C libraries ----

typedef enum { LINK_DONE, LINK_NO_LIBRARY, LINK_NO_FUNCTION } LinkResult;

static int close_libraries(lua_State *thread) {
    check_table(thread, 1);
    for (lua_Integer index = (lua_Integer)lua_rawlen(thread, 1); index > 0; index--) {
        if (lua_rawgeti(thread, 1, index) == LUA_TLIGHTUSERDATA) {
            dlclose(lua_touserdata(thread, -1));
        }
        lua_pop(thread, 1);
    }
    return 0;
}

static void *open_library(Thread *thread, const char *path, bool is_global) {
    luaL_getsubtable(thread, LUA_REGISTRYINDEX, OPEN_LIBRARIES);
    lua_getfield(thread, -1, path);
    void *library = lua_touserdata(thread, -1);
    if (!library && (library = dlopen(path, RTLD_NOW | (is_global ? RTLD_GLOBAL : 0)), library)) {
        lua_pushlightuserdata(thread, library);
        lua_setfield(thread, -3, path);
        lua_pushlightuserdata(thread, library);
        lua_rawseti(thread, -3, (lua_Integer)lua_rawlen(thread, -3) + 1);
    }
    lua_pop(thread, 2);
    return library;
}

// Pushes the function, or true for the name "*", or a message.
static LinkResult link_function(Thread *thread, const char *path, const char *name) {
    void *library = open_library(thread, path, *name == '*');
    if (library && *name == '*') {
        lua_pushboolean(thread, true);
        return LINK_DONE;
    }
    lua_CFunction function = library ? (lua_CFunction)dlsym(library, name) : nullptr;
    if (!function) {
        lua_pushstring(thread, dlerror());
        return library ? LINK_NO_FUNCTION : LINK_NO_LIBRARY;
    }
    lua_pushcfunction(thread, function);
    return LINK_DONE;
}

static int package_loadlib(lua_State *thread) {
    const char *path = check_string(thread, 1)->bytes;
    LinkResult result = link_function(thread, path, check_string(thread, 2)->bytes);
    if (result == LINK_DONE) {
        return 1;
    }
    luaL_pushfail(thread);
    lua_insert(thread, -2);
    lua_pushstring(thread, result == LINK_NO_LIBRARY ? "open" : "init");
    return 3;
}

// "a.b-v2" opens with luaopen_a_b or, as in Lua 5.1, with luaopen_v2.
static LinkResult link_module(Thread *thread, const char *path, const char *module) {
    const char *name = luaL_gsub(thread, module, ".", "_");
    const char *hyphen = strchrnul(name, '-');
    const char *stem = lua_pushlstring(thread, name, (size_t)(hyphen - name));
    LinkResult result = link_function(thread, path, lua_pushfstring(thread, "luaopen_%s", stem));
    if (result == LINK_NO_FUNCTION && *hyphen) {
        return link_function(thread, path, lua_pushfstring(thread, "luaopen_%s", hyphen + 1));
    }
    return result;
}

// ---- Searching ----

// Pushes the first readable file and returns its name; or pushes the list of those tried.
static const char *search_path(Thread *thread, const char *name, const char *templates,
                               const char *separator, const char *replacement) {
    name = luaL_gsub(thread, name, separator, replacement);
    const char *paths = luaL_gsub(thread, templates, "?", name);
    for (const char *next = paths, *end; *next; next = end + (*end == ';')) {
        end = strchrnul(next, ';');
        const char *path = lua_pushlstring(thread, next, (size_t)(end - next));
        if (eaccess(path, R_OK) == 0) {
            return path;
        }
        lua_pop(thread, 1);
    }
    lua_pushfstring(thread, "no file '%s'", luaL_gsub(thread, paths, ";", "'\n\tno file '"));
    return nullptr;
}

static int package_searchpath(lua_State *thread) {
    const char *name = check_string(thread, 1)->bytes;
    const char *templates = check_string(thread, 2)->bytes;
    const char *separator = luaL_optstring(thread, 3, ".");
    if (search_path(thread, name, templates, separator, luaL_optstring(thread, 4, LUA_DIRSEP))) {
        return 1;
    }
    luaL_pushfail(thread);
    lua_insert(thread, -2);
    return 2;
}

static const char *search_field(Thread *thread, const char *name, const char *field) {
    lua_getfield(thread, PACKAGE, field);
    const char *templates = lua_tostring(thread, -1);
    if (!templates) {
        library_error(thread, "'package.%s' must be a string", field);
    }
    return search_path(thread, name, templates, ".", LUA_DIRSEP);
}

// The loader, or the reason why there is none, is on top.
static int give_loader(Thread *thread, bool loaded, const char *path) {
    if (!loaded) {
        library_error(thread, "error loading module '%s' from file '%s':\n\t%s",
                      lua_tostring(thread, 1), path, lua_tostring(thread, -1));
    }
    lua_pushstring(thread, path);
    return 2;
}

static int search_preloaded(lua_State *thread) {
    const char *name = check_string(thread, 1)->bytes;
    lua_getfield(thread, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    if (lua_getfield(thread, -1, name) == LUA_TNIL) {
        lua_pushfstring(thread, "no field package.preload['%s']", name);
        return 1;
    }
    return give_loader(thread, true, ":preload:");
}

static int search_lua(lua_State *thread) {
    const char *path = search_field(thread, check_string(thread, 1)->bytes, "path");
    return path ? give_loader(thread, luaL_loadfile(thread, path) == LUA_OK, path) : 1;
}

static int search_c(lua_State *thread) {
    const char *name = check_string(thread, 1)->bytes;
    const char *path = search_field(thread, name, "cpath");
    return path ? give_loader(thread, link_module(thread, path, name) == LINK_DONE, path) : 1;
}

// Looks for "a.b.c" in the library of "a".
static int search_c_root(lua_State *thread) {
    const char *name = check_string(thread, 1)->bytes;
    const char *dot = strchr(name, '.');
    if (!dot) {
        return 0;
    }
    const char *root = lua_pushlstring(thread, name, (size_t)(dot - name));
    const char *path = search_field(thread, root, "cpath");
    if (!path) {
        return 1;
    }
    LinkResult result = link_module(thread, path, name);
    if (result == LINK_NO_FUNCTION) {
        lua_pushfstring(thread, "no module '%s' in file '%s'", name, path);
        return 1;
    }
    return give_loader(thread, result == LINK_DONE, path);
}

// ---- require ----

enum { NAME = 1, LOADED, SEARCHERS, REASONS, LOADER, LOADER_DATA };

static void find_loader(Thread *thread, const char *name) {
    if (lua_getfield(thread, PACKAGE, "searchers") != LUA_TTABLE) {
        library_error(thread, "'package.searchers' must be a table");
    }
    lua_pushliteral(thread, "");
    for (lua_Integer index = 1; lua_rawgeti(thread, SEARCHERS, index) != LUA_TNIL; index++) {
        lua_pushvalue(thread, NAME);
        lua_call(thread, 1, 2);
        if (lua_isfunction(thread, LOADER)) {
            return;
        }
        if (lua_isstring(thread, LOADER)) {
            lua_pushliteral(thread, "\n\t");
            lua_replace(thread, LOADER_DATA);
            lua_insert(thread, LOADER);
            lua_concat(thread, 3);
        }
        lua_settop(thread, REASONS);
    }
    library_error(thread, "module '%s' not found:%s", name, lua_tostring(thread, REASONS));
}

static int package_require(lua_State *thread) {
    const char *name = check_string(thread, NAME)->bytes;
    lua_settop(thread, NAME);
    lua_getfield(thread, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_getfield(thread, LOADED, name);
    if (lua_toboolean(thread, -1)) {
        return 1;
    }
    lua_settop(thread, LOADED);
    find_loader(thread, name);
    lua_pushvalue(thread, LOADER);
    lua_pushvalue(thread, NAME);
    lua_pushvalue(thread, LOADER_DATA);
    lua_call(thread, 2, 1);
    if (!lua_isnil(thread, -1)) {
        lua_setfield(thread, LOADED, name);
    }
    if (lua_getfield(thread, LOADED, name) == LUA_TNIL) {
        lua_pushboolean(thread, true);
        lua_pushboolean(thread, true);
        lua_setfield(thread, LOADED, name);
    }
    lua_pushvalue(thread, LOADER_DATA);
    return 2;
}

// ---- Opening ----

// In the variable's value, ";;" stands for the default.
static void set_path(Thread *thread, const char *field, const char *variable,
                     const char *fallback) {
    int package = lua_gettop(thread);
    const char *path = getenv(lua_pushfstring(thread, "%s" LUA_VERSUFFIX, variable));
    path = path ? path : getenv(variable);
    lua_getfield(thread, LUA_REGISTRYINDEX, "LUA_NOENV");
    path = path && !lua_toboolean(thread, -1) ? path : fallback;
    const char *gap = strstr(path, ";;");
    if (gap) {
        const char *before =
            lua_pushlstring(thread, path, gap > path ? (size_t)(gap - path) + 1 : 0);
        lua_pushfstring(thread, "%s%s%s", before, fallback, gap[2] ? gap + 1 : "");
    } else {
        lua_pushstring(thread, path);
    }
    lua_setfield(thread, package, field);
    lua_settop(thread, package);
}

int luaopen_package(lua_State *thread) {
    static const LibraryFunction functions[] = {
        {"loadlib", package_loadlib, BUILTIN_NONE},
        {"searchpath", package_searchpath, BUILTIN_NONE},
    };
    static const LibraryFunction finalizer = {"__gc", close_libraries, BUILTIN_NONE};
    static const lua_CFunction searchers[] = {search_preloaded, search_lua, search_c,
                                              search_c_root};
    luaL_getsubtable(thread, LUA_REGISTRYINDEX, OPEN_LIBRARIES);
    library_push(thread, &finalizer, 1, 0);
    lua_setmetatable(thread, -2);

    library_push(thread, functions, COUNT_OF(functions), 6);
    lua_createtable(thread, COUNT_OF(searchers), 0);
    for (size_t index = 0; index < COUNT_OF(searchers); index++) {
        lua_pushvalue(thread, -2);
        lua_pushcclosure(thread, searchers[index], 1);
        lua_rawseti(thread, -2, (lua_Integer)index + 1);
    }
    lua_setfield(thread, -2, "searchers");
    set_path(thread, "path", "LUA_PATH", LUA_PATH_DEFAULT);
    set_path(thread, "cpath", "LUA_CPATH", LUA_CPATH_DEFAULT);
    lua_pushliteral(thread, LUA_DIRSEP "\n;\n?\n!\n-\n");
    lua_setfield(thread, -2, "config");
    luaL_getsubtable(thread, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_setfield(thread, -2, "loaded");
    luaL_getsubtable(thread, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_setfield(thread, -2, "preload");
    lua_pushvalue(thread, -1);
    lua_pushcclosure(thread, package_require, 1);
    lua_setglobal(thread, "require");
    return 1;
}
