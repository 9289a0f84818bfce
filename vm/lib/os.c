// The os library.
#include "vm/lib/buffer.h"
#include "vm/lib/pattern.h"

#include <locale.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// ---- Dates ----

typedef struct {
    const char *name;
    size_t offset;
    int bias;     // What Lua's value has more than C's.
    int fallback; // Or one of the two below.
} DateField;

enum { REQUIRED = -1, DERIVED = -2 };

static const DateField date_fields[] = {
    {"year", offsetof(struct tm, tm_year), 1900, REQUIRED},
    {"month", offsetof(struct tm, tm_mon), 1, REQUIRED},
    {"day", offsetof(struct tm, tm_mday), 0, REQUIRED},
    {"hour", offsetof(struct tm, tm_hour), 0, 12},
    {"min", offsetof(struct tm, tm_min), 0, 0},
    {"sec", offsetof(struct tm, tm_sec), 0, 0},
    {"yday", offsetof(struct tm, tm_yday), 1, DERIVED},
    {"wday", offsetof(struct tm, tm_wday), 1, DERIVED},
};

static int *member_of(struct tm *date, const DateField *field) {
    return (int *)((char *)date + field->offset);
}

// Into the table on top.
static void store_date(Thread *thread, struct tm *date) {
    for (const DateField *field = date_fields; field < date_fields + COUNT_OF(date_fields);
         field++) {
        lua_pushinteger(thread, (int64_t)*member_of(date, field) + field->bias);
        lua_setfield(thread, -2, field->name);
    }
    if (date->tm_isdst >= 0) {
        lua_pushboolean(thread, date->tm_isdst);
        lua_setfield(thread, -2, "isdst");
    }
}

static int load_date_field(Thread *thread, const DateField *field) {
    bool present = lua_getfield(thread, 1, field->name) != LUA_TNIL;
    int converted;
    int64_t value = lua_tointegerx(thread, -1, &converted);
    lua_pop(thread, 1);
    int member = field->fallback;
    const char *fault = nullptr;
    if (!present) {
        fault = field->fallback == REQUIRED ? "missing in date table" : nullptr;
    } else if (!converted) {
        fault = "is not an integer";
    } else if (ckd_sub(&member, value, field->bias)) {
        fault = "is out-of-bound";
    }
    if (fault) {
        library_error(thread, "field '%s' %s", field->name, fault);
    }
    return member;
}

static int os_time(lua_State *thread) {
    if (is_nil(argument(thread, 1))) {
        return give(thread, integer_value(time(nullptr)));
    }
    check_table(thread, 1);
    lua_settop(thread, 1);
    struct tm date = {};
    for (const DateField *field = date_fields; field->fallback != DERIVED; field++) {
        *member_of(&date, field) = load_date_field(thread, field);
    }
    date.tm_isdst = lua_getfield(thread, 1, "isdst") == LUA_TNIL ? -1 : lua_toboolean(thread, -1);
    lua_pop(thread, 1);
    time_t moment = mktime(&date);
    store_date(thread, &date);
    if (moment == -1) {
        library_error(thread, "time result cannot be represented in this installation");
    }
    return give(thread, integer_value(moment));
}

// The length of the C99 conversion after a '%', or 0.
static size_t conversion_length(const char *text) {
    size_t modified = *text == 'E' || *text == 'O';
    const char *letters = *text == 'E'   ? "cCxXyY"
                          : *text == 'O' ? "deHImMSuUVwWy"
                                         : "aAbBcCdDeFgGhHIjmMnprRStTuUVwWxXyYzZ%";
    return text[modified] != '\0' && strchr(letters, text[modified]) ? modified + 1 : 0;
}

