#include "vm/compiler/chunk.h"

#include "vm/compiler/dump.h"
#include "vm/compiler/syntax.h"
#include "vm/runtime/call.h"
#include "vm/runtime/function.h"
#include "vm/runtime/meter.h"
#include "vm/runtime/table.h"

typedef struct {
    Compilation compilation;
    const char *bytes;
    size_t size;
    const char *name;
    const char *mode;
    Prototype *prototype;
} Load;

static void build_prototype(Thread *thread, void *data) {
    Load *load = data;
    Compilation *compilation = &load->compilation;
    bool is_binary = load->size > 0 && load->bytes[0] == LUA_SIGNATURE[0];
    const char *form = is_binary ? "binary" : "text";
    if (load->mode && !strchr(load->mode, form[0])) {
        const char *message = compilation_format(
            compilation, "attempt to load a %s chunk (mode is '%s')", form, load->mode);
        stack_push(thread, string_value(string_from_text(thread, message)));
        raise_status(thread, LUA_ERRSYNTAX);
    }
    compilation->source = string_from_text(thread, load->name);
    load->prototype =
        is_binary
            ? undump_chunk(compilation, load->bytes, load->size)
            : generate_function(compilation, parse_chunk(compilation, load->bytes, load->size));
}

static void push_closure(Thread *thread, void *prototype) {
    meter_inspect_chunk(thread->vm, prototype);
    closure_push_main(thread, prototype);
    Closure *closure = thread->top[-1].as.closure;
    if (closure->upvalue_count > 0) {
        cell_set(thread->vm, closure->upvalues[0], globals_of(thread->vm));
    }
}

// A loop of loads that all fail would otherwise never come to collect what they leave behind.
static void collect_if_due(Thread *thread, void *) {
    gc_make_room(thread, 0, nullptr, 0);
}

int chunk_load(Thread *thread, const char *bytes, size_t size, const char *name, const char *mode) {
    Load load = {{.thread = thread}, bytes, size, name ? name : "?", mode, nullptr};
    gc_pause(thread->vm);
    int status = run_protected(thread, build_prototype, &load);
    gc_unpause(thread->vm);
    compilation_release(&load.compilation);
    if (status == LUA_OK) {
        return run_protected(thread, push_closure, load.prototype);
    }
    if (run_protected(thread, collect_if_due, nullptr) != LUA_OK) {
        thread->top--;
    }
    return status;
}
