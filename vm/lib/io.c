// The io library. A file is a luaL_Stream, so C modules can make and use files too.
#include "vm/lib/stream.h"
#include "vm/runtime/call.h"

#include <errno.h>

enum { MAX_LINE_FORMATS = 250 };

static Value registered(const Thread *thread, Word key) {
    Vm *vm = thread->vm;
    return table_get_field(vm, vm->registry.as.table, word_value(thread, key).as.string);
}

// nullptr unless the value is a file. A closed one has no `closef`.
static luaL_Stream *file_of(const Thread *thread, Value value) {
    Value metatable = registered(thread, WORD_FILE);
    return value.tag == TAG_USERDATA && metatable.tag == TAG_TABLE &&
                   value.as.userdata->metatable == metatable.as.table &&
                   value.as.userdata->size >= sizeof(luaL_Stream)
               ? userdata_bytes(value.as.userdata)
               : nullptr;
}

static luaL_Stream *check_file(Thread *thread) {
    luaL_Stream *file = file_of(thread, argument(thread, 1));
    if (UNLIKELY(!file)) {
        argument_type_error(thread, 1, LUA_FILEHANDLE);
    }
    return file;
}

static FILE *check_open(Thread *thread) {
    const luaL_Stream *file = check_file(thread);
    if (UNLIKELY(!file->closef)) {
        library_error(thread, "attempt to use a closed file");
    }
    return file->f;
}

// Pushes the default input or output.
static FILE *push_default(Thread *thread, Word which) {
    stack_push(thread, registered(thread, which));
    const luaL_Stream *file = file_of(thread, value_load(thread->top - 1));
    if (UNLIKELY(!file || !file->closef)) {
        library_error(thread, "default %s file is closed",
                      which == WORD_INPUT ? "input" : "output");
    }
    return file->f;
}

// ---- Opening and closing ----

static int close_plain(lua_State *thread) {
    return luaL_fileresult(thread, fclose(check_file(thread)->f) == 0, nullptr);
}

static int close_pipe(lua_State *thread) {
    return luaL_execresult(thread, pclose(check_file(thread)->f));
}

static int refuse_to_close(lua_State *thread) {
    check_file(thread)->closef = refuse_to_close;
    luaL_pushfail(thread);
    lua_pushliteral(thread, "cannot close standard file");
    return 2;
}

// The userdata comes first, so that a memory error leaks no stream.
static luaL_Stream *push_closed_file(Thread *thread) {
    luaL_Stream *file = lua_newuserdatauv(thread, sizeof *file, 0);
    *file = (luaL_Stream){};
    luaL_setmetatable(thread, LUA_FILEHANDLE);
    return file;
}

static bool attach(luaL_Stream *file, FILE *stream, lua_CFunction close) {
    *file = (luaL_Stream){stream, stream ? close : nullptr};
    return stream != nullptr;
}

static bool push_opened(Thread *thread, const char *path, const char *mode) {
    luaL_Stream *file = push_closed_file(thread);
    FILE *stream = fopen(path, mode);
    // Forgotten files are closed only by a collection, and these may be far apart.
    if (!stream && errno == EMFILE && lua_gc(thread, LUA_GCISRUNNING) == 1) {
        gc_collect_fully(thread);
        stream = fopen(path, mode);
    }
    return attach(file, stream, close_plain);
}

static int io_open(lua_State *thread) {
    const char *path = check_string(thread, 1)->bytes;
    const char *mode = luaL_optstring(thread, 2, "r");
    const char *rest = strspn(mode, "rwa") == 1 ? mode + 1 + (mode[1] == '+') : nullptr;
    check_argument(thread, rest && rest[strspn(rest, "b")] == '\0', 2, "invalid mode");
    return push_opened(thread, path, mode) ? 1 : luaL_fileresult(thread, false, path);
}

static int io_popen(lua_State *thread) {
    const char *command = check_string(thread, 1)->bytes;
    const char *mode = luaL_optstring(thread, 2, "r");
    check_argument(thread, strcmp(mode, "r") == 0 || strcmp(mode, "w") == 0, 2, "invalid mode");
    luaL_Stream *file = push_closed_file(thread);
    fflush(nullptr);
    return attach(file, popen(command, mode), close_pipe) ? 1
                                                          : luaL_fileresult(thread, false, command);
}