static int os_date(lua_State *thread) {
    enum { MAX_CONVERSION = 250 };
    size_t length;
    const char *format = luaL_optlstring(thread, 1, "%c", &length);
    const char *end = format + length;
    time_t moment = is_nil(argument(thread, 2)) ? time(nullptr) : check_integer(thread, 2);
    bool universal = *format == '!';
    format += universal;
    struct tm date;
    if (!(universal ? gmtime_r : localtime_r)(&moment, &date)) {
        library_error(thread, "date result cannot be represented in this installation");
    }
    if (strcmp(format, "*t") == 0) {
        lua_createtable(thread, 0, COUNT_OF(date_fields) + 1);
        store_date(thread, &date);
        return 1;
    }
    Buffer buffer;
    buffer_open(&buffer, thread);
    while (format < end) {
        if (*format != '%') {
            buffer_add_byte(&buffer, *format++);
            continue;
        }
        size_t count = conversion_length(format + 1);
        if (count == 0) {
            argument_error(thread, 1,
                           lua_pushfstring(thread, "invalid conversion specifier '%s'", format));
        }
        char conversion[4] = "";
        memcpy(conversion, format, count + 1);
        format += count + 1;
        char *room = buffer_reserve(&buffer, MAX_CONVERSION);
        buffer.next = room + strftime(room, MAX_CONVERSION, conversion, &date);
    }
    return buffer_give(&buffer);
}

static int os_difftime(lua_State *thread) {
    time_t later = check_integer(thread, 1);
    return give(thread, float_value(difftime(later, check_integer(thread, 2))));
}

static int os_clock(lua_State *thread) {
    return give(thread, float_value((double)clock() / CLOCKS_PER_SEC));
}

// ---- Files and processes ----

static int os_remove(lua_State *thread) {
    const char *path = check_string(thread, 1)->bytes;
    return luaL_fileresult(thread, remove(path) == 0, path);
}

static int os_rename(lua_State *thread) {
    const char *from = check_string(thread, 1)->bytes;
    return luaL_fileresult(thread, rename(from, check_string(thread, 2)->bytes) == 0, nullptr);
}

static int os_tmpname(lua_State *thread) {
    char path[] = "/tmp/lua_XXXXXX";
    int descriptor = mkstemp(path);
    if (descriptor < 0) {
        library_error(thread, "unable to generate a unique filename");
    }
    close(descriptor);
    lua_pushstring(thread, path);
    return 1;
}

static int os_getenv(lua_State *thread) {
    lua_pushstring(thread, getenv(check_string(thread, 1)->bytes));
    return 1;
}

static int os_execute(lua_State *thread) {
    const char *command = luaL_optstring(thread, 1, nullptr);
    int status = system(command);
    return command ? luaL_execresult(thread, status) : give(thread, boolean_value(status != 0));
}

static int os_exit(lua_State *thread) {
    int status = lua_isboolean(thread, 1) ? !lua_toboolean(thread, 1)
                                          : (int)optional_integer(thread, 1, EXIT_SUCCESS);
    if (is_truthy(argument(thread, 2))) {
        lua_close(thread);
    }
    exit(status);
}

static int os_setlocale(lua_State *thread) {
    static const char *const names[] = {"all",     "collate", "ctype", "monetary",
                                        "numeric", "time",    nullptr};
    static const int categories[] = {LC_ALL,      LC_COLLATE, LC_CTYPE,
                                     LC_MONETARY, LC_NUMERIC, LC_TIME};
    const char *locale = luaL_optstring(thread, 1, nullptr);
    const char *name = setlocale(categories[luaL_checkoption(thread, 2, "all", names)], locale);
    if (locale && name) {
        strings_locale_changed();
        patterns_forget(thread->vm->library);
    }
    lua_pushstring(thread, name);
    return 1;
}

int luaopen_os(lua_State *thread) {
    static const LibraryFunction functions[] = {
        {"clock", os_clock, BUILTIN_NONE},         {"date", os_date, BUILTIN_NONE},
        {"difftime", os_difftime, BUILTIN_NONE},   {"execute", os_execute, BUILTIN_NONE},
        {"exit", os_exit, BUILTIN_NONE},           {"getenv", os_getenv, BUILTIN_NONE},
        {"remove", os_remove, BUILTIN_NONE},       {"rename", os_rename, BUILTIN_NONE},
        {"setlocale", os_setlocale, BUILTIN_NONE}, {"time", os_time, BUILTIN_NONE},
        {"tmpname", os_tmpname, BUILTIN_NONE},
    };
    library_push(thread, functions, COUNT_OF(functions), 0);
    return 1;
}
