// The basic functions.
#include "vm/lib/buffer.h"
#include "vm/runtime/call.h"
#include "vm/runtime/operations.h"

#include <ctype.h>

static int base_print(lua_State *thread) {
    int count = argument_count(thread);
    for (int position = 1; position <= count; position++) {
        const String *text = convert_for_display(thread, position);
        if (position > 1) {
            putc_unlocked('\t', stdout);
        }
        fwrite_unlocked(text->bytes, 1, text->length, stdout);
    }
    putc_unlocked('\n', stdout);
    fflush(stdout);
    return 0;
}

static int base_warn(lua_State *thread) {
    int count = argument_count(thread);
    for (int position = 1; position == 1 || position <= count; position++) {
        check_string(thread, position);
    }
    for (int position = 1; position <= count; position++) {
        lua_warning(thread, payload_at(thread, position).string->bytes, position < count);
    }
    return 0;
}

// ---- Types and conversions ----

static int base_type(lua_State *thread) {
    return give(thread, string_value(thread->vm->type_names[tag_type(check_any(thread, 1).tag)]));
}

static int base_tostring(lua_State *thread) {
    check_any(thread, 1);
    return give(thread, string_value(convert_for_display(thread, 1)));
}

static Value integer_in_base(const String *text, unsigned base) {
    static const char spaces[] = " \f\n\r\t\v";
    const char *next = text->bytes + strspn(text->bytes, spaces);
    bool negative = *next == '-';
    next += negative || *next == '+';
    const char *first = next;
    uint64_t magnitude = 0;
    for (; isalnum((uint8_t)*next); next++) {
        unsigned digit = (uint8_t)*next <= '9' ? *next - '0' : (*next | 0x20) - 'a' + 10;
        if (digit >= base) {
            return nil_value();
        }
        magnitude = magnitude * base + digit;
    }
    if (next == first || next + strspn(next, spaces) != text->bytes + text->length) {
        return nil_value();
    }
    return integer_value((int64_t)(negative ? 0 - magnitude : magnitude));
}

static int base_tonumber(lua_State *thread) {
    if (is_nil(argument(thread, 2))) {
        Value number;
        return give(thread, coerce_to_number(check_any(thread, 1), &number) ? number : nil_value());
    }
    int64_t base = check_integer(thread, 2);
    luaL_checktype(thread, 1, LUA_TSTRING);
    check_argument(thread, base >= 2 && base <= 36, 2, "base out of range");
    return give(thread, integer_in_base(payload_at(thread, 1).string, (unsigned)base));
}

// ---- Tables and metatables ----

static int base_getmetatable(lua_State *thread) {
    Table *metatable = metatable_of(thread->vm, check_any(thread, 1));
    if (!metatable) {
        return give(thread, nil_value());
    }
    Value guard = metatable_lookup(thread->vm, metatable, META_METATABLE);
    return give(thread, is_nil(guard) ? table_value(metatable) : guard);
}

static int base_setmetatable(lua_State *thread) {
    Table *table = check_table(thread, 1);
    bool removes = argument_is(thread, 2, TAG_NIL);
    if (!removes && !argument_is(thread, 2, TAG_TABLE)) {
        argument_type_error(thread, 2, "nil or table");
    }
    if (table->metatable &&
        !is_nil(metatable_lookup(thread->vm, table->metatable, META_METATABLE))) {
        library_error(thread, "cannot change a protected metatable");
    }
    metatable_set(thread, table_value(table), removes ? nullptr : payload_at(thread, 2).table);
    thread->top = thread->base + 1;
    return 1;
}

static int base_rawequal(lua_State *thread) {
    Value left = check_any(thread, 1);
    return give(thread, boolean_value(values_raw_equal(left, check_any(thread, 2))));
}

static int base_rawlen(lua_State *thread) {
    if (!argument_is(thread, 1, TAG_TABLE) && !argument_is(thread, 1, TAG_STRING)) {
        argument_type_error(thread, 1, "table or string");
    }
    return give(thread, integer_value((int64_t)lua_rawlen(thread, 1)));
}

static int base_rawget(lua_State *thread) {
    const Table *table = check_table(thread, 1);
    return give(thread, table_get(thread->vm, table, check_any(thread, 2)));
}

static int base_rawset(lua_State *thread) {
    Table *table = check_table(thread, 1);
    Value key = check_any(thread, 2);
    return give(thread, table_value(table_set(thread, table, key, check_any(thread, 3))));
}

// ---- Iteration ----

static int base_next(lua_State *thread) {
    const Table *table = check_table(thread, 1);
    int64_t position = table_position_after(thread, table, argument(thread, 2));
    if (table_next(thread->vm, table, position, thread->top) == 0) {
        return give(thread, nil_value());
    }
    thread->top += 2;
    return 2;
}