static int io_tmpfile(lua_State *thread) {
    luaL_Stream *file = push_closed_file(thread);
    return attach(file, tmpfile(), close_plain) ? 1 : luaL_fileresult(thread, false, nullptr);
}

static int file_close(lua_State *thread) {
    check_open(thread);
    luaL_Stream *file = check_file(thread);
    lua_CFunction close = file->closef;
    file->closef = nullptr;
    return close(thread);
}

static int file_release(lua_State *thread) {
    const luaL_Stream *file = check_file(thread);
    if (file->closef && file->f) {
        file_close(thread);
    }
    return 0;
}

static int io_close(lua_State *thread) {
    if (argument_count(thread) == 0) {
        stack_push(thread, registered(thread, WORD_OUTPUT));
    }
    return file_close(thread);
}

static int choose_default(Thread *thread, Word which, const char *mode) {
    if (!is_nil(argument(thread, 1))) {
        const char *path = lua_tostring(thread, 1);
        if (!path) {
            check_open(thread);
            lua_settop(thread, 1);
        } else if (!push_opened(thread, path, mode)) {
            library_error(thread, "cannot open file '%s' (%s)", path, strerror(errno));
        }
        lua_setfield(thread, LUA_REGISTRYINDEX, word_value(thread, which).as.string->bytes);
    }
    return give(thread, registered(thread, which));
}

static int io_input(lua_State *thread) {
    return choose_default(thread, WORD_INPUT, "r");
}

static int io_output(lua_State *thread) {
    return choose_default(thread, WORD_OUTPUT, "w");
}

// ---- Reading and writing ----

static int io_read(lua_State *thread) {
    int last = argument_count(thread);
    return stream_read(thread, push_default(thread, WORD_INPUT), 1, last);
}

static int file_read(lua_State *thread) {
    return stream_read(thread, check_open(thread), 2, argument_count(thread));
}

static int io_write(lua_State *thread) {
    int last = argument_count(thread);
    return stream_write(thread, push_default(thread, WORD_OUTPUT), 1, last)
               ? 1
               : luaL_fileresult(thread, false, nullptr);
}

static int file_write(lua_State *thread) {
    return stream_write(thread, check_open(thread), 2, argument_count(thread))
               ? give(thread, argument(thread, 1))
               : luaL_fileresult(thread, false, nullptr);
}

// The upvalues are the file, its formats, and whether to close it at its end.
static int lines_step(lua_State *thread) {
    const Native *self = (Native *)frame_header(thread->base)->function;
    int count = self->upvalue_count - 1;
    thread->top = thread->base;
    reserve_results(thread, (size_t)count + LUA_MINSTACK, "too many arguments");
    for (int index = 0; index < count; index++) {
        stack_push(thread, self->upvalues[index]);
    }
    const luaL_Stream *file = check_file(thread);
    if (!file->closef) {
        library_error(thread, "file is already closed");
    }
    int results = stream_read(thread, file->f, 2, count);
    if (is_truthy(thread->top[-results])) {
        return results;
    }
    if (results > 1) {
        library_error(thread, "%s", lua_tostring(thread, 1 - results));
    }
    if (is_truthy(self->upvalues[count])) {
        thread->top = thread->base + 1;
        file_close(thread);
    }
    return 0;
}

static void make_lines(Thread *thread, bool closes) {
    int count = argument_count(thread);
    check_argument(thread, count - 1 <= MAX_LINE_FORMATS, MAX_LINE_FORMATS + 2,
                   "too many arguments");
    lua_pushvalue(thread, 1);
    lua_insert(thread, 1);
    lua_pushboolean(thread, closes);
    lua_pushcclosure(thread, lines_step, count + 1);
}

static int file_lines(lua_State *thread) {
    check_open(thread);
    make_lines(thread, false);
    return 1;
}

static int io_lines(lua_State *thread) {
    if (argument_count(thread) == 0) {
        lua_pushnil(thread);
    }
    if (is_nil(argument(thread, 1))) {
        thread->base[0] = registered(thread, WORD_INPUT);
        return file_lines(thread);
    }
    const char *path = check_string(thread, 1)->bytes;
    if (!push_opened(thread, path, "r")) {
        library_error(thread, "cannot open file '%s' (%s)", path, strerror(errno));
    }
    lua_replace(thread, 1);
    make_lines(thread, true);
    stack_push(thread, nil_value());
    stack_push(thread, nil_value());
    stack_push(thread, argument(thread, 1));
    return 4;
}

