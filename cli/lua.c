// quern-lua: the VM alone, as a drop-in for `lua`.
#include "cli/suggest.h"
#include "vm/shell/shell.h"

int main(int count, char **arguments) {
    static const ShellCommand command = {
        .usage = "Usage: quern-lua [options] [script [args]]\n\n"
                 "Runs Lua 5.4 as 'lua' does, without tracing. With no script it gives a prompt.\n",
        .suggest = suggest_option,
        .examples =
            "  quern-lua script.lua one two\n  quern-lua --max-heap=64M -e 'print(_VERSION)'\n",
    };
    return shell_main(&command, count, arguments);
}
