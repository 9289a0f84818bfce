// Opening the standard library, and the state that its functions share.
#include "vm/lib/buffer.h"
#include "vm/lib/pattern.h"
#include "vm/runtime/call.h"

#include <stdlib.h>

static void release_library(Vm *vm) {
    scratch_release(vm->library, 0);
    free(vm->library->scratch);
    patterns_forget(vm->library);
}

static void prepare_library(Thread *thread) {
    static const char *const texts[] = {
#define TEXT(name, text) text,
        LIBRARY_WORDS(TEXT)
#undef TEXT
    };
    Vm *vm = thread->vm;
    if (!vm->library) {
        vm->library = calloc(1, sizeof(LibraryState));
        if (!vm->library) {
            raise_memory_error(thread);
        }
        vm->release_library = release_library;
    }
    for (int word = 0; !vm->library->words[WORD_END - 1]; word++) {
        vm->library->words[word] = string_from_text(thread, texts[word]);
        gc_keep_string(vm, vm->library->words[word]);
    }
}

void library_fill(Thread *thread, const LibraryFunction *functions, size_t count) {
    prepare_library(thread);
    for (const LibraryFunction *entry = functions; entry < functions + count; entry++) {
        if (entry->builtin != BUILTIN_NONE) {
            native_declare_builtin(thread, entry->function, entry->builtin);
        }
        Value function = object_value(native_for(thread, entry->function), TAG_NATIVE);
        String *name = string_from_text(thread, entry->name);
        table_set_field(thread, thread->top[-1].as.table, name, function);
    }
}

void library_push(Thread *thread, const LibraryFunction *functions, size_t count, size_t extra) {
    api_push(thread, table_value(table_new(thread, 0, count + extra)));
    library_fill(thread, functions, count);
}

void luaL_openlibs(lua_State *thread) {
    static const luaL_Reg libraries[] = {
        {LUA_GNAME, luaopen_base},          {LUA_LOADLIBNAME, luaopen_package},
        {LUA_COLIBNAME, luaopen_coroutine}, {LUA_TABLIBNAME, luaopen_table},
        {LUA_IOLIBNAME, luaopen_io},        {LUA_OSLIBNAME, luaopen_os},
        {LUA_STRLIBNAME, luaopen_string},   {LUA_MATHLIBNAME, luaopen_math},
        {LUA_UTF8LIBNAME, luaopen_utf8},    {LUA_DBLIBNAME, luaopen_debug},
    };
    for (size_t index = 0; index < COUNT_OF(libraries); index++) {
        luaL_requiref(thread, libraries[index].name, libraries[index].func, true);
        lua_pop(thread, 1);
    }
    luaL_getsubtable(thread, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(thread, luaopen_quern);
    lua_setfield(thread, -2, "quern");
    lua_pop(thread, 1);
}

void argument_error(Thread *thread, int position, const char *reason) {
    luaL_argerror(thread, position, reason);
    unreachable();
}

void argument_type_error(Thread *thread, int position, const char *expected) {
    luaL_typeerror(thread, position, expected);
    unreachable();
}

String *convert_for_display(Thread *thread, int position) {
    Vm *vm = thread->vm;
    Value value = argument(thread, position);
    if (value.tag == TAG_STRING &&
        is_nil(metatable_lookup(vm, vm->type_metatables[LUA_TSTRING], META_TOSTRING))) {
        return value.as.string;
    }
    if (value.tag > TAG_FLOAT || vm->type_metatables[tag_type(value.tag)]) {
        luaL_tolstring(thread, position, nullptr);
        value = api_pop(thread);
    } else if (is_number(value)) {
        char text[NUMBER_TEXT_SIZE];
        value = bytes_value(thread, text, number_to_text(value, text));
    } else if (is_nil(value)) {
        value = string_value(vm->type_names[LUA_TNIL]);
    } else {
        value = word_value(thread, is_truthy(value) ? WORD_TRUE : WORD_FALSE);
    }
    thread->base[position - 1] = value;
    return value.as.string;
}