// ---- The rest ----

static int io_flush(lua_State *thread) {
    return luaL_fileresult(thread, fflush(push_default(thread, WORD_OUTPUT)) == 0, nullptr);
}

static int file_flush(lua_State *thread) {
    return luaL_fileresult(thread, fflush(check_open(thread)) == 0, nullptr);
}

static int file_seek(lua_State *thread) {
    static const char *const names[] = {"set", "cur", "end", nullptr};
    static const int origins[] = {SEEK_SET, SEEK_CUR, SEEK_END};
    FILE *stream = check_open(thread);
    int origin = origins[luaL_checkoption(thread, 2, "cur", names)];
    return fseeko(stream, optional_integer(thread, 3, 0), origin) == 0
               ? give(thread, integer_value(ftello(stream)))
               : luaL_fileresult(thread, false, nullptr);
}

static int file_setvbuf(lua_State *thread) {
    static const char *const names[] = {"no", "full", "line", nullptr};
    static const int modes[] = {_IONBF, _IOFBF, _IOLBF};
    FILE *stream = check_open(thread);
    int mode = modes[luaL_checkoption(thread, 2, nullptr, names)];
    size_t size = (size_t)optional_integer(thread, 3, BUFSIZ);
    return luaL_fileresult(thread, setvbuf(stream, nullptr, mode, size) == 0, nullptr);
}

static int io_type(lua_State *thread) {
    const luaL_Stream *file = file_of(thread, check_any(thread, 1));
    lua_pushstring(thread, !file ? nullptr : file->closef ? "file" : "closed file");
    return 1;
}

static int file_tostring(lua_State *thread) {
    const luaL_Stream *file = check_file(thread);
    lua_pushfstring(thread, file->closef ? "file (%p)" : "file (closed)", file->f);
    return 1;
}

static void add_standard_file(Thread *thread, FILE *stream, const char *name, Word role) {
    attach(push_closed_file(thread), stream, refuse_to_close);
    if (role != WORD_END) {
        lua_pushvalue(thread, -1);
        lua_setfield(thread, LUA_REGISTRYINDEX, word_value(thread, role).as.string->bytes);
    }
    lua_setfield(thread, -2, name);
}

int luaopen_io(lua_State *thread) {
    static const LibraryFunction functions[] = {
        {"close", io_close, BUILTIN_NONE},     {"flush", io_flush, BUILTIN_NONE},
        {"input", io_input, BUILTIN_NONE},     {"lines", io_lines, BUILTIN_NONE},
        {"open", io_open, BUILTIN_NONE},       {"output", io_output, BUILTIN_NONE},
        {"popen", io_popen, BUILTIN_NONE},     {"read", io_read, BUILTIN_NONE},
        {"tmpfile", io_tmpfile, BUILTIN_NONE}, {"type", io_type, BUILTIN_NONE},
        {"write", io_write, BUILTIN_NONE},
    };
    static const LibraryFunction methods[] = {
        {"close", file_close, BUILTIN_NONE}, {"flush", file_flush, BUILTIN_NONE},
        {"lines", file_lines, BUILTIN_NONE}, {"read", file_read, BUILTIN_NONE},
        {"seek", file_seek, BUILTIN_NONE},   {"setvbuf", file_setvbuf, BUILTIN_NONE},
        {"write", file_write, BUILTIN_NONE},
    };
    static const LibraryFunction metamethods[] = {
        {"__close", file_release, BUILTIN_NONE},
        {"__gc", file_release, BUILTIN_NONE},
        {"__tostring", file_tostring, BUILTIN_NONE},
    };
    library_push(thread, functions, COUNT_OF(functions), 3);
    luaL_newmetatable(thread, LUA_FILEHANDLE);
    library_fill(thread, metamethods, COUNT_OF(metamethods));
    library_push(thread, methods, COUNT_OF(methods), 0);
    lua_setfield(thread, -2, "__index");
    lua_pop(thread, 1);
    add_standard_file(thread, stdin, "stdin", WORD_INPUT);
    add_standard_file(thread, stdout, "stdout", WORD_OUTPUT);
    add_standard_file(thread, stderr, "stderr", WORD_END);
    return 1;
}
