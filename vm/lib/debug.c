// The debug library.
#include "vm/lib/buffer.h"
#include "vm/runtime/call.h"

// The thread that a function is about, and the position of the argument after it.
typedef struct {
    Thread *thread;
    int first;
} Subject;

static Subject optional_subject(Thread *thread) {
    if (!argument_is(thread, 1, TAG_THREAD)) {
        return (Subject){thread, 1};
    }
    Thread *subject = payload_at(thread, 1).thread;
    if (!lua_checkstack(subject, 3)) {
        library_error(thread, "stack overflow");
    }
    return (Subject){subject, 2};
}

static int check_int(Thread *thread, int position) {
    int64_t integer = check_integer(thread, position);
    return integer < INT_MIN ? INT_MIN : integer > INT_MAX ? INT_MAX : (int)integer;
}

static int optional_int(Thread *thread, int position, int fallback) {
    return is_nil(argument(thread, position)) ? fallback : check_int(thread, position);
}

// ---- Frames ----

static void set_field(Thread *thread, const char *name, Value value) {
    stack_push(thread, value);
    lua_setfield(thread, -2, name);
}

static void set_text(Thread *thread, const char *name, const char *text) {
    lua_pushstring(thread, text);
    lua_setfield(thread, -2, name);
}

// Into the table on top.
static void store_info(Thread *thread, const lua_Debug *info, const char *options) {
    if (strchr(options, 'S')) {
        lua_pushlstring(thread, info->source, info->srclen);
        lua_setfield(thread, -2, "source");
        set_text(thread, "short_src", info->short_src);
        set_field(thread, "linedefined", integer_value(info->linedefined));
        set_field(thread, "lastlinedefined", integer_value(info->lastlinedefined));
        set_text(thread, "what", info->what);
    }
    if (strchr(options, 'l')) {
        set_field(thread, "currentline", integer_value(info->currentline));
    }
    if (strchr(options, 'u')) {
        set_field(thread, "nups", integer_value(info->nups));
        set_field(thread, "nparams", integer_value(info->nparams));
        set_field(thread, "isvararg", boolean_value(info->isvararg));
    }
    if (strchr(options, 'n')) {
        set_text(thread, "name", info->name);
        set_text(thread, "namewhat", info->namewhat);
    }
    if (strchr(options, 'r')) {
        set_field(thread, "ftransfer", integer_value(info->ftransfer));
        set_field(thread, "ntransfer", integer_value(info->ntransfer));
    }
    if (strchr(options, 't')) {
        set_field(thread, "istailcall", boolean_value(info->istailcall));
    }
}

static int debug_getinfo(lua_State *thread) {
    Subject subject = optional_subject(thread);
    const char *options = luaL_optstring(thread, subject.first + 1, "flnSrtu");
    check_argument(thread, options[0] != '>', subject.first + 1, "invalid option '>'");
    lua_Debug info;
    bool is_given = is_function(argument(thread, subject.first));
    if (!is_given && !lua_getstack(subject.thread, check_int(thread, subject.first), &info)) {
        return give(thread, nil_value());
    }
    check_argument(thread, options[strspn(options, "SlunrtfL")] == '\0', subject.first + 1,
                   "invalid option");
    if (is_given) {
        options = lua_pushfstring(thread, ">%s", options);
        lua_pushvalue(thread, subject.first);
    }
    // What concerns a function alone needs no other thread, in which an error could not be raised.
    Thread *source = is_given ? thread : subject.thread;
    lua_getinfo(source, options, &info);
    bool has_function = strchr(options, 'f');
    bool has_lines = strchr(options, 'L');
    lua_xmove(source, thread, has_function + has_lines);
    lua_createtable(thread, 0, 8);
    store_info(thread, &info, options);
    if (has_lines) {
        set_field(thread, "activelines", api_value(thread, -2));
    }
    if (has_function) {
        set_field(thread, "func", api_value(thread, -2 - has_lines));
    }
    return 1;
}

static void check_level(Thread *thread, Subject subject, lua_Debug *frame) {
    check_argument(thread, lua_getstack(subject.thread, check_int(thread, subject.first), frame),
                   subject.first, "level out of range");
}

static int debug_getlocal(lua_State *thread) {
    Subject subject = optional_subject(thread);
    int index = check_int(thread, subject.first + 1);
    if (is_function(argument(thread, subject.first))) {
        lua_pushvalue(thread, subject.first);
        lua_pushstring(thread, lua_getlocal(thread, nullptr, index));
        return 1;
    }
    lua_Debug frame;
    check_level(thread, subject, &frame);
    const char *name = lua_getlocal(subject.thread, &frame, index);
    if (!name) {
        return give(thread, nil_value());
    }
    lua_xmove(subject.thread, thread, 1);
    lua_pushstring(thread, name);
    lua_insert(thread, -2);
    return 2;
}