static int finish_pairs(lua_State *, int, lua_KContext) {
    return 3;
}

static int base_pairs(lua_State *thread) {
    Value subject = check_any(thread, 1);
    Value method = metamethod_of(thread->vm, subject, META_PAIRS);
    if (is_nil(method)) {
        stack_push(thread, object_value(thread->vm->builtins[BUILTIN_NEXT], TAG_NATIVE));
        stack_push(thread, subject);
        stack_push(thread, nil_value());
    } else {
        stack_push(thread, method);
        stack_push(thread, subject);
        call_function(thread, 1, 3, 0, finish_pairs);
    }
    return 3;
}

static int ipairs_step(lua_State *thread) {
    int64_t index = (int64_t)((uint64_t)check_integer(thread, 2) + 1);
    stack_push(thread, integer_value(index));
    return lua_geti(thread, 1, index) == LUA_TNIL ? 1 : 2;
}

static int base_ipairs(lua_State *thread) {
    check_any(thread, 1);
    stack_push(thread, object_value(thread->vm->builtins[BUILTIN_IPAIRS_STEP], TAG_NATIVE));
    stack_push(thread, argument(thread, 1));
    stack_push(thread, integer_value(0));
    return 3;
}

static int base_select(lua_State *thread) {
    int count = argument_count(thread) - 1;
    if (argument_is(thread, 1, TAG_STRING) && payload_at(thread, 1).string->bytes[0] == '#') {
        return give(thread, integer_value(count));
    }
    int64_t first = check_integer(thread, 1);
    check_argument(thread, first != 0 && first >= -count, 1, "index out of range");
    if (first < 0) {
        return (int)-first;
    }
    return first > count ? 0 : count - (int)first + 1;
}

// ---- Errors ----

static int base_error(lua_State *thread) {
    int64_t level = optional_integer(thread, 2, 1);
    lua_settop(thread, 1);
    if (argument_is(thread, 1, TAG_STRING) && level > 0) {
        luaL_where(thread, level < INT_MAX ? (int)level : INT_MAX);
        lua_pushvalue(thread, 1);
        lua_concat(thread, 2);
    }
    return lua_error(thread);
}

static int base_assert(lua_State *thread) {
    if (LIKELY(is_truthy(check_any(thread, 1)))) {
        return argument_count(thread);
    }
    if (argument_count(thread) == 1) {
        lua_pushliteral(thread, "assertion failed!");
    }
    thread->base[0] = argument(thread, 2);
    lua_settop(thread, 1);
    return base_error(thread);
}

static int base_pcall(lua_State *thread) {
    check_any(thread, 1);
    return transfer_pcall(thread);
}

static int base_xpcall(lua_State *thread) {
    check_function(thread, 2);
    return transfer_xpcall(thread);
}

// ---- Chunks ----

// `environment` is the position of the argument that replaces the globals, or 0.
static int give_chunk(Thread *thread, int status, int environment) {
    if (status != LUA_OK) {
        luaL_pushfail(thread);
        lua_insert(thread, -2);
        return 2;
    }
    Closure *chunk = thread->top[-1].as.closure;
    if (environment != 0 && chunk->upvalue_count > 0) {
        // The chunk has not run, so no compiled code has relied on the cell.
        cell_set(thread->vm, chunk->upvalues[0], argument(thread, environment));
    }
    return 1;
}

static int load_pieces(Thread *thread, const char *name, const char *mode) {
    Buffer text;
    buffer_open(&text, thread);
    for (;; thread->top--) {
        lua_pushvalue(thread, 1);
        int status = lua_pcall(thread, 0, 1, 0);
        if (status != LUA_OK) {
            return status;
        }
        const String *piece = api_string(thread, -1);
        if (!piece && !lua_isnil(thread, -1)) {
            luaL_where(thread, 1);
            lua_pushliteral(thread, "reader function must return a string");
            lua_concat(thread, 2);
            return LUA_ERRRUN;
        }
        if (!piece || piece->length == 0) {
            return luaL_loadbufferx(thread, text.bytes, buffer_length(&text), name, mode);
        }
        buffer_add_string(&text, piece);
    }
}

static int base_load(lua_State *thread) {
    const String *text = api_string(thread, 1);
    const char *mode = luaL_optstring(thread, 3, "bt");
    const char *name = luaL_optstring(thread, 2, text ? text->bytes : "=(load)");
    int environment = argument_count(thread) >= 4 ? 4 : 0;
    if (!text) {
        check_function(thread, 1);
    }
    return give_chunk(thread,
                      text ? luaL_loadbufferx(thread, text->bytes, text->length, name, mode)
                           : load_pieces(thread, name, mode),
                      environment);
}

