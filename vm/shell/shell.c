#include "vm/shell/shell.h"

#include "vm/shell/execute.h"
#include "vm/shell/prompt.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const ShellCommand *command;
    int count;
    char **arguments;
    QuernVmOptions vm_options;
    const char *timeline;
    int script; // Its index; `count` if there is none.
    bool has_statements;
    bool interactive;
    bool shows_version;
    bool shows_help;
    bool ignores_environment;
    bool succeeded;
} Shell;

// ---- Options ----

static const char TIMELINE_OPTION[] = "--gc-timeline=";

static void print_usage(const ShellCommand *command, FILE *stream) {
    fprintf(stream,
            "%s"
            "\nOptions:\n"
            "  -e stat   execute string 'stat'\n"
            "  -i        enter interactive mode after executing 'script'\n"
            "  -l mod    require library 'mod' into global 'mod'\n"
            "  -l g=mod  require library 'mod' into global 'g'\n"
            "  -v        show version information\n"
            "  -E        ignore environment variables\n"
            "  -W        turn warnings on\n"
            "  --        stop handling options\n"
            "  -         stop handling options and execute stdin\n"
            "%s"
            "  --gc-timeline=FILE       record every pause as CSV, for quern html --timeline\n"
            "%s\nExamples:\n%s",
            command->usage, quern_vm_options_help(),
            command->options_help ? command->options_help : "", command->examples);
}

static void refuse_with_usage(const ShellCommand *command, const char *argument) {
    char help[8192] = "";
    FILE *text = command->suggest ? fmemopen(help, sizeof help, "w") : nullptr;
    if (text) {
        print_usage(command, text);
        fclose(text);
        command->suggest(argument, help);
    }
    print_usage(command, stderr);
}

// The text of the -e or -l at *index, which is left at the last argument used. nullptr if it has
// none.
static char *option_text(const Shell *shell, int *index) {
    char *option = shell->arguments[*index];
    if (option[2] != '\0') {
        return option + 2;
    }
    return *index + 1 < shell->count && shell->arguments[*index + 1][0] != '-'
               ? shell->arguments[++*index]
               : nullptr;
}

static QuernOptionResult parse_option(Shell *shell, int *index, QuernError *error) {
    const char *option = shell->arguments[*index];
    if (option[1] == 'e' || option[1] == 'l') {
        shell->has_statements |= option[1] == 'e';
        snprintf(error->message, sizeof error->message, "'%s' needs argument", option);
        return option_text(shell, index) ? QUERN_OPTION_TAKEN : QUERN_OPTION_INVALID;
    }
    if (strcmp(option, "-i") == 0) {
        shell->interactive = shell->shows_version = true;
    } else if (strcmp(option, "-v") == 0 || strcmp(option, "--version") == 0) {
        shell->shows_version = true;
    } else if (strcmp(option, "-E") == 0) {
        shell->ignores_environment = true;
    } else if (strcmp(option, "-h") == 0 || strcmp(option, "--help") == 0) {
        shell->shows_help = true;
    } else if (strncmp(option, TIMELINE_OPTION, strlen(TIMELINE_OPTION)) == 0) {
        shell->timeline = option + strlen(TIMELINE_OPTION);
    } else if (strcmp(option, "-W") != 0) {
        const ShellCommand *command = shell->command;
        QuernOptionResult result = quern_vm_options_parse(&shell->vm_options, option, error);
        return result == QUERN_OPTION_UNKNOWN && command->parse_option
                   ? command->parse_option(command->data, option, error)
                   : result;
    }
    return QUERN_OPTION_TAKEN;
}

static bool parse_arguments(Shell *shell) {
    char **arguments = shell->arguments;
    int index = 1;
    for (; index < shell->count && arguments[index][0] == '-' && arguments[index][1]; index++) {
        if (strcmp(arguments[index], "--") == 0) {
            index++;
            break;
        }
        QuernError error;
        QuernOptionResult result = parse_option(shell, &index, &error);
        if (result == QUERN_OPTION_UNKNOWN) {
            fprintf(stderr, "%s: unrecognized option '%s'\n", arguments[0], arguments[index]);
            refuse_with_usage(shell->command, arguments[index]);
            return false;
        }
        if (result == QUERN_OPTION_INVALID) {
            fprintf(stderr, "%s: %s\n", arguments[0], error.message);
            return false;
        }
    }
    shell->script = index;
    return true;
}