static int debug_setlocal(lua_State *thread) {
    Subject subject = optional_subject(thread);
    lua_Debug frame;
    check_int(thread, subject.first);
    int index = check_int(thread, subject.first + 1);
    check_level(thread, subject, &frame);
    api_push(subject.thread, check_any(thread, subject.first + 2));
    const char *name = lua_setlocal(subject.thread, &frame, index);
    subject.thread->top -= !name;
    lua_pushstring(thread, name);
    return 1;
}

static int debug_traceback(lua_State *thread) {
    Subject subject = optional_subject(thread);
    const char *message = lua_tostring(thread, subject.first);
    if (!message && !is_nil(argument(thread, subject.first))) {
        return give(thread, argument(thread, subject.first));
    }
    luaL_traceback(thread, subject.thread, message,
                   optional_int(thread, subject.first + 1, subject.thread == thread));
    return 1;
}

// ---- Upvalues ----

static int debug_getupvalue(lua_State *thread) {
    int index = check_int(thread, 2);
    check_function(thread, 1);
    const char *name = lua_getupvalue(thread, 1, index);
    if (!name) {
        return 0;
    }
    lua_pushstring(thread, name);
    lua_insert(thread, -2);
    return 2;
}

static int debug_setupvalue(lua_State *thread) {
    check_any(thread, 3);
    int index = check_int(thread, 2);
    check_function(thread, 1);
    return lua_pushstring(thread, lua_setupvalue(thread, 1, index)) != nullptr;
}

// Of the function at the position, and the index after it.
static void *upvalue_identity(Thread *thread, int position) {
    int index = check_int(thread, position + 1);
    check_function(thread, position);
    return lua_upvalueid(thread, position, index);
}

static int debug_upvalueid(lua_State *thread) {
    void *identity = upvalue_identity(thread, 1);
    return give(thread, identity ? pointer_value(identity) : nil_value());
}

static int debug_upvaluejoin(lua_State *thread) {
    for (int position = 1; position <= 3; position += 2) {
        check_argument(thread, upvalue_identity(thread, position), position + 1,
                       "invalid upvalue index");
    }
    for (int position = 1; position <= 3; position += 2) {
        check_argument(thread, argument_is(thread, position, TAG_CLOSURE), position,
                       "Lua function expected");
    }
    lua_upvaluejoin(thread, 1, check_int(thread, 2), 3, check_int(thread, 4));
    return 0;
}

// ---- Hooks ----

static const char hook_letters[] = "crl"; // In the order of the masks' bits.

// The registry has a table of Lua hooks, by thread.
static Value hook_of(Thread *subject) {
    Vm *vm = subject->vm;
    Value hooks =
        table_get_field(vm, vm->registry.as.table, word_value(subject, WORD_HOOKS).as.string);
    return hooks.tag == TAG_TABLE ? table_get(vm, hooks.as.table, object_value(subject, TAG_THREAD))
                                  : nil_value();
}

static void call_hook(lua_State *thread, lua_Debug *event) {
    static const Word names[] = {[LUA_HOOKCALL] = WORD_CALL,
                                 [LUA_HOOKRET] = WORD_RETURN,
                                 [LUA_HOOKLINE] = WORD_LINE,
                                 [LUA_HOOKCOUNT] = WORD_INSTRUCTIONS,
                                 [LUA_HOOKTAILCALL] = WORD_TAIL_CALL};
    Value hook = hook_of(thread);
    if (is_function(hook)) {
        Value *slot = callback_begin(thread, hook);
        stack_push(thread, word_value(thread, names[event->event]));
        stack_push(thread,
                   event->currentline >= 0 ? integer_value(event->currentline) : nil_value());
        call_back(thread, slot);
    }
}

