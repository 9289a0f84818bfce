// libFuzzer's target: each line is read as a message and, if it is taken, its arguments are copied
// to another state as a replay would. tests/export/fuzz builds and runs it.
#include "vm/lab/messages.h"
#include "vm/lab/support.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int copy_last(lua_State *target) {
    const Messages *messages = lua_touserdata(target, 1);
    int count = message_push_arguments(messages, messages->list.count - 1, target);
    assert(message_name(messages, messages->list.count - 1) && lua_gettop(target) == count + 1);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static lua_State *target;
    target = target ? target : quern_vm_new(&(QuernVmOptions){.no_jit = true});
    Messages messages = {.path = "fuzzed"};
    QuernError error;
    const char *text = (const char *)data, *last = text + size;
    for (size_t line = 1; text < last; line++) {
        const char *end = memchr(text, '\n', (size_t)(last - text));
        size_t length = (size_t)((end ? end : last) - text), count = messages.list.count;
        if (!messages_add(&messages, text, length, line, &error)) {
            assert(strncmp(error.message, "fuzzed:", strlen("fuzzed:")) == 0);
            break;
        }
        assert(messages.list.count == count || lab_protect(target, copy_last, &messages, &error));
        text += length + (end != nullptr);
    }
    messages_free(&messages);
    return 0;
}