static bool has_program(const Shell *shell) {
    return shell->script < shell->count || shell->has_statements || shell->shows_version;
}

// ---- Running ----

// `status` is that of loading the chunk on top.
static bool run_chunk(const Shell *shell, lua_State *state, int status) {
    return execute_report(state, status == LUA_OK ? execute_call(state, 0, 0) : status,
                          shell->arguments[0]);
}

static bool run_text(const Shell *shell, lua_State *state, const char *text, const char *name) {
    return run_chunk(shell, state, luaL_loadbuffer(state, text, strlen(text), name));
}

static bool run_initializer(const Shell *shell, lua_State *state) {
    const char *name = getenv("LUA_INIT" LUA_VERSUFFIX) ? "=LUA_INIT" LUA_VERSUFFIX : "=LUA_INIT";
    const char *text = getenv(name + 1);
    if (!text || shell->ignores_environment) {
        return true;
    }
    return text[0] == '@' ? run_chunk(shell, state, luaL_loadfile(state, text + 1))
                          : run_text(shell, state, text, name);
}

// "global=module", or a module whose name up to any hyphen is the global.
static bool require_into_global(const Shell *shell, lua_State *state, const char *text) {
    const char *equals = strchr(text, '=');
    const char *end = equals ? equals : strchrnul(text, '-');
    const char *global = lua_pushlstring(state, text, (size_t)(end - text));
    lua_getglobal(state, "require");
    lua_pushstring(state, equals ? equals + 1 : text);
    if (!execute_report(state, execute_call(state, 1, 1), shell->arguments[0])) {
        return false;
    }
    lua_setglobal(state, global);
    lua_pop(state, 1);
    return true;
}

static bool run_options(const Shell *shell, lua_State *state) {
    bool succeeded = true;
    for (int index = 1; succeeded && index < shell->script; index++) {
        char letter = shell->arguments[index][1];
        if (letter == 'e') {
            succeeded = run_text(shell, state, option_text(shell, &index), "=(command line)");
        } else if (letter == 'l') {
            succeeded = require_into_global(shell, state, option_text(shell, &index));
        } else if (letter == 'W') {
            lua_warning(state, "@on", false);
        }
    }
    return succeeded;
}

// The script gets what `arg` holds by now.
static int push_script_arguments(lua_State *state) {
    if (lua_getglobal(state, "arg") != LUA_TTABLE) {
        luaL_error(state, "'arg' is not a table");
    }
    int table = lua_gettop(state);
    int count = (int)luaL_len(state, table);
    count = count > 0 ? count : 0;
    luaL_checkstack(state, count < INT_MAX - 3 ? count + 3 : count, "too many arguments to script");
    for (int index = 1; index <= count; index++) {
        lua_rawgeti(state, table, index);
    }
    lua_remove(state, table);
    return count;
}

static bool run_script(const Shell *shell, lua_State *state) {
    char **script = shell->arguments + shell->script;
    bool is_input = strcmp(*script, "-") == 0 && strcmp(script[-1], "--") != 0;
    int status = luaL_loadfile(state, is_input ? nullptr : *script);
    if (status == LUA_OK) {
        status = execute_call(state, push_script_arguments(state), 0);
    }
    return execute_report(state, status, shell->arguments[0]);
}

static void print_version(void) {
    puts(LUA_VERSION " (Quern " QUERN_VERSION ")");
    fflush(stdout);
}