static int debug_sethook(lua_State *thread) {
    Subject subject = optional_subject(thread);
    int mask = 0;
    int count = 0;
    if (!is_nil(argument(thread, subject.first))) {
        const char *letters = check_string(thread, subject.first + 1)->bytes;
        check_function(thread, subject.first);
        count = optional_int(thread, subject.first + 2, 0);
        mask = count > 0 ? LUA_MASKCOUNT : 0;
        for (int bit = 0; hook_letters[bit]; bit++) {
            mask |= (strchr(letters, hook_letters[bit]) != nullptr) << bit;
        }
    }
    lua_settop(thread, subject.first);
    if (!luaL_getsubtable(thread, LUA_REGISTRYINDEX,
                          word_value(thread, WORD_HOOKS).as.string->bytes)) {
        set_text(thread, "__mode", "k");
        lua_pushvalue(thread, -1);
        lua_setmetatable(thread, -2);
    }
    stack_push(thread, object_value(subject.thread, TAG_THREAD));
    lua_pushvalue(thread, subject.first);
    lua_rawset(thread, -3);
    lua_sethook(subject.thread, mask ? call_hook : nullptr, mask, count);
    return 0;
}

static int debug_gethook(lua_State *thread) {
    Thread *subject = optional_subject(thread).thread;
    if (!lua_gethook(subject)) {
        return give(thread, nil_value());
    }
    if (lua_gethook(subject) == call_hook) {
        stack_push(thread, hook_of(subject));
    } else {
        lua_pushliteral(thread, "external hook");
    }
    char letters[sizeof hook_letters];
    size_t length = 0;
    for (int bit = 0; hook_letters[bit]; bit++) {
        letters[length] = hook_letters[bit];
        length += lua_gethookmask(subject) >> bit & 1;
    }
    lua_pushlstring(thread, letters, length);
    lua_pushinteger(thread, lua_gethookcount(subject));
    return 3;
}

// ---- The rest ----

static int debug_getmetatable(lua_State *thread) {
    check_any(thread, 1);
    return lua_getmetatable(thread, 1) ? 1 : give(thread, nil_value());
}

static int debug_setmetatable(lua_State *thread) {
    if (!argument_is(thread, 2, TAG_NIL) && !argument_is(thread, 2, TAG_TABLE)) {
        argument_type_error(thread, 2, "nil or table");
    }
    lua_settop(thread, 2);
    return lua_setmetatable(thread, 1);
}

static int debug_getregistry(lua_State *thread) {
    return give(thread, thread->vm->registry);
}

static int debug_getuservalue(lua_State *thread) {
    int index = optional_int(thread, 2, 1);
    if (!argument_is(thread, 1, TAG_USERDATA)) {
        return give(thread, nil_value());
    }
    return lua_getiuservalue(thread, 1, index) == LUA_TNONE ? 1
                                                            : 1 + give(thread, boolean_value(true));
}

static int debug_setuservalue(lua_State *thread) {
    int index = optional_int(thread, 3, 1);
    luaL_checktype(thread, 1, LUA_TUSERDATA);
    check_any(thread, 2);
    lua_settop(thread, 2);
    return lua_setiuservalue(thread, 1, index) ? 1 : give(thread, nil_value());
}

static int debug_setcstacklimit(lua_State *thread) {
    return give(thread, integer_value(lua_setcstacklimit(thread, (unsigned)check_int(thread, 1))));
}

static int debug_debug(lua_State *thread) {
    for (;;) {
        lua_settop(thread, 0);
        fputs("lua_debug> ", stderr);
        Buffer line;
        buffer_open(&line, thread);
        static const char last[] = "cont\n";
        if (!buffer_read_line(&line, stdin) ||
            (buffer_length(&line) == strlen(last) && memcmp(line.bytes, last, strlen(last)) == 0)) {
            return 0;
        }
        if (luaL_loadbuffer(thread, line.bytes, buffer_length(&line), "=(debug command)") !=
                LUA_OK ||
            lua_pcall(thread, 0, 0, 0) != LUA_OK) {
            fprintf(stderr, "%s\n", luaL_tolstring(thread, -1, nullptr));
        }
    }
}

int luaopen_debug(lua_State *thread) {
    static const LibraryFunction functions[] = {
#define ENTRY(name) {#name, debug_##name, BUILTIN_NONE}
        ENTRY(debug),        ENTRY(gethook),        ENTRY(getinfo),    ENTRY(getlocal),
        ENTRY(getmetatable), ENTRY(getregistry),    ENTRY(getupvalue), ENTRY(getuservalue),
        ENTRY(sethook),      ENTRY(setcstacklimit), ENTRY(setlocal),   ENTRY(setmetatable),
        ENTRY(setupvalue),   ENTRY(setuservalue),   ENTRY(traceback),  ENTRY(upvalueid),
        ENTRY(upvaluejoin),
#undef ENTRY
    };
    library_push(thread, functions, COUNT_OF(functions), 0);
    return 1;
}
