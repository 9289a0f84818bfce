#include "vm/shell/prompt.h"

#include "vm/shell/execute.h"

#include <dlfcn.h>
#include <editline/readline.h>
#include <lauxlib.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// libedit is loaded only for a terminal: linking it would slow the start of every script.
typedef struct {
    typeof(readline) *read;
    typeof(add_history) *remember;
} Editor;

static Editor open_editor(void) {
    void *library = isatty(STDIN_FILENO) ? dlopen("libedit.so.2", RTLD_NOW) : nullptr;
    return library ? (Editor){dlsym(library, "readline"), dlsym(library, "add_history")}
                   : (Editor){};
}

// The editor needs the user's character set, while Lua code keeps its own locale.
static char *edit_line(const Editor *editor, const char *prompt) {
    char *own = strdup(setlocale(LC_CTYPE, nullptr));
    setlocale(LC_CTYPE, "");
    char *line = editor->read(prompt);
    if (line && *line) {
        editor->remember(line);
    }
    setlocale(LC_CTYPE, own ? own : "C");
    free(own);
    return line;
}

static char *read_plain_line(const char *prompt) {
    fputs(prompt, stdout);
    fflush(stdout);
    char *line = nullptr;
    size_t capacity = 0;
    if (getline(&line, &capacity, stdin) < 0) {
        free(line);
        return nullptr;
    }
    *strchrnul(line, '\n') = '\0';
    return line;
}

static bool push_line(lua_State *state, const Editor *editor, bool continues) {
    int top = lua_gettop(state);
    const char *prompt = lua_getglobal(state, continues ? "_PROMPT2" : "_PROMPT") != LUA_TNIL
                             ? luaL_tolstring(state, -1, nullptr)
                         : continues ? ">> "
                                     : "> ";
    char *line = editor->read ? edit_line(editor, prompt) : read_plain_line(prompt);
    lua_settop(state, top);
    if (!line) {
        return false;
    }
    // "=x" prints x, as it did up to Lua 5.3.
    bool is_query = !continues && *line == '=';
    lua_pushfstring(state, "%s%s", is_query ? "return " : "", line + is_query);
    free(line);
    return true;
}

static int load_text(lua_State *state, const char *text) {
    return luaL_loadbuffer(state, text, strlen(text), "=stdin");
}

static bool is_unfinished(lua_State *state, int status) {
    static const char mark[] = "<eof>";
    size_t length = 0;
    const char *message = status == LUA_ERRSYNTAX ? lua_tolstring(state, -1, &length) : nullptr;
    return length >= strlen(mark) && strcmp(message + length - strlen(mark), mark) == 0;
}

// The first line is alone on the stack. Leaves only a function or a message there.
static int load_entry(lua_State *state, const Editor *editor) {
    int status = load_text(state, lua_pushfstring(state, "return %s;", lua_tostring(state, 1)));
    while (status != LUA_OK) {
        lua_settop(state, 1);
        status = load_text(state, lua_tostring(state, 1));
        if (!is_unfinished(state, status) || !push_line(state, editor, true)) {
            break;
        }
        lua_pushfstring(state, "%s\n%s", lua_tostring(state, 1), lua_tostring(state, -1));
        lua_replace(state, 1);
    }
    lua_insert(state, 1);
    lua_settop(state, 1);
    return status;
}

static int print_results(lua_State *state) {
    int count = lua_gettop(state);
    if (count == 0) {
        return LUA_OK;
    }
    luaL_checkstack(state, LUA_MINSTACK, "too many results to print");
    lua_getglobal(state, "print");
    lua_insert(state, 1);
    int status = lua_pcall(state, count, 0, 0);
    if (status != LUA_OK) {
        lua_pushfstring(state, "error calling 'print' (%s)", lua_tostring(state, -1));
    }
    return status;
}

void prompt_run(lua_State *state) {
    Editor editor = open_editor();
    while (lua_settop(state, 0), push_line(state, &editor, false)) {
        int status = load_entry(state, &editor);
        status = status == LUA_OK ? execute_call(state, 0, LUA_MULTRET) : status;
        execute_report(state, status == LUA_OK ? print_results(state) : status, nullptr);
    }
    putchar('\n');
    fflush(stdout);
}
