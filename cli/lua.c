// quern-lua: the VM alone, as a drop-in for `lua`.
#include "vm/shell/shell.h"

int main(int count, char **arguments) {
    static const ShellCommand command = {.usage = "usage: quern-lua [options] [script [args]]\n"};
    return shell_main(&command, count, arguments);
}