static int run_everything(lua_State *state) {
    Shell *shell = lua_touserdata(state, 1);
    lua_settop(state, 0);
    if (shell->shows_version) {
        print_version();
    }
    if (!run_initializer(shell, state) || !run_options(shell, state) ||
        (shell->script < shell->count && !run_script(shell, state))) {
        return 0;
    }
    if (shell->interactive) {
        prompt_run(state);
    } else if (!has_program(shell) && isatty(STDIN_FILENO)) {
        print_version();
        prompt_run(state);
    } else if (!has_program(shell)) {
        // As in the reference, an error here does not show in the exit status.
        run_chunk(shell, state, luaL_loadfile(state, nullptr));
    }
    shell->succeeded = true;
    return 0;
}

// Quern's own options are left out, so that they change nothing that the program sees or allocates.
static bool shows_in_arg(const Shell *shell, int index) {
    const char *argument = shell->arguments[index];
    return index >= shell->script || strncmp(argument, "--", 2) != 0 || argument[2] == '\0';
}

// Programs run the first entry of `arg` to start another Lua. A command that cannot stand in for
// `lua` gives them the quern-lua beside it.
static void push_interpreter(const Shell *shell, lua_State *state) {
    char own[PATH_MAX] = "";
    if (shell->command->needs_program) {
        (void)!readlink("/proc/self/exe", own, sizeof own - 1);
        *basename(own) = '\0';
        lua_pushfstring(state, "%squern-lua", own);
    } else {
        lua_pushstring(state, shell->arguments[0]);
    }
}

static void set_arg(const Shell *shell, lua_State *state) {
    int key = 0;
    for (int index = 0; shell->script < shell->count && index < shell->script; index++) {
        key -= shows_in_arg(shell, index);
    }
    lua_newtable(state);
    push_interpreter(shell, state);
    lua_rawseti(state, -2, key++);
    for (int index = 1; index < shell->count; index++) {
        if (shows_in_arg(shell, index)) {
            lua_pushstring(state, shell->arguments[index]);
            lua_rawseti(state, -2, key++);
        }
    }
    lua_setglobal(state, "arg");
}

static int prepare_state(lua_State *state) {
    const Shell *shell = lua_touserdata(state, 1);
    if (shell->ignores_environment) {
        lua_pushboolean(state, true);
        lua_setfield(state, LUA_REGISTRYINDEX, "LUA_NOENV");
    }
    luaL_openlibs(state);
    set_arg(shell, state);
    lua_gc(state, LUA_GCGEN, 0, 0);
    return 0;
}

static bool call_with_shell(Shell *shell, lua_State *state, lua_CFunction function) {
    lua_pushcfunction(state, function);
    lua_pushlightuserdata(state, shell);
    return execute_report(state, lua_pcall(state, 1, 0, 0), shell->arguments[0]);
}

static void report_timeline_error(const QuernError *error) {
    fprintf(stderr, "quern: %s\n", error->message);
}

static bool start_command(const Shell *shell, lua_State *state) {
    const ShellCommand *command = shell->command;
    char **program = shell->arguments + (shell->script < shell->count ? shell->script : 1);
    QuernError error;
    if ((shell->timeline &&
         !quern_vm_record_timeline(state, shell->timeline, report_timeline_error, &error)) ||
        (command->start && !command->start(command->data, state, program, &error))) {
        fprintf(stderr, "%s: %s\n", shell->arguments[0], error.message);
        return false;
    }
    return true;
}

int shell_main(const ShellCommand *command, int count, char **arguments) {
    Shell shell = {command, count, arguments, .vm_options = command->vm_options};
    int usage_status = command->usage_status ? command->usage_status : EXIT_FAILURE;
    if (!parse_arguments(&shell)) {
        return usage_status;
    }
    if (shell.shows_help || (command->needs_program && !has_program(&shell))) {
        print_usage(command, shell.shows_help ? stdout : stderr);
        return shell.shows_help ? EXIT_SUCCESS : usage_status;
    }
    lua_State *state = quern_vm_new_standard(&shell.vm_options);
    if (!state) {
        fprintf(stderr, "%s: cannot create state: not enough memory\n", arguments[0]);
        return EXIT_FAILURE;
    }
    if (call_with_shell(&shell, state, prepare_state) && start_command(&shell, state)) {
        call_with_shell(&shell, state, run_everything);
    }
    lua_close(state);
    return shell.succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