static int base_loadfile(lua_State *thread) {
    const char *path = luaL_optstring(thread, 1, nullptr);
    const char *mode = luaL_optstring(thread, 2, nullptr);
    int environment = argument_count(thread) >= 3 ? 3 : 0;
    return give_chunk(thread, luaL_loadfilex(thread, path, mode), environment);
}

static int finish_dofile(lua_State *thread, int, lua_KContext) {
    return argument_count(thread) - 1;
}

static int base_dofile(lua_State *thread) {
    const char *path = luaL_optstring(thread, 1, nullptr);
    lua_settop(thread, 1);
    if (luaL_loadfile(thread, path) != LUA_OK) {
        return lua_error(thread);
    }
    lua_callk(thread, 0, LUA_MULTRET, 0, finish_dofile);
    return finish_dofile(thread, LUA_OK, 0);
}

// ---- The collector ----

static int base_collectgarbage(lua_State *thread) {
    static const char *const names[] = {
        "collect",    "stop",      "restart",      "count",       "step",  "setpause",
        "setstepmul", "isrunning", "generational", "incremental", nullptr,
    };
    static const int requests[] = {
        LUA_GCCOLLECT,  LUA_GCSTOP,       LUA_GCRESTART,   LUA_GCCOUNT, LUA_GCSTEP,
        LUA_GCSETPAUSE, LUA_GCSETSTEPMUL, LUA_GCISRUNNING, LUA_GCGEN,   LUA_GCINC,
    };
    int request = requests[luaL_checkoption(thread, 1, "collect", names)];
    bool has_parameters = request >= LUA_GCSTEP && request != LUA_GCISRUNNING;
    int first = has_parameters ? (int)optional_integer(thread, 2, 0) : 0;
    int second = request >= LUA_GCGEN ? (int)optional_integer(thread, 3, 0) : 0;
    int result = lua_gc(thread, request, first, second, 0);
    if (result == -1) {
        return give(thread, nil_value());
    }
    switch (request) {
    case LUA_GCCOUNT:
        return give(thread, float_value((double)gc_bytes_in_use(thread->vm) / 1024));
    case LUA_GCSTEP:
    case LUA_GCISRUNNING:
        return give(thread, boolean_value(result != 0));
    case LUA_GCGEN:
    case LUA_GCINC:
        lua_pushstring(thread, result == LUA_GCGEN ? "generational" : "incremental");
        return 1;
    default:
        return give(thread, integer_value(result));
    }
}

int luaopen_base(lua_State *thread) {
    static const LibraryFunction functions[] = {
        {"assert", base_assert, BUILTIN_ASSERT},
        {"collectgarbage", base_collectgarbage, BUILTIN_NONE},
        {"dofile", base_dofile, BUILTIN_NONE},
        {"error", base_error, BUILTIN_NONE},
        {"getmetatable", base_getmetatable, BUILTIN_GETMETATABLE},
        {"ipairs", base_ipairs, BUILTIN_IPAIRS},
        {"load", base_load, BUILTIN_NONE},
        {"loadfile", base_loadfile, BUILTIN_NONE},
        {"next", base_next, BUILTIN_NEXT},
        {"pairs", base_pairs, BUILTIN_PAIRS},
        {"pcall", base_pcall, BUILTIN_PCALL},
        {"print", base_print, BUILTIN_NONE},
        {"rawequal", base_rawequal, BUILTIN_RAWEQUAL},
        {"rawget", base_rawget, BUILTIN_RAWGET},
        {"rawlen", base_rawlen, BUILTIN_RAWLEN},
        {"rawset", base_rawset, BUILTIN_RAWSET},
        {"select", base_select, BUILTIN_SELECT},
        {"setmetatable", base_setmetatable, BUILTIN_SETMETATABLE},
        {"tonumber", base_tonumber, BUILTIN_TONUMBER},
        {"tostring", base_tostring, BUILTIN_NONE},
        {"type", base_type, BUILTIN_TYPE},
        {"warn", base_warn, BUILTIN_NONE},
        {"xpcall", base_xpcall, BUILTIN_XPCALL},
    };
    native_declare_builtin(thread, ipairs_step, BUILTIN_IPAIRS_STEP);
    lua_pushglobaltable(thread);
    library_fill(thread, functions, COUNT_OF(functions));
    lua_pushvalue(thread, -1);
    lua_setfield(thread, -2, LUA_GNAME);
    lua_pushliteral(thread, LUA_VERSION);
    lua_setfield(thread, -2, "_VERSION");
    return 1;
}
