// Fails each allocation of small programs in turn. Every failure must be a memory error, after
// which the same state runs the program to its right result. Arguments are VM options.
#include <lauxlib.h>
#include <lualib.h>
#include <quern/vm.h>
#include <setjmp.h>

#include <cmocka.h>

typedef struct {
    const char *path;
    const char *result;
} Program;

static QuernVmOptions given_options;

static int open_and_run(lua_State *state) {
    const Program *program = lua_touserdata(state, 1);
    luaL_openlibs(state);
    if (luaL_loadfile(state, program->path) != LUA_OK) {
        return lua_error(state);
    }
    lua_call(state, 0, 1);
    return 1;
}

static int run(lua_State *state, Program *program) {
    lua_pushcfunction(state, open_and_run);
    lua_pushlightuserdata(state, program);
    return lua_pcall(state, 1, 1, 0);
}

// False if the program never met the failure, or got over it.
static bool fails(Program *program, QuernVmOptions options) {
    lua_State *state = quern_vm_new(&options);
    if (!state) {
        return true;
    }
    int status = run(state, program);
    if (status != LUA_OK) {
        assert_string_equal(lua_tostring(state, -1), "not enough memory");
        assert_int_equal(status, LUA_ERRMEM);
        lua_gc(state, LUA_GCCOLLECT);
        assert_int_equal(run(state, program), LUA_OK);
    }
    assert_string_equal(lua_tostring(state, -1), program->result);
    lua_close(state);
    return status != LUA_OK;
}

static void fail_each_allocation(void **data) {
    enum { SUCCESSES_AT_THE_END = 40 };
    int failures = 0;
    QuernVmOptions options = given_options;
    for (int successes = 0; successes < SUCCESSES_AT_THE_END;) {
        options.fail_allocation++;
        bool failed = fails(*data, options);
        failures += failed;
        successes = failed ? 0 : successes + 1;
    }
    assert_true(failures > 100);
}

int main(int count, char **arguments) {
    for (int index = 1; index < count; index++) {
        QuernError error;
        if (quern_vm_options_parse(&given_options, arguments[index], &error) !=
            QUERN_OPTION_TAKEN) {
            return 2;
        }
    }
    static Program programs[] = {
        {"small/text.lua", "TWO    22.0300THREE 333.0300ONE     1.0Hä1970"},
        {"small/objects.lua", "40401"},
        {"small/control.lua", "1200"},
        {"small/files.lua", "10041004427"},
    };
    struct CMUnitTest tests[sizeof programs / sizeof *programs];
    for (size_t index = 0; index < sizeof tests / sizeof *tests; index++) {
        tests[index] = (struct CMUnitTest){programs[index].path, fail_each_allocation,
                                           .initial_state = &programs[index]};
    }
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
